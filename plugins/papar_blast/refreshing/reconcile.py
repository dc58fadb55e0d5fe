"""The operator that decides what a refresh must write.

Whatever the next generation holds is in the source, so nothing is ever copied from old volumes. A
volume is kept whole, or else dropped, and those of its sequences that stay are written again.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from papar_blast.formats.sequences import IDENTITIES, IDENTITY, VOLUME_RECORDS
from papar_blast.refreshing.matching import NEW, VOLUME, locate
from papar_flows.api import POSITION, Array, Dataset, Engine, InputError, Operator, Records, SortKey
from papar_flows.api.internal import Generation, frozen
from papar_operators import lightest_first

_HOME, _PLACE = "#home", "#place"
_SMALL_VOLUMES = 8


class Reconcile(Operator):
    """Outputs the source's records that must be written, in their partitions: all but those in kept volumes."""

    previous: str
    num_partitions: int
    max_imbalance: float
    allow_loss: bool
    keep_empty: bool
    damaged: str = ""
    """Files of ``previous``, between spaces. Their volumes are never kept."""
    may_omit_records: ClassVar[bool] = True

    def reads(self) -> tuple[str, ...]:
        return ("seq_size", *IDENTITY)

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        old = _Volumes.of(self.previous, set(self.damaged.split()))
        source = (
            inputs[0]
            if self.keep_empty
            else _where(engine, inputs[0], lambda b: b.columns["seq_size"] > 0)
        )
        source = locate(engine, engine.number(source), Path(self.previous), old.listed)
        staying, weights = _tally(engine, source, VOLUME, len(old.listed))
        # Of a volume that has lost its identities, the sequences look new.
        found_again, total = min(int(staying[0]), old.unknown), int(old.records.sum()) + old.unknown
        added = int(staying[0]) - found_again
        removed = total - int(staying[1:].sum()) - found_again
        if 2 * removed > total and not self.allow_loss:
            raise InputError(
                f"the source has lost {removed:,} of the store's {total:,} sequences; "
                "if that is right, give --force"
            )
        homes = np.append(NEW, old.partitions).astype(np.int32)
        source = engine.dataset(b.add(_HOME, homes[b.columns[VOLUME] + 1]) for b in source.drain())
        loads = np.bincount(old.partitions, weights[1:], self.num_partitions)[: self.num_partitions]
        source, placed = self._place(engine, source, loads.astype(np.int64), int(weights.sum()))
        moved = _where(engine, placed, lambda b: (b[_HOME] != NEW) & (b[_HOME] != b[_PLACE]))
        left, _ = _tally(engine, moved, VOLUME, len(old.listed))
        dropped = (staying[1:] - left[1:] < old.records) | (old.partitions >= self.num_partitions)
        dropped |= old.is_damaged
        if added or removed or left.any():
            dropped |= old.to_compact(dropped)
        engine.record(
            refresh={
                "added": added,
                "removed": removed,
                "moved": int(left.sum()),
                "kept_volumes": [
                    v["name"] for v, gone in zip(old.listed, dropped, strict=True) if not gone
                ],
            }
        )
        rewritten = np.append(True, dropped)
        source = _where(engine, source, lambda b: rewritten[b.columns[VOLUME] + 1])
        batches = [*(b.add(_PLACE, b.columns[_HOME]) for b in source.drain())]
        batches += _where(engine, placed, lambda b: rewritten[b.columns[VOLUME] + 1]).batches
        ordered = engine.sort(Dataset(batches), [SortKey(POSITION)])
        return engine.distribute(
            [((b, b.columns[_PLACE]) for b in ordered.drain())], self.num_partitions
        )

    def _place(
        self, engine: Engine, source: Dataset, loads: Array, total: int
    ) -> tuple[Dataset, Dataset]:
        """The records that stay in their partition, and the others with their ``_PLACE``."""

        def is_unplaced(batch: Records) -> Array:
            flags: Array = (batch.columns[_HOME] == NEW) | (
                batch.columns[_HOME] >= self.num_partitions
            )
            return flags

        pool, settled = (
            _where(engine, source, is_unplaced),
            _where(engine, source, lambda b: ~is_unplaced(b)),
        )
        placed, after = _place_heaviest_first(engine, Dataset(list(pool.batches)), loads)
        limit = max(
            int(self.max_imbalance * total / self.num_partitions), -(-total // self.num_partitions)
        )
        excess = (loads - limit).clip(0)
        if not excess.any():
            return settled, placed
        leaving, remaining = _shed(engine, settled, excess)
        _, shed = _tally(engine, leaving, _HOME, self.num_partitions)
        moved, better = _place_heaviest_first(
            engine, Dataset([*pool.batches, *leaving.batches]), loads - shed[1:]
        )
        # One huge sequence can make a balance that no move improves.
        return (remaining, moved) if better.max() < after.max() else (settled, placed)


@frozen
class _Volumes:
    listed: list[dict[str, Any]]
    partitions: Array
    records: Array
    weights: Array
    is_damaged: Array
    unknown: int
    """How many sequences lie in volumes that are not listed, as their identities are damaged."""

    @classmethod
    def of(cls, generation: str, damaged: set[str]) -> "_Volumes":
        partitions = (
            Generation.at(Path(generation)).manifest.content["partitions"] if generation else []
        )
        filled = [(n, v) for n, p in enumerate(partitions) for v in p["volumes"] if v["records"]]
        rows = [(n, v) for n, v in filled if f"{v['name']}.{IDENTITIES}" not in damaged]
        stems = {name.rpartition(".")[0] for name in damaged}
        figures = np.array([(n, v["records"], v["weight"]) for n, v in rows], np.int64).reshape(
            -1, 3
        )
        numbers, records, weights = figures.T
        is_damaged = np.array([volume["name"] in stems for _, volume in rows], bool)
        unknown = sum(volume["records"] for _, volume in filled) - int(records.sum())
        return cls([volume for _, volume in rows], numbers, records, weights, is_damaged, unknown)

    def to_compact(self, dropped: Array) -> Array:
        """The small volumes of each partition that has gathered many, to be written as one."""
        heaviest = np.zeros(self.partitions.max(initial=0) + 1, np.int64)
        np.maximum.at(heaviest, self.partitions, self.weights)
        small = ~dropped & (self.records < VOLUME_RECORDS // 2) & (self.weights < 250_000_000)
        # A partition's bulk is not worth sending to the nodes again.
        bulk = self.weights == heaviest[self.partitions]
        bulk &= 4 * self.weights > np.bincount(self.partitions, self.weights)[self.partitions]
        small &= ~bulk
        many: Array = np.bincount(self.partitions, small)[self.partitions] >= _SMALL_VOLUMES
        return small & many


def _where(engine: Engine, data: Dataset, chosen: Callable[[Records], Array]) -> Dataset:
    pairs = ((batch, chosen(batch)) for batch in data.batches)
    return engine.dataset(b if flags.all() else b.take(np.flatnonzero(flags)) for b, flags in pairs)


def _tally(engine: Engine, data: Dataset, column: str, count: int) -> Array:
    """Collective. The records and the residues for each value of ``column``, from ``NEW`` on."""
    totals = np.zeros((2, count + 1), np.int64)
    for batch in data.batches:
        slots = batch[column] + 1
        totals[0] += np.bincount(slots, minlength=count + 1)
        totals[1] += np.bincount(slots, batch.columns["seq_size"], count + 1).astype(np.int64)
    return engine.allreduce(totals, np.add)


def _place_heaviest_first(engine: Engine, pool: Dataset, loads: Array) -> tuple[Dataset, Array]:
    ordered = engine.sort(pool, [SortKey("seq_size", descending=True), SortKey(POSITION)])
    return lightest_first(engine, ordered, "seq_size", _PLACE, loads)


def _shed(engine: Engine, settled: Dataset, excess: Array) -> tuple[Dataset, Dataset]:
    """The records that leave overfull partitions, newest volumes first; and those that stay."""
    over = _where(engine, settled, lambda b: excess[b.columns[_HOME]] > 0)
    over = engine.sort(over, [SortKey(VOLUME, descending=True), SortKey(POSITION)])
    local_loads = np.zeros(len(excess), np.int64)
    for batch in over.batches:
        np.add.at(local_loads, batch[_HOME], batch["seq_size"])
    to_shed = excess - np.sum(engine.allgather(local_loads)[: engine.rank], axis=0, dtype=np.int64)

    def marked() -> Iterator[Records]:
        for batch in over.drain():
            homes, weights = batch[_HOME], batch["seq_size"]
            before = np.cumsum(weights) - weights
            # The partitions descend, so this finds where each one's run begins.
            before -= before[np.searchsorted(-homes, -homes)]
            yield batch.add("#leaves", before < to_shed[homes])
            np.subtract.at(to_shed, homes, weights)

    flagged = engine.dataset(marked())
    leaving, staying = (
        [b.drop("#leaves") for b in _where(engine, flagged, chosen).batches]
        for chosen in (lambda b: b["#leaves"], lambda b: ~b["#leaves"])
    )
    others = _where(engine, settled, lambda b: excess[b.columns[_HOME]] == 0)
    return Dataset(leaving), Dataset([*staying, *others.batches])
