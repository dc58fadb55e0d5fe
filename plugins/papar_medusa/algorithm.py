"""The class that a graph algorithm inherits."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    START,
    Array,
    Column,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    InputError,
    Operator,
    Records,
    columns,
    component_name,
    open_device,
)
from papar_graph import ISOLATED, Vertices
from papar_medusa import collecting, loading, placement
from papar_medusa.functions import Functions
from papar_medusa.layouts import MESSAGE_KINDS, VALUE_KINDS, Layout
from papar_medusa.superstep_kernels import Edge, Vertex
from papar_medusa.supersteps import Supersteps
from papar_medusa.vectors import LONGEST


class Algorithm(Operator):
    """Turns edges into a record for each vertex, with the fields ``vertex`` and ``value``.

    Define ``start``, ``combine`` and ``vertex``, and ``message``, ``edge`` or ``share`` if the
    defaults will not do. They are compiled, and their ``self`` holds only the numeric parameters,
    the three below, and what ``numbers`` and ``lookup_tables`` give. Supersteps go on until no value changes.
    """

    undirected: bool = False
    """Whether every edge also runs backwards."""
    queue: bool = False
    """Whether only vertices that have just changed send, and only those that get a message act."""
    hops: int = 1
    """How deep to replicate, and so how many supersteps to run between exchanges."""
    placement: str = "manifest"
    """Whether partitions go to the hosts that the ``manifest`` names, or to ``random`` ranks."""
    combining: str = "tree"
    """Whether to combine along the machine ``tree``, or only what is ``local`` to a rank."""
    extras: tuple[str, ...] = ()
    """Internal: the columns to read beside the ends."""
    lacks_weights: bool = False
    """Internal: whether weights are wanted, and the input has other columns but none of that name."""

    value_type: ClassVar[Any] = float
    """``float`` or ``int``, a ``Vector``, or a ``NamedTuple`` of those two."""
    message_type: ClassVar[Any] = None
    """The same; that of the values by default."""
    total_type: ClassVar[Any] = float
    """Or a ``Vector`` of floats."""
    nothing: ClassVar[Any] = 0
    """The message that changes no other when it is combined with it. It is never sent."""
    weighted: ClassVar[bool] = False
    """Whether edges have the input's ``weight``, rather than 1."""
    least_weight: ClassVar[float] = -np.inf
    names_vertices: ClassVar[bool] = False
    """Whether a value is a vertex's number, to be written as its id. A negative one is written as -1."""
    keeps_records: ClassVar[bool] = False

    vertices: ClassVar[int]
    superstep: ClassVar[int]
    total: ClassVar[Any]
    """The sum of every vertex's ``share`` before this superstep."""

    def start(self, vertex: Vertex) -> Any:
        """A vertex's first value."""
        raise NotImplementedError

    def message(self, vertex: Vertex, value: Any) -> Any:
        """What a vertex sends along its out-edges."""
        return value

    def edge(self, edge: Edge, message: Any) -> Any:
        """What arrives at the edge's target."""
        return message

    def combine(self, one: Any, other: Any) -> Any:
        """One message in place of two. Their order and grouping must not matter."""
        raise NotImplementedError

    def vertex(self, vertex: Vertex, value: Any, combined: Any) -> Any:
        """A vertex's next value, from its messages combined, or ``nothing``."""
        raise NotImplementedError

    def share(self, vertex: Vertex, value: Any) -> Any:
        """What a vertex adds to ``total``."""
        return 0.0

    def supersteps(self) -> int | None:
        """How many supersteps to run, whatever changes. This is not compiled."""
        return None

    def numbers(self, vertices: Vertices | None) -> dict[str, float]:
        """More numbers for ``self``. This is not compiled, and is first tried without a graph."""
        return {}

    def lookup_tables(self, vertices: Vertices | None) -> dict[str, Array]:
        """The same for arrays of numbers, such as one with an entry for each vertex's ``number``."""
        return {}

    def result_columns(self, values: list[Array], vertices: Vertices) -> dict[str, Column]:
        """The ``fields`` beside ``vertex``, for some vertices. ``values`` has a column for each number."""
        named = dict(zip(_layout(self, "value_type").names, values, strict=True))
        return {n: _ids_of(v, vertices) if self.names_vertices else v for n, v in named.items()}

    def reads(self) -> tuple[str, ...]:
        return ("vertex_a", "vertex_b", *self.extras)

    def bind_schema(self, given: Fields) -> Self:
        for name in ("start", "combine", "vertex"):
            if getattr(type(self), name) is getattr(Algorithm, name):
                raise ConfigError(f'{type(self).__name__} must define "{name}"')
        for name, known in (
            ("placement", ("manifest", "random")),
            ("combining", ("tree", "local")),
        ):
            if getattr(self, name) not in known:
                raise ConfigError(
                    f'{name} is "{getattr(self, name)}"; choose from {", ".join(known)}'
                )
        weighted = self.weighted and "weight" in given
        wanted = ("weight", START, ISOLATED) if weighted else (ISOLATED,)
        has_others = any(not name.startswith(("#", "vertex_")) for name in given)
        bound = replace(
            self,
            extras=tuple(name for name in wanted if name in given),
            lacks_weights=self.weighted and not weighted and has_others,
        )
        # Compiled now, a fault in the functions shows before any data is read.
        Supersteps.precompile(bound._functions(None), open_device("cpu"))
        return bound

    def fields(self, given: Fields) -> Fields:
        layout = _layout(self, "value_type")
        kinds = ("float" if issubclass(kind, np.floating) else "integer" for kind in layout.kinds)
        named = zip(layout.names, kinds, strict=True)
        return {"vertex": "id", **{n: "id" if self.names_vertices else kind for n, kind in named}}

    def readers(self, engine: Engine, manifest: Mapping[str, Any]) -> Sequence[int]:
        return placement.readers(engine, manifest, self.placement == "random")

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        started = time.perf_counter()
        if self.lacks_weights:
            engine.warn(
                "no column is taken for the weight, so each edge weighs 1; "
                "--input-format graph_edge:weight=COLUMN names one"
            )
        vertices = Vertices.of(engine, inputs)
        functions = self._functions(vertices)
        ids = _integers(vertices) if functions.sees_ids else np.zeros(0, np.int64)
        edges = loading.numbered(engine, inputs[0], vertices, self.undirected, self.least_weight)
        graph = loading.load(engine, edges, vertices, self.hops, self.combining == "tree")
        steps = Supersteps.of(engine, functions, graph, ids[graph.numbers[: len(ids)]])
        engine.barrier()
        engine.record(loading_seconds=round(time.perf_counter() - started, 4))
        values = functions.value.columns(steps.run(engine, self.supersteps()))
        named = {f"value{i}": column for i, column in enumerate(values)}
        return engine.dataset(
            Records.of(
                {"vertex": columns.take(vertices.ids, batch[collecting.NUMBER])}
                | self.result_columns([batch[name] for name in named], vertices)
            )
            for batch in collecting.in_order(engine, graph, named)
        )

    def _functions(self, vertices: Vertices | None) -> Functions:
        kind = type(self)
        numbers = {k: v for k, v in self.parameters().items() if isinstance(v, int | float)}
        layouts = [_layout(self, f"{name}_type") for name in ("value", "message", "total")]
        value, message, total = layouts
        if len({each.kinds for each in layouts if each.is_vector}) > 1:
            raise ConfigError(f"{component_name(self)} has vectors of several lengths or kinds")
        if (
            message.is_wide
            and isinstance(self.nothing, tuple)
            and len(self.nothing) != message.width
        ):
            raise ConfigError(f'{component_name(self)} needs {message.width} numbers in "nothing"')
        tables = self.lookup_tables(vertices)
        return Functions(
            {
                n: getattr(kind, n)
                for n in ("start", "message", "edge", "combine", "vertex", "share")
            },
            numbers | self.numbers(vertices) | {"vertices": len(vertices) if vertices else 0},
            {name: np.ascontiguousarray(table) for name, table in tables.items()},
            value,
            message,
            total,
            message.constant(self.nothing),
            queued=self.queue and self.hops == 1,
            weighted="weight" in self.extras,
            changes_messages=kind.edge is not Algorithm.edge,
            has_total=kind.share is not Algorithm.share,
        )


