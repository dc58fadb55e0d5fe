"""What the graph formats in text share: their parameters and fields, and being written as edge lists."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields as attributes_of
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Dataset,
    Engine,
    Fields,
    Format,
    InputError,
    Records,
    columns,
    text,
)
from papar_graph import isolated
from papar_graph.formats import edge_text
from papar_graph.isolated import ISOLATED
from papar_operators.formats.delimited import joined
from papar_operators.sniffing.stated import NONE, Sniffed, spelled

G = TypeVar("G", bound="GraphText")

ATTRIBUTES = {name: f"{name}_column" for name in ("source", "target", "weight")}
"""The parameters whose attributes have other names."""


class GraphText(Sniffed):
    """Records are edges, and whatever was read, partitions are edge lists."""

    kind: str = ""
    source_column: str = ""
    target_column: str = ""
    weight_column: str = ""
    isolated: bool | None = None
    """Whether there may be vertices without edges."""
    symmetric: bool | None = None
    """Whether each edge stands for its reverse too."""
    extras: tuple[str, ...] = ()
    """The names of the fields after the two ids."""
    vertex_count: int = 0
    """If the file declares it: the vertices are 1 to this."""
    suffix: str = "txt"
    label: ClassVar[str] = "graph_edge"

    def __post_init__(self) -> None:
        separator: str | int = self.separator
        if isinstance(separator, int):
            object.__setattr__(self, "separator", chr(separator))
        if self.symmetric:
            object.__setattr__(self, "copies_bytes", False)
        super().__post_init__()

    def turned_into(self, other: type[G], **changes: Any) -> G:
        """A format for another kind of file, with these parameters."""
        values = {f.name: getattr(self, f.name) for f in attributes_of(GraphText)}
        return other(**values | changes)

    def extension(self) -> str:
        return self.suffix

    def fields(self) -> Fields:
        extras = {name: "float" if name == "weight" else "string" for name in self.extras}
        return {"vertex_a": "id", "vertex_b": "id", **extras}

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def input_dialect(self) -> dict[str, Any]:
        return {"kind": self.kind, "symmetric": bool(self.symmetric)}

    def output_dialect(self, verbatim: bool) -> dict[str, Any]:
        names = list(self.fields())
        return {
            "kind": "edges",
            "separator": spelled(self.written_separator()),
            "header": False,
            "comment": NONE,
            "skip": 0,
            "weight": str(names.index("weight") + 1) if "weight" in names else NONE,
            "isolated": bool(self.isolated),
        }

    def marker_columns(self) -> Sequence[str]:
        return (ISOLATED,) if self.isolated else ()

    def resolve_markers(self, engine: Engine, data: Dataset, needed: Collection[str]) -> Dataset:
        if self.vertex_count:
            data = isolated.add_declared(engine, data, self.vertex_count, needed)
        else:
            data = isolated.drop_connected(engine, data)
        if ISOLATED in needed or not (count := isolated.count_isolated(engine, data)):
            return data
        engine.warn(
            f"this workflow and format have no place for vertices without edges; left out: {count:,}"
        )
        return engine.dataset(map(isolated.edges_of, data.drain()))

    def written_from(self, source: Format) -> Self:
        return replace(self, isolated=ISOLATED in source.marker_columns())

    def written_separator(self) -> str:
        """That of the partitions."""
        return self.separator or "\t"

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        return (*((START, SIZE) if verbatim else fields), *self.marker_columns())

    def encode(self, records: Records, fields: Fields) -> Array:
        values, separator = [records.columns[name] for name in fields], self.written_separator()
        alone = records.columns[ISOLATED] if ISOLATED in records else np.zeros(0, np.uint8)
        is_plain = all(isinstance(c, np.ndarray) and c.dtype.kind == "u" for c in values)
        if len(values) > 2 or not is_plain or alone.any():
            return _encoded(dict(zip(fields, values, strict=True)), separator, alone)
        dtype = np.uint32 if max(column.itemsize for column in values) <= 4 else np.uint64
        lines = np.empty(len(records) * (22 if dtype is np.uint32 else 42) + 8, np.uint8)
        sources, targets = (np.ascontiguousarray(column, dtype) for column in values)
        return lines[: edge_text.format_edges(sources, targets, ord(separator), lines)]


def _encoded(values: Mapping[str, Any], separator: str, alone: Array) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = [_cells(column, name, separator) for name, column in values.items()]
    if not alone.any():
        return joined(cells, [*[separator] * (len(cells) - 1), "\n"])
    lines = pc.binary_join_element_wise(*cells, pa.scalar(separator.encode(), pa.large_binary()))
    return joined([pc.if_else(columns.as_arrow(alone != 0), cells[0], lines)], ["\n"])


def _cells(column: Any, name: str, separator: str) -> Any:
    """Quotes enclose a value that has a separator. In format version 1 they hold no quote."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = columns.as_text(column).fill_null(b"")
    if isinstance(column, np.ndarray):
        return cells
    marks = f"\\x{ord(separator):02x}" + "\t" * (separator == " ")
    is_quoted = pc.match_substring_regex(cells, f'[\r\n{marks}]|^["]')
    if not pc.any(is_quoted).as_py():
        return cells
    if pc.any(pc.and_(is_quoted, pc.match_substring_regex(cells, '["\n]'))).as_py():
        raise InputError(
            f'an edge list cannot hold every "{name}" here; write csv or parquet instead'
        )
    quote, empty = pa.scalar(b'"', pa.large_binary()), pa.scalar(b"", pa.large_binary())
    return pc.if_else(is_quoted, pc.binary_join_element_wise(quote, cells, quote, empty), cells)
