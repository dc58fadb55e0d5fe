"""Label propagation (Zhu, Ghahramani and Lafferty, ICML 2003): from some vertices' labels to all."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import Array, Column, Fields, InputError, columns
from papar_graph import Vertices, vertex_lists
from papar_medusa.algorithm import Algorithm
from papar_medusa.superstep_kernels import Edge, Vertex
from papar_medusa.vectors import LONGEST, Numbers, Vector, plus, times, with_item, zeros


class LabelPropagation(Algorithm):
    """A vertex without a label takes the weighted mean of its neighbours' scores for each.

    A vector's last item is 1, so that combined messages bring the sum of their weights.
    """

    labels: str
    iterations: int = 30
    undirected: bool = True
    classes: int = 0
    """Internal: how many labels there are."""
    weighted: ClassVar[bool] = True
    least_weight: ClassVar[float] = 0
    given: ClassVar[Array]

    @property
    def value_type(self) -> Any:
        return Vector(self.classes + 1)

    def bind_schema(self, given: Fields) -> Self:
        if (classes := len(vertex_lists.read_labels(self.labels).names)) >= LONGEST:
            raise InputError(
                f"{self.labels}: it has {classes:,} labels, but {LONGEST - 1} is the most"
            )
        return Algorithm.bind_schema(replace(self, classes=classes), given)

    def lookup_tables(self, vertices: Vertices | None) -> dict[str, Array]:
        labels = vertex_lists.read_labels(self.labels) if vertices else None
        return {"given": labels.of(vertices.ids) if labels and vertices else np.zeros(0, np.int8)}

    def start(self, vertex: Vertex) -> Numbers:
        return with_item(with_item(zeros(), self.classes, 1), self.given[vertex.number], 1)

    def edge(self, edge: Edge, message: Numbers) -> Numbers:
        return times(message, edge.weight)

    def combine(self, one: Numbers, other: Numbers) -> Numbers:
        return plus(one, other)

    def vertex(self, vertex: Vertex, value: Numbers, combined: Numbers) -> Numbers:
        is_fixed = self.given[vertex.number] >= 0 or combined[-1] == 0
        return value if is_fixed else times(combined, 1 / combined[-1])

    def supersteps(self) -> int:
        return self.iterations

    def fields(self, given: Fields) -> Fields:
        return {"vertex": "id", "value": "string", "score": "float"}

    def result_columns(self, values: list[Array], vertices: Vertices) -> dict[str, Column]:
        import pyarrow.compute as pc

        scores = np.stack(values[:-1])
        names = columns.take(vertex_lists.read_labels(self.labels).names, scores.argmax(axis=0))
        labels = pc.if_else(columns.as_arrow(scores.any(axis=0)), names, b"")
        return {"value": labels, "score": scores.max(axis=0)}
