"""The small tables that a parameter names, as decoded lines.

Blanks, commas and semicolons all separate their cells, and # begins a comment.
"""

import re
from collections.abc import Callable, Sequence

from papar_flows.api.internal import frozen
from papar_operators.sniffing import Head, Row, Table, grammar

TO_BLANKS = str.maketrans(',;"', "   ")
"""Makes a blank of all that stands between a matrix's numbers."""


@frozen
class MatrixHead(Head):
    """Rows of numbers, with decimal points. Whatever is above them counts as a title."""

    lines: Sequence[str]

    def split(self) -> Table:
        return _split_until(self.lines, matrix_cells, _is_numbers)

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        if not (rows and _is_numbers(rows[-1].cells)):
            return len(rows)
        # A row as wide as the table with some numbers in it is a damaged one, and no title.
        return next(
            at
            for at, row in enumerate(rows)
            if len(row.cells) == len(rows[-1].cells) and any(map(grammar.is_number, row.cells))
        )


@frozen
class LinkHead(Head):
    """Rows of two names and a number. Whatever is above them counts as a title."""

    lines: Sequence[str]

    def split(self) -> Table:
        return _split_until(self.lines, link_cells, _is_link)

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        return len(rows) - any(_is_link(row.cells) for row in rows[-1:])


def matrix_cells(line: str) -> list[str]:
    """The values in a line of numbers."""
    return line.partition("#")[0].translate(TO_BLANKS).split()


def link_cells(line: str) -> list[str]:
    """The values in a line with names, which may be in either kind of quotes."""
    content = grammar.with_decimal_points(line).partition("#")[0]
    return [cell.strip("\"'") for cell in re.findall(r"[^\s,;]+", content)]


def _split_until(
    lines: Sequence[str],
    cells_of: Callable[[str], list[str]],
    is_record: Callable[[Sequence[str]], bool],
) -> Table:
    """The rows up to the first that is surely a record."""
    rows = []
    for at, line in enumerate(lines):
        if cells := cells_of(line):
            rows.append(Row(at, at + 1, "", tuple(cells)))
            if is_record(cells):
                break
    return Table(0, "", tuple(rows))


def _is_numbers(cells: Sequence[str]) -> bool:
    return all(map(grammar.is_number, cells))


def _is_link(cells: Sequence[str]) -> bool:
    return any(map(grammar.has_digit, cells[2:]))
