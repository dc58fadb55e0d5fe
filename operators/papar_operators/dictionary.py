"""Dictionary encoding: an open-addressing hash table that numbers distinct keys."""

import numpy as np

from papar_flows.api import Array, kernel
from papar_flows.api.simd import copy_bytes, load_word, prefetch

_PREFETCH_DISTANCE = 32
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_INLINE_BYTES = 11
_MASKS = np.array([(1 << 8 * min(size, 8)) - 1 for size in range(_INLINE_BYTES + 1)], np.uint64)
_HALF_WORD = np.uint64(32)


class Dictionary:
    """Gives byte strings the numbers 0, 1, 2 and so on, as they first appear.

    With a ``width`` they all have that size, and need no offsets.
    """

    def __init__(self, width: int = 0) -> None:
        self._width = width
        self._count = np.zeros(1, np.int64)
        # An entry has 96 bits of key, or of a long key's hash, and then its number plus one.
        self._table = np.zeros(2 << 6, np.uint64)
        self._offsets = np.zeros((1 << 5) + 1, np.int64)
        self._bytes = np.empty(1 << 9, np.uint8)

    def __len__(self) -> int:
        return int(self._count[0])

    @property
    def nbytes(self) -> int:
        """The memory in use."""
        return self._table.nbytes + self._offsets.nbytes + self._bytes.nbytes

    def keys(self) -> tuple[Array, Array]:
        """The offsets and the bytes of the keys so far."""
        return self._offsets[: len(self) + 1], self._bytes[: self._offsets[len(self)]]

    def number(self, data: Array, offsets: Array | None = None) -> Array:
        """Each key's number."""
        count = len(data) // self._width if offsets is None else len(offsets) - 1
        offsets = self._offsets[:0] if offsets is None else offsets
        words, numbers = np.empty(2 * count, np.uint64), np.empty(count, np.uint32)
        _key_words(data, offsets, self._width, words)
        done = 0
        while True:
            storage = (self._table, self._offsets, self._bytes, self._count)
            done = _find_or_insert(data, offsets, self._width, words, numbers, done, *storage)
            if done == count:
                return numbers
            self._grow(self._width or int(offsets[done + 1] - offsets[done]))

    def _grow(self, size: int) -> None:
        if len(self) == len(self._offsets) - 1:
            old, self._table = self._table, np.zeros(2 * len(self._table), np.uint64)
            _rehash(old, self._table)
            self._offsets = np.resize(self._offsets, 2 * len(self) + 1)
        else:
            self._bytes = np.resize(self._bytes, 2 * len(self._bytes) + size)


@kernel
def _extent(offsets: Array, width: int, i: int) -> tuple[int, int]:
    if width:
        return i * width, width
    return offsets[i], offsets[i + 1] - offsets[i]


@kernel
def _key_words(data: Array, offsets: Array, width: int, words: Array) -> None:
    """Two for each key, as in an entry. A short key's size is in the top byte of the second."""
    for i in range(len(words) // 2):
        start, size = _extent(offsets, width, i)
        first, second = np.uint64(0), np.uint64(0)
        if size > _INLINE_BYTES:
            last = start + size - 8
            while start < last:
                first = (first ^ load_word(data, start)) * _HASH_MULTIPLIER
                first ^= first >> _HALF_WORD
                start += 8
            first = (first ^ load_word(data, last)) * _HASH_MULTIPLIER
        elif start + 16 <= len(data):
            first = load_word(data, start) & _MASKS[size]
            second = load_word(data, start + 8) & _MASKS[max(size - 8, 0)]
        else:
            for at in range(size):
                byte = np.uint64(data[start + at]) << np.uint64(8 * (at & 7))
                first, second = (first | byte, second) if at < 8 else (first, second | byte)
        words[2 * i], words[2 * i + 1] = (
            first,
            (second | np.uint64(min(size, 255) << 24)) << _HALF_WORD,
        )


@kernel
def _home_slot(words: Array, at: int, table: Array) -> int:
    mixed = (
        words[at] ^ words[at] >> np.uint64(29) ^ (words[at + 1] >> _HALF_WORD) * _HASH_MULTIPLIER
    ) * _HASH_MULTIPLIER
    return int(np.int64(mixed >> np.uint64(30))) & (len(table) - 2)


@kernel
def _equal_bytes(data: Array, start: int, other: Array, at: int, size: int) -> int:
    """Compares keys of eight bytes or more."""
    i = 0
    while i < size - 8 and load_word(data, start + i) == load_word(other, at + i):
        i += 8
    return i >= size - 8 and load_word(data, start + size - 8) == load_word(other, at + size - 8)


@kernel
def _find_or_insert(
    data: Array, offsets: Array, width: int, words: Array, numbers: Array, done: int,
    table: Array, key_offsets: Array, key_bytes: Array, count: Array,
) -> int:  # fmt: skip
    """Number the keys from ``done`` on; return the first that did not fit, or their count."""
    for i in range(done, len(numbers)):
        prefetch(table, _home_slot(words, 2 * min(i + _PREFETCH_DISTANCE, len(numbers) - 1), table))
        start, size = _extent(offsets, width, i)
        first, second, at = words[2 * i], words[2 * i + 1], _home_slot(words, 2 * i, table)
        while True:
            number = int(np.int64(np.uint32(table[at + 1]))) - 1
            if (table[at] == first) & (table[at + 1] >> _HALF_WORD == second >> _HALF_WORD) & (
                number >= 0
            ) and (
                size <= _INLINE_BYTES
                or (
                    key_offsets[number + 1] - key_offsets[number] == size
                    and _equal_bytes(data, start, key_bytes, key_offsets[number], size)
                )
            ):
                break
            if number < 0:
                number = count[0]
                if number == len(key_offsets) - 1 or key_offsets[number] + size > len(key_bytes):
                    return i
                copy_bytes(key_bytes, key_offsets[number], data, start, size)
                key_offsets[number + 1] = key_offsets[number] + size
                table[at], table[at + 1] = first, second | np.uint64(number + 1)
                count[0] += 1
                break
            at = (at + 2) & (len(table) - 2)
        numbers[i] = number
    return len(numbers)


@kernel
def _rehash(old: Array, table: Array) -> None:
    for i in range(len(old) // 2):
        if old[2 * i + 1]:
            at = _home_slot(old, 2 * i, table)
            while table[at + 1]:
                at = (at + 2) & (len(table) - 2)
            table[at], table[at + 1] = old[2 * i], old[2 * i + 1]
