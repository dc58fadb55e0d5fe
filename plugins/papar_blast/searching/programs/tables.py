"""A program's tabular output, as Arrow arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, Payload, columns
from papar_flows.api.text import NEWLINE


def read_lines(path: Path) -> Any:
    """Without their line feeds."""
    data = np.fromfile(path, np.uint8)
    offsets = np.append(0, np.flatnonzero(data == NEWLINE) + 1)
    return Payload(data, offsets[:-1], np.diff(offsets) - 1).text()


def begin_with(lines: Any, prefix: str) -> Array:
    """Which of them do."""
    import pyarrow.compute as pc

    return flags(pc.starts_with(lines, prefix))


def flags(booleans: Any) -> Array:
    """As NumPy's."""
    return np.asarray(columns.from_arrow(booleans.cast("uint8")), np.uint8).view(bool)


def cell(cells: Any, column: int) -> Any:
    """One column of lines that have been split."""
    import pyarrow.compute as pc

    return pc.list_element(cells, columns.as_arrow(np.array([column]))[0])


def numbers(cells: Any, column: int, dtype: str) -> Array:
    """The same as numbers."""
    texts = cell(cells, column).view("large_string")
    return np.asarray(columns.from_arrow(texts.cast(dtype)), dtype)


def joined(cells: Any, count: int, delimiter: str) -> Any:
    """Lines of the first ``count`` columns, each with its line feed."""
    import pyarrow.compute as pc

    between, end, nothing = columns.fixed_as_text(np.array([delimiter.encode(), b"\n", b""]))
    lines = pc.binary_join(pc.list_slice(cells, 0, count), between)
    return pc.binary_join_element_wise(lines, end, nothing)
