"""Writes items out by templates: as a header's BER, or as the labels that ids are compared by."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, chain, product

import numpy as np

from papar_blast.formats.ncbi.keys import put_decimal
from papar_blast.formats.seqids import items
from papar_blast.formats.seqids.items import FIRST, FIRST_SIZE, NUMBER, SECOND, SECOND_SIZE, SHAPE
from papar_flows.api import Array, Payload, kernel, simd

# A token is a byte; or one of these, for a value of the item.
_FIRST, _SECOND, _DIGITS, _INTEGER = 0x100, 0x200, 0x400, 0x800
_UPPER, _COUNTED = 0x1000, 0x2000
"""For a text: in upper case; after its length in BER."""
_VERSIONED = 0x4000
"""For a counted text: the length includes the version that follows it."""

_SEQUENCE, _CONTEXT, _INDEFINITE, _INTEGER_TAG, _STRING_TAG = 0x30, 0xA0, 0x80, 0x02, 0x1A
_LOWER_A, _LOWER_Z, _PERIOD, _BAR = b"az.|"
_MOST_ADDED = 96  # to an item's texts
_PADDING = 64
_RELEASES = {items.REVIEWED: b"reviewed", items.UNREVIEWED: b"unreviewed"}
_NUMBERED = (items.GI, items.BBS, items.BBM)

Tokens = list[int]
Template = Callable[[int, bool, bool, bool], Tokens]
"""Is given an item's shape, and whether it has each of its texts and a number."""


def rendered(text: Array, rows: Array, template: Template) -> Payload:
    """One string for each item, one after another."""
    room = int(rows[:, FIRST_SIZE].sum() + rows[:, SECOND_SIZE].sum()) + _MOST_ADDED * len(rows)
    strings, ends = np.empty(room + _PADDING, np.uint8), np.zeros(len(rows) + 1, np.int64)
    _render(text, rows, *_compiled(template), strings, ends)
    return Payload(strings[: ends[-1] + _PADDING], ends[:-1], np.diff(ends))


def as_ber(shape: int, has_first: bool, has_second: bool, has_number: bool) -> Tokens:
    """The item's part of a Blast-def-line-set."""
    number, first, second = [_INTEGER_TAG, _INTEGER], _string(_FIRST), _string(_SECOND)
    if shape in (items.FIRST_TITLE, items.TITLE):
        opened = [_SEQUENCE, _INDEFINITE] * (2 if shape == items.FIRST_TITLE else 1)
        return [*opened, *_field(0, first), _CONTEXT + 1, _INDEFINITE, _SEQUENCE, _INDEFINITE]
    if shape in (items.TAXID, items.LAST_TAXID):
        return [0, 0, 0, 0, *_field(2, number), *[0, 0] * (2 if shape == items.LAST_TAXID else 1)]
    if shape in _NUMBERED:
        return _field(shape, number)
    if shape == items.LOCAL:
        if has_second:  # an accession of the other molecule
            text = [_STRING_TAG, _SECOND | _UPPER | _COUNTED | _VERSIONED, *_version(has_number)]
            return _field(shape, _field(1, text))
        return _field(shape, _field(0, number) if has_number else _field(1, first))
    if shape == items.GNL:
        tag = _field(0, number) if has_number else _field(1, second)
        fields = _field(0, first) + _field(1, tag)
    elif shape == items.PAT:
        citation = _field(0, first) + _field(1, _field(0, second))
        fields = _field(0, number) + _field(1, _nested(_SEQUENCE, citation))
    elif shape == items.PDB:
        fields = _field(0, first) + _field(1, number) * has_number + _field(3, second) * has_second
    else:
        release = _RELEASES.get(shape, b"")
        fields = _field(0, first) * has_first + _field(1, second) * has_second
        fields += _field(2, [_STRING_TAG, len(release), *release]) * bool(release)
        fields += _field(3, number) * has_number
    return _field(_choice(shape), _nested(_SEQUENCE, fields))


