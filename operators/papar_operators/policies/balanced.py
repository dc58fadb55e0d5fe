"""The ``balanced`` policy: heaviest first, each to the lightest partition (greedy LPT).

The choice is sequential, but no rank holds more than its share: the entries are sorted by weight
across the ranks, and the partitions' loads are passed from each rank to the next.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from papar_flows.api import (
    HEAD,
    MEMBERS,
    POSITION,
    START,
    Array,
    Dataset,
    Engine,
    Entries,
    InputError,
    Placed,
    Policy,
    Records,
    SortKey,
    columns,
    kernel,
)
from papar_operators.policies.restoring import restore_placement

_WEIGHT, _ENTRY, _PARTITION = "#weight", "#entry", "#partition"


class Balanced(Policy):
    """Of equally heavy entries the earlier goes first; of equally light partitions the lower."""

    weight: str | None = None

    def weighed_by(self, weight: str | None) -> "Balanced":
        return Balanced(weight=self.weight or weight)

    @property
    def balanced_field(self) -> str | None:
        """What the manifest's ``imbalance`` is to measure."""
        return self.weight

    def reads(self) -> tuple[str, ...]:
        return (self.weight, START) if self.weight else ()

    def required_fields(self) -> tuple[str, ...]:
        return ()

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        packed = any(engine.allgather(any(b.groups is not None for d in inputs for b in d.batches)))
        keys = [SortKey(_WEIGHT, descending=True)] + [SortKey(_ENTRY)] * (len(inputs) > 1)
        copies = [Dataset(list(data.batches)) for data in inputs]
        dtype = self._load_type(engine, inputs)
        weighed = [
            self._weigh(engine, b, packed, dtype) for b in Entries.of(engine, copies, partitions)
        ]
        sort_columns = {HEAD, *(key.field for key in keys)}
        rows = engine.number(
            Dataset([b.select(sort_columns) for data in weighed for b in data.drain()])
        )
        sizes = [len(batch) for batch in rows.batches]
        assigned, _ = lightest_first(
            engine, engine.sort(rows, keys), _WEIGHT, _PARTITION, np.zeros(partitions, np.int64)
        )
        choices = (batch.select([POSITION, _PARTITION]) for batch in assigned.drain())
        return restore_placement(engine, inputs, sizes, choices, _PARTITION)

    def _load_type(self, engine: Engine, inputs: Sequence[Dataset]) -> type:
        """Collective. Integers where no load can overflow them. Every weight must be finite."""
        if self.weight is None:
            return np.int64
        bound, has_floats = 0.0, False
        for data in inputs:
            earlier = engine.prefix_sum(len(data))[0]
            for batch in data.batches:
                column = batch.column(self.weight)
                if getattr(column, "null_count", 0):
                    at = column.is_null().index(True).as_py()
                    raise self._unusable(engine, batch, at, earlier, "empty")
                values = columns.as_numbers(column, self.weight)
                if not math.isfinite(greatest := max(float(values.max()), -float(values.min()))):
                    at = int(np.isfinite(values).argmin())
                    raise self._unusable(engine, batch, at, earlier, str(values[at]))
                bound += greatest * len(values)
                has_floats |= values.dtype.kind == "f"
                earlier += len(batch)
        bounds, kinds = zip(*engine.allgather((bound, has_floats)), strict=True)
        return (
            np.float64 if any(kinds) or self._overflows(engine, inputs, sum(bounds)) else np.int64
        )

    def _unusable(
        self, engine: Engine, batch: Records, at: int, earlier: int, value: str
    ) -> InputError:
        # An earlier job may have reordered the records, so their number here is not that in a file.
        place = f' in record {earlier + at + 1:,} of the input to "{engine.job.id}"'
        found = value if START in batch else value + place
        cause = f'the weight "{self.weight}" is {found}, but must be a finite number'
        return engine.error(batch, at, cause)

    def _overflows(self, engine: Engine, inputs: Sequence[Dataset], bound: float) -> bool:
        """Collective. Exactly, as the ``bound`` depends on how the records are batched."""
        if self.weight is None or bound < 1 << 62:
            return False
        total = 0
        for batch in (batch for data in inputs for batch in data.batches):
            sizes = np.abs(columns.as_numbers(batch[self.weight], self.weight)).view(np.uint64)
            total += (int((sizes >> 32).sum()) << 32) + int((sizes & 0xFFFFFFFF).sum())
        return engine.prefix_sum(total)[1] >= 1 << 63

    def _weigh(
        self, engine: Engine, batches: Iterator[tuple[Records, Entries]], packed: bool, dtype: type
    ) -> Dataset:
        """A row for each entry. The parts of a group that spans batches all have its whole weight."""

        def row(batch: Records, entries: Entries) -> Records:
            by_name = {_WEIGHT: self._weights(batch, dtype), _ENTRY: entries.index}
            if packed:
                by_name[HEAD] = batch.entries.columns.get(HEAD, np.ones(len(entries), bool))
            return Records.of(by_name)

        rows = engine.dataset(row(*numbered) for numbered in batches)
        if not packed:
            return rows
        rows.grouped_by = (_ENTRY,)
        totals = engine.totals(rows, [_ENTRY], lambda batch: batch.columns[_WEIGHT], np.add)
        return engine.dataset(b.add(_WEIGHT, t) for b, t in zip(rows.drain(), totals, strict=True))

    def _weights(self, batch: Records, dtype: type) -> Array:
        if self.weight is None:
            ones = np.ones(len(batch.entries), np.int64)
            return np.asarray(batch.entries.columns.get(MEMBERS, ones), np.int64)
        values = columns.as_numbers(batch[self.weight], self.weight)
        values = values.astype(dtype, copy=False)
        return values if batch.groups is None else np.add.reduceat(values, batch.offsets[:-1])