def _layout(algorithm: Algorithm, name: str) -> Layout:
    allowed = {"value_type": VALUE_KINDS, "message_type": MESSAGE_KINDS, "total_type": [float]}[
        name
    ]
    name = name if getattr(algorithm, name) else "value_type"
    layout, is_total = Layout.of(kind := getattr(algorithm, name), allowed), name == "total_type"
    if layout and not (is_total and layout.record):
        return layout
    shown = getattr(kind, "__name__", repr(kind))
    advice = "float, or a Vector" if is_total else "float or int, or a Vector or a NamedTuple"
    raise ConfigError(
        f"{component_name(algorithm)} has the {name} {shown}; use {advice} of 1 to {LONGEST} of those"
    )


def _ids_of(numbers: Array, vertices: Vertices) -> Column:
    import pyarrow.compute as pc

    ids = columns.as_text(columns.take(vertices.ids, np.maximum(numbers, 0)))
    return pc.if_else(columns.as_arrow(numbers >= 0), ids, b"-1")


def _integers(vertices: Vertices) -> Array:
    if not isinstance(vertices.ids, np.ndarray) or int(vertices.ids[-1]) >= 1 << 63:
        raise InputError(
            "vertex.id needs ids that are integers below 2**63; vertex.number works for any"
        )
    return np.asarray(vertices.ids).astype(np.int64)
