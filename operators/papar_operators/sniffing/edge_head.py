"""Edge lists: two ids first, comments after # or %, and a separator that each line shows anew."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from papar_flows.api import InputFile, text
from papar_operators.sniffing import Dialect, Head, Row, Table, grammar

BLANKS = " "
"""As a separator: any run of spaces and tabs."""

_SAMPLE_ROWS = 200
_HEADER_WITHIN = 5


@dataclass(frozen=True)
class EdgeHead(Head):
    """A file of edges, and the names that its format knows for their two ends."""

    file: InputFile
    source_pattern: str
    target_pattern: str
    """Regular expressions for a header's first two cells, in lower case."""
    ordered_names: Sequence[tuple[str, str]] = ()
    """Pairs of names that must be the first two, in this order, if a header has both."""

    def split(self) -> Table:
        rows = (
            _row(at, line)
            for at, line in text.lines(self.file)
            if line.strip(b" \t\r\n,;") and not line.lstrip().startswith((b"#", b"%"))
        )
        return Table(0, BLANKS, tuple(islice(rows, _SAMPLE_ROWS)))

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        # In Matrix Market the matrix's dimensions come first.
        first = int(self.file.bytes(0, 14).lower() == b"%%matrixmarket")
        for at, row in enumerate(rows[first : first + _HEADER_WITHIN], first):
            if self._names_the_ends(row) and all(_may_be_title(r, row) for r in rows[first:at]):
                return at
        return first

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        return self._names_the_ends(rows[0]) or (len(rows) > 1 and _is_words_over_ids(rows))

    def check(self, dialect: Dialect) -> None:
        records = dialect.records
        first = dialect.header or next(iter(records), None)
        if first and (name := self._misplaced_name(first)):
            raise self.file.line_error(
                first.start,
                f'the header has "{name}" elsewhere; an edge\'s source and target must come first',
            )
        if dialect.header and len(records) > 2 and _is_words_over_ids(records):
            line = text.shown(self.file.bytes(records[0].start, records[0].end))
            raise self.file.line_error(
                records[0].start, f"{line} is a second header row, not an edge"
            )

    def _names_the_ends(self, row: Row) -> bool:
        return len(row.cells) > 1 and all(
            re.fullmatch(pattern, cell.lower())
            for pattern, cell in zip(
                (self.source_pattern, self.target_pattern), row.cells[:2], strict=True
            )
        )

    def _misplaced_name(self, row: Row) -> str | None:
        """The name of the source's or the target's column, if it is not the first or the second."""
        names = [cell.lower() for cell in row.cells]
        for pair in self.ordered_names:
            if set(pair) <= set(names):
                return next((name for place, name in enumerate(pair) if names[place] != name), None)
        return None


def starts_with_ids(cells: Sequence[str]) -> bool:
    """Whether the first two cells are digits alone."""
    return len(cells) > 1 and grammar.is_digits(cells[0]) and grammar.is_digits(cells[1])


def _row(at: int, line: bytes) -> Row:
    """A line's values, roughly: enough to tell a header from an edge."""
    separator = _separator(line)
    parts = line.split() if separator == BLANKS else line.strip().split(separator.encode())
    cells = tuple(part.strip().strip(b'"').decode("latin-1") for part in parts)
    return Row(at, at + len(line), separator, cells)


def _separator(line: bytes) -> str:
    unquoted = re.sub(rb'"[^"]*"', b"x", line.strip())
    if re.match(rb"[0-9]+ +[0-9]+(\s|$)", unquoted):
        return BLANKS
    return next((mark for mark in "\t;," if mark.encode() in unquoted), BLANKS)


def _is_words(row: Row) -> bool:
    return len(row.cells) > 1 and all(map(grammar.is_word, row.cells))


def _is_words_over_ids(rows: tuple[Row, ...]) -> bool:
    return _is_words(rows[0]) and all(starts_with_ids(row.cells) for row in rows[1:])


def _may_be_title(row: Row, header: Row) -> bool:
    is_full = len(row.cells) == len(header.cells) and all(row.cells)
    return not starts_with_ids(row.cells) and (not is_full or _is_words(row))
