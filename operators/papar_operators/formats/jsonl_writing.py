"""Makes JSON from fields."""

from collections.abc import Mapping
from json import dumps
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from papar_flows.api import Array, Column, InputError, columns, kernel, logical
from papar_flows.api.text import QUOTE, SPACE
from papar_operators.formats.delimited import joined_each

_BACKSLASH = ord("\\")
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_SHORT = np.zeros(128, np.uint8)
_SHORT[list(b'"\\\b\f\n\r\t')] = list(b'"\\bfnrt')
_UNICODE = np.frombuffer(b"u00", np.uint8)
_FLOATS = {r"^-?\d+$": r"\0.0", "^-?nan$": "NaN", "inf$": "Infinity"}


def members(named: Mapping[str, Column], before: str, after: str, field: str = "") -> Any:
    """For each row ``"name":value,...``, between two texts."""
    parts: list[Any] = []
    for name, column in named.items():
        key = f"{',' if parts else before}{dumps(name, ensure_ascii=False)}:"
        parts += [_constant(key), _values(columns.as_arrow(column), field or name)]
    return pc.binary_join_element_wise(*parts, _constant(after), _constant(""))


def _values(array: Any, field: str) -> Any:
    kind = logical.storage_type(array.type)
    if logical.is_nested(kind):
        cells = _nested(logical.storage(array), field)
    elif columns.type_of(array) == "float":
        cells = columns.as_text(next(logical.comparable(array)))
        for pattern, replacement in _FLOATS.items():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        cells = columns.as_text(array)
    else:
        cells = _strings(columns.as_text(array), field)
    null = _constant("null")
    return pc.if_else(array.is_valid(), cells, null) if array.null_count else cells


def _nested(array: Any, field: str) -> Any:
    if pa.types.is_struct(array.type):
        return members(dict(zip(array.type.names, array.flatten(), strict=True)), "{", "}", field)
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(array.type.field(0).type))
    offsets = columns.offsets_of(columns.from_arrow(pc.list_value_length(array).fill_null(0)))
    lists = pa.LargeListArray.from_arrays(
        columns.as_arrow(offsets), _values(array.flatten(), field)
    )
    return joined_each([pc.binary_join(lists, _constant(","))], ["]"], before="[")


def _strings(cells: Any, field: str) -> Any:
    try:
        cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        raise InputError(f'the field "{field}" is not UTF-8, as strings in JSON must be') from None
    offsets, data = columns.text_buffers(cells)
    used = data[offsets[0] : offsets[-1]]
    escapes = np.count_nonzero((used < SPACE) | (used == QUOTE) | (used == _BACKSLASH))
    ends, result = (
        np.zeros(len(offsets), np.int64),
        np.empty(len(used) + 5 * escapes + 2 * len(cells), np.uint8),
    )
    _quote(offsets, data, ends, result)
    return columns.text_column(ends, result)


def _constant(text: str) -> Any:
    return pa.scalar(text.encode(), pa.large_binary())


@kernel
def _quote(offsets: Array, data: Array, ends: Array, result: Array) -> None:
    size = 0
    for i in range(1, len(offsets)):
        result[size] = QUOTE
        size += 1
        for at in range(offsets[i - 1], offsets[i]):
            byte = data[at]
            if byte < SPACE or byte == QUOTE or byte == _BACKSLASH:
                result[size] = _BACKSLASH
                size += 1
                if _SHORT[byte]:
                    byte = _SHORT[byte]
                else:
                    for k in range(3):
                        result[size + k] = _UNICODE[k]
                    result[size + 3] = _HEX[byte >> 4]
                    byte, size = _HEX[byte & 15], size + 4
            result[size] = byte
            size += 1
        result[size] = QUOTE
        ends[i] = size = size + 1
