"""Columns of strings whose offsets and bytes lie in one block, which is kept and sent without a copy.

Arrow cannot tell whether someone will write to a column's buffers again. Nobody does to a block.
"""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from papar_flows.kernels.kernel import Array, kernel
from papar_flows.kernels.simd import copy_bytes, prefetch

_NARROW_COPY, _WIDE_COPY = 8, 48
_AHEAD = 16

_by_address: WeakValueDictionary[int, Array] = WeakValueDictionary()


def fits(column: Any) -> bool:
    """Whether an Arrow array is of strings as they travel, and none is missing."""
    import pyarrow as pa

    return isinstance(column, pa.LargeBinaryArray) and len(column) > 0 and not column.null_count


def block_of(column: Any) -> Array:
    """The block that is all of the column, or else a new one."""
    block = _by_address.get(column.buffers()[1].address)
    if block is not None and column.buffers()[2].address == block.ctypes.data + 8 * (
        len(column) + 2
    ):
        return block
    return _joined([column])


def column_of(block: Array) -> Any:
    """The strings in a block: their number, their offsets and their bytes."""
    import pyarrow as pa

    whole, count = pa.py_buffer(block), int(block[:8].view(np.int64)[0])
    offsets, data = whole[8 : 8 * (count + 2)], whole[8 * (count + 2) :]
    return pa.Array.from_buffers(pa.large_binary(), count, [None, offsets, data], 0)


def concatenate(columns: Sequence[Any]) -> Any:
    """The columns one after another."""
    return _published(_joined(columns))


def take(column: Any, indices: Array) -> Any | None:
    """The strings at int64 ``indices``, in a third of Arrow's time; None if one is out of range."""
    offsets, data = buffers(column)
    spans = np.empty((len(indices), 2), np.int64)
    if (size := _spans(offsets, np.ascontiguousarray(indices).view(np.uint64), spans)) < 0:
        return None
    block, new_offsets, new_data = _allocated(len(indices), size)
    _copy(data, spans, new_offsets, new_data)
    return _published(block)


def buffers(column: Any) -> tuple[Array, Array]:
    """The offsets and the bytes of a ``large_binary`` array."""
    _, offsets, data = column.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(column) + 1, column.offset * 8),
        np.frombuffer(data or b"", np.uint8),
    )


def _allocated(count: int, size: int) -> tuple[Array, Array, Array]:
    block = np.empty(8 * (count + 2) + size, np.uint8)
    words = block[: 8 * (count + 2)].view(np.int64)
    words[:2] = count, 0
    return block, words[1:], block[words.nbytes :]


def _published(block: Array) -> Any:
    _by_address[block.ctypes.data + 8] = block
    return column_of(block)


def _joined(columns: Sequence[Any]) -> Array:
    parts = [*map(buffers, columns)]
    size = sum(int(offsets[-1] - offsets[0]) for offsets, _ in parts)
    block, ends, joined = _allocated(sum(map(len, columns)), size)
    for offsets, data in parts:
        at, first, last = int(ends[0]), int(offsets[0]), int(offsets[-1])
        joined[at : at + last - first] = data[first:last]
        np.add(offsets, at - first, out=ends[: len(offsets)])
        ends = ends[len(offsets) - 1 :]
    return block


@kernel
def _spans(offsets: Array, indices: Array, spans: Array) -> int:
    """Each chosen string's start and size. Returns the sum of the sizes, or -1."""
    count, total = np.uint64(len(offsets) - 1), 0
    for i in range(len(indices)):
        if indices[i] >= count:
            return -1
        start = offsets[indices[i]]
        size = offsets[indices[i] + np.uint64(1)] - start
        spans[i, 0], spans[i, 1] = start, size
        total += size
    return total


@kernel
def _copy(data: Array, spans: Array, offsets: Array, joined: Array) -> None:
    used = 0
    for i in range(len(spans)):
        coming = spans[np.uint64(min(i + _AHEAD, len(spans) - 1)), 0]
        prefetch(data, coming)
        prefetch(data, coming + _WIDE_COPY - 1)
        start, size = spans[i, 0], spans[i, 1]
        has_room = (used + _WIDE_COPY <= len(joined)) & (start + _WIDE_COPY <= len(data))
        if has_room & (size <= _NARROW_COPY):
            copy_bytes(joined, used, data, start, _NARROW_COPY)
        elif has_room & (size <= _WIDE_COPY):
            copy_bytes(joined, used, data, start, _WIDE_COPY)
        else:
            copy_bytes(joined, used, data, start, size)
        used += size
        offsets[np.uint64(i + 1)] = used
