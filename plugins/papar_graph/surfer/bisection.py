"""Bisects the data graph and the machine graph together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from papar_flows.api import Array, ConfigError, Dataset, Engine, Placed, Policy, Records, columns
from papar_graph.numbering import ENDS, Vertices, looked_up
from papar_graph.surfer.machines import Machines, read_machines

_PAIR = "#pair"
_TRIES = 4
_SMALL = 2_000_000


@dataclass(frozen=True, eq=False)
class _Graph:
    """Undirected, without loops. An edge's weight is how often the input has it, in either direction."""

    vertices: Array
    sizes: Array
    sources: Array
    targets: Array
    weights: Array

    def halves(self, share: float, seed: int) -> tuple["_Graph", "_Graph"]:
        import pymetis

        second = np.cumsum(self.sizes) > share * self.sizes.sum()
        if len(self.sources) and self.sizes.any():
            offsets = columns.offsets_of(np.bincount(self.sources, minlength=len(self.vertices)))
            tries = _TRIES if len(self.sources) < _SMALL else 1
            _, sides = pymetis.part_graph(
                2, pymetis.CSRAdjacency(offsets, self.targets.astype(np.int64)),
                vweights=self.sizes, eweights=self.weights.astype(np.int64),
                tpwgts=[share, 1 - share], recursive=True,
                options=pymetis.Options(seed=seed, ufactor=10, ncuts=tries),
            )  # fmt: skip
            second = np.asarray(sides, bool)
        return self._only(~second), self._only(second)

    def _only(self, some: Array) -> "_Graph":
        numbers = np.cumsum(some, dtype=np.uint32) - np.uint32(1)
        inner = looked_up(some, self.sources) & looked_up(some, self.targets)
        ends = (looked_up(numbers, end[inner]) for end in (self.sources, self.targets))
        return _Graph(
            self.vertices[some], self.sizes[some], next(ends), next(ends), self.weights[inner]
        )


class Surfer(Policy):
    """Cuts the vertices with METIS, on rank 0 and in memory. An edge goes with its target."""

    machines: str
    seed: int = 0

    def reads(self) -> tuple[str, ...]:
        return ENDS

    def check(self, partitions: int) -> None:
        if not find_spec("pymetis"):
            raise ConfigError("Surfer needs METIS: install PaPar Flows with its extra, as .[metis]")
        if (hosts := len(read_machines(self.machines).hosts)) > partitions:
            raise ConfigError(
                f"{self.machines} has {hosts} hosts, so that many partitions are needed"
            )

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        vertices = Vertices.of(engine, inputs)
        batches = [batch for data in inputs for batch in data.batches]
        sizes = vertices.count(engine, (vertices.ends(batch)[1] for batch in batches))

        def pairs(batch: Records) -> tuple[Records, Array]:
            sources, targets = (end.astype(np.int64) for end in vertices.ends(batch))
            both = np.concatenate([sources << 32 | targets, targets << 32 | sources])
            return Records.of({_PAIR: both}), np.zeros(len(both), np.int32)

        gathered = engine.distribute([map(pairs, batches)], 1, final=False)
        homes = np.zeros(len(vertices), np.int32)
        if len(gathered):
            notes = engine.notes.setdefault("partitions", [])
            graph = _graph(gathered, sizes)
            for members, host in self._cut(graph, read_machines(self.machines), partitions, ""):
                engine.advance("bisecting", len(notes), partitions)
                homes[members] = len(notes)
                notes.append(host)
        engine.gather(None)
        with engine.exchanging():
            engine.comm.Bcast(homes)
        return [
            ((batch, looked_up(homes, vertices.ends(batch)[1])) for batch in data.drain())
            for data in inputs
        ]

    def _cut(
        self, graph: _Graph, machines: Machines, partitions: int, branch: str
    ) -> Iterator[tuple[Array, dict[str, Any]]]:
        """Each partition's vertices, with its host and the way to that in the machine tree."""
        if partitions == 1:
            yield graph.vertices, {"host": machines.hosts[0], "branch": branch}
            return
        sides, turns, first = (machines, machines), ("", ""), partitions // 2
        if len(machines.hosts) > 1:
            sides, turns = machines.halves(), ("0", "1")
            first = round(partitions * len(sides[0].hosts) / len(machines.hosts))
        halves = graph.halves(first / partitions, self.seed)
        for i, count in enumerate((first, partitions - first)):
            yield from self._cut(halves[i], sides[i], count, branch + turns[i])


def _graph(pairs: Dataset, sizes: Array) -> _Graph:
    packed = np.concatenate([batch.columns[_PAIR] for batch in pairs.drain()])
    packed.sort()
    starts = np.flatnonzero(np.concatenate([[True], packed[1:] != packed[:-1]]))
    weights, packed = np.diff(starts, append=len(packed)).astype(np.uint32), packed[starts]
    sources, targets = (packed >> 32).astype(np.uint32), packed.astype(np.uint32)
    proper = sources != targets
    return _Graph(np.arange(len(sizes)), sizes, sources[proper], targets[proper], weights[proper])
