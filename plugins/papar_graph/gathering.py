"""Brings columns of numbers to rank 0, in order, and one from there back to its records."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from papar_flows.api import Array, Engine, Records


def gathered(engine: Engine, batches: Iterable[Records]) -> dict[str, Array]:
    """Collective. On rank 0, each column of all ranks' batches; elsewhere nothing."""
    data = engine.dataset(batches)
    sizes = engine.allgather([len(batch) for batch in data.batches])
    local = {name: column.dtype for b in data.batches[:1] for name, column in b.columns.items()}
    dtypes = dict(item for rank in engine.allgather(local) for item in rank.items())
    if engine.rank:
        for column in (batch.columns[name] for batch in data.drain() for name in dtypes):
            engine.isendrecv({0: np.ascontiguousarray(column)}, {}).wait()
        return {}
    tables = {name: engine.zeros(sum(map(sum, sizes)), dtype) for name, dtype in dtypes.items()}
    own = data.drain()
    for rank, rows in _stretches(sizes):
        batch = None if rank else next(own)
        for name, table in tables.items():
            if batch:
                table[rows] = batch.columns[name]
            else:
                engine.isendrecv({}, {rank: table[rows]}).wait()
    return tables


def scattered(engine: Engine, values: Array, sizes: Sequence[int]) -> list[Array]:
    """Collective. Rank 0's ``values`` in pieces of the ranks' ``sizes``. Elsewhere their type counts."""
    everywhere = engine.allgather(list(sizes))
    if engine.rank:
        pieces = [engine.zeros(size, values.dtype) for size in sizes]
        for piece in pieces:
            engine.isendrecv({}, {0: piece}).wait()
        return pieces
    for rank, rows in _stretches(everywhere):
        if rank:
            engine.isendrecv({rank: values[rows]}, {}).wait()
    return [values[rows] for _, rows in _stretches(everywhere[:1])]


def _stretches(sizes: Sequence[Sequence[int]]) -> Iterator[tuple[int, slice]]:
    done = 0
    for rank, its in enumerate(sizes):
        for size in its:
            yield rank, slice(done, done := done + size)
