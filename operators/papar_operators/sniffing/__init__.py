"""The one place that guesses how a text table is written: separator, titles, header and numbers.

A format wraps the beginning of its file in the ``Head`` of its family, with what it knows already,
and ``sniff`` returns the ``Dialect``. ``grammar`` says what a number is, for all of them.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from papar_flows.api import InputFile, text
from papar_flows.api.internal import frozen, lines_between


@frozen
class Row:
    """A line, or in CSV several, split into cells.

    Positions count bytes, and cells are bytes as Latin-1. In decoded text positions count lines.
    """

    start: int
    end: int
    separator: str
    """Empty where there is no single one."""
    cells: tuple[str, ...]
    is_broken: bool = False
    """Whether its quotes do not pair up, so that it was split as if it had none."""


Doubt = tuple[Row, str]
"""A row that a guess may be wrong about, and the rest of a sentence that begins with its text."""


@frozen
class Table:
    """A head's rows, without its blank lines and comments."""

    top: int
    """Where the table begins: after a byte-order mark, a ``sep=`` line or the lines to skip."""
    separator: str
    rows: tuple[Row, ...]
    quote: str = '"'


@frozen
class Dialect:
    """How a file is written, and what each of its first rows is."""

    separator: str
    titles: tuple[Row, ...]
    header: Row | None
    records: tuple[Row, ...]
    """The first ones only."""
    start: int
    """Where to read records from. Blank lines and comments may come first."""
    quote: str = '"'
    top: int = 0
    remarks: tuple[Row, ...] = ()
    """Those of the titles that are comments."""
    doubts: tuple[Doubt, ...] = ()

    @property
    def header_extent(self) -> tuple[int, int]:
        """Where the header row starts and ends; empty if there is none."""
        return (self.header.start, self.header.end) if self.header else (self.start, self.start)

    @property
    def first_record(self) -> tuple[str, ...]:
        """Its cells; none if the head has no record."""
        return self.records[0].cells if self.records else ()


class Head:
    """The beginning of a file, with the conventions of one family of formats."""

    def split(self) -> Table:
        """Choose the separator, and split into rows and cells."""
        raise NotImplementedError

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        """How many of the rows lie above the header or, without one, the first record."""
        return 0

    def is_comment(self, row: Row) -> bool:
        """Whether one of those is a comment rather than a title."""
        return False

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        """Whether the first of the rows below the titles names the columns. There is one at least."""
        return False

    def check(self, dialect: Dialect) -> None:
        """Raise ``InputError`` if a file in this dialect would be misread."""

    def doubts(self, dialect: Dialect) -> Iterable[Doubt]:
        """Where the user should know what was guessed."""
        return ()


def sniff(head: Head) -> Dialect:
    """Tell titles and a header row from records."""
    table = head.split()
    titles = table.rows[: head.count_titles(table.rows)]
    records, header = table.rows[len(titles) :], None
    start = records[0].start if records else table.top
    if records and head.has_header(records):
        header, records, start = records[0], records[1:], records[0].end
    separator = records[0].separator if records else table.separator
    remarks = tuple(filter(head.is_comment, titles))
    dialect = Dialect(separator, titles, header, records, start, table.quote, table.top, remarks)
    head.check(dialect)
    return replace(dialect, doubts=tuple(head.doubts(dialect)))


def log_head(file: InputFile, dialect: Dialect, start: int) -> None:
    """Account for the lines above ``start``, where the splits begin, and pass on the doubts."""

    def lines(first: int, stop: int) -> int:
        return file.bytes(first, stop).count(b"\n")

    titles = [row for row in dialect.titles if row not in dialect.remarks]
    rows = [*titles, *filter(None, [dialect.header])]
    starts, ends = (np.array([getattr(r, n) for r in rows], np.int64) for n in ("start", "end"))
    top = max(dialect.top, text.text_start(file.name, file.bytes(0, 4)))
    between = lines_between(file, top, start, starts, ends - starts) if top < start else (0, 0)
    file.log.count(
        -1,
        headers=lines(*dialect.header_extent),
        titles=lines(0, top) + sum(lines(row.start, row.end) for row in titles),
        comments=between[0],
        blank=between[1],
    )
    for row, cause in dialect.doubts:
        line = file.bytes(row.start, min(row.end, row.start + 200))
        file.log.warn(cause, row.start, f"{text.shown(line)} {cause}")
