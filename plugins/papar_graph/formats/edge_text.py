"""Writes edges as lines of two numbers."""

import numpy as np

from papar_flows.api import Array, kernel, simd
from papar_flows.api.text import NEWLINE

_EIGHT_DIGITS = np.uint64(100_000_000)


@kernel
def format_edges(sources: Array, targets: Array, separator: int, lines: Array) -> int:
    """Return the text's size. ``lines`` needs eight bytes to spare."""
    at = 0
    for i in range(len(sources)):
        at = put_number(lines, at, np.uint64(sources[i]))
        lines[np.uint64(at)] = separator
        at = put_number(lines, at + 1, np.uint64(targets[i]))
        lines[np.uint64(at)] = NEWLINE
        at += 1
    return at


@kernel
def put_number(lines: Array, at: int, number: np.uint64) -> int:
    if number < _EIGHT_DIGITS:
        return _put_digits(lines, at, number, 1)
    high = number // _EIGHT_DIGITS
    if high < _EIGHT_DIGITS:
        at = _put_digits(lines, at, high, 1)
    else:
        at = _put_digits(lines, at, high // _EIGHT_DIGITS, 1)
        at = _put_digits(lines, at, high % _EIGHT_DIGITS, 8)
    return _put_digits(lines, at, number % _EIGHT_DIGITS, 8)


@kernel
def _put_digits(lines: Array, at: int, number: np.uint64, min_digits: int) -> int:
    """Split a number into halves, quarters and digits, all parts at once within one word."""
    high = number // np.uint64(10_000)
    word = high | (number - high * np.uint64(10_000)) << np.uint64(32)
    high = (word * np.uint64(10_486)) >> np.uint64(20) & np.uint64(0x7F_0000_007F)
    word = high | (word - high * np.uint64(100)) << np.uint64(16)
    high = (word * np.uint64(103)) >> np.uint64(10) & np.uint64(0x000F_000F_000F_000F)
    word = high | (word - high * np.uint64(10)) << np.uint64(8)
    zeros = min(simd.lowest_bit(int(np.int64(word))) >> 3, 8 - min_digits)
    simd.store_word(lines, at, (word | np.uint64(0x3030_3030_3030_3030)) >> np.uint64(8 * zeros))
    return at + 8 - zeros
