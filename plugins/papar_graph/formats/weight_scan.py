"""Parses the weights that end plain edges' lines, to the nearest double."""

from functools import cache

import numpy as np

from papar_flows.api import Array, kernel, simd
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, ZERO
from papar_graph.formats.edge_scan import eight_digits

_PLUS, _MINUS, _POINT, _NINE, _LOWER_E = b"+-.9e"
_CASE_BIT = 32
_WORD_DIGITS = 19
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
    from fractions import Fraction

    exact = [Fraction(10) ** n for n in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1)]
    return np.array([(float(p), float(p - Fraction(float(p)))) for p in exact]).ravel()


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
    while at < end:
        size = min(end - at, 8)
        number = number * _TENS[size] + np.uint64(eight_digits(data, at, size))
        at += size
    return number


@kernel
def _digits_end(data: Array, at: int) -> int:
    return at + simd.lowest_bit(~simd.mask_between(data, at, ZERO, _NINE))


@kernel
def _parse(data: Array, starts: Array, powers: Array, weights: Array) -> int:
    """Return how many lines were parsed."""
    for line in range(len(starts)):
        others = ~simd.mask_between(data, starts[line], ZERO, _NINE)
        at = starts[line] + simd.lowest_bit(others & (others - 1)) + 1
        if data[at - 1] == NEWLINE:
            return line
        is_negative = data[at] == _MINUS
        at += is_negative
        first = at
        end = _digits_end(data, at)
        digits, count, exponent = _append_digits(data, at, end, np.uint64(0)), end - at, 0
        if data[end] == _POINT:
            at, end = end + 1, _digits_end(data, end + 1)
            digits, exponent = _append_digits(data, at, end, digits), at - end
            count -= exponent
        while count > _WORD_DIGITS and (data[first] == ZERO or data[first] == _POINT):
            count, first = count - (data[first] == ZERO), first + 1
        if not 0 < count <= _WORD_DIGITS:
            return line
        if data[end] | _CASE_BIT == _LOWER_E:
            sign = data[end + 1]
            at = end + 1 + (sign == _MINUS or sign == _PLUS)
            end = _digits_end(data, at)
            if not 0 < end - at <= 3:
                return line
            stated = np.int64(_append_digits(data, at, end, np.uint64(0)))
            exponent += int(-stated if sign == _MINUS else stated)
        if data[end + (data[end] == CARRIAGE_RETURN)] != NEWLINE or abs(exponent) > _MOST_EXPONENT:
            return line
        place = 2 * (exponent + _MOST_EXPONENT)
        weight = _nearest(digits, powers[place], powers[place + 1])
        if weight < 0:
            return line
        weights[line] = -weight if is_negative else weight
    return len(starts)
