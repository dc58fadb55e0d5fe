"""Friends of friends. Lists cannot be combined as messages, so this uses two-hop replication alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Fields, Operator, Records, columns, kernel
from papar_graph import ISOLATED, Vertices
from papar_medusa import csr, loading
from papar_medusa.superstep_kernels import Links

_MAX_PAIRS = 1 << 19


class TwoHopFriends(Operator):
    """For each vertex, the others at the end of a path of two edges, in order, between commas."""

    undirected: bool = False
    extras: tuple[str, ...] = ()
    """Internal: the columns to read beside the ends."""
    keeps_records: ClassVar[bool] = False

    def reads(self) -> tuple[str, ...]:
        return ("vertex_a", "vertex_b", *self.extras)

    def bind_schema(self, given: Fields) -> Self:
        return replace(self, extras=(ISOLATED,) if ISOLATED in given else ())

    def fields(self, given: Fields) -> Fields:
        return {"vertex": "id", "value": "string"}

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        vertices = Vertices.of(engine, inputs)
        edges = loading.numbered(engine, inputs[0], vertices, self.undirected)
        # Replication gathers the paths that end at a vertex, and we want those that begin there.
        edges = engine.dataset(map(loading.reversed_edges, edges.drain()))
        masters = loading.ranges(engine, edges, vertices)
        friends = csr.by_vertex(
            engine, loading.replicated(engine, edges, masters, hops=2),
            lambda batch: (batch.columns[loading.TARGET], batch.columns[loading.SOURCE]),
            len(vertices), weighted=False,
        )  # fmt: skip
        first, stop = np.searchsorted(masters, [engine.rank, engine.rank + 1]).tolist()
        return engine.dataset(_lists(engine, vertices, friends, range(first, stop)))


def _lists(
    engine: Engine, vertices: Vertices, friends: Links, local_vertices: range
) -> Iterator[Records]:
    import pyarrow as pa
    import pyarrow.compute as pc

    names, seen_by = columns.as_text(vertices.ids), np.full(len(vertices), -1, np.int32)
    batch_pairs = min(_MAX_PAIRS, engine.memory // 256 + 1)
    pairs, pair_count = np.empty(batch_pairs + len(vertices), np.int64), np.zeros(1, np.int64)
    first = local_vertices.start
    while first < local_vertices.stop:
        engine.advance("listing", first - local_vertices.start, len(local_vertices))
        stop = _collect(
            friends,
            first,
            min(local_vertices.stop, first + batch_pairs),
            batch_pairs,
            seen_by,
            pairs,
            pair_count,
        )
        ordered = np.sort(pairs[: pair_count[0]])
        offsets = np.searchsorted(ordered, np.arange(first, stop + 1) << 32)
        members = columns.take(names, ordered & 0xFFFFFFFF)
        lists = pa.LargeListArray.from_arrays(columns.as_arrow(offsets), members)
        joined = pc.binary_join(lists, pa.scalar(b",", pa.large_binary()))
        yield Records.of({"vertex": vertices.ids[first:stop], "value": joined})
        first = stop


@kernel
def _collect(
    friends: Links,
    vertex: int,
    stop: int,
    batch_pairs: int,
    seen_by: Array,
    pairs: Array,
    pair_count: Array,
) -> int:
    """List pairs, for whole vertices, until there are ``batch_pairs``; return the next vertex."""
    offsets, others, count = friends.offsets, friends.others, 0
    while vertex < stop and count < batch_pairs:
        seen_by[vertex] = vertex
        for friend in others[offsets[vertex] : offsets[vertex + 1]]:
            for other in others[offsets[friend] : offsets[friend + 1]]:
                if seen_by[other] != vertex:
                    seen_by[other] = vertex
                    pairs[count] = vertex << 32 | other
                    count += 1
        vertex += 1
    pair_count[0] = count
    return vertex
