"""Matrix Market's coordinate format: an entry in row i and column j is an edge from i to j."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

import numpy as np

from papar_flows.api import START, Fields, FileSplit, Format, InputFile, Partition, Records, text
from papar_graph.formats.declared import Declaration, DeclaredGraph
from papar_graph.formats.edge_reader import EdgeReader
from papar_graph.formats.signatures import MATRIX_MARKET_BANNER
from papar_graph.isolated import ISOLATED, edges_of
from papar_graph.numbering import ENDS
from papar_graph.reversing import with_reverses

_SIZES = re.compile(rb"(%*)\s*(\d{1,19})\s+(\d{1,19})\s+(\d{1,19})\s*")
_VALUES = (b"pattern", b"integer", b"real", b"double", b"unsigned", b"unsigned-integer")
_SYMMETRIES = (b"general", b"symmetric", b"skew-symmetric")


class MatrixMarket(DeclaredGraph):
    """A symmetric matrix has each edge both ways. A general one's lines keep their bytes."""

    entry: ClassVar[str] = "entries"

    def declaration(self, file: InputFile) -> Declaration:
        lines = text.lines(file)
        if not (banner := MATRIX_MARKET_BANNER.match(next(lines, (0, b""))[1])):
            raise file.line_error(0, "this is not Matrix Market's banner")
        layout, values, symmetry = (word.lower() for word in banner.groups())
        for word, known in ((layout, [b"coordinate"]), (values, _VALUES), (symmetry, _SYMMETRIES)):
            if word not in known:
                cause = f"a Matrix Market file that is {word.decode()} is not read as a graph"
                raise file.line_error(0, cause)
        start, end, sizes = _size_line(file, lines)
        rows, width, entries = map(int, sizes.groups()[1:])
        return Declaration(
            start,
            end,
            max(rows, width),
            entries,
            (values != b"pattern", symmetry.decode()),
            is_weighted=values != b"pattern",
            is_symmetric=symmetry != b"general",
            caution="the matrix is not square, but row i and column i are read as one vertex"
            * (rows != width),
        )

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        width = 2 + self.style[0]
        places = {name: place for place, name in enumerate(self.fields())}
        reader = EdgeReader(places, width, width, quote="", comments="%", is_strict=True)
        if len(edges := reader.read(file, split, fields)):
            self.require_declared(file, edges, edges.columns[START])
            edges = edges.select([*ENDS, ISOLATED, *fields])
            negates = self.style[1] == "skew-symmetric"
            yield with_reverses(edges, negates) if self.symmetric else edges

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        return (*super().needs(source, fields, verbatim), ENDS[0])

    def write(self, partition: Partition) -> None:
        if not partition.verbatim:
            super().write(partition)
            return
        file, alone = partition.create(self.extension()), []
        for records in partition.batches():
            for chunk in partition.payload(edges_of(records)).chunks():
                file.write(chunk)
            alone.append(records.take(np.flatnonzero(records.columns[ISOLATED])))
        for records in filter(len, alone):  # they have no bytes in the input
            file.write(self.encode(records, {ENDS[0]: "id"}))


def _size_line(
    file: InputFile, lines: Iterator[tuple[int, bytes]]
) -> tuple[int, int, re.Match[bytes]]:
    """Some collections have made a comment of it."""
    commented, at = None, 0
    for at, line in lines:
        sizes = _SIZES.fullmatch(line)
        if line.startswith(b"%") or not line.strip():
            commented = (at, at + len(line), sizes) if sizes else commented
        elif sizes and not (commented and _is_likelier(commented[2], sizes)):
            return at, at + len(line), sizes
        else:
            break
    if commented:
        return commented
    cause = "this should have the rows, columns and entries; if there is no such line, give "
    raise file.line_error(at, cause + "graph_edge:kind=edges")


def _is_likelier(commented: re.Match[bytes], first: re.Match[bytes]) -> bool:
    """Whether the comment is of a square matrix, of which the first line could be an entry."""
    rows, width = int(commented[2]), int(commented[3])
    return (
        rows == width >= max(int(first[2]), int(first[3]))
        and first.groups()[1:] != commented.groups()[1:]
    )
