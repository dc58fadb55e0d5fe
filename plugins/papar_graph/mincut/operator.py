"""The operator MinCut."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from papar_flows.api import START, Array, ConfigError, Dataset, Engine, Fields, Operator, Records
from papar_flows.api.attachments import attachments_of
from papar_graph import ownership, vertex_tables
from papar_graph.cuts.sequential import capacity_of
from papar_graph.edge_weights import WEIGHT, weights_of
from papar_graph.gathering import gathered
from papar_graph.isolated import edges_of
from papar_graph.mincut import partitioners
from papar_graph.mincut.rebalancing import rebalance
from papar_graph.mincut.simple_graph import HEAVIEST, SimpleGraph, as_integers
from papar_graph.mincut.vertex_weights import read_weights
from papar_graph.numbering import ENDS, Vertices, looked_up

_ADVICE = "; --input-format graph_edge:weight=none counts edges instead"


class MinCut(Operator):
    """Gives each vertex a partition, on rank 0, and each edge that of its target."""

    num_partitions: int
    balance: float = 1.03
    balance_by: str = "vertices"
    vertex_weights: str = ""
    vertex_key: str = ""
    partitioner: str = "auto"
    seed: int = 0
    extras: tuple[str, ...] = ()
    """Internal: the columns to read beside the ends."""

    def reads(self) -> tuple[str, ...]:
        return (*ENDS, *self.extras)

    def bind_schema(self, given: Fields) -> Self:
        if self.vertex_key and not self.vertex_weights:
            raise ConfigError("a key names a column of the vertices' weights, but there are none")
        if self.vertex_weights:
            if self.balance_by == "edges":
                raise ConfigError("either the edges or the vertices' weights can be balanced")
            vertex_tables.kind_of(self.vertex_weights)  # which names a file that is not there
        extras = tuple(name for name in (WEIGHT, START) if WEIGHT in given and name in given)
        return replace(self, extras=extras, partitioner=partitioners.installed(self.partitioner))

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        data = engine.rebatch(engine.dataset(batch.unpack() for batch in inputs[0].drain()))
        vertices = Vertices.of(engine, [data])
        edges = gathered(engine, _numbered(engine, data, vertices))
        owners = np.empty(len(vertices), np.int32)
        if engine.rank == 0:
            sources, targets = (edges.get(end, np.zeros(0, np.uint32)) for end in ENDS)
            owners = self._owners(engine, vertices, sources, targets, edges.get(WEIGHT))
        engine.bcast(owners, 0)
        placed = ((b, looked_up(owners, vertices.number(b.column(ENDS[1])))) for b in data.drain())
        return engine.distribute([placed], self.num_partitions)

    def _owners(
        self,
        engine: Engine,
        vertices: Vertices,
        sources: Array,
        targets: Array,
        costs: Array | None,
    ) -> Array:
        count, parts = len(vertices), self.num_partitions
        given: Array = np.ones(count, np.int64)
        if self.vertex_weights:
            given = read_weights(engine, self.vertex_weights, self.vertex_key, vertices.ids)
        elif self.balance_by == "edges" and len(targets):
            given = np.bincount(targets, minlength=count)
        graph = SimpleGraph.of(sources, targets, costs, count)
        weights = aimed = as_integers(given)
        if self.vertex_weights and not given.all():
            # Otherwise one partition would get nearly all the vertices that weigh nothing.
            aimed = as_integers(np.where(given > 0, given, given[given > 0].mean()))
        engine.advance("partitioning", 0, 1)
        aimed = np.minimum(aimed, self._limit(aimed))
        about = parts, self._limit(aimed), self.seed, engine.scratch
        owners = partitioners.partition(self.partitioner, graph, aimed, *about)
        rebalance(graph, weights, parts, self._limit(weights), owners)
        loads = np.bincount(owners, given, parts)
        if np.bincount(owners, weights).max() > self._limit(weights):
            engine.warn(
                f"the heaviest partition has {loads.max() / loads.mean():.3f} times the mean, "
                "since none of its vertices fits into another"
            )
        if count < parts:
            engine.warn(
                f"there are {count:,} vertices, so some of the {parts:,} partitions are empty"
            )
        attached = attachments_of(engine)
        attached.files[ownership.OWNERS] = ownership.encoded(vertices.ids, owners)
        is_cut = (homes := looked_up(owners, targets)) != looked_up(owners, sources)
        copies = np.sort(homes[is_cut].astype(np.int64) << 32 | sources[is_cut])
        copies = copies[np.diff(copies, prepend=-1) != 0]
        is_whole = ((loads % 1 == 0) & (loads < 1 << 53)).all()
        attached.partitions |= {
            "weight": (loads.astype(np.int64) if is_whole else loads).tolist(),
            "vertices": np.bincount(owners, minlength=parts).tolist(),
            "halo": np.bincount(copies >> 32, minlength=parts).tolist(),
        }
        attached.figures["edges_cut"] = int(is_cut.sum()) / max(len(is_cut), 1)
        if costs is not None:
            attached.figures["weight_cut"] = float(costs[is_cut].sum() / (costs.sum() or 1))
        attached.figures["partitioner"] = self.partitioner
        return owners

    def _limit(self, weights: Array) -> int:
        return capacity_of(self.balance, int(weights.sum()), self.num_partitions)


def _numbered(engine: Engine, data: Dataset, vertices: Vertices) -> Iterator[Records]:
    for batch in filter(len, map(edges_of, data.batches)):
        edges = vertices.numbered(batch)
        if WEIGHT in batch:
            weights = weights_of(engine, batch, 0, _ADVICE)
            for at in np.flatnonzero(weights > HEAVIEST)[:1]:
                cause = f"the weight {weights[at]:g} is too large to add up{_ADVICE}"
                raise engine.error(batch, int(at), cause)
            edges = edges.add(WEIGHT, weights)
        yield edges
