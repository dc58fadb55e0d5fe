"""The operator Export."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import START, Array, Dataset, Engine, Fields, InputError, Operator, Records
from papar_flows.api.attachments import attachments_of
from papar_graph import ownership, vertex_tables
from papar_graph.edge_weights import WEIGHT, weights_of
from papar_graph.exporting.arrays import LAYOUT, LOCAL_ENDS, Layout
from papar_graph.exporting.election import elect_owners
from papar_graph.exporting.halos import neighbourhoods
from papar_graph.isolated import ISOLATED, edges_of
from papar_graph.numbering import ENDS, Vertices, looked_up
from papar_graph.reversing import with_reverses

_MANIFEST = __name__
_ADVICE = "; --input-format graph_edge:weight=none leaves weights out"


class Export(Operator):
    """Gives each partition of a cut its own vertices, their halo, and the edges, in numbers of its own."""

    cut: str
    hops: int = 1
    features: str = ""
    vertex_key: str = ""
    undirected: bool = False
    extras: tuple[str, ...] = ()
    """Internal: the columns to read beside the ends."""
    keeps_records: ClassVar[bool] = False

    def reads(self) -> tuple[str, ...]:
        return (*ENDS, *self.extras)

    def bind_schema(self, given: Fields) -> Self:
        if self.features:
            vertex_tables.require_table(self.features)
        elif self.vertex_key:
            raise InputError("--key names a column of --features, but there are none")
        wanted = (WEIGHT, START, ISOLATED) if WEIGHT in given else (ISOLATED,)
        return replace(self, extras=tuple(name for name in wanted if name in given))

    def fields(self, given: Fields) -> Fields:
        return dict.fromkeys(LOCAL_ENDS, "integer") | {
            n: "float" for n in self.extras if n == WEIGHT
        }

    def readers(self, engine: Engine, manifest: Mapping[str, Any]) -> Sequence[int]:
        engine.job.state[_MANIFEST] = manifest
        return [
            n * engine.ranks // len(manifest["partitions"])
            for n in range(len(manifest["partitions"]))
        ]

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        if not (manifest := engine.job.state.get(_MANIFEST)):
            raise InputError(
                f"{self.cut}: this is no cut; make one first, as papar run min_cut does"
            )
        vertices, count = Vertices.of(engine, inputs), len(manifest["partitions"])
        numbered = engine.dataset(_numbered(engine, inputs[0], vertices), like=inputs[0])
        files = {file["name"]: file["checksum"] for file in manifest.get("files", ())}
        if stated := files.get(ownership.OWNERS):
            owners = ownership.read_owners(self.cut, stated, vertices.ids)
        else:
            owners = elect_owners(engine, numbered, len(vertices), count)
        edges = engine.dataset(_edges(numbered, self.undirected))
        found = neighbourhoods(engine, edges, owners, count, self.hops)
        members = {n: (np.concatenate(each.rings), len(each.rings[0])) for n, each in found.items()}
        engine.job.state[LAYOUT] = Layout(
            vertices.ids, members, self._features(engine, vertices, members)
        )
        sizes = [(owned, len(numbers) - owned) for numbers, owned in members.values()]
        owned, halos = zip(
            *(pair for rank in engine.allgather(sizes) for pair in rank), strict=True
        )
        attachments_of(engine).partitions |= {"vertices": list(owned), "halo": list(halos)}
        attachments_of(engine).figures["vertices"] = len(vertices)
        counts = {number: sum(map(len, each.edges)) for number, each in found.items()}
        slots = engine.zeros(len(vertices), np.uint32)

        def local() -> Iterator[Records]:
            for number, (numbers, _) in members.items():
                slots[numbers] = np.arange(len(numbers))
                for piece in found.pop(number).edges:
                    ends = (looked_up(slots, piece.columns[end]) for end in ENDS)
                    weights = {n: c for n, c in piece.columns.items() if n == WEIGHT}
                    yield Records.of(dict(zip(LOCAL_ENDS, ends, strict=True)) | weights)

        return engine.dataset(local(), like=Dataset([], partitions=counts))

    def _features(
        self, engine: Engine, vertices: Vertices, members: Mapping[int, tuple[Array, int]]
    ) -> vertex_tables.VertexTable | None:
        if not (self.features and members):
            return None
        wanted = np.zeros(len(vertices), bool)
        for numbers, _ in members.values():
            wanted[numbers] = True
        return vertex_tables.read_table(
            engine, self.features, self.vertex_key, vertices.ids, wanted
        )


def _numbered(engine: Engine, data: Dataset, vertices: Vertices) -> Iterator[Records]:
    for batch in data.drain():
        edges = vertices.numbered(batch)
        if WEIGHT in batch:
            edges = edges.add(WEIGHT, weights_of(engine, batch, advice=_ADVICE))
        yield edges.add(ISOLATED, batch.columns[ISOLATED]) if ISOLATED in batch else edges


def _edges(numbered: Dataset, undirected: bool) -> Iterator[Records]:
    for batch in filter(len, map(edges_of, numbered.drain())):
        edges = batch.select([name for name in batch.columns if name != ISOLATED])
        yield with_reverses(edges) if undirected else edges
