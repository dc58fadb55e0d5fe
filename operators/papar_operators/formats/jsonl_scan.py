"""Finds the records of JSON Lines, and in each the values at some paths.

A path is known by the FNV-1a of its keys with points between them, which grows as objects nest.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, kernel, simd, text
from papar_flows.api.text import NEWLINE, QUOTE, SPACE, ZERO
from papar_operators.formats.delimited import DETAIL, NEXT, PROBLEM

NO_OBJECT, MALFORMED, TOO_DEEP, UNKNOWN_KEY, REPEATED_KEY = 1, 2, 3, 4, 5
MAX_DEPTH = 1000

_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _COMMA, _COLON, _BACKSLASH, _POINT = b"{}[],:\\."
_PLUS, _MINUS, _LOWER_A, _LOWER_E, _LOWER_N, _LOWER_U = b"+-aenu"
_CASE_BIT = 32
_BASIS, _PRIME = 0xCBF29CE484222325, 0x100000001B3
_FNV_BASIS, _FNV_PRIME = np.uint64(_BASIS), np.uint64(_PRIME)
_WORDS = (b"true", b"false", b"null", b"NaN", b"Infinity")
_WORD_BITS = np.array([int.from_bytes(word, "little") for word in _WORDS], np.uint64)
_WORD_MASKS = np.array([(1 << 8 * len(word)) - 1 for word in _WORDS], np.uint64)
_WORD_SIZES = np.array([len(word) for word in _WORDS])
_ESCAPES = np.full(256, -1, np.int64)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_UNKNOWN = -1


class Paths(NamedTuple):
    """A hash table of the fields, for the kernels."""

    hashes: Array
    codes: Array
    """Twice the field's row in a ``Scan``, plus 1 if an object is its value and is not looked into."""

    @classmethod
    def of(cls, codes: Mapping[str, int]) -> "Paths":
        """From each field's code."""
        size = 4 << len(codes).bit_length()
        table = cls(np.zeros(size, np.uint64), np.full(size, _UNKNOWN))
        for name, code in codes.items():
            word = _BASIS
            for byte in b"." + name.encode():
                word = (word ^ byte) * _PRIME % (1 << 64)
            at = (word >> 32) % size
            while table.codes[at] != _UNKNOWN:
                at = (at + 1) % size
            table.hashes[at], table.codes[at] = word, code
        return table


@kernel
def _code_of(paths: Paths, word: np.uint64) -> int:
    at = np.int64(word >> np.uint64(32)) & (len(paths.codes) - 1)
    while paths.codes[at] != _UNKNOWN and paths.hashes[at] != word:
        at = (at + 1) & (len(paths.codes) - 1)
    return int(paths.codes[at])


@kernel
def _after_blanks(data: Array, at: int) -> int:
    while data[np.uint64(at)] <= SPACE and data[np.uint64(at)] != NEWLINE and data[np.uint64(at)]:
        at += 1
    return at


@kernel
def _hex(data: Array, at: int) -> int:
    """Four digits, or -1."""
    number = 0
    for i in range(at, at + 4):
        digit, letter = data[i] - ZERO, (data[i] | _CASE_BIT) - _LOWER_A
        if not (0 <= digit < 10 or 0 <= letter < 6):
            return -1
        number = 16 * number + (digit if 0 <= digit < 10 else letter + 10)
    return number


@kernel
def _unescape(data: Array, at: int, result: Array, size: int) -> tuple[int, int]:
    """Append the escape at ``at`` as UTF-8. Returns where it ends, or -1; and the new size."""
    if data[at + 1] != _LOWER_U:
        result[size] = code = _ESCAPES[data[at + 1]]
        return (at + 2 if code >= 0 else -1), size + 1
    code = _hex(data, at + 2)
    if code < 0:
        return -1, size
    at += 6
    if code >> 10 == 0x36 and data[at] == _BACKSLASH and data[at + 1] == _LOWER_U:
        low = _hex(data, at + 2)
        if low >> 10 == 0x37:
            code, at = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF), at + 6
    more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
    result[size] = code >> 6 * more | (0xFF80 >> more & 0xFF if more else 0)
    for i in range(1, more + 1):
        result[size + i] = 0x80 | code >> 6 * (more - i) & 0x3F
    return at, size + more + 1


