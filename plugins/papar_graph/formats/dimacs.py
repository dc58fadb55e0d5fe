"""DIMACS: ``p`` declares the graph, ``a`` is an arc, and ``e`` an edge that runs both ways."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from papar_flows.api import START, FileSplit, InputFile, Records, Sample, text
from papar_graph.formats.declared import Declaration, DeclaredGraph
from papar_graph.formats.edge_reader import EdgeReader, line_at
from papar_graph.reversing import with_reverses

_SIZES = re.compile(rb"p\s+([a-z]+)\s+(\d{1,19})\s+(\d{1,19})\s*")
_GRAPHS = (b"sp", b"edge", b"edges", b"col", b"max", b"mat")
_EDGE = re.compile(rb"(?m)^e[ \t]+(\d+)[ \t]+(\d+)\s")
_LOOK = 1 << 18
_DOUBLED = (
    "edges that are listed both ways count twice; "
    "if all are, give graph_edge:symmetric=false, or else true"
)


class Dimacs(DeclaredGraph):
    """The lines ``n``, which mark a source or a sink, count as comments."""

    is_doubled: bool = False
    """Whether the first edges include one and its reverse, and ``symmetric`` was not given."""
    copies_bytes: ClassVar[bool] = False

    def inspect(self, sample: Sample) -> Self:
        edges = set(_EDGE.findall(sample.head[:_LOOK]) if self.symmetric is None else ())
        is_doubled = any((b, a) in edges for a, b in edges if a != b)
        return replace(super().inspect(sample), is_doubled=is_doubled)

    def declaration(self, file: InputFile) -> Declaration:
        lines = ((at, line) for at, line in text.lines(file) if line[:1] not in b"cn\r\n")
        at, line = next(lines, (0, b""))
        if not (sizes := _SIZES.fullmatch(line)):
            raise file.line_error(at, "DIMACS begins with p, a problem, the vertices and the edges")
        if sizes[1] not in _GRAPHS:
            cause = f"the DIMACS problem {sizes[1].decode()} is not read as a graph"
            raise file.line_error(at, cause)
        first = next(lines, (0, b"a 1 1"))[1].split()
        tag, width = "e" if first[:1] == [b"e"] else "a", 4 if len(first) > 3 else 3
        return Declaration(
            at,
            at + len(line),
            int(sizes[2]),
            int(sizes[3]),
            (tag, width),
            is_weighted=width > 3,
            is_symmetric=tag == "e",
            caution=_DOUBLED * self.is_doubled,
        )

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        tag, width = self.style
        places = {name: place for place, name in enumerate(self.fields(), 1)}
        reader = EdgeReader(places, width, width, quote="", comments="cn", is_strict=True)
        if len(edges := reader.read(file, split, fields)):
            starts = edges.columns[START]
            if len(others := np.flatnonzero(file.data[starts] != ord(tag))):
                at = int(starts[others[0]])
                raise file.line_error(at, f'{line_at(file, at)} does not begin with "{tag}"')
            self.require_declared(file, edges, starts)
            yield with_reverses(edges) if self.symmetric else edges
