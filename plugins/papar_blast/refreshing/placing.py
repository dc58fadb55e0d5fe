"""Gives new sequences their partitions, and moves old ones where the balance demands it."""

from collections.abc import Iterator

import numpy as np

from papar_blast.refreshing.matching import NEW, VOLUME
from papar_blast.refreshing.selecting import tally, where
from papar_flows.api import POSITION, Array, Dataset, Engine, Records, SortKey
from papar_operators import lightest_first

PLACE = "#place"


def place(engine: Engine, source: Dataset, homes: Array, loads: Array, limit: int) -> Dataset:
    """Collective. The records that enter a partition, with their ``PLACE``.

    ``homes`` has the partition of each ``VOLUME`` from ``NEW`` on, which is ``NEW`` if there is none.
    ``loads`` has the residues that are at home, and a partition should have ``limit`` at most.
    """

    def home(batch: Records) -> Array:
        partitions: Array = homes[batch.columns[VOLUME] + 1]
        return partitions

    pool = where(engine, source, lambda batch: home(batch) == NEW)
    excess = np.append((loads - limit).clip(0), 0)  # NEW indexes the last
    if not excess.any():
        return _heaviest_first(engine, pool, loads)[0]
    placed, after = _heaviest_first(engine, Dataset(list(pool.batches)), loads)
    over = where(engine, source, lambda batch: excess[home(batch)] > 0)
    leaving = _shed(engine, engine.dataset(b.add(PLACE, home(b)) for b in over.drain()), excess)
    _, shed = tally(engine, leaving, PLACE, len(loads))
    pool = Dataset([*pool.batches, *(batch.drop(PLACE) for batch in leaving.batches)])
    moved, better = _heaviest_first(engine, pool, loads - shed[1:])
    # One huge sequence can make a balance that no move improves.
    if better.max() >= after.max():
        return placed
    return where(engine, moved, lambda batch: batch[PLACE] != home(batch))


def _heaviest_first(engine: Engine, pool: Dataset, loads: Array) -> tuple[Dataset, Array]:
    ordered = engine.sort(pool, [SortKey("seq_size", descending=True), SortKey(POSITION)])
    return lightest_first(engine, ordered, "seq_size", PLACE, loads)


def _shed(engine: Engine, over: Dataset, excess: Array) -> Dataset:
    """The records that leave the overfull partitions in ``PLACE``, newest volumes first."""
    over = engine.sort(over, [SortKey(VOLUME, descending=True), SortKey(POSITION)])
    local_loads = np.zeros(len(excess), np.int64)
    for batch in over.batches:
        np.add.at(local_loads, batch[PLACE], batch["seq_size"])
    to_shed = excess - np.sum(engine.allgather(local_loads)[: engine.rank], axis=0, dtype=np.int64)

    def leaving() -> Iterator[Records]:
        for batch in over.drain():
            homes, weights = batch[PLACE], batch["seq_size"]
            before = np.cumsum(weights) - weights
            # The partitions descend, so this finds where each one's run begins.
            before -= before[np.searchsorted(-homes, -homes)]
            yield batch.take(np.flatnonzero(before < to_shed[homes]))
            np.subtract.at(to_shed, homes, weights)

    return engine.dataset(leaving())
