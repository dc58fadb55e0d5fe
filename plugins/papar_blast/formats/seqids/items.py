"""The rows that parsed ids are held in, and what can be wrong with an id."""

from dataclasses import dataclass

import numpy as np

from papar_flows.api import Array, kernel
from papar_flows.api.text import ZERO

SHAPE, FIRST, FIRST_SIZE, SECOND, SECOND_SIZE, NUMBER, LINE, PREFIX, FLAGS = range(9)
"""The columns of an item: what it is, two stretches of text and a number, and its def-line.

A local id is its ``FIRST``; a gnl id has its database there, and a ``Textseq-id`` its name, with the
accession ``SECOND``. The last two columns are for a bare id that may yet prove an accession.
"""
COLUMNS = 9

LOCAL, BBS, BBM, GB, EMB, PIR, SP, PAT, REF, GNL, GI, DBJ, PRF, PDB, TPG, TPE, TPD, GPP, NAT = (
    *range(3),
    *range(4, 20),
)
"""The shapes that are the choices of a Seq-id."""
REVIEWED, UNREVIEWED = 20, 21
"""The same as ``SP``, with a release."""
FIRST_TITLE, TITLE, TAXID, LAST_TAXID = range(22, 26)
"""What lies around the ids of a def-line."""
SHAPES = 26

LARGEST_NUMBER = (1 << 31) - 1
LONGEST_LOCAL, LONGEST_ACCESSION, LONGEST_PART = 50, 30, 200

(
    MISSING,
    BAD_CHARACTER,
    LONG_LOCAL,
    LONG_ACCESSION,
    LONG_PART,
    UNKNOWN_TAG,
    BAD_PARTS,
    BAD_NUMBER,
    BAD_VERSION,
    RENAMED,
    UNCERTAIN,
    BROKEN_LINE,
) = range(1, 13)
FAULTS = {
    MISSING: 'an id must follow ">" or Ctrl-A, with no blank between',
    BAD_CHARACTER: "the id {} has a character that BLAST does not allow there",
    LONG_LOCAL: f"the id {{}} is too long; BLAST allows {LONGEST_LOCAL} characters",
    LONG_ACCESSION: f"the accession in {{}} is too long; BLAST allows {LONGEST_ACCESSION} characters",
    LONG_PART: f"a part of the id {{}} is too long; it may have {LONGEST_PART} characters",
    UNKNOWN_TAG: "the id {} has a part where a tag such as lcl, gnl, sp or gb belongs; "
    'replace its "|" by another character',
    BAD_PARTS: "the id {} lacks a part that its tag calls for, or has a malformed one",
    BAD_NUMBER: f"the id {{}} needs a number of at most {LARGEST_NUMBER:,} where it has none",
    BAD_VERSION: "the version in {} is not a number from 1",
    RENAMED: "makeblastdb would store another id than {}, which it takes for an accession; "
    'write "lcl|" before it',
    UNCERTAIN: "only NCBI's list of exceptions tells which database the accession {} is from; "
    "write it with its tag, as in emb|ACCESSION| or lcl|NAME",
    BROKEN_LINE: "this header has a carriage return within it",
}
"""Each fault's message, with a place for the id."""


@dataclass
class IdError(Exception):
    """An id that makeblastdb refuses, or that cannot be stored as it would."""

    record: int
    cause: str


@kernel
def decimal(text: Array, start: int, stop: int) -> int:
    """The number that these digits spell; or -1 if they are not that, or it is too large."""
    number = 0 if start < stop else -1
    for at in range(start, stop):
        digit = int(np.int64(text[at])) - ZERO
        number = 10 * number + digit
        if not 0 <= digit <= 9 or number > LARGEST_NUMBER:
            return -1
    return number
