"""Reads small tables of numbers: a matrix, centres, or a stream's block of lines."""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, InputError, text

_MOST_BYTES = 1 << 30
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
_BLANKS = str.maketrans(',;"', "   ")


def read_matrix(path: str) -> Array:
    """A table in a file. Titles and a header above the numbers are passed over."""
    lines = text.small_file(Path(path), _MOST_BYTES).splitlines()
    # With semicolons between the values, commas are decimal.
    lines = [line.replace(",", ".") if ";" in line else line for line in lines]
    first = next(
        (i for i, line in enumerate(lines) if _numbers(line) == len(cells(line)) > 0), None
    )
    if first is None:
        raise InputError(f"{path}: there is no row of numbers alone")
    width = len(cells(lines[first]))
    # A row as wide as the table with some numbers in it is a damaged one, and no title.
    first = next(i for i, line in enumerate(lines) if _numbers(line) and len(cells(line)) == width)
    return parse(lines[first:], path, first + 1, np.dtype(np.float64), width)


def parse(lines: list[str], name: str, first_line: int, dtype: np.dtype[Any], width: int) -> Array:
    """Rows of ``width`` numbers between commas, semicolons or blanks."""
    if not any(map(cells, lines)):
        return np.zeros((0, width), dtype)
    with suppress(ValueError, OverflowError):
        matrix = np.loadtxt("\n".join(lines).translate(_BLANKS).split("\n"), dtype, ndmin=2)
        if matrix.shape[1] == width:
            return matrix
    if len(lines) > 1:
        for start, stop in pairwise([0, len(lines) // 2, len(lines)]):
            parse(lines[start:stop], name, first_line + start, dtype, width)
    kind = "integer" if dtype.kind == "i" else "number"
    expected = f"{width} {kind}{'s' * (width > 1)}"
    raise InputError(f"{name}:{first_line}: {text.shown(lines[0].encode())} is not {expected}")


def cells(line: str) -> list[str]:
    """A line's values."""
    return line.partition("#")[0].translate(_BLANKS).split()


def _numbers(line: str) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells(line))
