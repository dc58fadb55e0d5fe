"""Pairs as Hadoop Streaming's lines: the key, a tab, and the values between tabs.

A vector's numbers lie between commas. In strings, what would break a line is escaped.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from papar_flows.api import Array, InputError, Records, columns, text
from papar_mars.slots import Slot
from papar_operators import Rows

_ESCAPES = (("\\", "\\x5c"), ("\t", "\\t"), ("\n", "\\n"), ("\r", "\\r"))


def encode(pairs: Records, slots: Sequence[Slot]) -> Array:
    """The lines of some pairs."""
    cells = {}
    for slot in slots:
        parts = [columns.as_text(pairs.columns[field]) for field in slot.fields]
        cells[slot.name] = pc.binary_join_element_wise(*parts, pa.scalar(b",", pa.large_binary()))
        for plain, escaped in _ESCAPES if slot.is_bytes else ():
            cells[slot.name] = pc.replace_substring(cells[slot.name], plain, escaped)
    return Rows().encode(Records.of(cells), dict.fromkeys(cells, "string"))


def decode(block: bytes, slots: Sequence[Slot], first_line: int) -> tuple[Records, Any]:
    """The pairs in whole lines, and their keys as they are written."""
    lines = pc.split_pattern(
        pa.array([block.replace(b"\r\n", b"\n")[:-1]], pa.large_binary()), "\n"
    )[0].values
    try:
        return _decode(lines, slots)
    except pa.ArrowInvalid:
        good, bad = 0, len(lines)
        while bad - good > 1:
            try:
                _decode(lines[good : (middle := (good + bad) // 2)], slots)
                good = middle
            except pa.ArrowInvalid:
                bad = middle
    expected = ", ".join(slot.name for slot in slots)
    shown = text.shown(lines[good].as_py())
    raise InputError(f"standard input:{first_line + good}: {shown} is not {expected}, between tabs")


def _decode(lines: Any, slots: Sequence[Slot]) -> tuple[Records, Any]:
    # Hadoop puts a tab behind a key that has no value.
    lines = pc.replace_substring_regex(lines, "\t$", "") if len(slots) == 1 else lines
    cells, by_name = _split(lines, "\t", len(slots)), {}
    for slot, cell in zip(slots, cells, strict=True):
        if slot.is_bytes:
            for plain, escaped in reversed(_ESCAPES):
                cell = pc.replace_substring(cell, escaped, plain)
            by_name[slot.name] = cell
        else:
            for field, part in zip(slot.fields, _split(cell, ",", len(slot.fields)), strict=True):
                by_name[field] = columns.from_arrow(part.cast(pa.from_numpy_dtype(slot.dtype)))
    return Records.of(by_name), cells[0]


def _split(strings: Any, mark: str, count: int) -> list[Any]:
    parts = pc.split_pattern(strings, mark).cast(pa.list_(pa.large_binary(), count)).flatten()
    return [columns.take(parts, np.arange(i, len(parts), count)) for i in range(count)]
