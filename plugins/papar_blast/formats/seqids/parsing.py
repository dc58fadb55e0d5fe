"""Parses the first word of each def-line into Seq-ids."""

import numpy as np

from papar_blast.formats.seqids import bare, items, prefixes
from papar_blast.formats.seqids.bare import BAR, COLON, PERIOD, find
from papar_blast.formats.seqids.items import (
    COLUMNS,
    FIRST,
    FIRST_SIZE,
    FLAGS,
    GNL,
    LINE,
    LOCAL,
    NUMBER,
    PAT,
    PDB,
    PREFIX,
    SECOND,
    SECOND_SIZE,
    SHAPE,
    IdError,
    decimal,
)
from papar_flows.api import Array, Payload, kernel, text
from papar_flows.api.text import QUOTE, SPACE, ZERO

_TAGS = {
    "LCL": LOCAL, "GI": items.GI, "SP": items.REVIEWED, "TR": items.UNREVIEWED, "REF": items.REF,
    "GB": items.GB, "EMB": items.EMB, "DBJ": items.DBJ, "GNL": GNL, "PDB": PDB, "PIR": items.PIR,
    "PRF": items.PRF, "PAT": PAT, "PGP": PAT, "TPG": items.TPG, "TPE": items.TPE, "TPD": items.TPD,
    "BBS": items.BBS, "BBM": items.BBM, "GPP": items.GPP, "NAT": items.NAT, "GIM": items.SHAPES,
}  # fmt: skip
_TAG_CODES, _TAG_SHAPES = np.array([*map(prefixes.packed, _TAGS)]), np.array([*_TAGS.values()])
_NO_TAG = -1
_GREATER_THAN, _OPENING, _CLOSING, _QUESTION_MARK, _TILDE = b">[]?~"


def parse(words: Payload, limited: bool = True) -> Array:
    """An item for each id, whose ``LINE`` is its word's number. Bare accessions are local so far.

    Raises ``IdError`` with that number. ``limited`` refuses what is too long for a database.
    """
    ids = np.zeros((len(words.starts) + 1, COLUMNS), np.int64)
    fault = np.zeros(2, np.int64)
    while (count := _parse(words.data, words.starts, words.sizes, limited, ids, fault)) < 0:
        if fault[0]:
            raise error(words, int(fault[1]), int(fault[0]))
        ids = np.zeros((2 * len(ids), COLUMNS), np.int64)
    return ids[:count]


def error(words: Payload, number: int, fault: int) -> IdError:
    """The error for a fault of one of the words."""
    return IdError(number, items.FAULTS[fault].format(shown(words, number)))


def shown(words: Payload, number: int) -> str:
    """One of the words, for a message."""
    return text.shown(words.data[words.starts[number] :][: words.sizes[number]].tobytes())


def with_accessions(ids: Array, words: Payload, dbtype: str, exact: bool) -> Array:
    """A copy in which the bare accessions are that, unless they are of the other ``dbtype``.

    ``exact`` raises ``IdError`` for any that makeblastdb may store under another name.
    """
    rows = np.flatnonzero(ids[:, PREFIX])
    classes, flags = prefixes.classes(ids[rows, PREFIX]), ids[rows, FLAGS]
    shapes = classes & prefixes.SHAPE_BITS
    molecules = np.where(flags & bare.IS_PROTEIN, prefixes.PROTEIN, classes)
    other = {"prot": prefixes.NUCLEOTIDE, "nucl": prefixes.PROTEIN}.get(dbtype, 0)
    is_known = shapes != LOCAL
    is_other = is_known & (molecules & other != 0)
    is_uncertain = classes & prefixes.IS_UNCERTAIN != 0
    faults = {
        items.BAD_VERSION: is_known & (flags & bare.HAS_BAD_VERSION != 0),
        items.RENAMED: is_known & (flags & bare.IS_CUT != 0),
        items.UNCERTAIN: is_uncertain & (flags & bare.IS_UNUSUAL != 0),
    }
    for fault, has_it in faults.items():
        if exact and has_it.any():
            raise error(words, int(ids[rows[has_it.argmax()], LINE]), fault)
    is_known &= flags & (bare.HAS_BAD_VERSION | bare.IS_CUT) == 0
    ids = ids.copy()
    ids[rows[is_known], FIRST_SIZE] = 0
    ids[rows[is_known], SHAPE] = np.where(is_other, LOCAL, shapes)[is_known]
    ids[rows[~is_known], SECOND_SIZE] = ids[rows[~is_known], NUMBER] = 0
    return ids


def uncertain(ids: Array) -> Array:
    """The words with a bare accession whose database only NCBI's list of exceptions can tell."""
    bare_ids = ids[ids[:, PREFIX] != 0]
    words: Array = bare_ids[
        prefixes.classes(bare_ids[:, PREFIX]) & prefixes.IS_UNCERTAIN != 0, LINE
    ]
    return words


@kernel
def _tag(data: Array, start: int, stop: int) -> int:
    """The shape that the part from ``start`` names, or ``_NO_TAG``."""
    end = find(data, start, stop, BAR)
    code = bare.packed(data, start, end) if 2 <= end - start <= 3 else -1
    for i in range(len(_TAG_CODES) if code > 0 else 0):
        if _TAG_CODES[i] == code:
            return int(_TAG_SHAPES[i])
    return _NO_TAG


