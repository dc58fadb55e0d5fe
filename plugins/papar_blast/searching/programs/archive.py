"""Reads from a BLAST archive what no table has: E-values in full, and the subjects' ordinals."""

import re
from pathlib import Path

import numpy as np

from papar_flows.api import Array

NO_ORDINAL = -1

# An alignment holds one HSP, or from an ungapped search all those of its subject.
_TOKENS = re.compile(
    rb'\n {6}\{\n {8}(t)ype|"(?:(?<=str ")Query_(\d+)"|BL_ORD_ID",\s+tag id (\d+)'
    rb'|(?:e_value|sum_e)",\s+value real \{ (\d+), 10, (-?\d+) \})'
)


def read(archive: Path) -> tuple[Array, Array, Array]:
    """Each HSP's query, from 0; its subject's ordinal unless that has a parsed id; and its E-value."""
    tokens = np.array(_TOKENS.findall(np.memmap(archive, mode="r").data), "S").reshape(-1, 5)
    is_start, is_query, is_ordinal, is_evalue = (tokens[:, :4] != b"").T
    alignments = np.cumsum(is_start)
    queries, ordinals = np.full((2, int(is_start.sum()) + 1), NO_ORDINAL)
    # An alignment's first, since the next batch's list of queries may follow it.
    owners, firsts = np.unique(alignments[is_query], return_index=True)
    queries[owners] = tokens[is_query, 1][firsts].astype(np.int64) - 1
    ordinals[alignments[is_ordinal]] = tokens[is_ordinal, 2].astype(np.int64)
    mantissas, exponents = tokens[is_evalue, 3:].T
    evalues = np.strings.add(np.strings.add(mantissas, b"e"), exponents).astype(np.float64)
    return queries[alignments[is_evalue]], ordinals[alignments[is_evalue]], evalues
