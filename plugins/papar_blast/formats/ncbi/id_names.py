"""Spells out the names of the Seq-ids in a batch of headers."""

import numpy as np

from papar_blast.formats.ncbi import ber, spellings
from papar_blast.formats.ncbi.ber import ID, NUMBER, PATH, SIZE, START, TAG_BITS
from papar_blast.formats.ncbi.keys import KEY, PADDING, VALUE, Keys, put_decimal
from papar_blast.formats.ncbi.spellings import (
    CASE,
    END_TOKEN,
    FIRST_PART,
    FIRST_TOKEN,
    GENERAL,
    KINDS,
    LOWER,
    NEEDS,
    NEXT_NAME,
    PART_PATHS,
    PARTS,
    PDB,
    UPPER,
    Spellings,
)
from papar_flows.api import Array, kernel, simd
from papar_flows.api.text import SPACE

_DATABASE, _CHAIN, _CHAIN_CODE = PARTS["database"], PARTS["chain"], PARTS["chain_code"]
_ORDINALS = np.frombuffer(b"BL_ORD_ID", np.uint8)
_PATHS = np.array(PART_PATHS)
_FIRST_KIND = ber.path(ber.SEQ_IDS, 0)
_DEEPEST_PART = 3
_MOST_NAMES = 4
_MOST_ADDED = 80  # to an id's strings in one name: a template's own bytes, and three numbers
_UPPER_A, _LOWER_A, _LETTERS = *b"Aa", 26


def names(data: Array, rows: Array, purpose: spellings.Purpose, owner: int, values: Array) -> Keys:
    """The names of the ids among ``ber.values``, in order; ``values[row[owner]]`` is each one's value."""
    ids = int(rows[-1, ID]) + 2 if len(rows) else 0  # what precedes the first id counts as one
    room = _MOST_NAMES * (len(data) + ids * (KEY + _MOST_ADDED)) + PADDING
    entries, starts = np.empty(room, np.uint8), np.zeros(_MOST_NAMES * ids + 1, np.int64)
    parts = np.empty((len(_PATHS), 3), np.int64)
    table = spellings.spellings(purpose)
    count = _spell(data, rows, table, owner, values.view(np.uint64), parts, entries, starts)
    return Keys(entries[: starts[count] + PADDING], starts[:count])


@kernel
def _read_parts(data: Array, rows: Array, first: int, stop: int, parts: Array) -> int:
    """Note the start, size and number of one id's parts. Returns their bits, then the id's kind."""
    kind = present = 0
    for row in range(first, stop):
        path, shift = rows[row, PATH], 0
        while path >> shift >= _FIRST_KIND + KINDS and shift < _DEEPEST_PART * TAG_BITS:
            shift += TAG_BITS
        if not _FIRST_KIND <= path >> shift < _FIRST_KIND + KINDS:
            continue
        kind, below = (path >> shift) - _FIRST_KIND, 1 << shift | path & (1 << shift) - 1
        for part in range(len(_PATHS)):
            if _PATHS[part] == below and not present >> part & 1:
                present |= 1 << part
                parts[part, 0], parts[part, 1] = rows[row, START], rows[row, SIZE]
                parts[part, 2] = rows[row, NUMBER]
    if kind == PDB:
        # Older databases have the chain as a character's code only, which takes two bytes from 128.
        if present >> _CHAIN_CODE & 1 and not present >> _CHAIN & 1 and parts[_CHAIN_CODE, 2] > 0:
            present |= 1 << _CHAIN
            parts[_CHAIN, 0] = parts[_CHAIN_CODE, 0] + (parts[_CHAIN_CODE, 2] > 127)
            parts[_CHAIN, 1] = 1
        if present >> _CHAIN & 1 and parts[_CHAIN, 1] == 1 and data[parts[_CHAIN, 0]] == SPACE:
            present ^= 1 << _CHAIN
    if kind == GENERAL and present >> _DATABASE & 1 and parts[_DATABASE, 1] == len(_ORDINALS):
        same = 0
        for i in range(len(_ORDINALS)):
            same += data[parts[_DATABASE, 0] + i] == _ORDINALS[i]
        if same == len(_ORDINALS):  # an ordinal is no name
            present ^= 1 << _DATABASE
    return present * KINDS + kind


@kernel
def _spell(
    data: Array, rows: Array, table: Spellings, owner: int, values: Array,
    parts: Array, entries: Array, starts: Array,
) -> int:  # fmt: skip
    count = used = stop = 0
    while stop < len(rows):
        first = stop
        while stop < len(rows) and rows[stop, ID] == rows[first, ID]:
            stop += 1
        present, kind = divmod(_read_parts(data, rows, first, stop, parts), KINDS)
        template = table.firsts[kind]
        while present and template < table.firsts[kind + 1]:
            if table.templates[template, NEEDS] & ~present:
                template += 1
                continue
            at = used + KEY
            for i in range(
                table.templates[template, FIRST_TOKEN], table.templates[template, END_TOKEN]
            ):
                part = table.tokens[i] - FIRST_PART
                if part < 0:
                    entries[at] = table.tokens[i]
                    at += 1
                elif parts[part, 1] < 0:
                    at = put_decimal(entries, at, parts[part, 2])
                else:
                    simd.copy_bytes(entries, at, data, parts[part, 0], parts[part, 1])
                    at += parts[part, 1]
            case = table.templates[template, CASE]
            if case == UPPER or case == LOWER:
                changed = _LOWER_A if case == UPPER else _UPPER_A
                for i in range(used + KEY, at):
                    if changed <= entries[i] < changed + _LETTERS:
                        entries[i] ^= _LOWER_A - _UPPER_A
            simd.store_word(entries, used, np.uint64(at - used - KEY))
            simd.store_word(entries, used + VALUE, values[rows[first, owner]])
            count += 1
            starts[count] = used = at
            template = table.templates[template, NEXT_NAME]
    return count
