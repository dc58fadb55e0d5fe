"""The operator Reconcile, which gives all the source's edges their partitions in the next generation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from papar_flows.api import (
    Array,
    Dataset,
    Engine,
    Fields,
    InputError,
    Operator,
    Placed,
    Records,
)
from papar_flows.api.attachments import attachments_of
from papar_flows.api.internal import require_most
from papar_graph.cuts.expansion import MAX_EDGES
from papar_graph.cuts.sequential import NeighbourExpansion, capacity_of
from papar_graph.gathering import gathered, scattered
from papar_graph.isolated import ISOLATED
from papar_graph.numbering import ENDS, Vertices, tally
from papar_graph.refreshing import index, placing
from papar_graph.refreshing.index import Edges, Index, Match

_PLACE, _ATTRIBUTES = "#place", "#attributes"


class Reconcile(Operator):
    """It decides on rank 0, and records what has changed as ``refresh``."""

    num_partitions: int
    previous: str = ""
    """The folder of the generation before, if its index is whole."""
    previous_partitions: int = 1
    anew: bool = False
    """Whether to cut as ``ne_cut`` does."""
    balance: float = 1.05
    max_moved: float = 0.0
    max_loss: float = 1.0
    seed: int = 0
    attributes: tuple[str, ...] = ()
    """Internal: the columns beside the ends whose changes are noticed."""

    def reads(self) -> tuple[str, ...]:
        return (*ENDS, *self.attributes)

    def bind_schema(self, given: Fields) -> Self:
        others = {n: kind for n, kind in given.items() if n not in ENDS and n[0] != "#"}
        plain = [n for n, kind in others.items() if getattr(kind, "is_orderable", True)]
        return replace(self, attributes=tuple(sorted(plain)))

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        data = engine.rebatch(inputs[0])
        if (total := engine.prefix_sum(len(data))[1]) > MAX_EDGES:
            raise InputError(f"the graph has {total:,} edges, but a store takes {MAX_EDGES:,}")
        vertices = Vertices.of(engine, [data])
        if self.anew:
            policy = NeighbourExpansion(balance=self.balance, seed=self.seed)
            (cut,) = policy.place(engine, [data], self.num_partitions)
            data = engine.dataset(
                batch.add(_PLACE, chosen.astype(np.int32)) for batch, chosen in cut
            )
        tables = gathered(engine, self._numbered(data, vertices))
        places = self._places(engine, vertices, tables) if tables else np.zeros(0, np.int32)
        del tables
        pieces = scattered(engine, places, [*map(len, data.batches)])
        placed: Placed = zip(data.drain(), pieces, strict=True)
        return engine.distribute([placed], self.num_partitions)

    def _numbered(self, data: Dataset, vertices: Vertices) -> Iterator[Records]:
        for batch in data.batches:
            named = dict(vertices.numbered(batch).columns)
            if names := [n for n in (*self.attributes, ISOLATED) if n in batch]:
                named[_ATTRIBUTES] = index.of_attributes(batch, names)
            yield Records.of(named | {n: c for n, c in batch.columns.items() if n == _PLACE})

    def _places(self, engine: Engine, vertices: Vertices, tables: dict[str, Array]) -> Array:
        sources, targets = (tables[end] for end in ENDS)
        attributes = tables.get(_ATTRIBUTES, np.zeros(0, np.uint32))
        edges = Edges(sources, targets, attributes, index.of_ids(vertices.ids))
        old = Index.read(
            engine, Path(self.previous) if self.previous else None, self.previous_partitions
        )
        engine.advance("matching", 0, 1)
        match, count = Match.of(engine, old, edges), self.num_partitions
        earlier = len(old.entries)
        require_most(earlier - int(np.count_nonzero(match.fates)), earlier, self.max_loss, "edges")
        if (places := tables.get(_PLACE)) is None:
            degrees = np.zeros(len(vertices), np.int64)
            for end in (sources, targets):
                tally(end, degrees)
            capacity, budget = (
                capacity_of(self.balance, len(sources), count),
                int(self.max_moved * min(earlier, len(sources))),
            )
            places = placing.place(
                engine, edges, degrees, match.homes, count, capacity, budget, self.seed
            )
        engine.record(refresh=match.changes(places))
        attachments_of(engine).files |= index.updated(
            engine, old, match, edges, places, count
        ).files()
        return places
