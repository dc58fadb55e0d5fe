"""Cuts a rank's slice into batches of other sizes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from papar_flows.api import Array, Records, columns

_ARROW_CALLS = 4


def cost(records: Records) -> int:
    """A batch's size, allowing for the 64-bit indices that working on it takes."""
    return max(records.nbytes, 16 * len(records))


def parts(batches: Sequence[Records]) -> int:
    """What handling one of these batches costs in calls, where a batch of NumPy's columns is 1."""
    held = batches[0].columns.values() if batches else ()
    return 1 + _ARROW_CALLS * sum(not isinstance(column, np.ndarray) for column in held)


def rebatch(batches: Iterable[Records], target: int) -> Iterator[Records]:
    """Join small batches and cut large ones. Those near ``target`` pass without a copy."""
    small: list[Records] = []
    held = 0
    for batch in batches:
        size = cost(batch)
        if small and (size > target // 3 or held + size > target):
            yield Records.concatenate(small)
            small, held = [], 0
        if size > 2 * target:
            entries = len(batch.entries)
            step = max(1, entries * target // size)
            for start in range(0, entries, step):
                yield batch.slice(start, min(start + step, entries))
        elif size > target // 3:
            yield batch
        else:
            small.append(batch)
            held += size
    if small:
        yield Records.concatenate(small)


def stretches(sizes: Array, target: int) -> Iterator[tuple[int, int]]:
    """Consecutive index ranges whose ``sizes`` add up to at most ``target``, or that hold one item."""
    ends = columns.offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = max(start + 1, int(np.searchsorted(ends, ends[start] + target, "right")) - 1)
        yield start, stop
        start = stop


def owners(sizes: Array, ranks: int) -> Array:
    """A rank for each item, so that ranks get consecutive items of about the same total size."""
    ends = columns.offsets_of(sizes)
    middles = (ends[:-1] + ends[1:]) / 2
    chosen: Array = np.minimum(middles * ranks // max(int(ends[-1]), 1), ranks - 1).astype(int)
    return chosen


class Cursor:
    """Hands out a stream of flat batches by numbers of records."""

    def __init__(self, batches: Iterable[Records]) -> None:
        self._batches = iter(batches)
        self._rest = Records({}, 0)

    def take(self, count: int) -> Iterator[Records]:
        """The next ``count`` records."""
        while count:
            batch = self._rest if len(self._rest) else next(self._batches)
            used = min(count, len(batch))
            self._rest = batch.slice(used, len(batch))
            count -= used
            yield batch.slice(0, used)
