"""Vertices without edges. Each is a record whose two ends are itself, marked in ``ISOLATED``.

So a cut places it as it would a loop, and counts one replica of it.
"""

from collections.abc import Collection, Iterator

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records
from papar_graph.numbering import ENDS, Vertices, looked_up, mark

ISOLATED = "#isolated"

_BATCH = 1 << 18


def edges_of(batch: Records) -> Records:
    """The flat records that are edges."""
    if ISOLATED not in batch or not batch.columns[ISOLATED].any():
        return batch
    return batch.take(np.flatnonzero(batch.columns[ISOLATED] == 0))


def count_isolated(engine: Engine, data: Dataset) -> int:
    """Collective. How many records are no edges."""
    return engine.prefix_sum(sum(int(b.columns[ISOLATED].sum()) for b in data.batches))[1]


def drop_connected(engine: Engine, data: Dataset) -> Dataset:
    """Collective, drains. A vertex that is listed alone needs no record if an edge has it."""
    if not count_isolated(engine, data):
        return data
    vertices = Vertices.of(engine, [data])
    edges = filter(len, map(edges_of, data.batches))
    is_unseen = vertices.count(engine, (end for b in edges for end in vertices.ends(b))) == 0

    def kept(batch: Records) -> Records:
        if not batch.columns[ISOLATED].any():
            return batch
        numbers = vertices.number(batch.columns[ENDS[0]])
        flags = (batch.columns[ISOLATED] == 0) | looked_up(is_unseen, numbers)
        return batch.take(np.flatnonzero(flags))

    return engine.dataset(map(kept, data.drain()))


def add_declared(engine: Engine, data: Dataset, count: int, needed: Collection[str]) -> Dataset:
    """Collective. After the edges, those of the vertices 1 to ``count`` that none of them has."""
    seen = engine.zeros(count + 1, np.uint8)
    seen[0] = 1
    for batch in data.batches:
        for end in ENDS:
            mark(np.ascontiguousarray(batch.columns[end]), seen)
    bits = engine.allreduce(np.packbits(seen), np.bitwise_or)
    local = {n: c.dtype for batch in data.batches[:1] for n, c in batch.columns.items()}
    dtypes = {n: np.dtype(np.float64 if n == "weight" else np.uint32) for n in needed}
    dtypes.update(item for rank in engine.allgather(local) for item in rank.items())

    def records(ids: Array) -> Records:
        others = {name: np.zeros(len(ids), dtype) for name, dtype in dtypes.items()}
        return Records.of(
            {**others, **dict.fromkeys(ENDS, ids), ISOLATED: np.ones(len(ids), np.uint8)}
        )

    def batches() -> Iterator[Records]:
        yield from data.drain()
        for first in range(0, count + 1, _BATCH) if engine.rank == engine.ranks - 1 else ():
            flags = np.unpackbits(bits[first // 8 : (first + _BATCH) // 8])[: count + 1 - first]
            yield records((np.flatnonzero(flags == 0) + first).astype(np.uint32))

    return engine.dataset(batches())
