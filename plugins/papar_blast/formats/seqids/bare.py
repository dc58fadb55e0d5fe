"""Parses an id that has no tag: a PDB entry, what may be an accession, or a local id."""

import numpy as np

from papar_blast.formats.seqids import items, prefixes
from papar_blast.formats.seqids.items import (
    FIRST,
    FIRST_SIZE,
    FLAGS,
    NUMBER,
    PREFIX,
    SECOND,
    SECOND_SIZE,
    SHAPE,
    decimal,
)
from papar_blast.formats.seqids.prefixes import (
    COUNT_BITS,
    KEPT_LETTERS,
    LETTER_BITS,
    THOUSANDS_BITS,
)
from papar_flows.api import Array, kernel
from papar_flows.api.text import ZERO

IS_PROTEIN, IS_CUT, HAS_BAD_VERSION, IS_UNUSUAL = 1, 2, 4, 8
"""The ``FLAGS`` of a possible accession: it is a WGS project's protein; it is one only without its
range, or with its comma as an underscore; and it has lower case, or a zero before its version."""

BAR, PERIOD, COLON, COMMA, HYPHEN, UNDERSCORE = b"|.:,-_"
_O, _P, _Q, _S, _LOWER_A, _LOWER_C = b"OPQSac"
_UPPER_CASE = 0xDF
_UNIPROT = prefixes.key("P", 5)
_LONGEST_PDB = 17
# Before a colon, these make a gnl id.
_DATABASES = np.array([*map(prefixes.packed, (
    "ATGC", "BCMHGSC", "BERKELEY", "CELERA", "GSDB", "HOOD", "LANLCHGS", "LRG", "MIPS",
    "NCBI_GENOMES", "NCBI_MITO", "PGEC", "SGD", "SHGC", "SRA", "TIGR", "UOKNOR", "UWGC", "WASHU",
    "WIBR", "WUGSC",
))])  # fmt: skip
_MOST_PACKED = 12


def _table(**kinds: bytes) -> Array:
    table = np.zeros(256, np.int64)
    for bit, members in enumerate(kinds.values()):
        table[[*members, *members.lower()]] |= 1 << bit
    return table


_DIGIT, _LETTER, _PDB_SEPARATOR, _IN_PREFIX = 1, 2, 4, 8
_ALPHANUMERIC = _DIGIT | _LETTER
_LETTERS = bytes(range(ord("A"), ord("Z") + 1))
_KINDS = _table(digit=b"0123456789", letter=_LETTERS, pdb=b"|-_", in_prefix=_LETTERS + b"_,")
_UNIPROT_FORM = np.array([0, _DIGIT, *[_LETTER, _ALPHANUMERIC, _ALPHANUMERIC, _DIGIT] * 2])


@kernel
def find(text: Array, at: int, stop: int, byte: int) -> int:
    """Where ``byte`` next is, or ``stop``."""
    while at < stop and text[at] != byte:
        at += 1
    return at


@kernel
def _skip(text: Array, at: int, stop: int, kinds: int) -> int:
    while at < stop and _KINDS[text[at]] & kinds:
        at += 1
    return at


@kernel
def packed(text: Array, start: int, stop: int) -> int:
    """As ``prefixes.packed``, in any case and with a comma for an underscore; or -1."""
    if stop - start > _MOST_PACKED or _skip(text, start, stop, _IN_PREFIX) < stop:
        return -1
    code = 0
    for at in range(start, stop):
        byte = UNDERSCORE if text[at] == COMMA else int(np.int64(text[at]))
        code = code << LETTER_BITS | byte & (1 << LETTER_BITS) - 1
    return code


@kernel
def _without_range(text: Array, start: int, stop: int) -> int:
    """Where the id ends before a range such as ``:10-20`` or ``:c20-10``, or ``stop``."""
    colon = stop - 1
    while colon > start and text[colon] != COLON:
        colon -= 1
    first = colon + 1 + (colon + 1 < stop and text[colon + 1] == _LOWER_C)
    hyphen = _skip(text, first, stop, _DIGIT)
    if colon == start or hyphen == first or hyphen + 1 >= stop or text[hyphen] != HYPHEN:
        return stop
    return colon if _skip(text, hyphen + 1, stop, _DIGIT) == stop else stop