@kernel
def _tagged(data: Array, at: int, stop: int, shape: int, item: Array) -> int:
    """Fill an item from the parts at ``at``. Returns where the next tag is, or minus a fault."""
    end = find(data, at, stop, BAR)
    if at >= stop or shape == items.SHAPES:
        return -items.BAD_PARTS
    item[SHAPE], item[FIRST], item[FIRST_SIZE] = shape, at, end - at
    if shape == items.GI or shape == items.BBS or shape == items.BBM:
        item[NUMBER] = decimal(data, at, end)
        return end if item[NUMBER] >= 0 else -items.BAD_NUMBER
    if shape == LOCAL:
        return end if at < end else -items.BAD_PARTS
    second, second_end = end + 1, find(data, min(end + 1, stop), stop, BAR)
    is_optional = shape != GNL and shape != PAT
    # A name that is spelled as a tag is one only if a tag follows it.
    if is_optional and second_end < stop and _tag(data, second, stop) != _NO_TAG:
        second_end = second_end if _tag(data, second_end + 1, stop) != _NO_TAG else end
    size = max(0, second_end - second)
    item[SECOND], item[SECOND_SIZE] = second, size
    if shape == PDB:
        return second_end if end - at == 4 else -items.BAD_PARTS
    if not is_optional and (at == end or not size):
        return -items.BAD_PARTS
    if shape == PAT:
        end = find(data, min(second_end + 1, stop), stop, BAR)
        item[NUMBER] = decimal(data, second_end + 1, end)
        return end if item[NUMBER] >= 0 else -items.BAD_NUMBER
    if shape == GNL:
        return second_end
    period = end - 1
    while period >= at and (data[period] != PERIOD or shape == items.PIR or shape == items.PRF):
        period -= 1
    if period >= at:
        item[NUMBER], end = decimal(data, period + 1, end), period
        if item[NUMBER] <= 0:
            return -items.BAD_VERSION
    item[FIRST], item[FIRST_SIZE], item[SECOND], item[SECOND_SIZE] = second, size, at, end - at
    return second_end if at < end or (size and period < at) else -items.BAD_PARTS


@kernel
def _completed(data: Array, item: Array, limited: int) -> int:
    """Make a number of what is stored as one. Returns 0, or the fault of a part that is too long."""
    shape = item[SHAPE]
    if shape == LOCAL or shape == GNL:
        column = FIRST if shape == LOCAL else SECOND
        start, size = item[column], item[column + 1]
        if not size:
            return items.BAD_PARTS
        if data[start] != ZERO and not item[PREFIX]:
            item[NUMBER] = max(0, decimal(data, start, start + size))
        if limited and size > items.LONGEST_LOCAL:
            return items.LONG_LOCAL
    elif shape == PDB and item[SECOND_SIZE] == 1:
        item[NUMBER] = data[item[SECOND]]
    elif limited and shape != PDB and shape != PAT and item[SECOND_SIZE] > items.LONGEST_ACCESSION:
        return items.LONG_ACCESSION
    is_long = max(item[FIRST_SIZE], item[SECOND_SIZE]) > items.LONGEST_PART
    return items.LONG_PART if limited and is_long else 0


@kernel
def _bars(data: Array, start: int, stop: int) -> int:
    """How many bars a word has; or -1 if it has a character that no id may have."""
    bars, needs_bar = 0, False
    for at in range(start, stop):
        byte = data[at]
        if byte <= SPACE or byte > _TILDE or byte == _OPENING or byte == _CLOSING:
            return -1
        bars += byte == BAR
        needs_bar |= byte == QUOTE or byte == _GREATER_THAN
    is_bad_start = data[start] == _QUESTION_MARK or data[start] == BAR or data[start] == COLON
    return -1 if is_bad_start or (needs_bar and not bars) else bars


@kernel
def _parse(data: Array, starts: Array, sizes: Array, limited: int, ids: Array, fault: Array) -> int:
    """Returns how many ids there are; or -1, with a fault and its word unless ``ids`` is full."""
    count = 0
    for word in range(len(starts)):
        start, size, fault[1] = starts[word], sizes[word], word
        at, stop = start, start + size
        bars = _bars(data, start, stop) if size else -1
        if bars < 0:
            fault[0] = items.BAD_CHARACTER if size else items.MISSING
            return -1
        has_tag = (size > 3 and data[at + 2] == BAR) or (size > 4 and data[at + 3] == BAR)
        while at < stop:
            if count == len(ids):
                return -1
            item = ids[count]
            if has_tag:
                shape, parts = _tag(data, at, stop), find(data, at, stop, BAR) + 1
                if shape == _NO_TAG and bars == 1 and at == start:
                    shape, parts = GNL, start
                at = (
                    -items.UNKNOWN_TAG
                    if shape == _NO_TAG
                    else _tagged(data, parts, stop, shape, item)
                )
                fault[0] = max(0, -at)
            else:
                at, fault[0] = stop, bare.parse(data, start, stop, item)
            fault[0] = fault[0] if fault[0] else _completed(data, item, limited)
            if fault[0]:
                return -1
            item[LINE] = word
            count += 1
            while at < stop and data[at] == BAR:
                at += 1
    return count
