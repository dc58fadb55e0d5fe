"""Applies a user's ``combine``: to pairs as they are made, and to whole groups after the shuffle."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from papar_flows.api import Array, Device, Records, kernel
from papar_mars.buffers import Buffers
from papar_mars.slots import Slot, Strings, records_of
from papar_operators import Dictionary

_combine: Any = None  # bound to the user's


class HashCombiner:
    """The map-side combiner: a hash table on the host, with one pair for each key so far."""

    def __init__(self, combine: FunctionType, slots: Sequence[Slot]) -> None:
        self._accumulate = _accumulate.bind(_combine=combine)
        self._slots = slots
        self._clear()

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def nbytes(self) -> int:
        """The memory in use."""
        return self._keys.nbytes + sum(totals.nbytes for totals in self._totals)

    def add(self, context: Any, pairs: Sequence[Any]) -> None:
        """Combine a chunk of pairs with those in the table."""
        known, (key, *values) = len(self), pairs
        if isinstance(key, Strings):
            numbers = self._keys.number(key.data, key.offsets())
        else:
            numbers = self._keys.number(key.reshape(-1).view(np.uint8))
        for k, column in enumerate(values):
            width = self._totals[k].shape[1]
            if len(self) > len(self._totals[k]):
                grown = np.empty((2 * len(self), width), column.dtype)
                grown[:known], self._totals[k] = self._totals[k][:known], grown
            self._accumulate(
                context, numbers, column.reshape(len(column), width), self._totals[k], known
            )

    def take(self) -> Records:
        """The pairs. The table is empty again."""
        keys = self._slots[0].from_bytes(*self._keys.keys())
        records = records_of(self._slots, [keys, *(totals[: len(self)] for totals in self._totals)])
        self._clear()
        return records

    def _clear(self) -> None:
        key, *values = self._slots
        self._keys = Dictionary(0 if key.is_bytes else 8 * len(key.fields))
        self._totals = [np.empty((0, len(slot.fields)), slot.dtype) for slot in values]


class GroupCombiner:
    """Combines each group's values into one, on the device."""

    def __init__(self, combine: FunctionType, device: Device) -> None:
        self._fold = _fold.bind(_combine=combine)
        self._buffers = Buffers(device)

    def fold(self, context: Any, offsets: Array, slot: Slot, values: Any) -> Array:
        """The result, on the host, lasts until this slot is folded again."""
        buffers, groups, width = self._buffers, len(offsets) - 1, len(slot.fields)
        on_device = buffers.put(f"input {slot.name}", values.reshape(len(values), width))
        folded = buffers.reserve(f"folded {slot.name}", (groups, width), slot.dtype)
        buffers.device.each(
            self._fold, 0, groups, context, buffers.put("offsets", offsets), on_device, folded
        )
        return buffers.device.get(folded).reshape(slot.shape(groups))


@kernel
def _accumulate(context: Any, numbers: Array, values: Array, totals: Array, known: int) -> None:
    for i in range(len(numbers)):
        number = numbers[i]
        if number == known:
            known += 1
            for j in range(values.shape[1]):
                totals[number, j] = values[i, j]
        else:
            for j in range(values.shape[1]):
                totals[number, j] = _combine(context, totals[number, j], values[i, j])


@kernel
def _fold(group: int, context: Any, offsets: Array, values: Array, folded: Array) -> None:
    for j in range(values.shape[1]):
        folded[group, j] = values[offsets[group], j]
        for i in range(offsets[group] + 1, offsets[group + 1]):
            folded[group, j] = _combine(context, folded[group, j], values[i, j])
