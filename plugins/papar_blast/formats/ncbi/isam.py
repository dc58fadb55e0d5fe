"""NCBI's ISAM files: a sorted list of keys with their ordinals, and a sample of it to search first."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi.keys import KEY, VALUE, Keys, key_size, put_decimal
from papar_blast.formats.ncbi.spool import Spool
from papar_flows.api import Array, kernel, simd
from papar_flows.api.text import NEWLINE

Files = Iterator[tuple[str, Iterable[Any]]]
"""The last two letters of each file's extension, and its content in pieces, to be taken in turn."""

_STRING_PAGE, _NUMBER_PAGE, _LONGEST_LINE = 64, 256, 4096
_HEAD_NUMBERS = 9
_END_OF_KEY = 2
_MOST_AFTER_KEY = 12
_SIGN = np.int64(-1 << 63)


def string_files(keys: Keys, scratch: Path) -> Files:
    """From sorted keys whose values are big-endian ordinals."""
    places, sample_places, samples = Spool(scratch), Spool(scratch), Spool(scratch)
    count = len(keys.starts)
    pages, size = -(-count // _STRING_PAGE), 0
    first_sample = 4 * (_HEAD_NUMBERS + 2 * (pages + 1))

    def lines() -> Iterator[Array]:
        nonlocal size
        done = 0
        for piece in keys.pieces():
            offsets, text = _lines(piece, NEWLINE)
            sampled = slice(-done % _STRING_PAGE, len(piece.starts), _STRING_PAGE)
            places.write((offsets[sampled] + size).astype(">u4"))
            sample_offsets, sample_text = _lines(piece.take(sampled), 0)
            sample_places.write((sample_offsets[:-1] + first_sample + samples.size).astype(">u4"))
            samples.write(sample_text)
            done, size = done + len(piece.starts), size + len(text)
            yield text

    yield "sd", lines()
    places.write(np.array([size], ">u4"))
    sample_places.write(np.array([first_sample + samples.size], ">u4"))
    head = np.array([1, 2, size, count, pages, _STRING_PAGE, _LONGEST_LINE, 0, 0], ">u4")
    yield "si", chain([head], places.pieces(), sample_places.pieces(), samples.pieces())


def number_keys(numbers: Array, ordinals: Array) -> Keys:
    """Entries that sort as the numbers do, and then the ordinals."""
    return Keys.of((numbers ^ _SIGN).astype(">i8"), ordinals.astype(">u8"))


def number_files(keys: Keys) -> Files:
    """From sorted ``number_keys``."""
    wide = _numbers(keys.take(slice(-1, None)))[0] >= 1 << 32
    pair = np.dtype([("key", ">i8" if wide else ">u4"), ("ordinal", ">u4")])

    def packed(numbers: Array, ordinals: Array) -> bytes:
        pairs = np.empty(len(numbers), pair)
        pairs["key"], pairs["ordinal"] = numbers, ordinals
        return pairs.tobytes()

    def pieces(rows: Keys) -> Iterator[bytes]:
        return (packed(_numbers(piece), piece.numbers(VALUE, ">i8")) for piece in rows.pieces())

    count, samples = len(keys.starts), keys.take(slice(None, None, _NUMBER_PAGE))
    head = [1, 5 if wide else 0, count * pair.itemsize, count, len(samples.starts), _NUMBER_PAGE]
    end = packed(np.array([-1]), np.array([0]))
    yield "nd", pieces(keys)
    yield "ni", chain([np.array([*head, 0, 0, 0], ">u4")], pieces(samples), [end])


def _numbers(keys: Keys) -> Array:
    numbers: Array = keys.numbers(KEY, ">i8") ^ _SIGN
    return numbers


def _lines(keys: Keys, end: int) -> tuple[Array, Array]:
    """Where each line starts and the last ends, and their text."""
    text = np.empty(int(keys.sizes().sum()) + _MOST_AFTER_KEY * len(keys.starts), np.uint8)
    offsets = np.zeros(len(keys.starts) + 1, np.int64)
    _write_lines(keys, keys.numbers(VALUE, ">i8").astype(np.int64), end, text, offsets)
    return offsets, text[: offsets[-1]]


@kernel
def _write_lines(keys: Keys, ordinals: Array, end: int, text: Array, offsets: Array) -> None:
    for row in range(len(ordinals)):
        size = key_size(keys.data, keys.starts[row])
        simd.copy_bytes(text, offsets[row], keys.data, keys.starts[row] + KEY, size)
        text[offsets[row] + size] = _END_OF_KEY
        at = put_decimal(text, offsets[row] + size + 1, ordinals[row])
        text[at], offsets[row + 1] = end, at + 1
