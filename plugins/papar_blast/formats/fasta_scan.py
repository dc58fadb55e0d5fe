"""Finds FASTA records and counts their residues, 64 bytes at a time."""

import codecs

from papar_flows.api import Array, kernel, simd, text
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, ZERO

GREATER_THAN, SEMICOLON, HASH = b">;#"
ASTERISK, HYPHEN, PERIOD, QUESTION_MARK = b"*-.?"
UPPER_A, UPPER_Z, LOWER_A, LOWER_Z = b"AZaz"
_NINE = ord("9")
_BOM_AND_HEADER = int.from_bytes(codecs.BOM_UTF8 + b">", "little")


@kernel
def scan(
    data: Array,
    stop: int,
    starts: Array,
    sizes: Array,
    header_sizes: Array,
    residues: Array,
    state: Array,
) -> int:
    """Index records from ``state[0]`` until the arrays are full; return how many.

    Leaves the next offset in ``state[0]``; or sets ``state[1]``, and the offset of a bad byte.
    Adds the records' lines to ``state[2]``.
    """
    at, count, lines = state[0], 0, 0
    while at < stop and count < len(starts):
        starts[count] = at
        at = text.find_byte(data, at, stop, NEWLINE) + 1
        header_sizes[count] = at - starts[count]
        total = bom_size = 0
        while at < stop:
            simd.prefetch(data, at + 1024)
            letters = simd.mask_between(data, at, UPPER_A, UPPER_Z) | simd.mask_between(
                data, at, LOWER_A, LOWER_Z
            )
            others = ~(letters | simd.mask_between(data, at, TAB, CARRIAGE_RETURN))
            feeds = simd.mask_equal(data, at, NEWLINE)
            if not others:
                total += simd.count_bits(letters)
                lines += simd.count_bits(feeds)
                at += 64
                continue
            total += simd.count_bits(letters & ~others & (others - 1))
            lines += simd.count_bits(feeds & ~others & (others - 1))
            at += simd.lowest_bit(others)
            if at >= stop:
                break
            byte, begins_line = data[at], data[at - 1] == NEWLINE
            if byte == GREATER_THAN and begins_line:
                break
            if byte == ASTERISK or byte == HYPHEN or byte == PERIOD or byte == QUESTION_MARK:
                total += 1
            elif byte == SEMICOLON or (byte == HASH and begins_line):  # a comment
                at, lines = text.find_byte(data, at, stop, NEWLINE), lines + 1
            elif begins_line and simd.load_word(data, at) & 0xFFFFFFFF == _BOM_AND_HEADER:
                bom_size = 3  # the byte-order mark of a second file, where two were joined
                break
            elif byte != SPACE and not ZERO <= byte <= _NINE:
                state[0], state[1] = at, 1
                return count
            at += 1
        sizes[count], residues[count] = at - starts[count], total
        at += bom_size
        count += 1
    state[0] = at
    state[2] += lines + count
    return count