@kernel
def _after_key(data: Array, at: int, word: np.uint64, spare: Array) -> tuple[int, np.uint64]:
    """From its opening quote: where it ends, or -1; and the path's hash with it."""
    word = (word ^ np.uint64(_POINT)) * _FNV_PRIME
    at += 1
    while data[np.uint64(at)] != QUOTE:
        byte = data[np.uint64(at)]
        if byte == NEWLINE:
            return -1, word
        if byte == _BACKSLASH:
            at, size = _unescape(data, at, spare, 0)
            if at < 0:
                return -1, word
            for i in range(size):
                word = (word ^ np.uint64(spare[i])) * _FNV_PRIME
        else:
            word = (word ^ np.uint64(byte)) * _FNV_PRIME
            at += 1
    return at + 1, word


@kernel
def _after_string(data: Array, at: int, spare: Array) -> int:
    at += 1
    while at >= 0:
        marks = simd.mask_equal(data, at, QUOTE) | simd.mask_equal(data, at, _BACKSLASH)
        marks |= simd.mask_equal(data, at, NEWLINE)
        at += simd.lowest_bit(marks)
        if marks:
            if data[np.uint64(at)] == QUOTE:
                return at + 1
            at = _unescape(data, at, spare, 0)[0] if data[at] == _BACKSLASH else -1
    return -1


@kernel
def _after_digits(data: Array, at: int) -> int:
    """There must be one."""
    count = simd.lowest_bit(~simd.mask_between(data, at, ZERO, ZERO + 9))
    while count >= 64 and ZERO <= data[at + count] <= ZERO + 9:
        count += 1
    return at + count if count else -1


@kernel
def _after_literal(data: Array, at: int) -> int:
    first = at + (data[np.uint64(at)] == _MINUS)
    end = first + 1 if data[np.uint64(first)] == ZERO else _after_digits(data, first)
    if end < 0:
        for i in range(0 if first == at else len(_WORD_SIZES) - 1, len(_WORD_SIZES)):
            if simd.load_word(data, first) & _WORD_MASKS[i] == _WORD_BITS[i]:
                return int(first + _WORD_SIZES[i])
        return -1
    if data[np.uint64(end)] == _POINT:
        end = _after_digits(data, end + 1)
    if end >= 0 and data[np.uint64(end)] | _CASE_BIT == _LOWER_E:
        end = _after_digits(data, end + 1 + (data[end + 1] == _PLUS or data[end + 1] == _MINUS))
    return end


@kernel
def _fail(state: Array, problem: int, at: int) -> int:
    state[PROBLEM], state[DETAIL] = problem, at
    return -1


