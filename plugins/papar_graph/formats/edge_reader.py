"""Reads lines that each hold one edge, once it is known how they are written."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Column,
    FileSplit,
    InputFile,
    Payload,
    Records,
    columns,
    text,
)
from papar_flows.api.internal import Spelling, count_lines, frozen
from papar_flows.api.text import NEWLINE
from papar_graph.formats import attributes, edge_doubts, edge_scan, weight_scan
from papar_graph.isolated import ISOLATED
from papar_graph.numbering import ENDS
from papar_operators.formats.delimited import blaming_repeats, unescape_quotes, warn_of_repeats
from papar_operators.sniffing import grammar
from papar_operators.sniffing.edge_head import BLANKS, COMMENT_ADVICE, COMMENTS

_AS_ADJACENCY = "for adjacency lists, give graph_edge:kind=adjacency"
_STRAY_QUOTE = (
    "a quote encloses no value; within quotes, write a quote twice and no line break, "
    "or if quotes are text here, give graph_edge:quote=none"
)


@frozen
class EdgeReader:
    """For one file."""

    places: Mapping[str, int]
    """Each field's column, from 0."""
    width: int
    filled: int
    """The first edge's width without its empty last values."""
    separator: str = BLANKS
    quote: str = '"'
    comments: str = COMMENTS
    doubts_comments: bool = False
    decimal_comma: bool = False
    doubted_mark: str = ""
    attribute: str = ""
    """If a dict follows the ids: its key that is the weight."""
    allows_isolated: bool = False
    is_strict: bool = False
    """Whether a line of another width is an error even if its ids are numbers."""
    doubts_ids: bool = False
    has_numbers: bool = False
    """Whether any of the first edges' ids is one."""
    header: bytes = b""

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Records:
        """A split's edges, with their ends whatever ``fields`` has."""
        extras = [name for name in self.places if name in fields and name not in ENDS]
        ends_in_weight = extras == ["weight"] and (self.places["weight"], self.width) == (2, 3)
        ends_in_weight = ends_in_weight and not (self.attribute or self.decimal_comma)
        if (ends_in_weight or not extras) and (plain := self.read_plain(file, split, not extras)):
            if not extras:
                return plain[0]
            if (weights := weight_scan.last_values(file.data, plain[0].columns[START])) is not None:
                return plain[0].add("weight", weights)
        return self._read_any(file, split, [*ENDS, *extras])

    def read_plain(
        self, file: InputFile, split: FileSplit, checks_width: bool = True
    ) -> tuple[Records, bool] | None:
        """The edges, if each line begins with two numbers; and whether the lines hold nothing else."""
        if [self.places[end] for end in ENDS] != [0, 1]:
            return None
        extent, separator = (file.data, split.start, split.stop), ord(self.separator)
        lines, more = text.count_byte(*extent, NEWLINE), np.zeros(1, np.int64)
        (starts, sizes), ids = np.empty((2, lines + 64), np.int64), np.empty((2, lines), np.uint64)
        width = self.width if checks_width and not self.attribute else 0
        count = edge_scan.plain_edges(
            *extent, separator, width, self._comment_table, starts, sizes, ids[0], ids[1], more
        )
        if count < 0:
            return None
        if count == lines:
            file.log.count(split.start, records=lines)
        else:
            count_lines(file, split.start, split.stop, starts[:count], sizes[:count], lines)
        by_name = {START: starts[:count], SIZE: sizes[:count]}
        by_name |= {end: narrow_ids(ids[i, :count]) for i, end in enumerate(ENDS)}
        if self.allows_isolated or self.is_strict:
            by_name[ISOLATED] = np.zeros(count, np.uint8)
        return Records.of(by_name), not more[0]

    def _read_any(self, file: InputFile, split: FileSplit, names: list[str]) -> Records:
        lines = text.count_byte(file.data, split.start, split.stop, NEWLINE)
        read_places = list(dict.fromkeys(self.places[name] for name in names))
        slots = np.zeros(max(read_places) + 1, np.int64)
        slots[read_places] = np.arange(1, len(read_places) + 1)
        marks = edge_scan.Marks(
            ord(self.separator), ord(self.quote) if self.quote else -1, self._comment_table,
            self.width, self.filled, slots, bool(self.attribute), self.allows_isolated,
        )  # fmt: skip
        starts, sizes = np.empty((2, len(read_places) + 1, lines), np.int64)
        alone, state = np.zeros(lines, np.uint8), np.full(6, -1, np.int64)
        count = edge_scan.any_edges(
            file.data, split.start, split.stop, marks,
            starts.ravel(), sizes.ravel(), lines, alone, state,
        )  # fmt: skip
        self._report(file, state)
        by_name: dict[str, Column] = {START: starts[0, :count], SIZE: sizes[0, :count]}
        count_lines(file, split.start, split.stop, by_name[START], by_name[SIZE], lines)
        if self.allows_isolated or self.is_strict:
            by_name[ISOLATED] = alone[:count]
        if self.header:
            warn_of_repeats(file, Payload(file.data, by_name[START], by_name[SIZE]), self.header)
        for name in names if count else ():
            row = slots[self.places[name]]
            values = Payload(file.data, starts[row, :count], sizes[row, :count])
            with blaming_repeats(file):
                by_name[name] = self._column(file, split, name, values)
            if state[edge_scan.DOUBLED] >= 0 and name != "weight":
                quoted = file.data.take(values.starts - 1) == marks.quote
                by_name[name] = unescape_quotes(by_name[name], quoted, self.quote)
            if name in ENDS and self.doubts_ids:
                edge_doubts.of_ids(file, values, by_name[name], self.has_numbers)
        return Records(by_name, count)

    def _report(self, file: InputFile, state: Array) -> None:
        at, problem, uneven, comment, stray, _ = state.tolist()
        other_width = f"it does not have the {self.width} columns of the first edge"
        if uneven >= 0 and self.is_strict:
            at, problem = uneven, edge_scan.OTHER_WIDTH
        if problem > 0:
            cause = {
                edge_scan.NO_EDGE: "it needs a source and a target",
                edge_scan.OTHER_WIDTH: f"it does not have {self.width} values",
                edge_scan.NOT_TEXT: "this is not text",
                edge_scan.STRAY_QUOTE: _STRAY_QUOTE,
            }[problem]
            if problem == edge_scan.NO_EDGE and file.data[at] in b",;":
                cause += "; if this is a header, give graph_edge:source=NAME,target=NAME"
            elif problem == edge_scan.NO_EDGE and "|" in line_at(file, at):
                cause += "; if | lies between them, give graph_edge:separator=pipe"
            elif problem == edge_scan.NO_EDGE and not (self.is_strict or self.allows_isolated):
                cause += "; if it is a vertex without edges, give graph_edge:isolated=true"
            if problem == edge_scan.OTHER_WIDTH and not self.is_strict:
                cause = f"{other_width}; {_AS_ADJACENCY}"
            raise file.line_error(at, f"{line_at(file, at)} is not an edge: {cause}")
        if uneven >= 0:
            cause = f"is read as one edge, though {other_width}; {_AS_ADJACENCY}"
            file.log.warn("uneven", uneven, f"{line_at(file, uneven)} {cause}")
        if stray >= 0 and self.doubts_ids:
            cause = f"is read with its quotes (graph_edge:kind=edges confirms it): {_STRAY_QUOTE}"
            file.log.warn("quote", stray, f"{line_at(file, stray)} {cause}")
        if comment >= 0 and self.doubts_comments:
            file.log.warn(COMMENT_ADVICE, comment, f"{line_at(file, comment)} {COMMENT_ADVICE}")

    def _column(self, file: InputFile, split: FileSplit, name: str, values: Payload) -> Column:
        if name != "weight":
            return id_column(values) if name in ENDS else text.strings(values)
        if self.attribute:
            return attributes.numbers(file, values, self.attribute, split.start)
        if self.doubted_mark:
            self._warn_of_thousands(file, values)
        missing = () if self.is_strict else grammar.MISSING
        return text.numbers(file, name, values, np.dtype(np.float64), missing, self.decimal_comma)

    def _warn_of_thousands(self, file: InputFile, weights: Payload) -> None:
        spelling = Spelling.of(weights)
        index = spelling.thousands_comma if self.doubted_mark == "," else spelling.thousands_point
        if index is not None:
            at, cell = text.cell_at(weights, index)
            cause = (
                "whose mark is taken to be decimal; graph_edge:decimal=comma or point settles it"
            )
            file.log.warn("mark", at, f"weight is {cell}, {cause}")

    @cached_property
    def _comment_table(self) -> Array:
        return comment_table(self.comments)


def comment_table(marks: str) -> Array:
    """For each byte, whether it is one of ``marks``."""
    table = np.zeros(256, np.uint8)
    table[list(marks.encode("latin-1"))] = 1
    return table


def id_column(values: Payload) -> Column:
    """Ids as numbers, if they all are."""
    column = text.strings(values)
    return (
        narrow_ids(np.asarray(column, np.uint64)) if isinstance(column, columns.Digits) else column
    )


def narrow_ids(ids: Array) -> Array:
    """In 32 bits, if they fit."""
    return ids if ids.max(initial=0) >> 32 else ids.astype(np.uint32)


def line_at(file: InputFile, at: int) -> str:
    """The line that starts at ``at``, for a message."""
    return text.shown(file.bytes(at, min(file.find(b"\n", at), at + 200)))
