"""Parses the weights that end plain edges' lines, to the nearest double."""

from functools import cache

import numpy as np

from papar_flows.api import Array, kernel, simd
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, ZERO
from papar_graph.formats.edge_scan import eight_digits

_PLUS, _MINUS, _POINT, _NINE, _LOWER_E = b"+-.9e"
_CASE_BIT = 32
_WORD_DIGITS = 19
_MASK_BYTES = 64
# Within this, no part of a product overflows or becomes subnormal.
_MOST_EXPONENT = 270
_TENS = 10 ** np.arange(9, dtype=np.uint64)
_VELTKAMP = 2.0**27 + 1
_ERROR = 2.0**-90


def last_values(data: Array, starts: Array) -> Array | None:
    """Of lines that begin with two ids; None unless each third value is a usual decimal number."""
    weights = np.empty(len(starts))
    return weights if _parse(data, starts, _powers_of_ten(), weights) == len(starts) else None


@cache
def _powers_of_ten() -> Array:
    """Each as the sum of two doubles."""
    parts = []
    for exponent in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1):
        above, below = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
        top, bottom = (nearest := above / below).as_integer_ratio()
        parts += [nearest, (above * bottom - top * below) / (below * bottom)]
    return np.array(parts)


@kernel
def _high_half(value: float) -> float:
    scaled = _VELTKAMP * value
    return scaled - (scaled - value)


@kernel
def _nearest(digits: np.uint64, power: float, rest_of_power: float) -> float:
    """The product, worked out to some 100 bits; or -1 if that lies too near a tie to be rounded."""
    high = np.float64(digits)
    low = np.float64(np.int64(digits - np.uint64(high)))
    product, a, b = high * power, _high_half(high), _high_half(power)
    rest = ((a * b - product) + a * (power - b) + (high - a) * b) + (high - a) * (power - b)
    rest += high * rest_of_power + low * power
    below = product + (rest - _ERROR * product)
    return below if below == product + (rest + _ERROR * product) else -1.0


@kernel
def _append_digits(data: Array, at: int, end: int, number: np.uint64) -> np.uint64:
    if end - at == 1:  # as before most points
        return number * np.uint64(10) + np.uint64(data[np.uint64(at)] - ZERO)
    while end - at > 8:
        number = number * np.uint64(10**8) + np.uint64(eight_digits(data, at, 8))
        at += 8
    if at >= end:
        return number
    number *= _TENS[np.uint64(end - at)]
    return number + np.uint64(eight_digits(data, at, end - at))  # type: ignore[no-any-return]


@kernel
def _byte(data: Array, at: int) -> int:
    """An unsigned index needs no check for a negative one."""
    return int(data[np.uint64(at)])


@kernel
def _parse(data: Array, starts: Array, powers: Array, weights: Array) -> int:
    """Return how many lines were parsed."""
    for line in range(len(starts)):
        others = ~simd.mask_between(data, starts[line], ZERO, _NINE)
        at = starts[line] + simd.lowest_bit(others & (others - 1)) + 1
        if _byte(data, at - 1) == NEWLINE:
            return line
        is_negative = _byte(data, at) == _MINUS
        first = at = at + is_negative
        others = ~simd.mask_between(data, at, ZERO, _NINE)
        end = at + simd.lowest_bit(others)
        digits, count, exponent = _append_digits(data, at, end, np.uint64(0)), end - at, 0
        if _byte(data, end) == _POINT:
            at, end = end + 1, first + simd.lowest_bit(others & (others - 1))
            digits, exponent = _append_digits(data, at, end, digits), at - end
            count -= exponent
        if end - first >= _MASK_BYTES:
            return line
        while count > _WORD_DIGITS and (data[first] == ZERO or data[first] == _POINT):
            count, first = count - (data[first] == ZERO), first + 1
        if not 0 < count <= _WORD_DIGITS:
            return line
        if _byte(data, end) | _CASE_BIT == _LOWER_E:
            sign = _byte(data, end + 1)
            at = end = end + 1 + ((sign == _MINUS) | (sign == _PLUS))
            stated = 0
            while ZERO <= _byte(data, end) <= _NINE:
                stated, end = 10 * stated + _byte(data, end) - ZERO, end + 1
            if not 0 < end - at <= 3:
                return line
            exponent += -stated if sign == _MINUS else stated
        end += _byte(data, end) == CARRIAGE_RETURN
        if _byte(data, end) != NEWLINE or abs(exponent) > _MOST_EXPONENT:
            return line
        place = 2 * (exponent + _MOST_EXPONENT)
        weight = _nearest(digits, powers[np.uint64(place)], powers[np.uint64(place + 1)])
        if weight < 0:
            return line
        weights[line] = -weight if is_negative else weight
    return len(starts)
