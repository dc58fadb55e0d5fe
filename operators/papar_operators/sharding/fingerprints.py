"""64 bits for each record's key. Keys that Group takes for equal have the same.

A graph's store keeps them, so they never change.
"""

from collections.abc import Sequence

import numpy as np

from papar_flows.api import Array, Column, Records, columns, kernel, logical
from papar_flows.api.simd import load_word

ODD, _OTHER_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_NULL = np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(32)


def fingerprints(records: Records, keys: Sequence[str]) -> Array:
    """Of flat records. Every bit depends on all of the key."""
    result = np.zeros(len(records), np.uint64)
    for column in (records.columns[key] for key in keys):
        for part in [column] if isinstance(column, np.ndarray) else logical.comparable(column):
            _absorb(np.ascontiguousarray(_words(part)), result)
    return result


@kernel
def mixed(word: np.uint64) -> np.uint64:
    """A permutation of the words."""
    word = (word ^ word >> _HALF) * ODD
    word = (word ^ word >> _HALF) * _OTHER_ODD
    return word ^ word >> _HALF


def _words(column: Column) -> Array:
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "f":
            return logical.float_words(column)
        return np.asarray(column).astype(np.int64, copy=False).view(np.uint64)
    import pyarrow as pa

    kind = column.type
    if columns.type_of(column) in ("integer", "unsigned", "float"):
        words = _words(logical.values_of(column, kind.to_pandas_dtype()))
    elif pa.types.is_temporal(kind) and kind.bit_width <= 64:
        words = _words(logical.values_of(column, f"i{kind.byte_width}"))
    else:
        offsets, data = columns.text_buffers(column)
        _string_words(offsets, data, words := np.empty(len(column), np.uint64))
    if not column.null_count:
        return words
    return np.where(columns.from_arrow(column.is_valid().cast("uint8")), words, _NULL)


@kernel
def _absorb(words: Array, result: Array) -> None:
    for i in range(len(words)):
        result[i] = mixed(result[i] + words[i] + ODD)


@kernel
def _string_words(offsets: Array, data: Array, words: Array) -> None:
    for i in range(len(words)):
        at, stop = offsets[i], offsets[i + 1]
        word, rest = np.uint64(stop - at) * ODD, np.uint64(0)
        while at + 8 <= stop:
            word = mixed(word ^ load_word(data, at))
            at += 8
        while at < stop:
            rest = rest << np.uint64(8) | np.uint64(data[at])
            at += 1
        words[i] = word ^ rest
