"""A table with a slot for each integer from ``first`` on. Every key must have its slot.

Such a table outgrows the cache, so the kernels fetch each slot well before they need it.
"""

import numpy as np

from papar_flows.api import Array, kernel, simd

_WORTH_A_KERNEL = 1 << 15
_AHEAD = 32


def scatter(table: Array, first: int, keys: Array, values: Array, combine: np.ufunc) -> None:
    """Combine each value into its key's slot."""
    is_sum = combine is np.add and values.dtype == table.dtype and values.shape == keys.shape
    if is_sum and _suits_kernels(table, keys):
        _add(table, first, np.ascontiguousarray(keys), np.ascontiguousarray(values))
    else:
        combine.at(table, _slots(keys, first), values)


def gather(table: Array, first: int, keys: Array) -> Array:
    """What each key's slot holds."""
    if not _suits_kernels(table, keys):
        return table.take(_slots(keys, first))
    found = np.empty(len(keys), table.dtype)
    _look_up(table, first, np.ascontiguousarray(keys), found)
    return found


def _suits_kernels(table: Array, keys: Array) -> bool:
    is_native = table.dtype.isnative and keys.dtype.isnative
    is_number = table.dtype.kind in "iu" or table.dtype.char in "fd"
    return is_native and is_number and len(keys) >= _WORTH_A_KERNEL


def _slots(keys: Array, first: int) -> Array:
    slots = np.asarray(keys).astype(np.int64, copy=False)
    return slots - first if first else slots


@kernel
def _prefetch(table: Array, first: int, keys: Array, i: int) -> None:
    key: int = np.int64(keys[np.uint64(min(i + _AHEAD, len(keys) - 1))])  # type: ignore[assignment]
    simd.prefetch(table, key - first)


@kernel
def _add(table: Array, first: int, keys: Array, values: Array) -> None:
    for i in range(len(keys)):
        _prefetch(table, first, keys, i)
        table[np.uint64(np.int64(keys[i]) - first)] += values[i]


@kernel
def _look_up(table: Array, first: int, keys: Array, found: Array) -> None:
    for i in range(len(keys)):
        _prefetch(table, first, keys, i)
        found[i] = table[np.uint64(np.int64(keys[i]) - first)]
