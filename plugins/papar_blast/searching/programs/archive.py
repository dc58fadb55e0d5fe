"""Reads from a BLAST archive what no table has: E-values in full, and the subjects' ordinals."""

import re
from pathlib import Path

import numpy as np

from papar_flows.api import Array

NO_ORDINAL = -1

# An alignment holds one HSP, or from an ungapped search all those of its subject.
_TOKENS = re.compile(
    rb'\n {6}\{\n {8}(t)ype|"(?:BL_ORD_ID",\s+tag id (\d+)'
    rb'|(?:e_value|sum_e)",\s+value real \{ (\d+), 10, (-?\d+) \})'
)


def read(archive: Path) -> tuple[Array, Array]:
    """Each HSP's E-value, and its subject's ordinal unless that has a parsed id."""
    tokens = np.array(_TOKENS.findall(np.memmap(archive, mode="r").data), "S").reshape(-1, 4)
    is_start, is_ordinal, is_evalue = (tokens[:, :3] != b"").T
    alignments = np.cumsum(is_start)
    ordinals = np.full(int(is_start.sum()) + 1, NO_ORDINAL)
    ordinals[alignments[is_ordinal]] = tokens[is_ordinal, 1].astype(np.int64)
    mantissas, exponents = tokens[is_evalue, 2:].T
    evalues = np.strings.add(np.strings.add(mantissas, b"e"), exponents).astype(np.float64)
    return evalues, ordinals[alignments[is_evalue]]
