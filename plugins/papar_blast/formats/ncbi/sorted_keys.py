"""Sorts a volume's ids outside memory: a volume of nr has tens of millions."""

from pathlib import Path

import numpy as np

from papar_blast.formats.ncbi.keys import KEY, PADDING, VALUE, VALUE_BYTES, Keys, compare, key_size
from papar_blast.formats.ncbi.spool import PIECE_ROWS, Spool
from papar_flows.api import Array, kernel

_RUN_BYTES = 1 << 23
_FEW = 16
_DIGITS = 257  # the end of a key, and each byte


class SortedKeys:
    """Takes keys in any order. Those that outgrow memory become sorted runs in ``scratch``."""

    def __init__(self, scratch: Path, distinct: bool = False) -> None:
        """``distinct`` drops an entry that is repeated in one batch. Batches must not share any."""
        self._scratch, self._distinct = scratch, distinct
        self._held: list[Keys] = []
        self._held_bytes = 0
        self._runs = Spool(scratch)
        self._run_ends = [0]

    def __bool__(self) -> bool:
        return bool(self._held or self._runs.size)

    def add(self, keys: Keys) -> None:
        """Take in entries that lie one after another."""
        if not len(keys.starts):
            return
        if self._held_bytes >= _RUN_BYTES:
            self._spill()
        self._held.append(Keys(keys.data.copy(), keys.starts + self._held_bytes))
        self._held_bytes += len(keys.data)

    def sorted(self) -> Keys:
        """All entries in order, mapped from disk if they are many. It can be asked for once."""
        if not self._runs.size:
            return self._sorted_run()
        self._spill()
        self._runs.write(np.zeros(PADDING, np.uint8))
        data, ends = self._runs.array(np.uint8), np.array(self._run_ends)
        heap = np.column_stack([ends[:-1], ends[1:]])
        # A sorted array is a heap.
        firsts = sort(Keys(data, ends[:-1].copy())).starts
        heap = heap[np.searchsorted(ends, firsts)]
        merged, starts = Spool(self._scratch), np.empty(PIECE_ROWS, np.int64)
        while len(heap):
            merged.write(starts[: _merge(data, heap, starts)])
            heap = heap[heap[:, 0] < heap[:, 1]]
        return Keys(data, merged.array(np.int64))

    def _sorted_run(self) -> Keys:
        held, self._held, self._held_bytes = self._held, [], 0
        data = np.concatenate([*(keys.data for keys in held), np.zeros(PADDING, np.uint8)])
        starts = np.concatenate([*(keys.starts for keys in held), np.empty(0, np.int64)])
        del held
        return sort(Keys(data, starts), distinct=self._distinct)

    def _spill(self) -> None:
        for piece in self._sorted_run().pieces():
            self._runs.write(piece.gathered().data[:-PADDING])
        self._run_ends.append(self._runs.size)


def sort(keys: Keys, bounds: Array | None = None, distinct: bool = False) -> Keys:
    """Sort ``keys.starts`` in place; with ``bounds``, only the rows between each two of those."""
    count = len(keys.starts)
    bounds = np.array([0, count]) if bounds is None else bounds
    unsorted = np.flatnonzero(np.diff(bounds) > 1)
    if not len(unsorted):
        return keys
    # The stretches that wait do not overlap, and have two rows or more.
    stack = np.empty((count // 2, 3), np.int64)
    stack[: len(unsorted)] = np.column_stack([bounds[unsorted], bounds[unsorted + 1], 0 * unsorted])
    spare, digits = np.empty(count, np.int64), np.empty(count, np.uint16)
    counts = np.zeros(_DIGITS, np.int64)
    kept = _radix_sort(keys, stack, len(unsorted), spare, digits, counts, distinct)
    return keys.take(slice(kept))


@kernel
def _digit(data: Array, entry: int, depth: int) -> int:
    """The digit at ``depth`` of: the key's bytes, a mark that sorts first, and the value's bytes."""
    size = key_size(data, entry)
    if depth == size:
        return 0
    at = entry + KEY + depth if depth < size else entry + VALUE + depth - size - 1
    return 1 + int(np.int64(data[np.uint64(at)]))


@kernel
def _insertion_sort(data: Array, starts: Array, first: int, stop: int) -> None:
    for row in range(first + 1, stop):
        entry, place = starts[row], row
        while place > first and compare(data, starts[place - 1], entry) > 0:
            starts[place] = starts[place - 1]
            place -= 1
        starts[place] = entry


@kernel
def _radix_sort(
    keys: Keys, stack: Array, waiting: int, spare: Array, digits: Array, counts: Array, distinct: int
) -> int:  # fmt: skip
    """Most significant digit first. ``stack`` has stretches of rows, and how many digits they share."""
    data, starts = keys.data, keys.starts
    while waiting:
        waiting -= 1
        first, stop, depth = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        if stop - first <= _FEW:
            _insertion_sort(data, starts, first, stop)
            continue
        if depth > key_size(data, starts[first]) + VALUE_BYTES:
            continue
        lowest, highest = _DIGITS, 0
        for row in range(first, stop):
            spare[row] = starts[row]
            digits[row] = digit = _digit(data, starts[row], depth)
            counts[digit] += 1
            lowest, highest = min(lowest, digit), max(highest, digit)
        place = first
        for digit in range(lowest, highest + 1):
            count, counts[digit] = counts[digit], place
            if count > 1:
                stack[waiting, 0], stack[waiting, 1] = place, place + count
                stack[waiting, 2] = depth + 1
                waiting += 1
            place += count
        for row in range(first, stop if lowest < highest else first):
            starts[counts[digits[row]]] = spare[row]
            counts[digits[row]] += 1
        for digit in range(lowest, highest + 1):
            counts[digit] = 0
    if not distinct:
        return len(starts)
    kept = 1
    for row in range(1, len(starts)):
        starts[kept] = starts[row]
        kept += compare(data, starts[kept - 1], starts[row]) != 0
    return kept


@kernel
def _merge(data: Array, heap: Array, starts: Array) -> int:
    """Fill ``starts`` from a heap of runs, each a next entry and an end. Used-up runs go to its back."""
    runs, count = len(heap), 0
    while runs and count < len(starts):
        starts[count] = heap[0, 0]
        count += 1
        entry, end = heap[0, 0] + KEY + key_size(data, heap[0, 0]), heap[0, 1]
        if entry == end:
            runs -= 1
            entry, end = heap[runs, 0], heap[runs, 1]
            heap[runs, 0] = end
        place = 0
        while 2 * place + 1 < runs:
            child = 2 * place + 1
            child += child + 1 < runs and compare(data, heap[child + 1, 0], heap[child, 0]) < 0
            if compare(data, entry, heap[child, 0]) <= 0:
                break
            heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
            place = child
        if runs:
            heap[place, 0], heap[place, 1] = entry, end
    return count
