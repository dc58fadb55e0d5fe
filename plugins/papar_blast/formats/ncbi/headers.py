"""Headers without parsed ids. BLAST finds such a sequence again by the ordinal in its header."""

import numpy as np

from papar_flows.api import Array, Payload, kernel, simd
from papar_flows.api.text import SPACE, TAB


def _bytes(text: str) -> Array:
    return np.frombuffer(bytes.fromhex(text), np.uint8)


# A Blast-def-line-set in BER, around its title and its ordinal.
_BEFORE_TITLE = _bytes("3080 3080 a080 1a")
_BEFORE_ORDINAL = _bytes(
    f"0000 a180 3080 aa80 3080 a080 1a09 {b'BL_ORD_ID'.hex()} 0000 a180 a080 02"
)
_AFTER_ORDINAL = _bytes("0000 0000 0000 0000 0000 0000 a280 020100 0000 0000 0000")
_MAX_OVERHEAD = len(_BEFORE_TITLE) + len(_BEFORE_ORDINAL) + len(_AFTER_ORDINAL) + 10
_PADDING = 64
_CTRL_A, _HASH, _TILDE = b"\x01#~"
_TITLE_TAG, _TAXID_TAG = 0xA0, 0xA2


def from_titles(titles: Payload, first: int) -> Payload:
    """Headers numbered from ``first``. Unprintable characters are replaced as makeblastdb does."""
    count = len(titles.starts)
    headers = np.empty(3 * int(titles.sizes.sum()) + _MAX_OVERHEAD * count + _PADDING, np.uint8)
    ends = np.zeros(count + 1, np.int64)
    parts = (_BEFORE_TITLE, _BEFORE_ORDINAL, _AFTER_ORDINAL)
    _compose(titles.data, titles.starts, titles.sizes, first, *parts, headers, ends)
    return Payload(headers, ends[:-1], np.diff(ends))


def renumbered(originals: Payload, first: int, step: int = 1) -> tuple[Payload, int]:
    """The headers with new ordinals, and how many have none because their ids are parsed."""
    count = len(originals.starts)
    headers = np.empty(int(originals.sizes.sum()) + 4 * count + _PADDING, np.uint8)
    ends = np.zeros(count + 1, np.int64)
    parsed = _renumber(
        originals.data,
        originals.starts,
        originals.sizes,
        first,
        step,
        _BEFORE_ORDINAL,
        headers,
        ends,
    )
    return Payload(headers, ends[:-1], np.diff(ends)), parsed


def taxids(headers: Payload) -> Array | None:
    """Each header's taxid, if all end with an ordinal and a taxid, and hold nothing more."""
    taxids_out = np.empty(len(headers.starts), np.int64)
    plain = _taxids(headers.data, headers.starts, headers.sizes, _BEFORE_ORDINAL, taxids_out)
    return taxids_out if plain else None


@kernel
def _put_number(headers: Array, at: int, number: int, size: int) -> int:
    for i in range(size):
        headers[at + i] = number >> (8 * (size - 1 - i)) & 255
    return at + size


@kernel
def _put_ordinal(headers: Array, at: int, ordinal: int) -> int:
    size = 1 + (ordinal >= 1 << 7) + (ordinal >= 1 << 15) + (ordinal >= 1 << 23)
    headers[at] = size
    return _put_number(headers, at + 1, ordinal, size)


@kernel
def _put(headers: Array, at: int, part: Array) -> int:
    simd.copy_bytes(headers, at, part, 0, len(part))
    return at + len(part)


@kernel
def _compose(
    data: Array, starts: Array, sizes: Array, first: int,
    before: Array, between: Array, after: Array, headers: Array, ends: Array,
) -> None:  # fmt: skip
    used = 0
    for i in range(len(starts)):
        start, size, tabs, unprintable = starts[i], sizes[i], 0, 0
        for at in range(start, start + size):
            byte = data[np.uint64(at)]
            tabs += byte == TAB
            unprintable += (byte < SPACE) | (byte > _TILDE)
        used = _put(headers, used, before)
        length = size + 2 * tabs
        width = (length >= 1 << 7) + (length >= 1 << 8) + (length >= 1 << 16) + (length >= 1 << 24)
        headers[used] = 128 + width if width else length
        used = _put_number(headers, used + 1, length, width)
        if unprintable:
            for at in range(start, start + size):
                byte = data[at]
                for _ in range(3 if byte == TAB else 1):
                    headers[used] = (
                        SPACE
                        if byte == TAB or byte == _CTRL_A
                        else byte
                        if SPACE <= byte <= _TILDE
                        else _HASH
                    )
                    used += 1
        else:
            simd.copy_bytes(headers, used, data, start, size)
            used += size
        used = _put_ordinal(headers, _put(headers, used, between), first + i)
        ends[i + 1] = used = _put(headers, used, after)


@kernel
def _ordinal_at(data: Array, start: int, stop: int, marker: Array) -> int:
    """Where the ordinal's length byte is, or -1."""
    if stop - start < 4 + len(marker):
        return -1
    at, skipped = start + 4, 2
    if data[at] == _TITLE_TAG:
        at, length, skipped = at + 4, int(np.int64(data[at + 3])), 0
        if length > 127:
            width, length = min(length - 128, 4), 0
            for _ in range(width):
                at, length = at + 1, length << 8 | int(np.int64(data[at]))
        at += length
    end = at + len(marker) - skipped
    if end + 5 > stop:
        return -1
    different, last = np.uint64(0), len(marker) - skipped - 8
    for word in range(0, last + 8, 8):
        i = min(word, last)
        different |= simd.load_word(data, at + i) ^ simd.load_word(marker, skipped + i)
    return -1 if different or not 0 < data[end] <= 4 else end


@kernel
def _renumber(
    data: Array,
    starts: Array,
    sizes: Array,
    first: int,
    step: int,
    marker: Array,
    headers: Array,
    ends: Array,
) -> int:
    used = parsed = 0
    for i in range(len(starts)):
        start, stop = starts[i], starts[i] + sizes[i]
        at = _ordinal_at(data, start, stop, marker)
        if at < 0:
            parsed += 1
        else:
            simd.copy_bytes(headers, used, data, start, at - start)
            used = _put_ordinal(headers, used + at - start, first + step * i)
            start = at + 1 + data[at]
        simd.copy_bytes(headers, used, data, start, stop - start)
        ends[i + 1] = used = used + stop - start
    return parsed


@kernel
def _taxids(data: Array, starts: Array, sizes: Array, marker: Array, taxids_out: Array) -> int:
    for i in range(len(starts)):
        stop = starts[i] + sizes[i]
        at = _ordinal_at(data, starts[i], stop, marker)
        if at < 0:
            return 0
        at += 1 + data[at] + 12
        if at + 11 > stop or data[at] != _TAXID_TAG or at + 10 + data[at + 3] != stop:
            return 0
        taxids_out[i] = 0
        for digit in range(at + 4, stop - 6):
            taxids_out[i] = taxids_out[i] << 8 | data[digit]
    return 1
