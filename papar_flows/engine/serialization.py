"""Records as a small description and raw buffers: how they are sent, spilled and saved."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from papar_flows.api import Array, Column, Records, columns, textblocks
from papar_flows.storage.disk import aligned

Layout = dict[str, Any]


def encode(records: Records) -> tuple[Layout, list[Array]]:
    """A description fit for JSON, and one buffer of bytes for each column."""
    encoded = {name: encode_column(column) for name, column in records.columns.items()}
    layout: Layout = {"count": len(records), "types": {n: kind for n, (kind, _) in encoded.items()}}
    buffers = [buffer for _, buffer in encoded.values()]
    if records.groups is not None:
        layout["groups"], more = encode(records.groups)
        buffers += more
    return layout, buffers


def decode(layout: Layout, buffers: Iterator[Array]) -> Records:
    """The records again, as views of ``buffers``."""
    named = {name: decode_column(kind, next(buffers)) for name, kind in layout["types"].items()}
    groups = decode(layout["groups"], buffers) if "groups" in layout else None
    return Records(named, layout["count"], groups)


def framed(layout: Layout, buffers: list[Array]) -> list[Array]:
    """The buffers behind a header, which has its own size, the layout, and theirs."""
    text = json.dumps([layout, [*map(len, buffers)]], separators=(",", ":")).encode()
    return [np.frombuffer(len(text).to_bytes(4, "little") + text, np.uint8), *buffers]


def unframed(message: Array) -> tuple[Layout, list[Array]]:
    """The reverse, once each of those has been aligned in one message."""
    at = 4 + int.from_bytes(message[:4].tobytes(), "little")
    layout, sizes = json.loads(message[4:at].tobytes())
    return layout, [message[(start := aligned(at)) : (at := start + size)] for size in sizes]


def encode_column(column: Column) -> tuple[str, Array]:
    """A column's type and bytes."""
    if isinstance(column, np.ndarray):
        prefix = "digits " if isinstance(column, columns.Digits) else ""
        return prefix + column.dtype.str, np.ascontiguousarray(column).view(np.uint8)
    if textblocks.fits(column):
        return "text", textblocks.block_of(column)
    import pyarrow as pa

    batch = pa.record_batch([column], ["column"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return "arrow", np.frombuffer(sink.getvalue(), np.uint8)


def decode_column(kind: str, buffer: Array) -> Column:
    """The column again, as a view of ``buffer``."""
    if kind == "text":
        return textblocks.column_of(buffer)
    if kind == "arrow":
        import pyarrow as pa

        return pa.ipc.open_stream(pa.py_buffer(buffer)).read_next_batch().column(0)
    prefix, _, dtype = kind.rpartition(" ")
    return buffer.view(dtype, columns.Digits if prefix else np.ndarray)


def compress(buffer: Array) -> Array:
    """A buffer's size in eight bytes, and then its bytes as zstd."""
    import pyarrow as pa

    packed = np.frombuffer(pa.compress(buffer, "zstd"), np.uint8)
    return np.concatenate([np.array([len(buffer)], np.int64).view(np.uint8), packed])


def decompress(buffer: Array) -> Array:
    """The buffer again."""
    import pyarrow as pa

    return np.frombuffer(
        pa.decompress(buffer[8:], int(buffer[:8].view(np.int64)[0]), "zstd"), np.uint8
    )
