"""Graph files that begin by declaring how many vertices and edges they have."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import Array, FileSplit, InputError, InputFile, Records, Sample, columns, text
from papar_flows.api.internal import frozen, head_as_file
from papar_graph.formats.graph_text import GraphText
from papar_graph.numbering import ENDS, MAX_VERTICES
from papar_operators.sniffing import Dialect, Row, log_head


@frozen
class Declaration:
    """The line that has the sizes."""

    start: int
    end: int
    vertices: int
    entries: int
    """What the body should have, as the format counts them."""
    style: tuple[Any, ...] = ()
    """Whatever else decides how the body is read. All files of one input agree in it."""
    is_weighted: bool = False
    is_symmetric: bool = False
    caution: str = ""


class DeclaredGraph(GraphText):
    """The vertices are 1 to the number declared, whether or not they have edges."""

    style: tuple[Any, ...] = ()
    entry: ClassVar[str] = "edges"
    """What the declaration counts, in a message."""

    def declaration(self, file: InputFile) -> Declaration:
        """From a file's first lines, or an error."""
        raise NotImplementedError

    def inspect(self, sample: Sample) -> Self:
        file = head_as_file(sample.path, sample.head)
        declared = self.declaration(file)
        if declared.vertices > MAX_VERTICES:
            cause = f"the graph has {declared.vertices:,} vertices, over {MAX_VERTICES:,}"
            raise file.line_error(declared.start, cause)
        return replace(
            self,
            style=declared.style,
            vertex_count=declared.vertices,
            isolated=True,
            symmetric=declared.is_symmetric if self.symmetric is None else self.symmetric,
            extras=("weight",) if declared.is_weighted and self.weight_column != "none" else (),
        )

    def input_dialect(self) -> dict[str, Any]:
        return {**super().input_dialect(), "weight": "3" if self.extras else "none"}

    def written_separator(self) -> str:
        return " "

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        declared = self.declaration(file)
        if (declared.vertices, declared.style) != (self.vertex_count, self.style):
            raise file.line_error(
                declared.start, "this is not the graph that the first file declares"
            )
        header = Row(declared.start, declared.end, " ", ())
        log_head(file, Dialect(" ", (), header, (), declared.end), declared.end)
        if declared.caution:
            file.log.warn("declaration", declared.start, declared.caution)
        return text.split_after(file, declared.end, size)

    def check_totals(self, file: InputFile, totals: Mapping[str, int]) -> None:
        declared, count = self.declaration(file), totals.get("entries", totals.get("records", 0))
        if count != declared.entries:
            cause = f"{declared.entries:,} {self.entry} are declared, but the file has {count:,}"
            advice = "; it may be truncated" if count < declared.entries else ""
            raise file.line_error(declared.start, cause + advice)

    def require_declared(self, file: InputFile, edges: Records, starts: Array) -> None:
        """Raise at the first edge with an end that is not one of the vertices."""
        ends = [edges.columns[end] for end in ENDS]
        if all(map(self._are_declared, ends)):
            return
        if len(outside := np.flatnonzero(self._is_outside(ends[0]) | self._is_outside(ends[1]))):
            raise self.undeclared(file, int(starts[outside[0]]))

    def undeclared(self, file: InputFile, at: int) -> InputError:
        """The error for a vertex that is out of range."""
        return file.line_error(
            at,
            f"the vertices are 1 to {self.vertex_count:,}, but this line has another; "
            "to read a plain edge list, give graph_edge:kind=edges",
        )

    def _are_declared(self, ids: Any) -> bool:
        """A quick test, for numbers."""
        return isinstance(ids, np.ndarray) and 1 <= ids.min() <= ids.max() <= self.vertex_count

    def _is_outside(self, ids: Any) -> Array:
        if isinstance(ids, np.ndarray):
            return np.asarray(ids - ids.dtype.type(1) >= self.vertex_count)
        import pyarrow.compute as pc

        is_number = pc.match_substring_regex(ids, "^[1-9][0-9]{0,17}$")
        return np.asarray(columns.from_arrow(is_number.cast("uint8")) == 0)
