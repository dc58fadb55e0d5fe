"""Finds the records and values of CSV. ``sniffing.csv_rows`` has the same grammar."""

from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, InputFile, kernel, simd, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE
from papar_operators.formats.delimited import DETAIL, NEXT, PROBLEM

WRONG_WIDTH, UNCLOSED, AFTER_QUOTE = 1, 2, 3
NO_QUOTE = -1
_TRIALS, _TRIAL_RECORDS = 1000, 64
_LONGEST_QUOTED = 1 << 20


class Marks(NamedTuple):
    """A dialect, for the kernels."""

    separator: int
    quote: int
    comment: Array
    trailing: int
    """1 if a record may end in one more separator."""


@kernel
def _value_end(data: Array, at: int, separator: int, quote: int) -> int:
    """Where the separator or line feed after a value is, or a problem's code, negated."""
    if data[at] != quote:
        while True:
            matches = simd.mask_equal(data, at, separator) | simd.mask_equal(data, at, NEWLINE)
            if matches:
                return at + simd.lowest_bit(matches)
            at += 64
    at += 1
    while at + 1 < len(data) and (data[at] != quote or data[at + 1] == quote):
        at += 2 if data[at] == quote else 1
    if at + 1 >= len(data):
        return -UNCLOSED
    at += 1
    while data[at] != separator and (data[at] == CARRIAGE_RETURN or data[at] == SPACE):
        at += 1
    return at if data[at] == separator or data[at] == NEWLINE else -AFTER_QUOTE


@kernel
def _begins_with(data: Array, at: int, mark: Array) -> bool:
    size = 0
    while size < len(mark) and at + size < len(data) and data[at + size] == mark[size]:
        size += 1
    return size == len(mark)


@kernel
def scan(
    data: Array, at: int, stop: int, marks: Marks,
    slots: Array, starts: Array, sizes: Array, capacity: int, state: Array,
) -> int:  # fmt: skip
    """See ``Delimited.scan``. The file ends in a line feed, which stops every search."""
    count, separator, quote = 0, marks.separator, marks.quote
    while at < stop and count < capacity:
        state[NEXT] = starts[count] = end = at
        while data[end] == CARRIAGE_RETURN or data[end] == SPACE:
            end += 1
        if data[end] == NEWLINE or (len(marks.comment) and _begins_with(data, at, marks.comment)):
            at = text.find_byte(data, end, len(data), NEWLINE) + 1
            continue
        width, ended, first = 0, False, at
        while not ended:
            first, end = at, _value_end(data, at, separator, quote)
            if end < 0:
                state[PROBLEM] = -end
                return count
            ended = data[end] == NEWLINE
            if width < len(slots) and slots[width]:
                last = end
                while last > at and (
                    data[last - 1] == CARRIAGE_RETURN
                    or (data[at] == quote and data[last - 1] == SPACE)
                ):
                    last -= 1
                starts[slots[width] * capacity + count] = at
                sizes[slots[width] * capacity + count] = last - at
            at = end + 1
            width += 1
        if width != len(slots):
            is_empty = first + (data[first] == CARRIAGE_RETURN) == end
            if not (is_empty and width == len(slots) + marks.trailing):
                state[PROBLEM], state[DETAIL] = WRONG_WIDTH, width
                return count
        sizes[count] = at - starts[count]
        count += 1
    state[NEXT] = at
    return count


def likely_start(file: InputFile, at: int, reach: int, marks: Marks, width: int) -> int:
    """A place after ``at`` where a record most likely begins, if none is known to.

    A scan that begins within quotes soon either fails or falls into step with the records.
    """
    slots, state = np.zeros(width, np.int64), np.zeros(3, np.int64)
    starts, sizes = np.empty((2, _TRIAL_RECORDS), np.int64)
    for _ in range(_TRIALS):
        if (at := file.find(b"\n", at) + 1) >= len(file):
            break
        state[PROBLEM], stop = 0, min(at + reach, len(file))
        near = file.data[: stop + _LONGEST_QUOTED]  # or each trial might search all the rest
        scan(near, at, stop, marks, slots, starts, sizes, _TRIAL_RECORDS, state)
        if not state[PROBLEM]:
            return int(state[NEXT])
    return min(at, len(file))


@kernel
def first_merged(data: Array, starts: Array, sizes: Array, separator: int, width: int) -> int:
    """The first record of several lines that each have a whole record's separators, or -1."""
    for i in range(len(starts)):
        at, stop, lines = starts[i], starts[i] + sizes[i], 0
        while at < stop:
            end = text.find_byte(data, at, stop, NEWLINE)
            if end > at + 1 and text.count_byte(data, at, end, separator) != width - 1:
                break
            at, lines = end + 1, lines + 1
        if at >= stop and lines > 1:
            return i
    return -1