def as_map_key(shape: int, has_first: bool, has_second: bool, has_number: bool) -> Tokens:
    """What makeblastdb looks for in a map of taxids: no tag, version or gnl database."""
    if shape in _NUMBERED:
        return [_DIGITS]
    if shape == items.LOCAL:
        return [_SECOND | _UPPER, *_version(has_number)] if has_second else [_FIRST]
    if shape == items.GNL:
        return [_SECOND]
    if shape == items.PAT:
        return [_FIRST, _SECOND, ord("_"), _DIGITS]
    if shape == items.PDB:
        return [_FIRST, *[ord("_"), _SECOND] * has_second]
    return [_SECOND | _UPPER] if has_second else [_FIRST]


def as_identity(shape: int, has_first: bool, has_second: bool, has_number: bool) -> Tokens:
    """What makeblastdb refuses to have twice. Only a PDB chain's case counts."""
    key = as_map_key(shape, has_first, has_second, has_number)
    if shape == items.GNL:
        key = [_FIRST, _BAR, _SECOND]
    elif shape == items.PRF or (shape == items.PIR and has_first):
        key = [_FIRST]
    elif shape not in (*_NUMBERED, items.LOCAL, items.PAT, items.PDB):
        key += _version(has_number)
    cased = (_FIRST,) if shape == items.PDB else (_FIRST, _SECOND)
    return [_choice(shape), *(token | _UPPER if token in cased else token for token in key)]


def _choice(shape: int) -> int:
    return items.SP if shape in _RELEASES else shape


def _version(has_number: bool) -> Tokens:
    return [_PERIOD, _DIGITS] * has_number


def _string(text: int) -> Tokens:
    return [_STRING_TAG, text | _COUNTED]


def _nested(tag: int, content: Tokens) -> Tokens:
    return [tag, _INDEFINITE, *content, 0, 0]


def _field(number: int, content: Tokens) -> Tokens:
    return _nested(_CONTEXT + number, content)


@cache
def _compiled(template: Template) -> tuple[Array, Array]:
    """Where the tokens of each shape with each of its eight variants begin, and all tokens."""
    either = (False, True)
    cases = product(range(items.SHAPES), either, either, either)
    templates = [template(*case) for case in cases]
    return np.array([0, *accumulate(map(len, templates))]), np.array([*chain(*templates)])


@kernel
def _render(
    text: Array, rows: Array, firsts: Array, tokens: Array, strings: Array, ends: Array
) -> None:
    at = 0
    for row in range(len(rows)):
        number = rows[row, NUMBER]
        case = 8 * rows[row, SHAPE] + 4 * (rows[row, FIRST_SIZE] > 0)
        case += 2 * (rows[row, SECOND_SIZE] > 0) + (number > 0)
        for i in range(firsts[case], firsts[case + 1]):
            token = tokens[i]
            if token < _FIRST:
                strings[at] = token
                at += 1
                continue
            if token == _DIGITS:
                at = put_decimal(strings, at, number)
                continue
            column = FIRST if token & _FIRST else SECOND
            start, size = rows[row, column], 0 if token == _INTEGER else rows[row, column + 1]
            value, width = size, 0
            if token == _INTEGER:
                value, width = number, 1 + (number >= 1 << 7) + (number >= 1 << 15)
                width += number >= 1 << 23
                strings[at] = width
            elif token & _COUNTED:
                if token & _VERSIONED and number:
                    value += 1 + put_decimal(strings, at, number) - at
                width = (value >= 1 << 7) + (value >= 1 << 8) + (value >= 1 << 16)
                width += value >= 1 << 24
                strings[at] = _INDEFINITE + width if width else value
            at += token & (_INTEGER | _COUNTED) != 0
            for place in range(width):
                strings[at + place] = value >> 8 * (width - 1 - place) & 255
            at += width
            simd.copy_bytes(strings, at, text, start, size)
            for place in range(at, at + size if token & _UPPER else at):
                if _LOWER_A <= strings[place] <= _LOWER_Z:
                    strings[place] -= _LOWER_A - ord("A")
            at += size
        ends[row + 1] = at