@kernel
def _is_pdb(text: Array, start: int, stop: int) -> int:
    size = stop - start
    if size < 4 or not _KINDS[text[start]] & _DIGIT or find(text, start, stop, PERIOD) < stop:
        return 0
    if _skip(text, start, stop, _ALPHANUMERIC) != start + 4:
        return 0
    if size == 4:
        return int(_skip(text, start, stop, _DIGIT) < stop)
    is_separated = _KINDS[text[start + 4]] & _PDB_SEPARATOR or text[start + 4] == COMMA
    has_chain = size <= 6 or _KINDS[text[start + 5]] & _ALPHANUMERIC
    return 1 if size <= _LONGEST_PDB and is_separated and has_chain else 0


@kernel
def _is_uniprot(text: Array, start: int, stop: int) -> int:
    is_old = _O <= text[start] & _UPPER_CASE <= _Q
    if _KINDS[text[start]] & _DIGIT or (stop - start != 6 and (stop - start != 10 or is_old)):
        return 0
    for i in range(1, stop - start):
        if not _KINDS[text[start + i]] & (_ALPHANUMERIC if is_old and i == 2 else _UNIPROT_FORM[i]):
            return 0
    return 1


@kernel
def _key(text: Array, start: int, stop: int, item: Array) -> int:
    """The key of letters and then digits, or 0. Sets the item's flags."""
    digits_at, underscore = start, 0
    while digits_at < stop and _KINDS[text[digits_at]] & _IN_PREFIX:
        if not _KINDS[text[digits_at]] & _LETTER:
            if underscore:
                return 0
            underscore = digits_at - start + 1
            item[FLAGS] |= IS_CUT if text[digits_at] == COMMA else 0
        digits_at += 1
    letters, end = digits_at - start, _skip(text, digits_at, stop, _DIGIT)
    digits = end - digits_at
    if letters >= 4 and underscore != 4 and digits == 2 and stop - end >= 6:
        mark = text[end] & _UPPER_CASE
        if mark == _P or mark == _S:  # a WGS project's protein or scaffold
            item[FLAGS] |= IS_PROTEIN if mark == _P else 0
            digits, end = stop - digits_at - 1, _skip(text, end + 1, stop, _DIGIT)
    if end < stop or not letters or not digits or max(letters, digits) >> COUNT_BITS:
        return 0
    form = (digits << COUNT_BITS | letters) << COUNT_BITS | underscore
    kept = packed(text, start, min(digits_at, start + KEPT_LETTERS))
    thousands = max(0, decimal(text, digits_at, min(stop - 3, digits_at + 4)))
    return (form << LETTER_BITS * KEPT_LETTERS | kept) << THOUSANDS_BITS | thousands


@kernel
def _note_accession(text: Array, start: int, stop: int, item: Array) -> None:
    """Set ``PREFIX`` if the id has the form of an accession, with or without a version."""
    end = find(text, start, stop, PERIOD)
    if end == start or end + 1 == stop or _skip(text, end + 1, stop, _DIGIT) < stop:
        return
    item[PREFIX] = _UNIPROT if _is_uniprot(text, start, end) else _key(text, start, end, item)
    if not item[PREFIX]:
        return
    version = decimal(text, end + 1, stop) if end < stop else 0
    item[SECOND], item[SECOND_SIZE], item[NUMBER] = start, end - start, max(version, 0)
    item[FLAGS] |= HAS_BAD_VERSION if end < stop and version <= 0 else 0
    if text[start] >= _LOWER_A or (end < stop and text[end + 1] == ZERO):
        item[FLAGS] |= IS_UNUSUAL


@kernel
def parse(text: Array, start: int, stop: int, item: Array) -> int:
    """Fill a zeroed item. Returns 0, or a fault."""
    cut, colon = _without_range(text, start, stop), find(text, start, stop, COLON)
    database, is_general = packed(text, start, colon) if colon < stop else -1, False
    for i in range(len(_DATABASES) if database > 0 else 0):
        is_general |= database == _DATABASES[i]
    item[SHAPE], item[FIRST], item[FIRST_SIZE] = items.LOCAL, start, stop - start
    if is_general:
        item[SHAPE], item[FIRST_SIZE] = items.GNL, colon - start
        item[SECOND], item[SECOND_SIZE] = colon + 1, stop - colon - 1
        return items.RENAMED if find(text, start, colon, COMMA) < colon else 0
    if _is_pdb(text, start, cut):
        chain = start + 4 + (stop - start > 5 or text[stop - 1] == BAR)
        item[SHAPE], item[FIRST_SIZE] = items.PDB, 4
        item[SECOND], item[SECOND_SIZE] = chain, max(0, stop - chain)
        return items.RENAMED if cut < stop or find(text, start, stop, COMMA) < stop else 0
    item[FLAGS] = IS_CUT if cut < stop else 0
    _note_accession(text, start, cut, item)
    return 0
