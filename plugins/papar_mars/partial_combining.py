"""Combines a chunk's pairs on a GPU, so that few of them cross to the host.

Each thread combines the equal keys in one tile of pairs. A stable radix pass over the keys' hashes
then brings those that are left closer together, and the tiles are combined again. So a key's values
keep their order, a frequent key is no thread's alone, and nothing is atomic.
"""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from papar_flows.api import Array, Device, kernel
from papar_mars.buffers import Buffers
from papar_mars.prefix_sums import prefix_sums
from papar_mars.slots import Slot, Strings, Values

# Of a hash's 32 bits, the highest choose a place in a tile's table, and the passes take the others.
_TABLE_BITS, _DIGIT_BITS = 8, 5
_TABLE, _DIGITS = 1 << _TABLE_BITS, 1 << _DIGIT_BITS
_TILE = _TABLE // 2
_LOW_HALF = 0xFFFFFFFF

_combine: Any = None  # bound to the user's


class PartialCombiner:
    """A key may be left more than once; the host's table does the rest."""

    def __init__(self, combine: FunctionType, slots: Sequence[Slot], device: Device) -> None:
        self._fold_tile = _fold_tile.bind(_combine=combine)
        self._slots, self._buffers, self._each = slots, Buffers(device), device.each

    def combined(self, context: Any, pairs: Sequence[Any]) -> list[Values]:
        """The device's ``pairs``, whose values this changes, as fewer on the host."""
        (key, *slots), keys = self._slots, self._as_strings(pairs[0])
        count = len(keys.starts)
        values = [v.reshape(count, len(s.fields)) for s, v in zip(slots, pairs[1:], strict=True)]
        left = self._survivors(context, keys, values)
        rows = (self._rows(s, v, left) for s, v in zip(slots, values, strict=True))
        return [key.from_bytes(*self._strings(keys, left)), *rows]

    def _as_strings(self, key: Any) -> Strings:
        if isinstance(key, Strings):
            return key
        offsets = self._buffers.reserve("key offsets", (len(key) + 1,), np.int64)
        self._each(_multiples, 0, len(offsets), 8 * len(self._slots[0].fields), offsets)
        return Strings.at(offsets, key.reshape(key.size).view(np.uint8))

    def _survivors(self, context: Any, keys: Strings, values: Sequence[Any]) -> Any:
        """The numbers of the pairs into which the others were combined."""
        buffers, each, count = self._buffers, self._each, len(keys.starts)
        hashes, order, spare, leaders = (
            buffers.reserve(name, (count,), np.int64)
            for name in ("hashes", "order", "spare", "leaders")
        )
        each(_hash, 0, count, keys, hashes, order)
        for shift in range(0, 32 - _TABLE_BITS, _DIGIT_BITS):
            tiles = -(-len(order) // _TILE)
            tables = buffers.reserve("tables", (tiles, _TABLE), np.int64)
            counts = buffers.reserve("counts", (_DIGITS * tiles, 1), np.int64)
            each(_find_leaders, 0, tiles, keys, hashes, order, shift, tables, leaders, counts)
            for column in values:
                each(self._fold_tile, 0, tiles, context, order, leaders, column)
            cursors = prefix_sums(buffers, "cursors", counts)
            each(_scatter, 0, tiles, hashes, order, leaders, shift, cursors, spare)
            order, spare = spare[: self._total(cursors)], order
            # By then a key's pairs lay together, and so seldom in two tiles.
            if tiles == 1 or tiles * _TILE <= _TILE // 8 << shift:
                break
        return order

    def _strings(self, strings: Strings, chosen: Any) -> tuple[Array, Array]:
        buffers, count = self._buffers, len(chosen)
        sizes = buffers.reserve("sizes", (count, 1), np.int64)
        self._each(_measure, 0, count, strings, chosen, sizes)
        offsets = prefix_sums(buffers, "offsets", sizes)
        data = buffers.reserve("bytes", (self._total(offsets),), np.uint8)
        self._each(_take_bytes, 0, count, strings, chosen, offsets, data)
        return buffers.device.get(offsets).ravel(), buffers.device.get(data)

    def _rows(self, slot: Slot, values: Any, chosen: Any) -> Array:
        shape = (len(chosen), len(slot.fields))
        taken = self._buffers.reserve(f"taken {slot.name}", shape, slot.dtype)
        self._each(_take_rows, 0, len(chosen), values, chosen, taken)
        return self._buffers.device.get(taken).reshape(slot.shape(len(chosen)))

    def _total(self, sums: Any) -> int:
        return int(self._buffers.device.get(sums[len(sums) - 1 :])[0, 0])


@kernel
def _multiples(i: int, step: int, multiples: Array) -> None:
    multiples[i] = i * step


@kernel
def _hash(pair: int, keys: Strings, hashes: Array, order: Array) -> None:
    """FNV-1a, and a last mix for the sake of the high bits."""
    mixed = np.int64(0x811C9DC5)
    for at in range(keys.starts[pair], keys.ends[pair]):
        mixed = (mixed ^ np.int64(keys.data[at])) * 0x01000193 & _LOW_HALF
    mixed = (mixed ^ mixed >> 15) * 0x2C1B3C6D & _LOW_HALF
    hashes[pair], order[pair] = mixed ^ mixed >> 16, pair


@kernel
def _are_equal(keys: Strings, hashes: Array, one: int, other: int) -> bool:
    size, done = keys.ends[one] - keys.starts[one], 0
    if hashes[one] != hashes[other] or size != keys.ends[other] - keys.starts[other]:
        return False
    start, other_start = keys.starts[one], keys.starts[other]
    while done < size and keys.data[start + done] == keys.data[other_start + done]:
        done += 1
    return bool(done == size)


@kernel
def _find_leaders(
    tile: int, keys: Strings, hashes: Array, order: Array, shift: int,
    tables: Array, leaders: Array, counts: Array,
) -> None:  # fmt: skip
    """A pair's leader is the tile's first with its key. Count the leaders by digit, then by tile."""
    for place in range(_TABLE):
        tables[tile, place] = -1
    for digit in range(_DIGITS):
        counts[digit * len(tables) + tile, 0] = 0
    for at in range(tile * _TILE, min((tile + 1) * _TILE, len(order))):
        pair = order[at]
        place = hashes[pair] >> 32 - _TABLE_BITS
        while tables[tile, place] >= 0 and not _are_equal(keys, hashes, tables[tile, place], pair):
            place = (place + 1) % _TABLE
        if tables[tile, place] < 0:
            tables[tile, place] = pair
            counts[(hashes[pair] >> shift) % _DIGITS * len(tables) + tile, 0] += 1
        leaders[at] = tables[tile, place]


@kernel
def _fold_tile(tile: int, context: Any, order: Array, leaders: Array, values: Array) -> None:
    for at in range(tile * _TILE, min((tile + 1) * _TILE, len(order))):
        leader, pair = leaders[at], order[at]
        if leader != pair:
            for j in range(values.shape[1]):
                values[leader, j] = _combine(context, values[leader, j], values[pair, j])


@kernel
def _scatter(
    tile: int, hashes: Array, order: Array, leaders: Array, shift: int, cursors: Array, kept: Array
) -> None:
    for at in range(tile * _TILE, min((tile + 1) * _TILE, len(order))):
        if leaders[at] == order[at]:
            row = (hashes[order[at]] >> shift) % _DIGITS * (len(cursors) // _DIGITS) + tile
            kept[cursors[row, 0]] = order[at]
            cursors[row, 0] += 1


@kernel
def _measure(i: int, strings: Strings, chosen: Array, sizes: Array) -> None:
    sizes[i, 0] = strings.ends[chosen[i]] - strings.starts[chosen[i]]


@kernel
def _take_bytes(i: int, strings: Strings, chosen: Array, offsets: Array, data: Array) -> None:
    for at in range(offsets[i + 1, 0] - offsets[i, 0]):
        data[offsets[i, 0] + at] = strings.data[strings.starts[chosen[i]] + at]


@kernel
def _take_rows(i: int, values: Array, chosen: Array, taken: Array) -> None:
    for j in range(values.shape[1]):
        taken[i, j] = values[chosen[i], j]
