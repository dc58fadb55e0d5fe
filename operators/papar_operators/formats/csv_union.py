"""The columns of CSV files whose headers differ."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from papar_flows.api import InputError, Records, Sample, Value

_SAMPLE_BYTES = 1 << 20
_WIDENING = ("i8", "u8", "f8", "S")

Columns = Callable[[Sample], tuple[Sequence[Value], Sequence[str]]]
"""Gives a file's columns, and the names of those that its first rows leave empty."""


def united(first: Sample, header_end: int, columns_of: Columns) -> tuple[Value, ...] | None:
    """All files' columns in the order in which they appear; None if each has the first one's.

    A file that has none of those is left for the reader to refuse: it may just lack its header.
    """
    if not (later := list(_other_headers(first, first.head[:header_end], columns_of))):
        return None
    values, empty = columns_of(first)
    names = [value.name for value in values]
    differing = [
        each for each in later if (own := [v.name for v in each[0]]) != names and {*own} & {*names}
    ]
    dtypes: dict[str, list[str]] = {}
    for own_values, own_empty in [(values, empty), *later] if differing else ():
        if any(value.name in names for value in own_values):
            for value in own_values:
                dtypes.setdefault(value.name, []).extend(
                    [value.dtype] * (value.name not in own_empty)
                )
    widest = (max(each, key=_WIDENING.index, default="S") for each in dtypes.values())
    return tuple(map(Value, dtypes, widest)) or None


def completed(batch: Records, values: Sequence[Value]) -> Records:
    """With missing values for the columns that its file lacks. In CSV a missing string is empty."""
    for value in (value for value in values if value.name not in batch):
        import pyarrow as pa

        if value.type == "string":
            batch = batch.add(value.name, pa.nulls(len(batch), pa.large_binary()).fill_null(b""))
        else:
            batch = batch.add(
                value.name, pa.nulls(len(batch), pa.from_numpy_dtype(np.dtype(value.dtype)))
            )
    return batch


def _other_headers(
    first: Sample, top: bytes, columns_of: Columns
) -> Iterator[tuple[Sequence[Value], Sequence[str]]]:
    for other in first.others():
        with suppress(InputError):  # the reader will tell of it, in the order of the files
            if not other.of_size(len(top)).head.startswith(top):
                yield columns_of(other.of_size(_SAMPLE_BYTES))
