"""The bytes that values take in memory. Like ``api.internal``, this promises nothing."""

from typing import Any

import numpy as np
import pyarrow as pa

from papar_flows.api import columns, logical
from papar_flows.api.columns import Array

_OFFSETS: dict[int, np.dtype[Any]] = {
    **dict.fromkeys((pa.string().id, pa.binary().id, pa.list_(pa.null()).id), np.dtype("i4")),
    **dict.fromkeys((pa.large_string().id, pa.large_binary().id), np.dtype("i8")),
    pa.map_(pa.int8(), pa.int8()).id: np.dtype("i4"),
    pa.large_list(pa.null()).id: np.dtype("i8"),
}


def row_bytes(array: Any) -> Array | int:
    """What each value takes without a dictionary: one number, if they all take the same."""
    array = logical.storage(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        sizes = np.broadcast_to(row_bytes(array.dictionary), len(array.dictionary))
        codes = logical.values_of(array.indices, str(kind.index_type))
        return sizes.take(codes, mode="clip") if len(sizes) else 0
    if pa.types.is_struct(kind):
        return sum(row_bytes(array.field(i)) for i in range(kind.num_fields))
    if kind.id in _OFFSETS and len(array):
        dtype = _OFFSETS[kind.id]
        first = array.offset * dtype.itemsize
        offsets = np.frombuffer(array.buffers()[1], dtype, len(array) + 1, first)
        offsets = offsets.astype(np.int64, copy=False)
        return 8 + (_stretch_bytes(array.values, offsets) if kind.num_fields else np.diff(offsets))
    if pa.types.is_fixed_size_list(kind):
        offsets = (array.offset + np.arange(len(array) + 1)) * kind.list_size
        return _stretch_bytes(array.values, offsets)
    is_fixed = kind.num_buffers == 2 and not kind.has_variadic_buffers and kind.id not in _OFFSETS
    return -(-int(kind.bit_width) // 8) if is_fixed else 16


def total_bytes(array: Any) -> int:
    """The sum of ``row_bytes``."""
    if pa.types.is_large_binary(array.type) and len(array):
        offsets, _ = columns.text_buffers(array)
        return 8 * len(array) + int(offsets[-1] - offsets[0])
    sizes = row_bytes(array)
    return sizes * len(array) if isinstance(sizes, int) else int(sizes.sum())


def _stretch_bytes(values: Any, offsets: Array) -> Array:
    sizes = row_bytes(values[offsets[0] : offsets[-1]])
    if isinstance(sizes, int):
        return np.asarray(np.diff(offsets) * sizes)
    return np.asarray(np.diff(columns.offsets_of(sizes)[offsets - offsets[0]]))
