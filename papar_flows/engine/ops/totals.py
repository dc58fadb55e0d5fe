"""Totals by key, given back to every record: by runs, by a table, or by sorting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from papar_flows.api import POSITION, Array, Dataset, Engine, Records, SortKey
from papar_flows.base.frozen import frozen
from papar_flows.engine.ops import dense

_VALUE = "#value"


@frozen
class Totals:
    """The arguments of ``Engine.totals``, and the three methods of computing it."""

    engine: Engine
    keys: Sequence[str]
    values: Callable[[Records], Array]
    combine: np.ufunc

    def of(self, data: Dataset) -> Iterator[Array]:
        """Does all that is collective now, and the rest as batches are asked for."""
        if not self.keys:
            return self._overall(data)
        if set(self.keys) == set(data.grouped_by[: len(self.keys)]):
            return self._by_runs(data)
        if len(self.keys) == 1 and (table := self._by_table(data)):
            return table
        return self._by_sorting(data)

    def _rows(self, batch: Records) -> Records:
        """The keys and the value: for each entry if it has one key, else for each record."""
        values = self.values(batch)
        if batch.groups is not None and batch.shares(self.keys):
            per_entry = self.combine.reduceat(values, batch.offsets[:-1], dtype=values.dtype)
            return batch.groups.select(self.keys).add(_VALUE, per_entry)
        return self._keys(batch).add(_VALUE, values)

    def _keys(self, batch: Records) -> Records:
        keys = batch.select(self.keys)
        return keys.entries.select(self.keys) if batch.shares(self.keys) else keys.unpack()

    def _overall(self, data: Dataset) -> Iterator[Array]:
        local = [self.combine.reduce(self.values(batch)) for batch in data.batches]
        parts = [part for rank in self.engine.allgather(local) for part in rank]
        total = reduce(self.combine, parts) if parts else 0
        sizes = [len(batch.entries) for batch in data.batches]
        return (np.full(size, total) for size in sizes)

    def _by_runs(self, data: Dataset) -> Iterator[Array]:
        runs, edges = [], []
        group_starts = self.engine.group_starts(
            Dataset([self._keys(b) for b in data.batches]), self.keys
        )
        for batch, head in zip(data.batches, group_starts, strict=True):
            starts = np.flatnonzero(np.concatenate([[True], head[1:]]))
            values = self._rows(batch).columns[_VALUE]
            totals = self.combine.reduceat(values, starts, dtype=values.dtype)
            sizes = np.diff(starts, append=len(head))
            runs.append(self.engine.hold_or_spill(Records.of({"total": totals, "size": sizes})))
            edges.append(_Edges(bool(head[0]), len(starts) == 1, totals[0], totals[-1]))
        gathered = self.engine.allgather(edges)
        earlier = sum(map(len, gathered[: self.engine.rank]))
        whole = _join_edges([edge for rank in gathered for edge in rank], self.combine)[earlier:]

        def with_edges(run: Records, ends: tuple[Any, Any]) -> Array:
            totals: Array = run.columns["total"].copy()
            totals[0], totals[-1] = ends
            return totals.repeat(run.columns["size"])

        return map(with_edges, runs, whole)

    def _by_table(self, data: Dataset) -> Iterator[Array] | None:
        (field,) = self.keys
        keys = [(b.entries if b.shares(self.keys) else b).columns[field] for b in data.batches]
        span = integer_span(self.engine, keys)
        probe = self.values(data.batches[0].slice(0, 1)).dtype.str if data.batches else None
        # By name: with an unpickled dtype, ufunc.at takes a path that is thirty times slower.
        dtype = next(
            (np.dtype(kind) for kind in self.engine.allgather(probe) if kind is not None), None
        )
        if span is None or dtype is None or len(span) * dtype.itemsize > self.engine.memory // 8:
            return None
        if (identity := _identity(self.combine, dtype)) is None:
            return None
        table = np.full(len(span), identity, dtype)
        for batch, key in zip(data.batches, keys, strict=True):
            dense.scatter(table, span.start, key, self._rows(batch).columns[_VALUE], self.combine)
        self.engine.allreduce(table, self.combine)
        keys.reverse()
        return (dense.gather(table, span.start, keys.pop()) for _ in range(len(keys)))

    def _by_sorting(self, data: Dataset) -> Iterator[Array]:
        engine = self.engine
        rows = engine.number(engine.dataset(map(self._rows, data.batches)))
        shape = Dataset([Records({}, len(batch)) for batch in rows.batches])
        rows = engine.sort(rows, [SortKey(field, by_length=True) for field in self.keys])
        totals = Totals(engine, self.keys, lambda b: b.columns[_VALUE], self.combine)._by_runs(rows)
        answers = (
            batch.select([POSITION]).add(_VALUE, total)
            for batch, total in zip(rows.drain(), totals, strict=True)
        )
        return (batch.columns[_VALUE] for batch in engine.restore_order(answers, shape))


@frozen
class _Edges:
    """The totals of a batch's first and last runs, which may go on in its neighbours."""

    begins_run: bool
    one_run: bool
    first: Any
    last: Any


def _join_edges(edges: list[_Edges], combine: np.ufunc) -> list[tuple[Any, Any]]:
    totals: list[Any] = []
    runs = []
    for edge in edges:
        if edge.begins_run:
            totals.append(edge.first)
        else:
            totals[-1] = combine(totals[-1], edge.first)
        first = len(totals) - 1
        if not edge.one_run:
            totals.append(edge.last)
        runs.append((first, len(totals) - 1))
    return [(totals[first], totals[last]) for first, last in runs]


def integer_span(engine: Engine, keys: Iterable[Any]) -> range | None:
    """Collective. The range of all ranks' ``keys``, if they are integers that fill it passably."""
    local = [
        (int(key.min()), int(key.max()), len(key))
        if isinstance(key, np.ndarray) and key.dtype.kind in "iu"
        else None
        for key in keys
    ]
    gathered = [extent for rank in engine.allgather(local) for extent in rank]
    extents = [extent for extent in gathered if extent]
    if not extents or len(extents) < len(gathered):
        return None
    least, greatest = min(e[0] for e in extents), max(e[1] for e in extents)
    if greatest >= 1 << 63 or greatest - least > 8 * sum(e[2] for e in extents) + (1 << 16):
        return None
    return range(0 if 0 <= least <= greatest // 8 else least, greatest + 1)


def _identity(combine: np.ufunc, dtype: np.dtype[Any]) -> Any:
    if combine not in (np.maximum, np.minimum):
        return combine.identity
    if dtype.kind == "f":
        return -np.inf if combine is np.maximum else np.inf
    return np.iinfo(dtype).min if combine is np.maximum else np.iinfo(dtype).max
