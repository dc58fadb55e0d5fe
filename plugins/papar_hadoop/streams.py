"""Batches of records as a stream of bytes: in a file on HDFS, or through the shuffle."""

from collections.abc import Iterable, Iterator

import numpy as np

from papar_flows.api import Array, PaparError, Records
from papar_flows.engine_parts import disk, serialization
from papar_hadoop.bridge import Blocks

_SIZE_BYTES = 8


def write(stream: Blocks, batch: Records) -> None:
    """Append one."""
    buffers = serialization.framed(*serialization.encode(batch))
    sizes = [disk.aligned(len(buffer)) for buffer in buffers]
    stream.write(sum(sizes).to_bytes(_SIZE_BYTES, "little"))
    for buffer, size in zip(buffers, sizes, strict=True):
        stream.write(buffer.data)
        stream.write(bytes(size - len(buffer)))


def read(blocks: Iterable[bytes]) -> Iterator[Records]:
    """The batches again, however the stream was cut."""
    blocks, rest = iter(blocks), memoryview(b"")

    def take(size: int) -> Array:
        nonlocal rest
        taken, at = np.empty(size, np.uint8), 0
        while at < size:
            if not (rest := rest or memoryview(next(blocks, b""))):
                raise PaparError("an intermediate file on Hadoop is cut short; run again")
            piece, rest = rest[: size - at], rest[size - at :]
            taken[at : (at := at + len(piece))] = np.frombuffer(piece, np.uint8)
        return taken

    while rest := rest or memoryview(next(blocks, b"")):
        layout, buffers = serialization.unframed(take(int(take(_SIZE_BYTES).view("<i8")[0])))
        yield serialization.decode(layout, iter(buffers))