def lightest_first(
    engine: Engine, rows: Dataset, weight: str, place: str, loads: Array
) -> tuple[Dataset, Array]:
    """Collective, drains. Give each flat row in turn to the partition with the least load.

    Returns the rows with their partitions in the column ``place``, and the loads afterwards.
    """
    chosen = []
    numbers = np.argsort(loads, kind="stable")
    heap, last = loads[numbers], 0
    for turn in range(engine.ranks):
        for batch in rows.drain() if turn == engine.rank else ():
            weights, places = batch[weight], np.empty(len(batch), np.int32)
            group_starts = batch.columns.get(HEAD, np.ones(len(batch), bool)).view(np.uint8)
            heap = heap.astype(weights.dtype, copy=False)
            last = _assign_to_lightest(weights, group_starts, heap, numbers, last, places)
            chosen.append(engine.hold_or_spill(batch.add(place, places)))
        state: Any = (heap, numbers, last) if turn == engine.rank else None
        heap, numbers, last = engine.allgather(state)[turn]
    return Dataset(chosen), heap[np.argsort(numbers)]


def lightest_each(weights: Array, partitions: int) -> tuple[Array, Array]:
    """The same on one rank: each weight's partition, and the loads in no order."""
    loads, places = np.zeros(partitions, weights.dtype), np.empty(len(weights), np.int32)
    _assign_to_lightest(
        weights, np.ones(len(weights), np.uint8), loads, np.arange(partitions), 0, places
    )
    return places, loads


@kernel
def _assign_to_lightest(
    weights: Array, group_starts: Array, loads: Array, numbers: Array, last: int, places: Array
) -> int:
    """``loads`` and ``numbers`` are a binary heap of the partitions, the lightest on top."""
    count = len(loads)
    for i in range(len(weights)):
        if group_starts[i]:
            last, load = numbers[0], loads[0] + weights[i]
            at, child = 0, 1
            while child < count:
                other = min(child + 1, count - 1)
                tied = (loads[other] == loads[child]) & (numbers[other] < numbers[child])
                child += (loads[other] < loads[child]) | tied
                if load < loads[child] or (load == loads[child] and last < numbers[child]):
                    break
                loads[at], numbers[at] = loads[child], numbers[child]
                at, child = child, 2 * child + 1
            loads[at], numbers[at] = load, last
        places[i] = last
    return last
