"""Keys of any length, each with a value of eight bytes: what every index of a volume is made of."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from papar_blast.formats.ncbi.spool import PIECE_ROWS
from papar_flows.api import Array, Payload, kernel, simd
from papar_flows.api.text import ZERO

VALUE, KEY = 4, 12
"""Where an entry has these. It begins with the key's size in four bytes."""
VALUE_BYTES = KEY - VALUE
PADDING = 8
"""Keys are compared a word at a time, so this many bytes follow the last entry."""

_MINUS = ord("-")


class Keys(NamedTuple):
    """Entries that begin at ``starts`` in ``data``. They are ordered by key and then value, as bytes."""

    data: Array
    starts: Array

    @classmethod
    def of(cls, keys: Array, values: Array) -> "Keys":
        """From two arrays of numbers, each in the byte order in which it is to be stored."""
        entry = np.dtype([("size", "<u4"), ("value", values.dtype), ("key", keys.dtype)])
        data = np.zeros(len(keys) * entry.itemsize + PADDING, np.uint8)
        entries = data[:-PADDING].view(entry)
        entries["size"], entries["value"], entries["key"] = keys.itemsize, values, keys
        return cls(data, np.arange(len(keys)) * entry.itemsize)

    def take(self, rows: Array | slice) -> "Keys":
        """Some of the entries, which stay where they are."""
        return Keys(self.data, np.ascontiguousarray(self.starts[rows]))

    def pieces(self) -> Iterator["Keys"]:
        """The entries in order, few enough at a time to be copied."""
        for first in range(0, len(self.starts), PIECE_ROWS):
            yield self.take(slice(first, first + PIECE_ROWS))

    def numbers(self, offset: int, dtype: str) -> Array:
        """The number that each entry has at ``offset``."""
        numbers: Array = self._at_every_byte(dtype)[self.starts + offset]
        return numbers

    def set_values(self, values: Array) -> None:
        """Replace the values by these, little-endian."""
        self._at_every_byte("<u8")[self.starts + VALUE] = values

    def sizes(self) -> Array:
        """The keys' sizes."""
        return self.numbers(0, "<u4").astype(np.int64)

    def gathered(self) -> "Keys":
        """A copy in which the entries lie one after another, and nothing else does."""
        sizes = self.sizes() + KEY
        copy = Payload(self.data, self.starts, sizes).gathered()
        return Keys(copy.data[: int(sizes.sum()) + PADDING], copy.starts)

    def _at_every_byte(self, dtype: str) -> Array:
        count = len(self.data) - np.dtype(dtype).itemsize + 1
        return np.ndarray((count,), dtype, self.data, strides=(1,))


@kernel
def key_size(data: Array, entry: int) -> int:
    """The size of the key of the entry that starts at ``entry``."""
    return int(np.int64(simd.load_word(data, entry))) & 0xFFFFFFFF


@kernel
def _compare_bytes(data: Array, left: int, right: int, size: int) -> int:
    done = 0
    while done < size:
        different = simd.load_word(data, left + done) ^ simd.load_word(data, right + done)
        if different:
            done += simd.lowest_bit(int(np.int64(different))) >> 3
            if done < size:
                return int(np.int64(data[left + done]) - np.int64(data[right + done]))
        done += 8
    return 0


@kernel
def compare_keys(data: Array, left: int, right: int) -> int:
    """As ``memcmp``, of two entries' keys."""
    left_size, right_size = key_size(data, left), key_size(data, right)
    order = _compare_bytes(data, left + KEY, right + KEY, min(left_size, right_size))
    return order if order else left_size - right_size


@kernel
def compare(data: Array, left: int, right: int) -> int:
    """As ``memcmp``, of two entries' keys and then their values."""
    order = compare_keys(data, left, right)
    return order if order else _compare_bytes(data, left + VALUE, right + VALUE, VALUE_BYTES)


@kernel
def put_decimal(text: Array, at: int, number: int) -> int:
    """Write a number's digits at ``at``, and return where they end."""
    text[at] = _MINUS
    at += number < 0
    rest = np.uint64(abs(number))
    stop, leading = at + 1, rest // np.uint64(10)
    while leading:
        stop, leading = stop + 1, leading // np.uint64(10)
    for place in range(stop - 1, at - 1, -1):
        text[place] = np.uint64(ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return stop
