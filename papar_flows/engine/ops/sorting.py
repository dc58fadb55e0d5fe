"""Sample sort: choose splitters, exchange, and sort each bucket on its own.

Buckets are the size of a batch, so the same code sorts in the cache and out of core. Ties are
broken by position, which keeps the sort stable and spreads a repeated key over many buckets.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from papar_flows.api import Array, Dataset, Placed, Records, SortKey, kernel
from papar_flows.engine.comm.shuffle import Shuffle, spread
from papar_flows.engine.memory.batching import cost
from papar_flows.engine.ops import ordering
from papar_flows.engine.worker import Worker

_SAMPLES_PER_BUCKET = 32
# A rank's share then errs by 1 / sqrt(4096), or 1.6%.
_SAMPLES_PER_RANK = 4096
_FEW_RANKS = 2
_TABLE_BITS = 14
_ARRIVAL = "#arrival"  # not POSITION, which may be a key


def sort(worker: Worker, data: Dataset, keys: Sequence[SortKey], compress: bool) -> Dataset:
    """``Engine.sort``, for a dataset whose entries share the keys."""
    result = _sort(worker, data, keys, compress, _SAMPLES_PER_RANK)
    worker.meter.counts["records_sorted"] += len(result)
    return result


def key_ranges(keys: Sequence[SortKey], splitters: Records) -> Callable[[Records], Array]:
    """For flat rows: how many of the ordered ``splitters`` are at or before each."""
    splitters = splitters.select([key.field for key in keys])
    splitters = splitters.add(_ARRIVAL, np.full(len(splitters), -1))
    buckets = _classifier(keys, splitters)
    return lambda rows: buckets(rows, 0)


def _sort(
    worker: Worker, data: Dataset, keys: Sequence[SortKey], compress: bool, per_rank: int
) -> Dataset:
    first, total = worker.prefix_sum(sum(len(batch.entries) for batch in data.batches))
    if not total:
        return Dataset([])
    _, size = worker.prefix_sum(sum(map(cost, data.batches)))
    buckets = worker.ranks * -(-size // (worker.ranks * worker.round_bytes(size)))
    count = max(_SAMPLES_PER_BUCKET * buckets, per_rank * worker.ranks)
    sample = _sample(worker, data, keys, first, count)
    if per_rank and worker.ranks > _FEW_RANKS:
        # The ranks share the sorting of the sample, for which a rough balance is enough.
        splitters = _every(worker, _sort(worker, worker.dataset(sample), keys, False, 0), buckets)
    else:
        whole = _gathered(worker, sample)
        splitters = whole.take(ordering.order(whole, keys)[_cuts(len(whole), buckets)])
    shuffle = Shuffle(worker, spread(buckets, worker.ranks), compress)
    shuffle.send(_classified(worker, data, keys, first, splitters))
    result = worker.dataset(_sorted_buckets(worker, shuffle, keys))
    result.grouped_by = tuple(key.field for key in keys)
    return result


def _sample(
    worker: Worker, data: Dataset, keys: Sequence[SortKey], first: int, count: int
) -> list[Records]:
    """Collective. This rank's part of ``count`` records' keys, with their entries' positions."""
    earlier, total = worker.prefix_sum(len(data))
    count = min(total, count)
    # One record from each stratum, at a scattered place in it, so that no period in the data shows.
    low, high = (at * count // total for at in (earlier, earlier + len(data)))
    strata = np.arange(max(low - 1, 0), min(high + 2, count), dtype=np.uint64)
    places = ((strata + (_scramble(strata) >> np.uint64(40)) / 2**24) * (total / count)).astype(int)
    samples = []
    for batch, chosen in located(data.batches, places - earlier):
        if batch.groups is not None:
            chosen = np.searchsorted(batch.offsets, chosen, "right") - 1
        rows = batch.entries.select([key.field for key in keys]).take(chosen)
        samples.append(rows.add(_ARRIVAL, chosen + first))
        first += len(batch.entries)
    return [Records.concatenate(samples)] if samples else []


def _every(worker: Worker, ordered: Dataset, buckets: int) -> Records:
    """Collective. The records that cut an ordered dataset into ``buckets`` of one size."""
    earlier, total = worker.prefix_sum(len(ordered))
    cuts = located(ordered.batches, _cuts(total, buckets) - earlier)
    chosen = [batch.take(rows) for batch, rows in cuts]
    return _gathered(worker, [Records.concatenate(chosen)] if chosen else [])


def located(batches: Sequence[Records], places: Array) -> Iterator[tuple[Records, Array]]:
    """Each batch with its rows at ``places``, which ascend and count from this rank's first record."""
    earlier = 0
    for batch in batches:
        start, stop = np.searchsorted(places, [earlier, earlier + len(batch)])
        yield batch, places[start:stop] - earlier
        earlier += len(batch)


def _cuts(count: int, buckets: int) -> Array:
    return np.arange(1, buckets) * count // buckets


def _gathered(worker: Worker, batches: list[Records]) -> Records:
    return Records.concatenate([batch for rank in worker.allgather(batches) for batch in rank])


def _scramble(values: Array) -> Array:
    values = values * np.uint64(0x9E3779B97F4A7C15)
    values ^= values >> np.uint64(29)
    return values * np.uint64(0xBF58476D1CE4E5B9)


def _classified(
    worker: Worker, data: Dataset, keys: Sequence[SortKey], first: int, splitters: Records
) -> Placed:
    total, done, buckets = len(data), 0, _classifier(keys, splitters)
    for batch in data.drain():
        yield batch, buckets(rows := batch.entries, first)
        first += len(rows)
        done += len(batch)
        worker.meter.advance("exchanging", done, total)


def _classifier(keys: Sequence[SortKey], splitters: Records) -> Callable[[Records, int], Array]:
    """For rows and the first one's position: their buckets."""
    if not len(splitters):
        return lambda rows, _: np.zeros(len(rows), np.int32)
    if numeric := _NumericSplitters.of(splitters, keys):
        return numeric.buckets
    return lambda rows, first: _buckets_by_sorting(rows, keys, first, splitters)


def _buckets_by_sorting(
    rows: Records, keys: Sequence[SortKey], first: int, splitters: Records
) -> Array:
    numbered = rows.select([key.field for key in keys])
    numbered = numbered.add(_ARRIVAL, np.arange(first, first + len(rows)))
    merged = ordering.order(Records.concatenate([splitters, numbered]), [*keys, SortKey(_ARRIVAL)])
    buckets = np.empty(len(merged), np.int32)
    buckets[merged] = np.cumsum(merged < len(splitters))
    return buckets[len(splitters) :]


class _NumericSplitters:
    """Splitters on one numeric key, with a table that leaves most keys nothing to search."""

    def __init__(self, key: SortKey, values: Array, positions: Array) -> None:
        self._key = key
        self._values = values.astype(np.uint64)
        self._positions = positions
        above_least = self._values - self._values[0]
        self._shift = max(0, int(above_least[-1]).bit_length() - _TABLE_BITS)
        slots = np.arange((1 << _TABLE_BITS) + 2, dtype=np.uint64)
        self._table = np.searchsorted(above_least >> np.uint64(self._shift), slots).astype(np.int32)

    @classmethod
    def of(cls, splitters: Records, keys: Sequence[SortKey]) -> "_NumericSplitters | None":
        if len(keys) > 1:
            return None
        values = ordering.as_unsigned(splitters.columns[keys[0].field], keys[0])
        return None if values is None else cls(keys[0], values, splitters.columns[_ARRIVAL])

    def buckets(self, rows: Records, first: int) -> Array:
        keys = ordering.as_unsigned(rows.columns[self._key.field], self._key)
        assert keys is not None, "a column has one kind in all batches"
        keys = np.ascontiguousarray(keys, np.uint32 if keys.itemsize <= 4 else np.uint64)
        buckets = np.empty(len(keys), np.int32)
        _search(keys, first, self._values, self._positions, self._table, self._shift, buckets)
        return buckets


@kernel
def _search(
    keys: Array,
    first: int,
    values: Array,
    positions: Array,
    table: Array,
    shift: int,
    buckets: Array,
) -> None:
    """Count the splitters at or before each (key, position)."""
    least, last_slot = values[0], np.uint64(len(table) - 2)
    for i in range(len(keys)):
        key = np.uint64(keys[i])
        slot = min((max(key, least) - least) >> np.uint64(shift), last_slot)
        low, high = np.int64(table[slot]), np.int64(table[slot + np.uint64(1)])
        while low < high:
            middle = (low + high) >> 1
            if values[middle] < key or (values[middle] == key and positions[middle] <= first + i):
                low = middle + 1
            else:
                high = middle
        buckets[i] = low


def _sorted_buckets(worker: Worker, shuffle: Shuffle, keys: Sequence[SortKey]) -> Iterator[Records]:
    for done, number in enumerate(shuffle.local_buckets):
        worker.meter.advance("sorting", done, len(shuffle.local_buckets))
        if (bucket := shuffle.bucket(number)) is not None:
            yield bucket.take(ordering.order(bucket.entries, keys))
