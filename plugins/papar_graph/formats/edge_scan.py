"""Parses edge lists: a fast path for lines of two numbers, and a general one."""

import numpy as np

from papar_flows.api import Array, kernel, simd, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, QUOTE, SPACE, TAB, ZERO

NO_EDGE, OTHER_WIDTH, NOT_TEXT = 1, 2, 3

_HASH, _PERCENT, _COMMA, _SEMICOLON, _NINE, _NUL = b"#%,;9\0"
_ANY_SEPARATOR = 0


@kernel
def _eight_digits(data: Array, at: int, size: int) -> int:
    word = (simd.load_word(data, at) << np.uint64(64 - 8 * size)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64(np.uint32(word * np.uint64(10000) + (word >> np.uint64(32))))  # type: ignore[return-value]


@kernel
def _number(data: Array, at: int, size: int, numbers: Array, slot: int) -> int:
    if 0 < size <= 8 and ((data[np.uint64(at)] != ZERO) | (size == 1)):
        numbers[np.uint64(slot)] = _eight_digits(data, at, size)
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
    data: Array, following: int, stop: int, separator: int,
    starts: Array, sizes: Array, sources: Array, targets: Array, more: Array,
) -> int:  # fmt: skip
    """Read lines that begin with two numbers and one separator between; return how many.

    Returns -1 at a line that is anything else but empty or a comment. Sets ``more[0]`` if a line
    goes on after its numbers. With the ends found first, no line waits for the one before.
    """
    count = 0
    for line in range(_line_ends(data, following, stop, sizes)):
        at, end = following, sizes[line]
        following = end + 1
        others = ~simd.mask_between(data, at, ZERO, _NINE)
        first, second = simd.lowest_bit(others), simd.lowest_bit(others & (others - 1))
        if first == 0 and (at == end or data[at] == _HASH or data[at] == _PERCENT):
            continue
        if at + second > end or data[np.uint64(at + first)] != separator:
            return -1
        after = data[np.uint64(at + second)]
        if after != NEWLINE:
            more[0] = 1
            if after != separator and not (after == CARRIAGE_RETURN and at + second + 1 == end):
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
def _values(
    data: Array,
    at: int,
    end: int,
    separator: int,
    starts: Array,
    sizes: Array,
    slot: int,
    step: int,
) -> int:
    """Store a line's values ``step`` apart from ``slot`` on, as far as there is room; count them."""
    width = 0
    while at <= end:
        while at < end and (data[at] == SPACE or data[at] == TAB):
            at += 1
        start = at
        closing = text.find_byte(data, at + 1, end, QUOTE) if data[at] == QUOTE else end
        if closing < end:
            start, last, at = at + 1, closing, closing
            while at < end and not _separates(data[at], separator):
                at += 1
        else:
            while at < end and not _separates(data[at], separator):
                at += 1
            last = at
            while last > start and data[last - 1] == SPACE:
                last -= 1
        if slot < len(starts):
            starts[slot], sizes[slot] = start, last - start
        slot += step
        width += 1
        at += 1
    return width


@kernel
def any_edges(
    data: Array, at: int, stop: int, separator: int, width: int,
    starts: Array, sizes: Array, step: int, scratch: Array, state: Array,
) -> int:  # fmt: skip
    """Find each edge's line and values, in rows ``step`` apart; return how many edges.

    At a line that is no edge, ``state`` gets its offset and the problem.
    """
    count = 0
    while at < stop:
        line, following = at, text.find_byte(data, at, stop, NEWLINE) + 1
        end = following - 1
        while end > at and (
            data[end - 1] == CARRIAGE_RETURN or _separates(data[end - 1], _ANY_SEPARATOR)
        ):
            end -= 1
        while at < end and (data[at] == SPACE or data[at] == TAB):
            at += 1
        if at < end and data[at] != _HASH and data[at] != _PERCENT:
            state[0] = line
            slot = count
            while slot < len(starts):
                starts[slot], sizes[slot] = line, 0
                slot += step
            source, target = count + step, count + 2 * step
            cells = _values(data, at, end, separator, starts, sizes, source, step)
            if cells < 2:
                cells = _values(data, at, end, _ANY_SEPARATOR, starts, sizes, source, step)
            if text.find_byte(data, at, end, _NUL) < end:
                state[1] = NOT_TEXT
            elif cells < 2 or not sizes[source] or not sizes[target]:
                state[1] = NO_EDGE
            elif cells != width and not (
                text.parse_decimal(data, starts[source], sizes[source], scratch, 0)
                and text.parse_decimal(data, starts[target], sizes[target], scratch, 0)
            ):
                state[1] = OTHER_WIDTH  # any sentence begins with two names
            if state[1]:
                return count
            sizes[count] = following - line
            count += 1
        at = following
    return count
