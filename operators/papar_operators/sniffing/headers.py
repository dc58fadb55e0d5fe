"""Whether a table's first row names its columns, judged by how it differs from the rows below."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

from papar_operators.sniffing import grammar

Cells = Sequence[str]

_YEARS = range(1800, 2101)
_NAME_SHAPES = {"word", "missing"}


class Verdict(Enum):
    """What a row is, and how sure that is."""

    HEADER = "it has names over numbers"
    WORDS = "it has only words, as a header has, and so do the rows below"
    DOUBTFUL_HEADER = "it is taken for a header, but has values like those below"
    DOUBTFUL_RECORD = "it is taken for a record, but has words, or counts 0, 1, 2, as a header may"
    RECORD = "it has numbers or dates like those below"

    @property
    def is_header(self) -> bool:
        """The guess."""
        return self not in (Verdict.RECORD, Verdict.DOUBTFUL_RECORD)


def judge(first: Cells, body: Sequence[Cells]) -> Verdict:
    """Each column has a vote."""
    first = [cell.strip() for cell in first]
    shapes = [_shape(cell) for cell in first]
    below = [[row[i].strip() for row in body if i < len(row)] for i in range(len(first))]
    if (counts := _counting(first)) and not all(map(_counting, body[:1])):
        return Verdict.HEADER if not first[0] else Verdict.DOUBTFUL_RECORD
    if counts or set(shapes) <= {"number", "missing"}:
        has_index = len(first) > 1 and not first[0] and all(first[1:]) and all(below[0])
        labelled = slice(has_index, None)
        is_years = len(first) > 1 and all(
            map(_is_year_over_others, first[labelled], below[labelled])
        )
        if is_years and has_index and len(first) > 2:
            return Verdict.HEADER
        is_named = "number" not in shapes and any(first)
        return Verdict.DOUBTFUL_RECORD if is_years or is_named or has_index else Verdict.RECORD
    differing = alike = recurring = 0
    for cell, shape, column in zip(first, shapes, below, strict=True):
        usual = _usual_shape(column)
        if usual in ("number", "date") and shape != "missing":
            is_alike = shape == usual and not _is_year_over_others(cell, column)
            alike, differing = alike + is_alike, differing + (not is_alike)
        elif shape == "word":
            recurring += cell in column or "@" in cell or "://" in cell
    if differing:
        return Verdict.DOUBTFUL_HEADER if alike >= differing else Verdict.HEADER
    if "word" not in shapes:
        return Verdict.RECORD
    columns = list(zip(first, shapes, below, strict=True))
    if alike:
        if _are_labels([(cell, column) for cell, shape, column in columns if shape == "number"]):
            return Verdict.DOUBTFUL_HEADER
        return Verdict.RECORD if recurring else Verdict.DOUBTFUL_RECORD
    # Only the first column, a table's index, is often left without a name.
    if any(s == "missing" and _usual_shape(c) != "word" for _, s, c in columns[1:]):
        return Verdict.DOUBTFUL_HEADER if any(first[1:]) else Verdict.DOUBTFUL_RECORD
    return Verdict.DOUBTFUL_HEADER if recurring or set(shapes) - _NAME_SHAPES else Verdict.WORDS


def _are_labels(columns: Sequence[tuple[str, Cells]]) -> bool:
    """Whether numbers count up, as the hours in ``gene,0,6,12`` do, or are all unlike those below."""

    def kind(cell: str) -> tuple[bool, bool]:
        return grammar.is_number(cell), grammar.is_digits(cell.lstrip("-"))

    labels = [cell for cell, _ in columns]
    sizes = list(map(grammar.rough_size, labels))
    if len(sizes) > 2 and sizes == sorted(set(sizes)) and all(map(grammar.is_digits, labels)):
        return True
    return bool(columns) and all(kind(cell) not in map(kind, column) for cell, column in columns)


@lru_cache(maxsize=1 << 15)
def _shape(cell: str) -> str:
    if cell in grammar.MISSING:
        return "missing"
    if grammar.is_number(cell) or grammar.is_amount(cell):
        return "number"
    return "date" if grammar.is_date(cell) else "word"


def _usual_shape(column: Cells) -> str:
    shapes = Counter(shape for shape in map(_shape, column) if shape != "missing")
    return next((shape for shape, n in shapes.items() if 4 * n > 3 * shapes.total()), "word")


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and grammar.is_digits(cell) and int(cell) in _YEARS


def _is_year_over_others(cell: str, column: Cells) -> bool:
    return _is_year(cell) and bool(column) and not any(map(_is_year, column))


def _counting(cells: Cells) -> bool:
    """Whether these are the names that pandas gives to columns which have none."""
    names = list(cells[1:] if cells and not cells[0] else cells)
    return len(cells) > 1 and names == list(map(str, range(len(names))))
