"""Bisects the data graph and the machine graph together."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from papar_flows.api import Array, ConfigError, Dataset, Engine, columns
from papar_graph.cuts.expansion import Adjacency
from papar_graph.cuts.refinement import refine
from papar_graph.cuts.sequential import Sequential
from papar_graph.numbering import Vertices, looked_up
from papar_graph.surfer.machines import Machines, read_machines

# Each bisection may be this much uneven.
_SLACK = 0.01
# The first bisection is the one across the slowest link, and gets most of the work.
_EFFORT = 1.0


class Surfer(Sequential):
    """METIS halves the vertices, each edge goes with its end of lower degree, and moving edges then
    removes replicas. All of it happens in memory.
    """

    machines: str

    def check(self, partitions: int) -> None:
        if not find_spec("pymetis"):
            raise ConfigError("Surfer needs METIS: install PaPar Flows with its extra, as .[metis]")
        if (hosts := len(read_machines(self.machines).hosts)) > partitions:
            raise ConfigError(
                f"{self.machines} has {hosts} hosts, so that many partitions are needed"
            )

    def _stream_above(
        self, engine: Engine, inputs: Sequence[Dataset], vertices: Vertices, degrees: Array
    ) -> int:
        return int(degrees.max(initial=0))

    def _in_memory(
        self, engine: Engine, edges: list[tuple[Array, Array]], vertices: int, partitions: int
    ) -> Array:
        sources, targets = map(np.concatenate, zip(*edges, strict=True))
        places = np.empty(len(sources), np.int32)
        sites: list[dict[str, Any]] = []

        def cut(
            edge_numbers: Array, machines: Machines, count: int, branch: str
        ) -> Iterator[tuple[Array, dict[str, Any]]]:
            """Each partition's edges, with its host and the way to that in the machine tree."""
            if count == 1:
                yield edge_numbers, {"host": machines.hosts[0], "branch": branch}
                return
            sides, turns, first = (machines, machines), ("", ""), count // 2
            if len(machines.hosts) > 1:
                sides, turns = machines.halves(), ("0", "1")
                first = round(count * len(sides[0].hosts) / len(machines.hosts))
            effort = _EFFORT * (count / partitions) ** 3
            halves = self._halves(
                engine, sources[edge_numbers], targets[edge_numbers], first / count, effort
            )
            for i, share in enumerate((first, count - first)):
                yield from cut(edge_numbers[halves == i], sides[i], share, branch + turns[i])

        for edge_numbers, host in cut(
            np.arange(len(places)), read_machines(self.machines), partitions, ""
        ):
            places[edge_numbers] = len(sites)
            sites.append(host)
        engine.record(partitions=sites)
        return places

    def _halves(
        self, engine: Engine, sources: Array, targets: Array, share: float, effort: float
    ) -> Array:
        """0 for about ``share`` of the edges, and 1 for the others."""
        if not (count := len(sources)):
            return np.zeros(0, np.int16)
        degrees = np.bincount(np.concatenate([sources, targets]))
        numbers, degrees = (
            np.cumsum(degrees > 0, dtype=np.uint32) - np.uint32(1),
            degrees[degrees > 0],
        )
        one, other = (
            looked_up(numbers, pick(sources, targets)) for pick in (np.minimum, np.maximum)
        )
        owners = np.where(looked_up(degrees, one) <= looked_up(degrees, other), one, other)
        sizes = np.bincount(owners, minlength=len(degrees))
        halves = looked_up(_bisect(one, other, sizes, share, self.seed), owners)
        # The smaller half starts with a load, so that both have the same bounds.
        target_sizes = np.array([round(share * count), count - round(share * count)])
        larger, slack = int(target_sizes.max()), int(_SLACK * target_sizes.min())
        graph = Adjacency.of([(one, other)], len(degrees))
        refine(
            engine,
            graph,
            halves,
            larger - target_sizes,
            range(larger - slack, larger + slack + 1),
            self.seed,
            effort,
        )
        return halves


def _bisect(one: Array, other: Array, sizes: Array, share: float, seed: int) -> Array:
    """METIS wants each pair of neighbours once in each direction, and no loops."""
    import pymetis

    one, other = (end[one != other].astype(np.int64) for end in (one, other))
    pairs, weights = np.unique(
        np.concatenate([one << 32 | other, other << 32 | one]), return_counts=True
    )
    if not len(pairs):
        return np.asarray(np.cumsum(sizes) > share * sizes.sum(), np.int16)
    offsets = columns.offsets_of(np.bincount(pairs >> 32, minlength=len(sizes)))
    _, sides = pymetis.part_graph(
        2, pymetis.CSRAdjacency(offsets, pairs & 0xFFFFFFFF), vweights=sizes, eweights=weights,
        tpwgts=[share, 1 - share], recursive=True, options=pymetis.Options(seed=seed, ufactor=10),
    )  # fmt: skip
    return np.asarray(sides, np.int16)
