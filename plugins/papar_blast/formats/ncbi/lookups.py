"""The files by which BLAST finds a volume's sequences by id and by taxid."""

import struct
from itertools import chain
from pathlib import Path

import numpy as np

from papar_blast.formats.ncbi import isam
from papar_blast.formats.ncbi.ber import DamagedError
from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.ncbi.headers import taxids as plain_taxids
from papar_blast.formats.ncbi.isam import Files
from papar_blast.formats.ncbi.keys import KEY, VALUE
from papar_blast.formats.ncbi.lmdb_file import LmdbFile
from papar_blast.formats.ncbi.lmdb_pages import LONGEST_KEY
from papar_blast.formats.ncbi.sorted_keys import SortedKeys, sort
from papar_blast.formats.ncbi.spool import PIECE_ROWS, Spool
from papar_blast.formats.ncbi.taxid_index import TaxidIndex
from papar_flows.api import Payload, columns

_NO_GI = -1
_LONG_NAME = 255


class Lookups:
    """Collects the ids of one volume, and makes its files from them.

    It holds some tens of megabytes at most, and the rest in the folder ``scratch``.
    """

    def __init__(self, version: int, scratch: Path) -> None:
        self._version = version
        self._scratch = scratch
        self._keys = SortedKeys(scratch, distinct=True)
        self._gis = SortedKeys(scratch)
        self._taxids = TaxidIndex(scratch)
        self._accessions = Spool(scratch)
        # These two have a number for each of the first ``_listed`` sequences.
        self._accession_ends, self._first_gis = Spool(scratch), Spool(scratch)
        self._listed = 0

    def add(self, headers: Payload, first: int, parsed: bool) -> None:
        """Take in the next headers, whose ordinals begin at ``first``."""
        count = len(headers.starts)
        if not count or (not parsed and self._version == 4):
            return
        if not parsed and (taxids := plain_taxids(headers)) is not None:
            self._taxids.add(np.arange(first, first + count), taxids)
            return
        deflines = Deflines(headers)
        if self._version == 5:
            records, taxids = deflines.taxids()
            self._taxids.add(records + first, taxids)
        if parsed:
            self._list_without_ids(first)
            self._add_gis(deflines, first, count)
            self._add_keys(deflines, first, count)
            if self._version == 5:
                self._add_accessions(deflines, count)
            self._listed += count

    def files(self, name: str, count: int) -> Files:
        """The files of the volume ``name``. They can be asked for once."""
        if self._gis:
            yield from isam.number_files(self._gis.sorted())
        if self._keys:
            self._list_without_ids(count)
            head = np.array([1, 0, 4, count, 0, 0, 0, 0], ">u4")
            yield "og", chain([head], self._first_gis.pieces())
        if self._version == 4:
            yield from isam.string_files(self._keys.sorted(), self._scratch) if self._keys else ()
            return
        file = LmdbFile(self._scratch)
        file.add_single(b"volinfo", struct.pack("<I", count))
        file.add_single(b"volname", name.encode())
        if self._keys:
            head = np.array([count], "<u8")
            yield "os", chain([head], self._accession_ends.pieces(), self._accessions.pieces())
            file.add_sorted(b"acc2oid", self._keys.sorted(), 4)
        yield "db", file.pieces()
        yield from self._taxids.files(count)

    def _list_without_ids(self, stop: int) -> None:
        for first in range(self._listed, stop, PIECE_ROWS):
            count = min(PIECE_ROWS, stop - first)
            self._first_gis.write(np.full(count, _NO_GI, ">i4"))
            self._accession_ends.write(np.full(count, self._accessions.size, "<u8"))
        self._listed = stop

    def _add_gis(self, deflines: Deflines, first: int, count: int) -> None:
        records, gis = deflines.gis()
        self._gis.add(isam.number_keys(gis, records + first))
        first_gis = np.full(count, _NO_GI)
        first_gis[records[::-1]] = gis[::-1]
        self._first_gis.write(first_gis.astype(">i4"))

    def _add_keys(self, deflines: Deflines, first: int, count: int) -> None:
        ordinals = np.arange(first, first + count)
        if self._version == 4:
            self._keys.add(deflines.names("version 4", ordinals.astype(">u8")))
            return
        # LMDB orders a key's ordinals by their bytes, although they are little-endian.
        keys = deflines.names("version 5", ordinals.astype("<u8"))
        sizes = keys.sizes()
        # No version 5 database was made with an id that LMDB cannot hold.
        if (unfit := (sizes == 0) | (sizes > LONGEST_KEY)).any():
            raise DamagedError(int(keys.numbers(VALUE, "<i8")[unfit][0]) - first)
        self._keys.add(keys)

    def _add_accessions(self, deflines: Deflines, count: int) -> None:
        """Each sequence's names in order, each after its length: one byte, or 255 and four bytes."""
        names, every_record = deflines.names("accession", np.arange(count)), np.arange(count + 1)
        names = sort(names, np.searchsorted(names.numbers(VALUE, "<i8"), every_record), True)
        bounds, sizes = np.searchsorted(names.numbers(VALUE, "<i8"), every_record), names.sizes()
        # The length takes the place of the value's last bytes, which lie just before the name.
        is_long = sizes >= _LONG_NAME
        names.set_values(np.where(is_long, sizes << 32 | _LONG_NAME << 24, sizes << 56))
        widths = np.where(is_long, 5, 1)
        stored = Payload(names.data, names.starts + KEY - widths, sizes + widths)
        ends = columns.offsets_of(stored.sizes)[bounds[1:]]
        self._accession_ends.write((ends + self._accessions.size).astype("<u8"))
        self._accessions.write(stored.gathered().data[: ends[-1]])
