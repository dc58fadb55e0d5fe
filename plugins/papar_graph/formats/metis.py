"""METIS: after the sizes, line i has the neighbours of vertex i, so each edge is there both ways."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from papar_flows.api import Array, FileSplit, InputFile, Records, kernel, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, ZERO
from papar_graph.formats.declared import Declaration, DeclaredGraph
from papar_graph.formats.edge_reader import line_at
from papar_graph.formats.signatures import METIS_SIZES, metis_flags
from papar_graph.isolated import ISOLATED

_PERCENT = ord("%")
_MOST_DIGITS = 15
_NOT_A_NUMBER, _INCOMPLETE, _UNDECLARED, _ONE_TOO_MANY = 1, 2, 3, 4
_LINE, _PROBLEM, _RECORDS, _COMMENTS, _BLANK = range(5)
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Metis(DeclaredGraph):
    """Edges' weights are read. Those of vertices, and their sizes, are passed over."""

    copies_bytes: ClassVar[bool] = False
    entry: ClassVar[str] = "neighbours, two for each edge,"

    def declaration(self, file: InputFile) -> Declaration:
        lines = (each for each in text.lines(file) if each[1].strip()[:1] not in b"%")
        at, line = next(lines, (0, b""))
        if not (sizes := METIS_SIZES.fullmatch(line)):
            raise file.line_error(at, "METIS begins with the numbers of vertices and of edges")
        leading, is_weighted = metis_flags(sizes)
        return Declaration(
            at,
            at + len(line),
            int(sizes[1]),
            2 * int(sizes[2]),
            (leading, is_weighted),
            is_weighted,
            caution="the vertices' weights and sizes are not read" * bool(leading),
        )

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        vertex = 1
        for split in super().splits(file, size):
            yield replace(split, extra=(vertex,))
            vertex += _count_vertices(file.data, split.start, split.stop)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        leading, is_weighted = self.style
        room = (split.stop - split.start) // (4 if is_weighted else 2) + 1
        sources, targets = np.empty((2, room), np.uint32)
        edges = _Edges(sources, targets, np.empty(room if is_weighted else 0))
        state, extent = np.zeros(5, np.int64), (file.data, split.start, split.stop)
        count = _scan(*extent, split.extra[0], self.vertex_count, leading, edges, state)
        at, problem, records, comments, blank = state.tolist()
        if problem == _UNDECLARED:
            raise self.undeclared(file, at)
        if problem:
            cause = {
                _NOT_A_NUMBER: "has something else than whole numbers",
                _INCOMPLETE: "lacks a weight that the first line promises",
                _ONE_TOO_MANY: f"comes after the lines of all {self.vertex_count:,} vertices",
            }[problem]
            raise file.line_error(at, f"{line_at(file, at)} {cause}")
        file.log.count(split.start, entries=count, records=records, comments=comments, blank=blank)
        file.log.count(split.start, asymmetry=int(_asymmetry(sources[:count], targets[:count])))
        by_name = {
            "vertex_a": edges.sources[:count].copy(),
            "vertex_b": edges.targets[:count].copy(),
        }
        if "weight" in fields:
            by_name["weight"] = edges.weights[:count].copy()
        yield Records.of({**by_name, ISOLATED: np.zeros(count, np.uint8)})

    def check_totals(self, file: InputFile, totals: Mapping[str, int]) -> None:
        super().check_totals(file, totals)
        if totals.get("asymmetry", 0) % (1 << 64):
            cause = "METIS lists each edge from both ends, but some here are listed from one"
            effect = "those run one way, whatever graph_edge:symmetric says"
            file.log.warn("asymmetry", self.declaration(file).start, f"{cause}; {effect}")


class _Edges(NamedTuple):
    sources: Array
    targets: Array
    weights: Array
    """Empty if the file has none."""


@kernel
def _asymmetry(sources: Array, targets: Array) -> int:
    """A checksum modulo 2**64 in which an edge and its reverse cancel."""
    total = np.uint64(0)
    for i in range(len(sources)):
        a, b = np.uint64(sources[i]), np.uint64(targets[i])
        mixed = (min(a, b) << np.uint64(32) | max(a, b)) * np.uint64(_GOLDEN_RATIO)
        mixed ^= mixed >> np.uint64(29)
        total += mixed * np.uint64(a < b) - mixed * np.uint64(a > b)
    return int(np.int64(total))


@kernel
def _count_vertices(data: Array, at: int, stop: int) -> int:
    count = text.count_byte(data, at, stop, NEWLINE)
    mark = text.find_byte(data, at, stop, _PERCENT)
    while mark < stop:
        count -= mark == at or data[mark - 1] == NEWLINE
        mark = text.find_byte(data, mark + 1, stop, _PERCENT)
    return count


@kernel
def _scan(
    data: Array, at: int, stop: int, vertex: int, vertices: int, leading: int,
    edges: _Edges, state: Array,
) -> int:  # fmt: skip
    """Return how many neighbours the lines have. The file ends in a line feed."""
    count, is_weighted = 0, int(len(edges.weights) > 0)
    while at < stop:
        state[_LINE], place = at, -leading
        if data[at] == _PERCENT:
            at = text.find_byte(data, at, stop, NEWLINE) + 1
            state[_COMMENTS] += 1
            continue
        byte = data[np.uint64(at)]
        while byte != NEWLINE:
            start, number = at, 0
            while np.uint8(byte - ZERO) < 10:
                number, at = 10 * number + byte - ZERO, at + 1
                byte = data[np.uint64(at)]
            is_blank = byte == SPACE or byte == TAB or byte == CARRIAGE_RETURN
            if not (is_blank or byte == NEWLINE) or at - start > _MOST_DIGITS:
                state[_PROBLEM] = _NOT_A_NUMBER
                return count
            if at > start and place >= 0:
                if place & is_weighted:
                    edges.weights[np.uint64(count - 1)] = number
                elif not 1 <= number <= vertices or vertex > vertices:
                    state[_PROBLEM] = _ONE_TOO_MANY if vertex > vertices else _UNDECLARED
                    return count
                else:
                    edges.sources[np.uint64(count)] = vertex
                    edges.targets[np.uint64(count)] = number
                    count += 1
            place += at > start
            at += is_blank
            byte = data[np.uint64(at)]
        if vertex <= vertices and (place < 0 or place & is_weighted):
            state[_PROBLEM] = _INCOMPLETE
            return count
        state[_RECORDS if vertex <= vertices else _BLANK] += 1
        at, vertex = at + 1, vertex + 1
    return count
