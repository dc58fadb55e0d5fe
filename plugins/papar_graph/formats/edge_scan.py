"""Parses edge lists: a fast path for lines of two numbers, and a general one."""

from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, kernel, simd, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, ZERO

NO_EDGE, OTHER_WIDTH, NOT_TEXT, STRAY_QUOTE = 1, 2, 3, 4
# The places in ``state``. The last four get the offset of the first such line.
LINE, PROBLEM, UNEVEN, EDGE_AS_COMMENT, STRAY, DOUBLED = range(6)

_COMMA, _SEMICOLON, _NINE, _BRACE, _BACKSLASH, _NUL = b",;9{\\\0"
_ANY_SEPARATOR = 0


class Marks(NamedTuple):
    """How a file's lines are written, and which of their values to find."""

    separator: int
    quote: int
    comments: Array
    """For each byte, whether it begins a comment."""
    width: int
    filled: int
    """The first edge's width without its empty last values."""
    slots: Array
    """For each value, its row of the result, or 0. The source's is 1 and the target's 2."""
    has_attributes: int
    allows_isolated: int


@kernel
def eight_digits(data: Array, at: int, size: int) -> int:
    """The number that one to eight digits spell."""
    word = (simd.load_word(data, at) << np.uint64(64 - 8 * size)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64(np.uint32(word * np.uint64(10000) + (word >> np.uint64(32))))  # type: ignore[return-value]


@kernel
def _number(data: Array, at: int, size: int, numbers: Array, slot: int) -> int:
    if 0 < size <= 8 and ((data[np.uint64(at)] != ZERO) | (size == 1)):
        numbers[np.uint64(slot)] = eight_digits(data, at, size)
        return 1
    return text.parse_decimal(data, at, size, numbers, slot)


@kernel
def _line_ends(data: Array, at: int, stop: int, ends: Array) -> int:
    """Note each line feed, and up to 64 garbage entries after them; return how many."""
    count = 0
    for block in range(at, stop, 64):
        feeds = simd.mask_equal(data, block, NEWLINE)
        if stop - block < 64:
            feeds &= (1 << (stop - block)) - 1
        in_block = simd.count_bits(feeds)
        # Eight at a time whether they are there or not: a loop of varying length mispredicts.
        for first in range(count, count + in_block, 8):
            for i in range(8):
                ends[np.uint64(first + i)] = block + simd.lowest_bit(feeds)
                feeds &= feeds - 1
        count += in_block
    return count


@kernel
def plain_edges(
    data: Array, following: int, stop: int, separator: int, width: int, comments: Array,
    starts: Array, sizes: Array, sources: Array, targets: Array, more: Array,
) -> int:  # fmt: skip
    """Read lines that begin with two numbers and one separator between; return how many.

    Returns -1 at a line of another ``width``, if that is not 0, and at any other line but an empty
    one or a plain comment. Sets ``more[0]`` if a line
    goes on after its numbers. With the ends found first, no line waits for the one before.
    """
    count = 0
    for line in range(_line_ends(data, following, stop, sizes)):
        at, end = following, sizes[line]
        following = end + 1
        others = ~simd.mask_between(data, at, ZERO, _NINE)
        first, second = simd.lowest_bit(others), simd.lowest_bit(others & (others - 1))
        if first == 0 and (at == end or (comments[data[at]] and data[at + 1] <= SPACE)):
            continue
        if at + second > end or data[np.uint64(at + first)] != separator:
            return -1
        after = data[np.uint64(at + second)]
        if after != NEWLINE:
            more[0] = 1
            if after != separator and not (after == CARRIAGE_RETURN and at + second + 1 == end):
                return -1
            if width and text.count_byte(data, at, end, separator) != width - 1:
                return -1
        elif width > 2:
            return -1
        if not _number(data, at, first, sources, count):
            return -1
        if not _number(data, at + first + 1, second - first - 1, targets, count):
            return -1
        starts[np.uint64(count)], sizes[np.uint64(count)] = at, following - at
        count += 1
    return count


@kernel
def _separates(byte: int, separator: int) -> int:
    """As a separator, a space stands for tabs too."""
    if separator == _ANY_SEPARATOR:
        return byte == SPACE or byte == TAB or byte == _COMMA or byte == _SEMICOLON
    return byte == separator or (separator == SPACE and byte == TAB)


@kernel
def _closing_quote(data: Array, at: int, end: int, quote: int) -> tuple[int, bool]:
    """Of the one that opens at ``at``, or ``end``; and whether doubled quotes lie between."""
    at = first = text.find_byte(data, at + 1, end, quote)
    while at + 1 < end and data[at + 1] == quote:
        at = text.find_byte(data, at + 2, end, quote)
    return at, at > first


@kernel
def _values(
    data: Array, at: int, end: int, separator: int, marks: Marks,
    starts: Array, sizes: Array, first: int, step: int,
) -> tuple[int, bool, bool]:  # fmt: skip
    """Store a line's selected values, in rows ``step`` apart from ``first`` on.

    Returns how many values it has, whether a stray quote may have changed what is read, and whether
    one has a doubled quote.
    """
    width, has_stray, has_doubled = 0, False, False
    while at <= end:
        keeps_tabs = separator == TAB and width > 1
        while at < end and (data[at] == SPACE or (data[at] == TAB and not keeps_tabs)):
            at += 1
        if width >= max(marks.width, 2) and separator == SPACE and marks.comments[data[at]]:
            break
        start = at
        if marks.has_attributes and width == 2:
            if data[at] != _BRACE and data[at] != marks.quote:
                width += 1  # a third name comes before the attributes
            last = at = end
        else:
            closing, opens = end, data[at] == marks.quote
            if opens:
                closing, doubled = _closing_quote(data, at, end, marks.quote)
                at, has_doubled = closing if closing < end else at, has_doubled | doubled
            while at < end and not _separates(data[at], separator):
                at += 1
            last = at
            while last > start and (data[last - 1] == SPACE or data[last - 1] == TAB):
                last -= 1
            if last == closing + 1:
                start, last = start + 1, closing
            elif opens and (
                width < len(marks.slots)
                or data[closing - 1] == _BACKSLASH
                or text.count_byte(data, start, last, marks.quote) % 2
            ):  # the quotes stay in the value; whole pairs after the selected ones do no harm
                has_stray = True
        if width < len(marks.slots) and marks.slots[width]:
            slot = first + marks.slots[width] * step
            starts[slot], sizes[slot] = start, last - start
        width += 1
        at += 1
    return width, has_stray, has_doubled


@kernel
def _may_be_a_name(data: Array, at: int, marks: Marks) -> bool:
    """Whether the comment at ``at`` begins as ``#rust`` does."""
    byte = data[at + 1]
    return byte > SPACE and not marks.comments[byte] and not ZERO <= byte <= _NINE


@kernel
def any_edges(
    data: Array, at: int, stop: int, marks: Marks,
    starts: Array, sizes: Array, step: int, isolated: Array, state: Array,
) -> int:  # fmt: skip
    """Find each edge's line and values, in rows ``step`` apart; return how many edges.

    At a line that is no edge, ``state`` gets its offset and the problem.
    """
    count, separator = 0, marks.separator
    while at < stop:
        line, following = at, text.find_byte(data, at, stop, NEWLINE) + 1
        end, empty = following - 1, 0
        while end > at and (
            data[end - 1] == CARRIAGE_RETURN or _separates(data[end - 1], _ANY_SEPARATOR)
        ):
            end -= 1
            empty += data[end] == separator
        while at < end and (data[at] == SPACE or data[at] == TAB):
            at += 1
        if at < end and marks.comments[data[at]]:
            if state[EDGE_AS_COMMENT] < 0 and _may_be_a_name(data, at, marks):
                cells = _values(data, at, end, separator, marks, starts, sizes, count, step)[0]
                state[EDGE_AS_COMMENT] = line if cells == marks.width else -1
        elif at < end:
            state[LINE] = line
            slot = count
            while slot < len(starts):
                starts[slot], sizes[slot] = line, 0
                slot += step
            source, target = count + step, count + 2 * step
            found = _values(data, at, end, separator, marks, starts, sizes, count, step)
            if found[0] < 2 and not marks.allows_isolated:
                found = _values(data, at, end, _ANY_SEPARATOR, marks, starts, sizes, count, step)
            cells, has_stray, has_doubled = found
            if has_stray and state[STRAY] < 0:
                state[STRAY] = line
            if has_doubled and state[DOUBLED] < 0:
                state[DOUBLED] = line
            isolated[count] = cells < 2 and marks.allows_isolated
            if isolated[count]:
                first = source if marks.slots[0] == 1 else target
                starts[source] = starts[target] = starts[first]
                sizes[source] = sizes[target] = sizes[first]
            if text.find_byte(data, at, end, _NUL) < end:
                state[PROBLEM] = NOT_TEXT
            elif not sizes[source] or not sizes[target]:
                state[PROBLEM] = NO_EDGE
            elif not (
                isolated[count] or cells == marks.filled or cells <= marks.width <= cells + empty
            ):
                if not (
                    _is_digits(data, starts, sizes, source)
                    and _is_digits(data, starts, sizes, target)
                ):
                    state[PROBLEM] = OTHER_WIDTH  # any sentence begins with two names
                elif state[UNEVEN] < 0:
                    state[UNEVEN] = line
            if state[PROBLEM] > 0:
                if has_stray and state[PROBLEM] != NOT_TEXT:
                    state[PROBLEM] = STRAY_QUOTE
                return count
            sizes[count] = following - line
            count += 1
        at = following
    return count


@kernel
def _is_digits(data: Array, starts: Array, sizes: Array, slot: int) -> bool:
    at, end = int(starts[slot]), int(starts[slot] + sizes[slot])
    while at < end and ZERO <= data[at] <= _NINE:
        at += 1
    return at == end
