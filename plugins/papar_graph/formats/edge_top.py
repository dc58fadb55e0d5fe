"""Works out from the top of an edge list where its edges start and how they are written."""

import re
from dataclasses import dataclass
from itertools import islice

from papar_flows.api import InputFile, text

BLANKS = ord(" ")
"""As a separator: any run of spaces and tabs."""

_LINES = 200
_TITLES = 5
_SOURCES = rb"source|src|from|start|head|tail|vertex_?[a1]|(node|id|user)_?[a1]"
_TARGETS = rb"target|dst|dest|destination|to|end|head|tail|vertex_?[b2]|(node|id|user)_?[b2]"
_SUFFIX = rb"([ _]?(node|vertex))?([ _]?id)?"


@dataclass(frozen=True)
class Top:
    """What the first lines show. Offsets are in bytes."""

    header: tuple[int, int]
    start: int
    separator: int = BLANKS
    first_edge: tuple[bytes, ...] = ()


def look(file: InputFile) -> Top:
    """Pass over comments, titles and a header row."""
    content = (item for item in text.lines(file) if item[1].strip(b" \t\r\n,;"))
    lines = list(islice(((at, line) for at, line in content if not _is_comment(line)), _LINES))
    if file.bytes(0, 14).lower() == b"%%matrixmarket":
        lines = lines[1:]  # the matrix's dimensions
    rows = [cells(line, _separator(line)) for _, line in lines]
    header = next((i for i, row in enumerate(rows[:_TITLES]) if _is_header(row, rows[:i])), None)
    if header is None and len(rows) > 1 and all(map(_is_numeric, rows[1:])) and _is_words(rows[0]):
        header = 0
    first = 0 if header is None else header + 1
    extent = (
        (0, 0) if header is None else (lines[header][0], lines[header][0] + len(lines[header][1]))
    )
    if rows and (column := _misplaced(rows[header or 0])):
        cause = f"the header has {text.shown(column)} elsewhere; an edge's source and target must come first"
        raise file.line_error(lines[header or 0][0], cause)
    body = rows[first:]
    if (
        header is not None
        and len(body) > 2
        and _is_words(body[0])
        and all(map(_is_numeric, body[1:]))
    ):
        raise file.line_error(
            lines[first][0], f"{text.shown(lines[first][1])} is a second header row, not an edge"
        )
    if first >= len(lines):
        return Top(extent, len(file))
    return Top(extent, lines[first][0], _separator(lines[first][1]), tuple(rows[first]))


def cells(line: bytes, separator: int) -> list[bytes]:
    """A line's values, roughly: enough to tell a header from an edge."""
    parts = line.split() if separator == BLANKS else line.strip().split(bytes([separator]))
    return [part.strip().strip(b'"') for part in parts]


def _is_comment(line: bytes) -> bool:
    return line.lstrip().startswith((b"#", b"%"))


def _separator(line: bytes) -> int:
    bare = re.sub(rb'"[^"]*"', b"x", line.strip())
    if re.match(rb"[0-9]+ +[0-9]+(\s|$)", bare):
        return BLANKS
    return next((mark for mark in b"\t;," if mark in bare), BLANKS)


def _is_numeric(row: list[bytes]) -> bool:
    return len(row) > 1 and row[0].isdigit() and row[1].isdigit()


def _is_words(row: list[bytes]) -> bool:
    return len(row) > 1 and not any(re.fullmatch(rb"[-+.0-9]*", cell) for cell in row)


def _misplaced(row: list[bytes]) -> bytes | None:
    """The name of the source's or the target's column, if it is not the first or the second."""
    names = [cell.lower() for cell in row]
    for pair in (
        (b"source", b"target"),
        (b"src", b"dst"),
        (b"from", b"to"),
        (b"vertex_a", b"vertex_b"),
    ):
        if set(pair) <= set(names):
            return next((name for place, name in enumerate(pair) if names[place] != name), None)
    return None


def _is_header(row: list[bytes], above: list[list[bytes]]) -> bool:
    if (
        len(row) < 2
        or any(map(_is_numeric, above))
        or any(len(r) == len(row) and all(r) and not _is_words(r) for r in above)
    ):
        return False
    return all(
        re.fullmatch(b"(%s)%s" % (names, _SUFFIX), cell.lower())
        for names, cell in zip((_SOURCES, _TARGETS), row, strict=False)
    )
