"""Unpacks bgzip's blocks and zstd's frames on several threads. Their sizes can be told beforehand."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from papar_flows.storage.streams import zstd

BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00", re.DOTALL)
THREAD_BYTES = 64 << 20
"""The memory that each thread may take."""

_MOST_BYTES = THREAD_BYTES // 4
_GROUP_BYTES = 1 << 20


def unpack_leading(
    file: BinaryIO, kind: str, threads: int, open: Callable[[BinaryIO], Any]
) -> Iterator[bytes]:
    """The content of as many frames as go smoothly. The file is then at the start of a frame.

    What is left, which has the last frame and any fault, is for a plain reader, as ``open`` makes.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    def unpacked(group: bytes) -> list[bytes] | None:
        with suppress(Exception):  # the plain reader will meet it again, and name it
            stream, size = open(io.BytesIO(group)), 0
            pieces: list[bytes] = []
            while size <= _MOST_BYTES:
                if not (piece := stream.read(_GROUP_BYTES)):
                    return pieces
                pieces.append(piece)
                size += len(piece)
        return None

    done = file.tell()
    groups = _groups(file, _bgzf_block if kind == "gzip" else _zstd_frame)
    pending: deque[tuple[int, Future[list[bytes] | None]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(pending) < 2 * threads and (group := next(groups, None)):
                pending.append((len(group), pool.submit(unpacked, group)))
            if not pending or (pieces := pending[0][1].result()) is None:
                break
            yield from pieces
            done += pending.popleft()[0]
    file.seek(done)


def _groups(
    file: BinaryIO, measure: Callable[[bytearray, int], tuple[int, int]]
) -> Iterator[bytes]:
    """Runs of whole frames, each of which has another frame behind it."""
    held, at, content = bytearray(), 0, 0
    while len(held) < _MOST_BYTES and (more := file.read(_GROUP_BYTES)):
        held += more
        size, unpacked = measure(held, at)
        while size and (following := measure(held, at + size))[0]:
            at, content = at + size, content + unpacked
            size, unpacked = following
            if content >= 2 * _GROUP_BYTES:
                yield bytes(memoryview(held)[:at])
                del held[:at]
                at = content = 0
    if at:
        yield bytes(held[:at])


def _bgzf_block(data: bytearray, at: int) -> tuple[int, int]:
    """The sizes of the block at ``at`` and of its content; zeros unless a whole one is there."""
    end = at + int.from_bytes(data[at + 16 : at + 18], "little") + 1
    if not BGZF_HEADER.match(data, at) or end > len(data):
        return 0, 0
    return end - at, int.from_bytes(data[end - 4 : end], "little")


def _zstd_frame(data: bytearray, at: int) -> tuple[int, int]:
    """The same for a frame, which may leave the size of its content to be guessed."""
    frame = memoryview(data)[at:]
    try:
        size = zstd().get_frame_size(frame)
        content = zstd().get_frame_info(frame).decompressed_size
    except zstd().ZstdError:
        return 0, 0
    return size, 8 * size if content is None else content
