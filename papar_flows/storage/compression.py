"""Compressed files: recognising and unpacking input, and packing output."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any, BinaryIO

from papar_flows.base.errors import InputError, PaparError
from papar_flows.storage.frames import BGZF_HEADER, unpack_leading
from papar_flows.storage.streams import ConcatenatedStreams

SUFFIXES = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz"}
WRITABLE = ("gzip", "zstd")

_MAGIC = {
    "gzip": rb"\x1f\x8b\x08[\x00-\x1f]",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BGZF_BLOCK = 1 << 16
_PZSTD_NOTE = bytes.fromhex("502a4d18 04000000")


def detect_compression(head: bytes) -> str | None:
    """The compression that a file's first 16 bytes announce."""
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)


def plain_suffix(path: PurePath) -> str:
    """A name's extension without its dot, and without a compressor's."""
    if path.suffix.lower() in (*SUFFIXES.values(), ".bgz"):
        path = path.with_suffix("")
    return path.suffix[1:] if re.fullmatch(r"\.[A-Za-z]\w{0,9}", path.suffix) else ""


def decompressed(
    file: BinaryIO, kind: str | None, name: str, step: int = 1 << 20, threads: int = 1
) -> Iterator[bytes]:
    """An open file's content, piece by piece. With several ``threads``, a piece may be 1 MiB."""
    done = 0
    try:
        for piece in _pieces(file, kind, step, threads):
            yield piece
            done += len(piece)
        if kind == "gzip":
            _require_bgzf_end(file)
        elif kind == "zstd":
            _require_pzstd_end(file)
    except PaparError:
        raise
    except Exception as error:  # each library has an exception of its own for bad data
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{name}: {error.strerror}") from None
        cut = isinstance(error, EOFError) or "truncated" in str(error).lower()
        cause = "is truncated; fetch it again" if cut else f"is damaged ({error})"
        place = f"after {done:,} or more unpacked bytes"
        raise InputError(f"{name}: {place}, the {kind} data {cause}") from None


def compress(block: Any, kind: str) -> Any:
    """One self-contained member or frame. The same block always gives the same bytes."""
    if kind == "gzip":
        from isal import igzip

        return igzip.compress(block, mtime=0)
    import pyarrow as pa

    return pa.compress(block, "zstd")


def _pieces(file: BinaryIO, kind: str | None, step: int, threads: int) -> Iterator[bytes]:
    if threads > 1 and kind in ("gzip", "zstd"):
        yield from unpack_leading(file, kind, threads, partial(_open, kind=kind))
    yield from iter(partial(_open(file, kind).read, step), b"")


def _open(file: BinaryIO, kind: str | None) -> Any:
    if kind == "gzip":
        from isal import igzip

        return igzip.open(file)
    return ConcatenatedStreams(file, kind) if kind else file


def _require_bgzf_end(file: BinaryIO) -> None:
    """A bgzip file that was cut between two blocks is valid gzip, but lacks its closing block."""
    file.seek(0)
    if BGZF_HEADER.match(file.read(16)):
        file.seek(max(0, _size_without_padding(file) - _BGZF_BLOCK))
        tail = file.read(_BGZF_BLOCK + len(_BGZF_END))
        blocks = [match.start() for match in BGZF_HEADER.finditer(tail)]
        # Plain gzip members may follow, if files were joined.
        if blocks and not tail[blocks[-1] :].startswith(_BGZF_END):
            size = int.from_bytes(tail[blocks[-1] + 16 : blocks[-1] + 18], "little") + 1
            if not tail[blocks[-1] + size :].strip(b"\0"):
                raise EOFError


def _require_pzstd_end(file: BinaryIO) -> None:
    """pzstd announces each frame in a skippable one, which therefore cannot be the last."""
    file.seek(0)
    if file.read(len(_PZSTD_NOTE)) == _PZSTD_NOTE:
        file.seek(-len(_PZSTD_NOTE) - 4, os.SEEK_END)
        if file.read(len(_PZSTD_NOTE)) == _PZSTD_NOTE:
            raise EOFError


def _size_without_padding(file: BinaryIO) -> int:
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BGZF_BLOCK))
        if content := file.read(end - start).rstrip(b"\0"):
            return start + len(content)
        end = start
    return 0
