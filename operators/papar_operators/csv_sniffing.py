"""Works out a CSV file's separator, header and column types from its beginning."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from papar_flows.api import InputError, text
from papar_flows.api.internal import decode

MISSING = ("", "NA", "N/A", "n/a", "NULL", "null", "#N/A")

_SEPARATORS = ",\t;|"
_ROWS = 2000
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_FLOAT = re.compile(
    r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)", re.IGNORECASE
)
_SEPARATOR_LINE = re.compile(r"sep=(.)\r?\n")


@dataclass(frozen=True)
class Table:
    """The top of a CSV file. Offsets are in bytes."""

    separator: str
    header: tuple[int, int]
    """Where the header row starts and ends; without one, twice where the first record starts."""
    names: tuple[str, ...]
    dtypes: tuple[str, ...]


def sniff(
    name: str, head: bytes, whole: bool, separator: str = "", header: bool | None = None
) -> Table:
    """Look at the file ``name``. Titles and comments above the header are passed over."""
    start = text.text_start(name, head)
    if b"\0" in head:
        raise InputError(
            f"{name}:{head[: head.index(0)].count(10) + 1}: this is not text, so not CSV"
        )
    # As Latin-1, an offset in characters is one in bytes.
    content = head[start:].decode("latin-1")
    if declared := _SEPARATOR_LINE.match(content):
        separator, start, content = declared[1], start + declared.end(), content[declared.end() :]
    tables = {each: _rows(content, each, whole) for each in separator or _SEPARATORS}
    if not separator and _spaced(content):
        tables = {" ": _rows(content, " ", whole)}
    separator = max(tables, key=lambda each: _regularity(tables[each]))
    rows = tables[separator]
    if not rows:
        return Table(separator, (start, start), (), ())
    if not whole and rows[0][1] == len(content):
        raise InputError(
            f"{name}:1: the first row has over {len(head):,} bytes, which is the limit"
        )
    width = _regularity(rows)[2]
    while len(rows) > 1 and _is_title(rows[0][2], width):
        rows = rows[1:]
    begin, end, first = rows[0]
    if header is None:
        header = not all(_FLOAT.fullmatch(cell.strip()) or not cell.strip() for cell in first)
    names = [decode(cell.encode("latin-1")).strip() if header else "" for cell in first]
    body = [cells for _, _, cells in rows[header:] if len(cells) == len(first)]
    return Table(
        separator,
        (start + begin, start + (end if header else begin)),
        _distinct(names),
        tuple(_dtype([cells[i] for cells in body], separator) for i in range(len(first))),
    )


def _rows(content: str, separator: str, whole: bool) -> list[tuple[int, int, list[str]]]:
    stream = io.StringIO(content, newline="")
    rows, begin = [], 0
    limit = csv.field_size_limit(len(content) + 1)
    try:
        for cells in csv.reader(iter(stream.readline, ""), delimiter=separator):
            if len(cells) > 1 or "".join(cells).strip():
                rows.append((begin, stream.tell(), cells))
            begin = stream.tell()
            if len(rows) > _ROWS:
                break
    finally:
        csv.field_size_limit(limit)
    return rows if whole or len(rows) == 1 else rows[:-1]


def _spaced(content: str) -> bool:
    """Whether the rows are numbers between single spaces, as NumPy saves them."""
    rows = [line.split(" ") for line in content[:65536].splitlines()[:50] if line[:1] not in "#"]
    return (
        bool(rows)
        and len(rows[0]) > 1
        and all(all(map(_FLOAT.fullmatch, row[:9])) for row in rows[:-1] or rows)
    )


def _regularity(rows: list[tuple[int, int, list[str]]]) -> tuple[bool, int, int]:
    """Whether the usual row has several cells, how many rows are usual, and their width."""
    widths = Counter(len(cells) for _, _, cells in rows[:200])
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return width > 1, count, width


def _is_title(cells: list[str], width: int) -> bool:
    filled = [bool(cell.strip()) for cell in cells]
    comment = cells[0].startswith("#") and (len(cells) != width or cells[0].startswith("# "))
    return comment or (width > 1 and not any(filled[1:]))


def _dtype(cells: list[str], separator: str) -> str:
    values = [value for cell in cells if (value := cell.strip()) not in MISSING]
    if all(map(_INTEGER.fullmatch, values)):
        return "i8" if values and all(abs(int(value[:30])) < 1 << 63 for value in values) else "S"
    if separator == ";":
        values = [value.replace(",", ".") for value in values]
    odd = [value for value in values if not _FLOAT.fullmatch(value)]
    # A few stray cells must be an error where the column is used, not make numbers sort as words.
    strays = 4 * len(odd) < len(values) and not any(re.fullmatch("[0-9]+", value) for value in odd)
    return "f8" if not odd or strays else "S"


def _distinct(names: list[str]) -> tuple[str, ...]:
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name.lstrip("#") or f"column{number}"
        while name in distinct:
            name += f"_{number}"
        distinct[name] = None
    return tuple(distinct)
