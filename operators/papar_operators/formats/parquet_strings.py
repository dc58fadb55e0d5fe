"""Parquet's strings must be UTF-8. This finds the place in the input of one that is not.

Carrying each record's place to the writer would slow every run, so the input is read again instead.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from papar_flows.api import SIZE, START, Format, InputError, InputFile, columns

_SPLIT_BYTES = 4 << 20


class NotUtf8Error(InputError):
    """A value of ``field`` cannot be a string."""

    field = ""


def as_strings(array: Any, kind: Any, field: str) -> Any:
    """Bytes as Arrow's type ``kind``. Raises ``NotUtf8Error`` if they had to be UTF-8."""
    if kind == pa.string() and (plain := _as_ascii(array)) is not None:
        return plain
    try:
        return columns.cast(array, kind, field)
    except InputError:
        if _is_utf8(array):
            raise
    error = NotUtf8Error(f'the field "{field}" is not UTF-8, as strings in Parquet must be')
    error.field = field
    raise error


def located(error: NotUtf8Error, source: Format, inputs: Sequence[InputFile]) -> InputError:
    """The error at the first such value of the input, unless the workflow has made the value."""
    companions = {companion for file in inputs for companion in file.companions}
    fields = (error.field, START, SIZE) if source.copies_bytes else (error.field,)
    for file in inputs if error.field in source.fields() else ():
        earlier = 0
        for split in () if file in companions else source.splits(file, _SPLIT_BYTES):
            for batch in source.read(file, split, fields):
                if (at := _first_not_utf8(batch.columns[error.field])) is None:
                    earlier += len(batch)
                elif source.copies_bytes:
                    cause = f"{error}; convert the text, as with iconv -f latin1 -t utf8"
                    return source.error(file, int(batch.columns[START][at]), cause)
                else:
                    return InputError(f"{file.name}: row {earlier + at + 1:,}: {error}")
    return InputError(str(error))


def _as_ascii(array: Any) -> Any | None:
    """Arrow checks string by string, which takes four times as long."""
    if array.type != pa.large_binary() or array.null_count or not len(array):
        return None
    offsets, data = columns.text_buffers(array)
    if offsets[-1] >= 1 << 31 or data[offsets[0] : offsets[-1]].max(initial=0) >= 0x80:
        return None
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(array), buffers, 0)


def _first_not_utf8(column: Any) -> int | None:
    array = columns.as_arrow(column)
    if _is_utf8(array):
        return None
    return bisect_left(range(len(array)), True, key=lambda at: not _is_utf8(array[: at + 1]))


def _is_utf8(array: Any) -> bool:
    try:
        array.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
