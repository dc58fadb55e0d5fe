"""Reads parsed headers: titles, taxids, and the names by which BLAST looks a sequence up."""

import numpy as np

from papar_blast.formats.ncbi import ber, id_names
from papar_blast.formats.ncbi.keys import KEY, VALUE, Keys
from papar_blast.formats.ncbi.spellings import GI, Purpose
from papar_flows.api import Array, Payload, columns

_TITLE, _TAXID, _LEAF_TAXIDS = 0, 2, 4
_SEPARATORS = np.frombuffer(b"\x01 ", np.uint8)


class Deflines:
    """A batch of headers, which lie one after another."""

    def __init__(self, headers: Payload) -> None:
        self._data = headers.data
        self._count = len(headers.starts)
        self._rows = ber.values(headers)
        self._paths = self._rows[:, ber.PATH].copy()

    def taxids(self) -> tuple[Array, Array]:
        """Records, and a taxid of each. A record that has none has 0."""
        is_taxid = (self._paths == ber.path(_TAXID)) | (self._paths == ber.path(_LEAF_TAXIDS))
        records, taxids = self._numbers(is_taxid)
        without = np.flatnonzero(np.bincount(records, minlength=self._count) == 0)
        return np.append(records, without), np.append(taxids, np.zeros_like(without))

    def gis(self) -> tuple[Array, Array]:
        """Records in order, and a GI number of each."""
        return self._numbers(self._paths == ber.path(ber.SEQ_IDS, GI))

    def names(self, purpose: Purpose, values: Array) -> Keys:
        """The ids' names in order, each with its record's one of the 64-bit ``values``."""
        return id_names.names(self._data, self._rows, purpose, ber.RECORD, values)

    def titles(self) -> Payload:
        """FASTA headers: each def-line's first name and its title, with Ctrl-A between def-lines."""
        firsts = np.flatnonzero(np.diff(self._rows[:, ber.LINE], prepend=-1))
        lines, records = self._rows[firsts, ber.LINE], self._rows[firsts, ber.RECORD]
        # For each def-line: Ctrl-A, the name, a blank and the title.
        starts, sizes = np.zeros((2, len(lines), 4), np.int64)
        sources = [_SEPARATORS, self._data]
        titles = self._rows[self._paths == ber.path(_TITLE)][::-1]  # so that the first one wins
        titled = np.searchsorted(lines, titles[:, ber.LINE])
        starts[titled, 3] = titles[:, ber.START] + len(_SEPARATORS)
        sizes[titled, 3] = titles[:, ber.SIZE].clip(0)
        numbers = np.arange(lines.max(initial=0) + 1)
        for purpose in ("gi", "accession"):
            names = id_names.names(self._data, self._rows, purpose, ber.LINE, numbers)
            names = names.take(slice(None, None, -1))
            named = np.searchsorted(lines, names.numbers(VALUE, "<i8"))
            starts[named, 1] = names.starts + KEY + sum(map(len, sources))
            sizes[named, 1] = names.sizes()
            sources.append(names.data)
        sizes[:, 0] = np.diff(records, prepend=-1) == 0
        starts[:, 2], sizes[:, 2] = 1, (sizes[:, 1] > 0) & (sizes[:, 3] > 0)
        text = Payload(np.concatenate(sources), starts.ravel(), sizes.ravel()).gathered().data
        first_lines = np.searchsorted(records, np.arange(self._count + 1))
        offsets = columns.offsets_of(sizes.sum(axis=1))[first_lines]
        return Payload(text, offsets[:-1], np.diff(offsets))

    def _numbers(self, wanted: Array) -> tuple[Array, Array]:
        rows = np.flatnonzero(wanted)
        return self._rows[rows, ber.RECORD], self._rows[rows, ber.NUMBER]
