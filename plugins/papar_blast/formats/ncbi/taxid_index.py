"""The files of version 5 that lead from a sequence to its taxids, and from a taxid to its sequences."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from papar_blast.formats.ncbi.isam import Files
from papar_blast.formats.ncbi.keys import Keys
from papar_blast.formats.ncbi.lmdb_file import LmdbFile
from papar_blast.formats.ncbi.sorted_keys import SortedKeys
from papar_blast.formats.ncbi.sorted_numbers import SortedNumbers
from papar_blast.formats.ncbi.spool import PIECE_ROWS, Spool
from papar_flows.api import Array

_LOWER_HALF = 0xFFFFFFFF


class TaxidIndex:
    """Collects the taxids of one volume, with the folder ``scratch`` for what outgrows memory."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._ends, self._taxids = Spool(scratch), Spool(scratch)
        self._by_taxid = SortedNumbers(scratch)

    def add(self, ordinals: Array, taxids: Array) -> None:
        """Take in all taxids of the next sequences, each of which has at least one."""
        pairs = ordinals << 32 | taxids & _LOWER_HALF
        ends = np.arange(1, len(pairs) + 1)
        if (np.diff(ordinals) != 1).any():
            pairs.sort()
            pairs = pairs[np.diff(pairs, prepend=-1) != 0]
            ends = np.flatnonzero(np.diff(pairs >> 32, append=-1)) + 1
        self._ends.write((ends + self._taxids.size // 4).astype("<u8"))
        self._taxids.write(pairs.astype("<u4"))
        self._by_taxid.add(pairs << 32 | pairs >> 32)

    def files(self, count: int) -> Files:
        """The files of a volume of ``count`` sequences. They can be asked for once."""
        yield "ot", chain([np.array([count], "<u8")], self._ends.pieces(), self._taxids.pieces())
        places = SortedKeys(self._scratch)
        yield "to", _lists(self._by_taxid.sorted(), places)
        file = LmdbFile(self._scratch)
        file.add_sorted(b"taxid2offset", places.sorted(), 8)
        yield "tf", file.pieces()


def _lists(pairs: Array, places: SortedKeys) -> Iterator[Array]:
    """Each taxid's count and ordinals, from sorted numbers with the taxid in the upper half.

    Adds where each list begins to ``places``.
    """
    lists, previous = 0, 1 << 32
    for start in range(0, len(pairs), PIECE_ROWS):
        piece = pairs[start : start + PIECE_ROWS]
        taxids = piece >> 32
        firsts = np.flatnonzero(np.diff(taxids, prepend=previous))
        last_end = np.searchsorted(pairs, piece[-1] | _LOWER_HALF, "right") - start
        offsets = 4 * (start + firsts + lists + np.arange(len(firsts)))
        places.add(Keys.of(taxids[firsts].astype("<i4"), offsets.astype("<u8")))
        yield np.insert(piece.astype("<u4"), firsts, np.diff(firsts, append=last_end))
        lists, previous = lists + len(firsts), taxids[-1]
