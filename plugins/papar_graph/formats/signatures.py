"""What each kind of graph file begins with. Telling them apart needs none of their readers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from papar_flows.api import Sample

_BLANKS = rb"[ \t\xc2\xa0]+"  # the last two are a no-break space
MATRIX_MARKET_BANNER = re.compile(
    rb"%%?MatrixMarket matrix (coordinate|array) ([\w-]+) ([\w-]+)".replace(b" ", _BLANKS),
    re.IGNORECASE,
)
DIMACS_PROBLEM = re.compile(
    rb"(?:(?:c[^\n]*+)?\r?\n)*+p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d+[ \t\r]*(?:\n|\Z)"
)
METIS_SIZES = re.compile(rb"\s*(\d{1,19})\s+(\d{1,19})(?:\s+([01]{1,3})(?:\s+(\d{1,4}))?)?\s*")

_METIS_LINES, _ADJACENCY_LINES, _MATRIX_CORNER = 500, 200, 100


def fits_metis(sample: Sample, is_named_so: bool) -> bool:
    """Whether the lines list each other as METIS's do. A name such as ``x.graph`` lowers the bar."""
    lines = (line for line in sample.head.split(b"\n", 4 * _METIS_LINES)[:-1] if line[:1] != b"%")
    if not (sizes := METIS_SIZES.fullmatch(next(lines, b""))):
        return False
    body = [line.split() for line in islice(lines, _METIS_LINES)]
    if sample.whole and not sample.head.endswith(b"\n") and len(body) < _METIS_LINES:
        body.append(sample.head.rpartition(b"\n")[2].split())
    if is_named_so and len({len(cells) for cells in body if cells}) > 1:
        return True
    leading, is_weighted = metis_flags(sizes)
    listed = [cells[leading :: 1 + is_weighted] for cells in body]
    if not all(cell.isdigit() and len(cell) < 20 for cells in listed for cell in cells):
        return False
    edges = {(a, int(b)) for a, cells in enumerate(listed, 1) for b in cells}
    near = [(a, b) for a, b in edges if b <= len(body)]
    if any(a == b or not 1 <= b <= int(sizes[1]) for a, b in edges):
        return False
    is_counted = len(body) >= int(sizes[1]) and len(edges) == 2 * int(sizes[2]) > 0
    is_likely = is_named_so or is_counted or len(near) > 20
    return is_likely and all((b, a) in edges for a, b in near)


def metis_flags(sizes: re.Match[bytes]) -> tuple[int, bool]:
    """How many numbers come before a vertex's neighbours, and whether each of those has a weight."""
    has_size, has_weights, is_weighted = (d == ord("1") for d in (sizes[3] or b"").rjust(3, b"0"))
    return has_size + has_weights * max(int(sizes[4] or 1), 1), is_weighted


def fits_adjacency(sample: Sample) -> bool:
    """Whether lines of numbers, each with a first of its own, vary in width or list each other."""
    lines = sample.head.split(b"\n", _ADJACENCY_LINES)[: _ADJACENCY_LINES if sample.whole else -1]
    rows = [re.findall(rb"[^\s,;]+", line) for line in lines if line.strip()[:1] not in b"#%"]
    rows = [[row[0].removesuffix(b":"), *row[1:]] for row in rows if row]
    neighbours = {row[0]: set(row[1:]) for row in rows}
    if len(neighbours) < len(rows) or not all(cell.isdigit() for row in rows for cell in row):
        return False
    widths = set(map(len, rows))
    if len(widths) > 2 or any(re.match(rb"\d+:\s", line) for line in lines[:1]):
        return True
    near = [(a, b) for a in neighbours for b in neighbours[a] if b in neighbours and a != b]
    is_wide = max(widths, default=0) > 2 and len(near) > len(rows)
    return is_wide and all(a in neighbours[b] for a, b in near)


def matrix_size(rows: Sequence[Sequence[str]]) -> int:
    """The shorter side, if these first rows are a matrix, perhaps with labels; otherwise 0."""
    for top, left in ((0, 0), (1, 0), (0, 1), (1, 1)):
        body = rows[top:]
        height, width = len(body), min(map(len, body), default=0) - left
        if (size := min(height, width, _MATRIX_CORNER)) < 3:
            continue
        with suppress(ValueError):
            cells = [list(map(float, row[left : left + size])) for row in body]
            is_square = height == width or _MATRIX_CORNER <= height < width
            is_binary = {value for row in cells for value in row} <= {0, 1}
            pairs = ((cells[i][j], cells[j][i]) for i in range(size) for j in range(i))
            has_no_loops = not any(cells[i][i] for i in range(size))
            if is_square and (is_binary or has_no_loops or all(a == b for a, b in pairs)):
                return size
            if is_binary and not (top or left) and height > 4:  # two vertices have four edges
                return size
    return 0
