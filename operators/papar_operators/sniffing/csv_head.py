"""CSV: one separator throughout, quotes as in RFC 4180, and as a rule a header row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from papar_flows.api import InputError, text
from papar_flows.api.internal import decode
from papar_operators.sniffing import Dialect, Head, Row, Table, grammar

_SEPARATORS = ",\t;|"
_SAMPLE_ROWS = 2000
_SEPARATOR_LINE = re.compile(r"sep=(.)\r?\n")


@dataclass(frozen=True)
class CsvHead(Head):
    """The first bytes of the file ``name``. A separator or a header that is stated is not guessed."""

    name: str
    data: bytes
    is_whole_file: bool
    separator: str = ""
    header: bool | None = None

    def split(self) -> Table:
        top = text.text_start(self.name, self.data)
        if b"\0" in self.data:
            line = self.data.count(b"\n", 0, self.data.index(0)) + 1
            raise InputError(f"{self.name}:{line}: this is not text, so not CSV")
        # As Latin-1, an offset in characters is one in bytes.
        content, candidates = self.data[top:].decode("latin-1"), self.separator
        if declared := _SEPARATOR_LINE.match(content):
            candidates, top, content = declared[1], top + declared.end(), content[declared.end() :]
        candidates = candidates or (" " if _is_space_separated(content) else _SEPARATORS)
        tables = (self._table(content, top, separator) for separator in candidates)
        table = max(tables, key=lambda table: _regularity(table.rows))
        if table.rows and not self.is_whole_file and table.rows[0].end == len(self.data):
            raise InputError(
                f"{self.name}:1: the first row has over {len(self.data):,} bytes, which is the limit"
            )
        return table

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        width, count = _regularity(rows)[2], 0
        while count < len(rows) - 1 and _is_title(rows[count].cells, width):
            count += 1
        return count

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        if self.header is not None:
            return self.header
        return not all(map(grammar.is_quantity, filter(None, map(str.strip, rows[0].cells))))

    def _table(self, content: str, top: int, separator: str) -> Table:
        stream = io.StringIO(content, newline="")
        rows, start = [], top
        limit = csv.field_size_limit(len(content) + 1)
        try:
            for cells in csv.reader(iter(stream.readline, ""), delimiter=separator):
                end = top + stream.tell()
                if len(cells) > 1 or "".join(cells).strip():
                    rows.append(Row(start, end, separator, tuple(cells)))
                start = end
                if len(rows) > _SAMPLE_ROWS:
                    break
        finally:
            csv.field_size_limit(limit)
        complete = rows if self.is_whole_file or len(rows) == 1 else rows[:-1]
        return Table(top, separator, tuple(complete))


def column_names(dialect: Dialect) -> tuple[str, ...]:
    """The header's names made distinct, with ``column1`` and so on where it has none."""
    cells = dialect.header.cells if dialect.header else [""] * len(dialect.first_record)
    distinct: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = decode(cell.encode("latin-1")).strip().lstrip("#") or f"column{number}"
        while name in distinct:
            name += f"_{number}"
        distinct[name] = None
    return tuple(distinct)


def column_dtypes(dialect: Dialect) -> tuple[str, ...]:
    """Each column's type, from the records that have the table's width."""
    width = len(dialect.header.cells if dialect.header else dialect.first_record)
    records = [row.cells for row in dialect.records if len(row.cells) == width]
    return tuple(
        grammar.column_dtype((cells[i] for cells in records), dialect.separator)
        for i in range(width)
    )


def _is_space_separated(content: str) -> bool:
    """Whether the rows are numbers between single spaces, as NumPy saves them."""
    rows = [line.split(" ") for line in content[:65536].splitlines()[:50] if line[:1] not in "#"]
    return (
        bool(rows)
        and len(rows[0]) > 1
        and all(all(map(grammar.is_quantity, row[:9])) for row in rows[:-1] or rows)
    )


def _regularity(rows: tuple[Row, ...]) -> tuple[bool, int, int]:
    """Whether the commonest width is above one, how many rows have it, and that width."""
    widths = Counter(len(row.cells) for row in rows[:200])
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return width > 1, count, width


def _is_title(cells: tuple[str, ...], width: int) -> bool:
    is_comment = cells[0].startswith("#") and (len(cells) != width or cells[0].startswith("# "))
    return is_comment or (width > 1 and not any(map(str.strip, cells[1:])))
