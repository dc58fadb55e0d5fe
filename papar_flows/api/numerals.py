"""Numbers that are written as text: how they are spelled, and whether a column keeps their values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from papar_flows.api import columns
from papar_flows.api.columns import Array, Column
from papar_flows.api.payload import Payload
from papar_flows.base.frozen import frozen
from papar_flows.kernels.kernel import kernel

_SPACE, _TAB, _RETURN, _PLUS, _MINUS, _POINT, _COMMA, _ZERO, _LOWER_X = b" \t\r+-.,0x"
_CASE_BIT = 32
# A double holds any 15 digits, a word any 19, and a double the powers of ten up to 22 exactly.
_SAFE_DIGITS, _WORD_DIGITS, _EXACT_POWERS = 15, 19, 22
_VELTKAMP = 134217729.0
_UNTIDY, _CODE, _BIG, _LONG, _PADDED, _POINTED, _COMMAED = range(7)


@frozen
class Spelling:
    """The index of the first value of each sort, or None."""

    untidy: int | None
    """Anything but a minus sign, digits and one point."""
    code: int | None
    """With a leading zero, as ``007``, or hexadecimal."""
    inexact_integer: int | None
    inexact_decimal: int | None
    """Whose digits a double does not give back. One with an exponent is taken to be a double."""
    padded: int | None
    """With the most decimals among those whose last is a needless zero, as ``1.10``."""
    thousands_point: int | None
    thousands_comma: int | None
    """Whose one mark could as well stand between thousands, as in ``1,234``."""

    @classmethod
    def of(cls, values: Payload) -> "Spelling":
        """Look at each value once."""
        found = np.full(7, -1, np.int64)
        _spell(values.data, values.starts, values.sizes, found)
        return cls(*(None if number < 0 else number for number in found.tolist()))


def parse_numbers(
    strings: Column,
    dtypes: Sequence[np.dtype[Any]],
    missing: Sequence[str],
    comma: bool,
    tidy: bool,
) -> Column | int:
    """The column in the first of ``dtypes`` that fits; or the index of a value that fits none."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = columns.as_text(strings).view(pa.large_string())
    if not tidy:
        cells = pc.ascii_trim(cells, " \t\r")
        if missing:
            cells = pc.if_else(pc.is_in(cells, pa.array(missing, pa.large_string())), None, cells)
        cells = pc.ascii_ltrim(cells, "+")
        if comma:
            cells = pc.replace_substring(cells, ",", ".")
    kinds = [pa.from_numpy_dtype(dtype) for dtype in dtypes]
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            return columns.from_arrow(cells.cast(kind))
    good, bad = 0, len(cells)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            cells[good:middle].cast(kinds[-1])
            good = middle
        except pa.ArrowInvalid:
            bad = middle
    return good


@kernel
def _high_half(value: float) -> float:
    scaled = _VELTKAMP * value
    return scaled - (scaled - value)


@kernel
def _is_inexact(digits: np.uint64, scale: float) -> bool:
    """Whether the double nearest to ``digits / scale`` is off by over half a unit of the last digit."""
    low = np.float64(digits & np.uint64(0x7FF))
    high = np.float64(digits - (digits & np.uint64(0x7FF)))
    near = (high + low) / scale
    # Dekker's product: ``near * scale`` is exactly ``product + rest``.
    product, a, b = near * scale, _high_half(near), _high_half(scale)
    rest = ((a * b - product) + a * (scale - b) + (near - a) * b) + (near - a) * (scale - b)
    error = ((high - product) + low) - rest
    nearest = near + error / scale
    return abs(error - (nearest - near) * scale) > 0.501  # type: ignore[return-value]


@kernel
def _is_lost(data: Array, at: int, end: int, mark: int) -> bool:
    """The same for the digits from ``at`` up to ``end``, which have a decimal mark at ``mark``."""
    while end > mark + 1 and data[end - 1] == _ZERO:
        end -= 1
    digits, scale, count = np.uint64(0), 1.0, 0
    for i in range(at, end):
        if i != mark:
            digits = digits * np.uint64(10) + np.uint64(data[i] - _ZERO)
            count += count > 0 or data[i] != _ZERO
            scale *= 10.0 if i > mark else 1.0
    if count <= _SAFE_DIGITS or count > _WORD_DIGITS:
        return count > _WORD_DIGITS
    return end - mark - 1 <= _EXACT_POWERS and _is_inexact(digits, scale)


@kernel
def _note(found: Array, what: int, index: int) -> None:
    if found[what] < 0:
        found[what] = index


@kernel
def _digits_end(data: Array, at: int, end: int) -> int:
    while at < end and np.uint8(data[np.uint64(at)] - _ZERO) < 10:
        at += 1
    return at


@kernel
def _spell(data: Array, starts: Array, sizes: Array, found: Array) -> None:
    most_padded = 0
    for i in range(len(starts)):
        at, end = starts[i], starts[i] + sizes[i]
        while at < end and (data[at] == _SPACE or data[at] == _TAB or data[at] == _PLUS):
            at += 1
        while end > at and (
            data[end - 1] == _SPACE or data[end - 1] == _TAB or data[end - 1] == _RETURN
        ):
            end -= 1
        is_trimmed = end - at != sizes[i]
        at += at < end and data[at] == _MINUS
        mark = stop = _digits_end(data, at, end)
        if mark < end and (data[mark] == _POINT or data[mark] == _COMMA):
            stop = _digits_end(data, mark + 1, end)
        if is_trimmed or stop < end or mark == at or (mark < end and data[mark] == _COMMA):
            _note(found, _UNTIDY, i)
        is_zero_first = at + 1 < end and data[at] == _ZERO
        if is_zero_first and (mark > at + 1 or data[at + 1] | _CASE_BIT == _LOWER_X):
            _note(found, _CODE, i)
        if stop < end:
            continue
        decimals = end - mark - 1
        if decimals > 0:
            if decimals > max(most_padded, 1) and data[end - 1] == _ZERO:
                found[_PADDED], most_padded = i, decimals
            if decimals == 3 and 0 < mark - at <= 3 and data[at] != _ZERO:
                _note(found, _POINTED if data[mark] == _POINT else _COMMAED, i)
        what = _BIG if mark == end else _LONG
        if end - at > _SAFE_DIGITS and found[what] < 0 and _is_lost(data, at, end, mark):
            found[what] = i
