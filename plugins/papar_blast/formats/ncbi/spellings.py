"""The names that BLAST makes of each kind of Seq-id, as templates of the id's parts."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from string import Formatter
from typing import Literal, NamedTuple

import numpy as np

from papar_blast.formats.ncbi import ber
from papar_flows.api import Array

LOCAL, PIR, PATENT, GENERAL, GI, PRF, PDB, KINDS = 0, 6, 8, 10, 11, 13, 14, 32
_NUMBERED = {1: "bbs", 2: "bbm"}
_TEXTUAL = (4, 5, 7, 9, 12, 15, 16, 17, 18, 19)

# The tags that lead from a Seq-id's choice to each part. Kinds share them under other names.
_TAGS = {
    "whole": (),
    "locus": (0,), "local_number": (0,), "database": (0,), "serial": (0,), "molecule": (0,),
    "accession": (1,), "local_text": (1,), "chain_code": (1,),
    "version": (3,), "chain": (3,),
    "tag_number": (1, 0), "country": (1, 0),
    "tag_text": (1, 1),
    "patent": (1, 1, 0),
    "application": (1, 1, 1),
}  # fmt: skip
PART_PATHS = tuple(sorted({ber.path(*tags) for tags in _TAGS.values()}))
PARTS = {name: PART_PATHS.index(ber.path(*tags)) for name, tags in _TAGS.items()}

NEEDS, FIRST_TOKEN, END_TOKEN, NEXT_NAME, CASE = range(5)
"""The columns of ``Spellings.templates``."""
AS_IT_IS, UPPER, LOWER = range(3)
FIRST_PART = 256
"""A token is a byte, or this and the number of a part."""

Purpose = Literal["accession", "gi", "version 4", "version 5"]
_Name = list[str]
"""Templates, of which the first applies whose parts the id has. ``!u`` puts one in upper case."""


class Spellings(NamedTuple):
    """The templates of the kind ``k`` are the rows ``firsts[k]`` to ``firsts[k + 1]``."""

    firsts: Array
    templates: Array
    tokens: Array


@cache
def spellings(purpose: Purpose) -> Spellings:
    """An id's usual name, a GI's name, or all the keys in an index of that version."""
    firsts, tokens = [0], list[int]()
    rows: list[tuple[int, ...]] = []
    for kind in range(KINDS):
        for name, usual_case in _names(kind, purpose):
            next_name = len(rows) + len(name)
            for template in name:
                spelled, case = [*_tokens(template)], UPPER if "!u" in template else usual_case
                needs = sum({1 << token - FIRST_PART for token in spelled if token >= FIRST_PART})
                rows.append((needs, len(tokens), len(tokens) + len(spelled), next_name, case))
                tokens += spelled
        firsts.append(len(rows))
    return Spellings(np.array(firsts), np.array(rows), np.array(tokens))


def _tokens(template: str) -> Iterator[int]:
    for literal, part, _, _ in Formatter().parse(template):
        yield from literal.encode()
        if part:
            yield FIRST_PART + PARTS[part]


def _names(kind: int, purpose: Purpose) -> list[tuple[_Name, int]]:
    if purpose == "gi":
        return [(["gi|{whole}"], AS_IT_IS)] if kind == GI else []
    usual, in_version_5, in_version_4 = _forms(kind)
    if purpose == "version 4":
        return [(name, LOWER) for name in in_version_4]
    return [(usual, AS_IT_IS), *(in_version_5 if purpose == "version 5" else ())]


def _either(*choices: _Name) -> _Name:
    return ["".join(chosen) for chosen in product(*choices)]


def _forms(kind: int) -> tuple[_Name, list[tuple[_Name, int]], list[_Name]]:
    """A kind's usual name, its further keys in version 5, and its keys in version 4."""
    if kind == LOCAL:
        usual = ["{local_text}", "{local_number}"]
        return usual, [(usual, UPPER)], [["{local_text}"], _either(["lcl|"], usual)]
    if kind in _NUMBERED:
        return ["{whole}"], [], [[_NUMBERED[kind] + "|{whole}"]]
    if kind == GENERAL:
        tag = ["{tag_text}", "{tag_number}"]
        usual = _either(["{database}:"], tag)
        return usual, [(usual, UPPER)], [["{tag_text}"], _either(["gnl|{database}|"], tag)]
    if kind == PATENT:
        number = ["{patent}", "{application}"]
        usual = _either(["{country}"], number, ["_{serial}"])
        return usual, [(usual, UPPER)], [_either(["pat|{country}|"], number, ["|{serial}"])]
    if kind == PDB:
        molecule = ["{molecule}"]
        prefixes = ("{molecule} ", "{molecule}|", "pdb|{molecule}|")
        old = [molecule, *(_either([prefix], ["{chain}", " "]) for prefix in prefixes)]
        return ["{molecule}_{chain}", *molecule], [(molecule, AS_IT_IS), (molecule, UPPER)], old
    versioned = ["{accession}.{version}", "{accession}"]
    old = [["{locus}"], ["{accession}"], versioned]
    upper = ["{accession!u}.{version}", "{accession!u}"]
    if kind in (PIR, PRF):
        prefix = "pir|" if kind == PIR else "prf|"
        return _either([prefix], [*versioned, ""], ["|{locus}", "|"]), [], old
    if kind in _TEXTUAL:
        return [*upper, "{locus}"], [(["{accession}"], UPPER)], old
    return [], [], []
