"""Reads small tables of numbers: a matrix, centres, or a stream's block of lines."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, InputError, text
from papar_operators.sniffing import grammar, sniff
from papar_operators.sniffing.parameter_head import TO_BLANKS, MatrixHead, matrix_cells

_MAX_BYTES = 1 << 30


def read_matrix(path: str) -> Array:
    """A table in a file. Titles and a header above the numbers are passed over."""
    lines = text.small_file(Path(path), _MAX_BYTES).splitlines()
    lines = list(map(grammar.with_decimal_points, lines))
    dialect = sniff(MatrixHead(lines))
    if not dialect.records:
        raise InputError(f"{path}: there is no row of numbers alone")
    first, width = dialect.start, len(dialect.first_record)
    return parse(lines[first:], path, first + 1, np.dtype(np.float64), width)


def parse(lines: list[str], name: str, first_line: int, dtype: np.dtype[Any], width: int) -> Array:
    """Rows of ``width`` numbers between commas, semicolons or blanks."""
    if not any(map(matrix_cells, lines)):
        return np.zeros((0, width), dtype)
    with suppress(ValueError, OverflowError):
        matrix = np.loadtxt("\n".join(lines).translate(TO_BLANKS).split("\n"), dtype, ndmin=2)
        if matrix.shape[1] == width:
            return matrix
    if len(lines) > 1:
        for start, stop in pairwise([0, len(lines) // 2, len(lines)]):
            parse(lines[start:stop], name, first_line + start, dtype, width)
    kind = "integer" if dtype.kind == "i" else "number"
    expected = f"{width} {kind}{'s' * (width > 1)}"
    raise InputError(f"{name}:{first_line}: {text.shown(lines[0].encode())} is not {expected}")
