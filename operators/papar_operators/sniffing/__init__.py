"""The one place that guesses how a text table is written: separator, titles, header and numbers.

A format wraps the beginning of its file in the ``Head`` of its family, with what it knows already,
and ``sniff`` returns the ``Dialect``. ``grammar`` says what a number is, for all of them.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A line, or in CSV several, split into cells.

    Positions count bytes, and cells are bytes as Latin-1. In decoded text positions count lines.
    """

    start: int
    end: int
    separator: str
    """Empty where there is no single one."""
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A head's rows, without its blank lines and comments."""

    top: int
    """Where the table begins: after a byte-order mark or a ``sep=`` line."""
    separator: str
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Dialect:
    """How a file is written, and what each of its first rows is."""

    separator: str
    titles: tuple[Row, ...]
    header: Row | None
    records: tuple[Row, ...]
    """The first ones only."""
    start: int
    """Where to read records from. Blank lines and comments may come first."""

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

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        """Whether the first of the rows below the titles names the columns. There is one at least."""
        return False

    def check(self, dialect: Dialect) -> None:
        """Raise ``InputError`` if a file in this dialect would be misread."""


def sniff(head: Head) -> Dialect:
    """Tell titles and a header row from records."""
    table = head.split()
    titles = table.rows[: head.count_titles(table.rows)]
    records, header = table.rows[len(titles) :], None
    start = records[0].start if records else table.top
    if records and head.has_header(records):
        header, records, start = records[0], records[1:], records[0].end
    separator = records[0].separator if records else table.separator
    dialect = Dialect(separator, titles, header, records, start)
    head.check(dialect)
    return dialect
