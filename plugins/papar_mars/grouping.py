"""Brings each key's pairs together: the engine's sort, with no group left across two batches."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from papar_flows.api import Dataset, Engine, Records, SortKey

FIRST = "#first"
"""Whether a pair is the first with its key."""


def grouped(engine: Engine, pairs: Dataset, keys: Sequence[str], compress: bool) -> Dataset:
    """Collective, drains. The pairs as Group orders them, with ``FIRST``."""
    pairs = engine.sort(pairs, [SortKey(field, by_length=True) for field in keys], compress)
    group_starts = engine.group_starts(pairs, keys)
    marked = (
        batch.add(FIRST, starts) for batch, starts in zip(pairs.drain(), group_starts, strict=True)
    )
    return engine.dataset(marked, like=pairs)


def on_one_rank(engine: Engine, pairs: Dataset) -> Dataset:
    """Collective, drains. Each group on the rank where it begins."""
    leading, local = [], list[Records]()
    for batch in pairs.drain():
        firsts = np.flatnonzero(batch.columns[FIRST])
        cut = 0 if local else int(firsts[0]) if len(firsts) else len(batch)
        leading += [batch.slice(0, cut)] if cut else []
        local += [batch.slice(cut, len(batch))] if cut < len(batch) else []
    begins = engine.allgather(bool(local))
    owner = max((rank for rank in range(engine.rank) if begins[rank]), default=0)
    placed = ((batch, np.full(len(batch), owner, np.int32)) for batch in leading)
    return Dataset(local + engine.distribute([placed], engine.ranks, final=False).batches)


def whole_groups(batches: Iterable[Records]) -> Iterator[list[Records]]:
    """Runs of pieces that hold whole groups: about a batch, or one group that is larger."""
    pending: list[Records] = []
    for batch in batches:
        firsts = np.flatnonzero(batch.columns[FIRST])
        if len(firsts):
            last = int(firsts[-1])
            if closed := [piece for piece in (*pending, batch.slice(0, last)) if len(piece)]:
                yield closed
            pending = [batch.slice(last, len(batch))]
        else:
            pending.append(batch)
    if pending:
        yield pending
