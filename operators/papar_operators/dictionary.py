"""Numbers distinct keys, batch after batch."""

import numpy as np

from papar_flows.api import Array, kernel
from papar_flows.api.simd import copy_bytes, load_word, prefetch

_AHEAD = 16
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LONG = np.uint64(0xFF << 56)


class Dictionary:
    """Gives byte strings the numbers 0, 1, 2 and so on, as they first appear.

    With a ``width`` they all have that size, and need no offsets.
    """

    def __init__(self, width: int = 0) -> None:
        self._width = width
        self._count = np.zeros(1, np.int64)
        # Pairs of a word and a number plus one. The word of a short key is the key itself.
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
        words, numbers = np.empty(count, np.uint64), np.empty(count, np.uint32)
        _words(data, offsets, self._width, words)
        done = 0
        while True:
            own = (self._table, self._offsets, self._bytes, self._count)
            done = _number(data, offsets, self._width, words, numbers, done, *own)
            if done == count:
                return numbers
            self._grow(self._width or int(offsets[done + 1] - offsets[done]))

    def _grow(self, size: int) -> None:
        if len(self) == len(self._offsets) - 1:
            old, self._table = self._table, np.zeros(2 * len(self._table), np.uint64)
            _move(old, self._table)
            self._offsets = np.resize(self._offsets, 2 * len(self) + 1)
        else:
            self._bytes = np.resize(self._bytes, 2 * len(self._bytes) + size)


@kernel
def _extent(offsets: Array, width: int, i: int) -> tuple[int, int]:
    if width:
        return i * width, width
    return offsets[i], offsets[i + 1] - offsets[i]


@kernel
def _word(data: Array, start: int, size: int) -> np.uint64:
    """Up to seven bytes."""
    if start + 8 <= len(data):
        return load_word(data, start) & np.uint64((1 << 8 * size) - 1)
    word = np.uint64(0)
    for i in range(size):
        word |= np.uint64(data[start + i]) << np.uint64(8 * i)
    return word


@kernel
def _words(data: Array, offsets: Array, width: int, words: Array) -> None:
    for i in range(len(words)):
        start, size = _extent(offsets, width, i)
        if size < 8:
            words[i] = _word(data, start, size) | np.uint64(size << 56)
        elif width == 8:
            words[i] = load_word(data, start)
        else:
            word, last = np.uint64(size), start + size - 8
            while start < last:
                word = (word ^ load_word(data, start)) * _ODD
                word ^= word >> np.uint64(32)
                start += 8
            word = (word ^ load_word(data, last)) * _ODD
            words[i] = (word ^ (word >> np.uint64(32))) | _LONG


@kernel
def _home(word: np.uint64, table: Array) -> int:
    mixed = (word ^ (word >> np.uint64(29))) * _ODD
    return int(np.int64(mixed >> np.uint64(30))) & (len(table) - 2)


@kernel
def _same(data: Array, start: int, other: Array, at: int, size: int) -> int:
    """For eight bytes or more."""
    i = 0
    while i < size - 8 and load_word(data, start + i) == load_word(other, at + i):
        i += 8
    return i >= size - 8 and load_word(data, start + size - 8) == load_word(other, at + size - 8)


@kernel
def _number(
    data: Array, offsets: Array, width: int, words: Array, numbers: Array, done: int,
    table: Array, known: Array, kept: Array, count: Array,
) -> int:  # fmt: skip
    """Return how far it came before the dictionary was full."""
    for i in range(done, len(words)):
        prefetch(table, _home(words[min(i + _AHEAD, len(words) - 1)], table))
        start, size = _extent(offsets, width, i)
        word, at = words[i], _home(words[i], table)
        while True:
            number = int(np.int64(table[at + 1])) - 1
            if number < 0:
                number = count[0]
                if number == len(known) - 1 or known[number] + size > len(kept):
                    return i
                copy_bytes(kept, known[number], data, start, size)
                known[number + 1] = known[number] + size
                table[at], table[at + 1] = word, np.uint64(number + 1)
                count[0] += 1
                break
            if table[at] == word and (
                size < 8
                or width == 8
                or (
                    known[number + 1] - known[number] == size
                    and _same(data, start, kept, known[number], size)
                )
            ):
                break
            at = (at + 2) & (len(table) - 2)
        numbers[i] = number
    return len(words)


@kernel
def _move(old: Array, table: Array) -> None:
    for i in range(len(old) // 2):
        if old[2 * i + 1]:
            at = _home(old[2 * i], table)
            while table[at + 1]:
                at = (at + 2) & (len(table) - 2)
            table[at], table[at + 1] = old[2 * i], old[2 * i + 1]