@kernel
def _parse(
    data: Array, at: int, paths: Paths, is_strict: int, words: Array, closers: Array, spare: Array,
    starts: Array, sizes: Array, capacity: int, count: int, state: Array,
) -> int:  # fmt: skip
    """From an object's opening brace; returns where it ends, or -1."""
    depth, opaque, opaque_row = 0, MAX_DEPTH, 0  # nothing deeper than ``opaque`` has a path
    word, code, key = _FNV_BASIS, 0, at
    while True:
        byte, first, has_path = data[np.uint64(at)], at, depth < opaque
        row = code >> 1 if has_path and code > 0 else 0
        is_value = byte != _OPEN or (code > 0 and code & 1 == 1)
        if is_strict and has_path and is_value and code == _UNKNOWN and byte != _LOWER_N:
            return _fail(state, UNKNOWN_KEY, key)
        if row and is_value:
            cell = row * capacity + count
            if is_strict and sizes[cell] and data[starts[cell]] != _LOWER_N:
                return _fail(state, REPEATED_KEY, key)
            starts[cell] = at
        is_opening = byte == _OPEN or byte == _OPEN_LIST
        if is_opening:
            depth += 1
            if depth == MAX_DEPTH:
                return _fail(state, TOO_DEEP, at)
            if has_path and is_value:
                opaque, opaque_row = depth, row
            words[depth], closers[depth] = word, byte + (_CLOSE - _OPEN)
            at += 1
        else:
            at = _after_string(data, at, spare) if byte == QUOTE else _after_literal(data, at)
            if at < 0:
                return _fail(state, MALFORMED, first)
            if row:
                sizes[row * capacity + count] = at - first
        at = _after_blanks(data, at)
        while data[np.uint64(at)] == closers[depth]:
            if depth == opaque:
                if opaque_row:
                    cell = opaque_row * capacity + count
                    sizes[cell] = at + 1 - starts[cell]
                opaque = MAX_DEPTH
            depth, at, is_opening = depth - 1, _after_blanks(data, at + 1), False
            if depth == 0:
                return at
        if not is_opening:
            if data[np.uint64(at)] != _COMMA:
                return _fail(state, MALFORMED, at)
            at = _after_blanks(data, at + 1)
        if closers[depth] == _CLOSE:
            key = at
            if data[np.uint64(at)] != QUOTE:
                return _fail(state, MALFORMED, at)
            at, word = _after_key(data, at, words[depth], spare)
            if at < 0:
                return _fail(state, MALFORMED, key)
            at = _after_blanks(data, at)
            if data[np.uint64(at)] != _COLON:
                return _fail(state, MALFORMED, at)
            at, code = _after_blanks(data, at + 1), _code_of(paths, word)


@kernel
def scan(
    data: Array, at: int, stop: int, paths: Paths, rows: int, is_strict: int,
    words: Array, closers: Array, spare: Array,
    starts: Array, sizes: Array, capacity: int, state: Array,
) -> int:  # fmt: skip
    """See ``Delimited.scan``. Where no values are wanted, only a line's braces are checked."""
    count = 0
    while at < stop and count < capacity:
        state[NEXT] = starts[count] = at
        simd.prefetch(data, at + 2048)
        simd.prefetch(data, at + 2112)
        end = _after_blanks(data, at)
        if data[end] != NEWLINE:
            if data[end] != _OPEN:
                _fail(state, NO_OBJECT, end)
                return count
            if rows or is_strict:
                for row in range(1, rows + 1):
                    starts[row * capacity + count], sizes[row * capacity + count] = at, 0
                end = _parse(
                    data, end, paths, is_strict, words, closers, spare,
                    starts, sizes, capacity, count, state,
                )  # fmt: skip
                if end >= 0 and data[end] != NEWLINE:
                    _fail(state, MALFORMED, end)
            else:
                end = last = text.find_byte(data, end, len(data), NEWLINE)
                while data[last] <= SPACE:
                    last -= 1
                if data[last] != _CLOSE:
                    _fail(state, MALFORMED, end)
            if state[PROBLEM]:
                return count
            sizes[count] = end + 1 - at
            count += 1
        at = end + 1
    state[NEXT] = at
    return count


@kernel
def strings(
    data: Array, starts: Array, sizes: Array, ends: Array, result: Array, valid: Array
) -> int:
    """Undo the quotes and escapes. Any other value is its text; returns the first such, or -1."""
    size, other = 0, -1
    for i in range(len(starts)):
        at, stop = starts[i], starts[i] + sizes[i]
        valid[i] = at < stop and data[at] != _LOWER_N
        if valid[i] and data[at] != QUOTE:
            simd.copy_bytes(result, size, data, at, stop - at)
            size, other = size + stop - at, i if other < 0 else other
        elif valid[i]:
            at, stop = at + 1, stop - 1
            while at < stop:
                plain = text.find_byte(data, at, stop, _BACKSLASH) - at
                simd.copy_bytes(result, size, data, at, plain)
                at, size = at + plain, size + plain
                if at < stop:
                    at, size = _unescape(data, at, result, size)
        ends[i + 1] = size
    return other
