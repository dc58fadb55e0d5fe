"""Orders and compares the rows of one batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from papar_flows.api import Array, Column, Records, SortKey, columns, kernel, logical

_SIGN = np.uint64(1 << 63)
_COUNTING_RANGE = 1 << 16


def as_unsigned(column: Column, key: SortKey) -> Array | None:
    """Unsigned integers that order as the column does under ``key``, if it holds numbers."""
    if not isinstance(column, np.ndarray) or (columns.is_text(column) and not key.by_length):
        return None
    values: Array = np.asarray(column)
    if values.dtype.kind == "f":
        values = logical.float_words(values)  # NaN sorts after every number
        values = np.where(values >= _SIGN, ~values, values | _SIGN)
    elif values.dtype.kind != "u":
        values = values.astype(np.int64).view(np.uint64) ^ _SIGN
    return ~values.astype(np.uint64, copy=False) if key.descending else values


def order(rows: Records, keys: Sequence[SortKey]) -> Array:
    """The indices that put flat ``rows`` in stable order."""
    *earlier, last = keys
    indices = _order_column(rows.columns[last.field], last)
    for key in reversed(earlier):
        indices = indices.take(_order_column(columns.take(rows.columns[key.field], indices), key))
    return indices


def by_bucket(buckets: Array, count: int) -> tuple[Array, Array]:
    """A stable order of numbers below ``count``, and where each number's run starts in it."""
    indices = np.empty(len(buckets), np.int64)
    starts = np.zeros(count + 2, np.int64)
    _counting_sort(np.ascontiguousarray(buckets, np.int32), starts, indices)
    return indices, starts[:-1]


def differs(rows: Records, fields: Sequence[str]) -> Array:
    """For each row after the first, whether it differs in ``fields`` from the one before."""
    changed = np.zeros(len(rows) - 1, bool)
    for field in fields:
        column = rows.columns[field]
        values = as_unsigned(column, SortKey(field, by_length=True))
        if values is not None:
            changed |= values[1:] != values[:-1]
            continue
        for array in logical.comparable(column):
            changed |= _arrow_differs(array)
    return changed


def _order_column(column: Column, key: SortKey) -> Array:
    values = as_unsigned(column, key)
    if values is not None:
        return _order_unsigned(values)
    *earlier, last = logical.comparable(whole := columns.as_arrow(column))
    key = replace(key, by_length=key.by_length and columns.is_text(whole))
    indices = _order_arrow(last, key)
    for array in reversed(earlier):
        indices = indices.take(_order_arrow(columns.take(array, indices), key))
    return indices


def _order_arrow(array: Column, key: SortKey) -> Array:
    import pyarrow.compute as pc

    direction = "descending" if key.descending else "ascending"
    indices: Array = columns.from_arrow(pc.array_sort_indices(array, order=direction)).view(
        np.int64
    )
    if key.by_length:
        longest = np.iinfo(np.int32).max  # so that missing values stay last
        lengths = columns.from_arrow(pc.fill_null(pc.binary_length(array), longest))
        indices = indices.take(_order_column(lengths.take(indices), key))
    return indices


def _order_unsigned(values: Array) -> Array:
    values = values - values.min()
    largest = int(values.max())
    if largest < min(_COUNTING_RANGE, 4 * len(values)):
        return by_bucket(values, largest + 1)[0]
    position_bits = len(values).bit_length()
    if largest.bit_length() + position_bits > 64:
        low = _order_unsigned(values & np.uint64(0xFFFFFFFF))
        return low.take(_order_unsigned((values >> np.uint64(32)).take(low)))
    # Key and position in one word: NumPy's vectorised sort is three times as fast as its argsort.
    packed: Array = values.astype(np.uint64, copy=False)
    packed <<= np.uint64(position_bits)
    packed |= np.arange(len(packed), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64((1 << position_bits) - 1)
    return packed.view(np.int64)


def _arrow_differs(array: Column) -> Array:
    import pyarrow.compute as pc

    before, after = array[:-1], array[1:]
    one_missing = pc.xor(before.is_null(), after.is_null())
    changed = pc.not_equal(before, after)
    if columns.type_of(array) == "float":
        changed = pc.and_not(changed, pc.and_(pc.is_nan(before), pc.is_nan(after)))
    changed = pc.coalesce(changed, one_missing)
    flags: Array = columns.from_arrow(changed.cast("uint8")).view(bool)
    return flags


@kernel
def _counting_sort(buckets: Array, starts: Array, indices: Array) -> None:
    # Counted two places up and consumed one place up, ``starts`` ends as the runs' beginnings.
    for i in range(len(buckets)):
        starts[np.uint32(buckets[i] + 2)] += 1
    for bucket in range(2, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for i in range(len(buckets)):
        slot = np.uint32(buckets[i] + 1)
        indices[np.uint64(starts[slot])] = i
        starts[slot] += 1
