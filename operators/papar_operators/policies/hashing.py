"""The hash of the ``hash`` policy. It is part of what outputs mean, and never changes."""

import numpy as np

from papar_flows.api import Array, Column, columns, kernel, logical, text

_FNV_BASIS = 0x811C9DC5
_FNV_PRIME = 0x01000193
_LOW_32 = 0xFFFFFFFF


def hash_partitions(column: Column, partitions: int) -> Array:
    """Each value's hash mod ``partitions``. ``7`` and the string ``"7"`` hash alike."""
    if isinstance(column, np.ndarray):
        words = _words(np.asarray(column))
    elif columns.type_of(column) in ("integer", "unsigned", "float"):
        (numbers,) = logical.comparable(column)
        words = _words(columns.from_arrow(numbers.fill_null(0)))
    else:
        offsets, data = columns.text_buffers(columns.as_text(column).fill_null(b""))
        words = np.empty(len(column), np.uint64)
        _string_words(data, offsets, np.diff(offsets), words)
    chosen = np.empty(len(words), np.int32)
    _mix(words, partitions, chosen)
    return chosen


def _words(values: Array) -> Array:
    if values.dtype.kind == "f":
        return logical.float_words(values)
    if values.dtype.kind == "u" and values.itemsize <= 4:
        return np.ascontiguousarray(values, np.uint32)
    return values.astype(np.int64).view(np.uint64)


@kernel
def _string_words(data: Array, starts: Array, sizes: Array, words: Array) -> None:
    for i in range(len(words)):
        if not text.parse_decimal(data, starts[i], sizes[i], words, i):
            word = _FNV_BASIS
            for at in range(starts[i], starts[i] + sizes[i]):
                word = ((word ^ data[at]) * _FNV_PRIME) & _LOW_32
            words[i] = word


@kernel
def _mix(words: Array, partitions: int, chosen: Array) -> None:
    """Bob Jenkins's 32-bit integer hash without constants, which PowerLyra uses."""
    for i in range(len(words)):
        word = np.uint64(words[i])
        a = np.uint32(word ^ (word >> np.uint64(32)))
        a = np.uint32(a - (a << 6))
        a = np.uint32(a ^ (a >> 17))
        a = np.uint32(a - (a << 9))
        a = np.uint32(a ^ (a << 4))
        a = np.uint32(a - (a << 3))
        a = np.uint32(a ^ (a << 10))
        a = np.uint32(a ^ (a >> 15))
        # Dividing doubles is vectorised, unlike integers, and exact at these sizes.
        chosen[i] = a - np.uint32(a / np.float64(partitions)) * np.uint32(partitions)
