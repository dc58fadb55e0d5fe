"""The bundled algorithms."""

import math
from typing import Any, ClassVar

import numpy as np

from papar_flows.api import Array, ConfigError
from papar_graph import Vertices
from papar_medusa.algorithm import Algorithm
from papar_medusa.superstep_kernels import Edge, Vertex
from papar_medusa.vectors import LONGEST, Numbers, Vector, plus, times, with_item, zeros

_NO_MESSAGE = (1 << 63) - 1
_LOW_32 = 0xFFFFFFFF
_FREE = -1


class PageRank(Algorithm):
    """A vertex without out-edges shares its rank among all."""

    iterations: int = 100
    damping: float = 0.85
    total: ClassVar[float]

    def start(self, vertex: Vertex) -> float:
        return 1 / self.vertices

    def message(self, vertex: Vertex, value: float) -> float:
        return value / max(vertex.degree, 1)

    def combine(self, one: float, other: float) -> float:
        return one + other

    def share(self, vertex: Vertex, value: float) -> float:
        return value * (vertex.degree == 0)

    def vertex(self, vertex: Vertex, value: float, combined: float) -> float:
        return (
            1 - self.damping + self.damping * self.total
        ) / self.vertices + self.damping * combined

    def supersteps(self) -> int:
        return self.iterations


class PersonalisedPageRank(Algorithm):
    """A rank for each of ``sources``, to which its walks return, also from a vertex without out-edges."""

    sources: tuple[str, ...]
    iterations: int = 100
    damping: float = 0.85
    origins: ClassVar[Array]

    def __post_init__(self) -> None:
        if len(self.sources) > LONGEST:
            raise ConfigError(f"there are {len(self.sources):,} sources, but {LONGEST} is the most")

    @property
    def value_type(self) -> Any:
        return Vector(len(self.sources))

    @property
    def total_type(self) -> Any:
        return self.value_type

    def lookup_tables(self, vertices: Vertices | None) -> dict[str, Array]:
        return {"origins": np.array([vertices.require(s) if vertices else 0 for s in self.sources])}

    def start(self, vertex: Vertex) -> Numbers:
        ranks = zeros()
        for i in range(len(ranks)):
            if self.origins[i] == vertex.number:
                ranks = with_item(ranks, i, 1)
        return ranks

    def message(self, vertex: Vertex, value: Numbers) -> Numbers:
        return times(value, 1 / max(vertex.degree, 1))

    def combine(self, one: Numbers, other: Numbers) -> Numbers:
        return plus(one, other)

    def share(self, vertex: Vertex, value: Numbers) -> Numbers:
        return times(value, vertex.degree == 0)

    def vertex(self, vertex: Vertex, value: Numbers, combined: Numbers) -> Numbers:
        ranks = times(combined, self.damping)
        for i in range(len(ranks)):
            if self.origins[i] == vertex.number:
                ranks = with_item(ranks, i, ranks[i] + 1 - self.damping * (1 - self.total[i]))
        return ranks

    def supersteps(self) -> int:
        return self.iterations


class Bfs(Algorithm):
    """The number of edges on a shortest path from ``source``."""

    source: str
    nothing: ClassVar[float] = math.inf
    origin: ClassVar[int]

    def numbers(self, vertices: Vertices | None) -> dict[str, float]:
        return {"origin": vertices.require(self.source) if vertices else 0}

    def start(self, vertex: Vertex) -> float:
        return 0.0 if vertex.number == self.origin else math.inf

    def edge(self, edge: Edge, message: float) -> float:
        return message + edge.weight

    def combine(self, one: float, other: float) -> float:
        return min(one, other)

    def vertex(self, vertex: Vertex, value: float, combined: float) -> float:
        return min(value, combined)


class Sssp(Bfs):
    """The length of a shortest path from ``source``, by Bellman and Ford."""

    weighted: ClassVar[bool] = True
    least_weight: ClassVar[float] = 0


class Components(Algorithm):
    """The first vertex of each vertex's weakly connected component."""

    undirected: bool = True
    value_type: ClassVar[type] = int
    nothing: ClassVar[float] = _NO_MESSAGE
    names_vertices: ClassVar[bool] = True

    def start(self, vertex: Vertex) -> int:
        return vertex.number

    def combine(self, one: int, other: int) -> int:
        return min(one, other)

    def vertex(self, vertex: Vertex, value: int, combined: int) -> int:
        return min(value, combined)


class Matching(Algorithm):
    """A maximal matching, by handshakes.

    In even supersteps a free vertex chooses the edge to a free neighbour that has the least hash,
    and its value is ``-2 - neighbour``. In odd ones, two that chose each other become partners.
    """

    undirected: bool = True
    value_type: ClassVar[type] = int
    nothing: ClassVar[float] = _NO_MESSAGE
    names_vertices: ClassVar[bool] = True

    def start(self, vertex: Vertex) -> int:
        return _FREE

    def message(self, vertex: Vertex, value: int) -> int:
        return value if value < 0 else _NO_MESSAGE

    def edge(self, edge: Edge, message: int) -> int:
        declined = self.superstep % 2 and -2 - message != edge.target
        if declined or edge.source == edge.target:
            return _NO_MESSAGE
        pair = (
            min(edge.source, edge.target) * 0x2C1B3C6D + max(edge.source, edge.target)
        ) & _LOW_32
        mixed = (pair ^ pair >> 15) * 0x297A2D39 & _LOW_32
        return (mixed ^ mixed >> 15) >> 2 << 32 | edge.source

    def combine(self, one: int, other: int) -> int:
        return min(one, other)

    def vertex(self, vertex: Vertex, value: int, combined: int) -> int:
        if value >= 0 or combined == _NO_MESSAGE:
            return max(value, _FREE)
        if value == _FREE:
            return -2 - (combined & _LOW_32)
        return -2 - value if combined & _LOW_32 == -2 - value else _FREE
