"""Nucleotides as NCBI stores them: four bases in a byte, and then a list of the ambiguous runs."""

import numpy as np

from papar_flows.api import Array, Payload, columns, kernel

ALPHABET = b"-ACMGRSVTWYHKDBN"
"""A code has one bit for each base that it may be."""

_LONGEST_RUN = 4096


def packed_sizes(lengths: Array) -> Array:
    """The last byte holds up to three bases, and their number."""
    return np.asarray(lengths // 4 + 1)


def pack(codes: Payload) -> Payload:
    """Each sequence's bases, followed by its ambiguities."""
    ambiguous = np.count_nonzero(np.bitwise_count(codes.data[: int(codes.sizes.sum())]) != 1)
    stored = np.empty(int(packed_sizes(codes.sizes).sum()) + 12 * ambiguous, np.uint8)
    ends = np.zeros(len(codes.starts) + 1, np.int64)
    _pack(codes.data, codes.starts, codes.sizes, stored, ends)
    return Payload(stored, ends[:-1], np.diff(ends))


def unpack(stored: Payload, lengths: Array) -> Payload:
    """The inverse of ``pack``. A run that lies outside its sequence gives an invalid code."""
    offsets = columns.offsets_of(lengths)
    codes = np.empty(offsets[-1], np.uint8)
    _unpack(stored.data, stored.starts, stored.sizes, offsets, codes)
    return Payload(codes, offsets[:-1], lengths)


@kernel
def _put_word(stored: Array, at: int, word: int) -> int:
    for i in range(4):
        stored[at + i] = word >> (24 - 8 * i) & 255
    return at + 4


@kernel
def _word(data: Array, at: int) -> int:
    word = 0
    for i in range(4):
        word = word << 8 | data[at + i]
    return word


@kernel
def _pack(codes: Array, starts: Array, sizes: Array, stored: Array, ends: Array) -> None:
    used = 0
    for i in range(len(starts)):
        start, size, byte, ambiguous = starts[i], sizes[i], 0, False
        for at in range(size):
            code = int(np.int64(codes[np.uint64(start + at)]))
            base = (code >> 1) - (code >> 3)
            if code & (code - 1):
                # Any of the possible bases, but not always the same, which would seed false hits.
                ambiguous, base = True, ((at * 0x9E3779B1 ^ at >> 3) * 0x2C1B3C6D >> 40) & 3
                while not code >> base & 1:
                    base = (base + 1) & 3
            byte = byte << 2 & 255 | base
            stored[np.uint64(used + (at >> 2))] = byte
        used += size // 4 + 1
        stored[used - 1] = byte << (8 - 2 * (size & 3)) & 255 | size & 3
        if ambiguous:
            head, at = used, 0
            used += 4
            while at < size:
                code, run = int(np.int64(codes[start + at])), 1
                if code & (code - 1):
                    while (
                        run < _LONGEST_RUN and at + run < size and codes[start + at + run] == code
                    ):
                        run += 1
                    used = _put_word(
                        stored, _put_word(stored, used, code << 28 | (run - 1) << 16), at
                    )
                at += run
            _put_word(stored, head, 1 << 31 | (used - head - 4) // 4)
        ends[i + 1] = used


@kernel
def _unpack(data: Array, starts: Array, sizes: Array, offsets: Array, codes: Array) -> None:
    for i in range(len(starts)):
        first, length, stop = offsets[i], offsets[i + 1] - offsets[i], starts[i] + sizes[i]
        for n in range(length):
            codes[first + n] = 1 << (data[starts[i] + (n >> 2)] >> (6 - 2 * (n & 3)) & 3)
        at = starts[i] + length // 4 + 1
        # The top bit of the count says that each run has a second word, for long sequences.
        step = 8 if at < stop and data[at] > 127 else 4
        at += 4
        while at + step <= stop and length:
            word = _word(data, at)
            place = _word(data, at + 4) if step == 8 else word & 0xFFFFFF
            run = 1 + (word >> 16 & 0xFFF if step == 8 else word >> 24 & 15)
            if place + run > length:
                codes[first] = 200
                break
            for n in range(place, place + run):
                codes[first + n] = word >> 28
            at += step
