"""The files by which BLAST finds a volume's sequences by id and by taxid."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi.ber import DamagedError
from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.ncbi.headers import taxids as plain_taxids
from papar_blast.formats.ncbi.sorted_keys import SortedKeys, distinct
from papar_flows.api import Array, PaparError, Payload, Records, columns

Files = Iterator[tuple[str, Iterable[Any]]]
"""The last two letters of each file's extension, and its content in pieces, to be taken in turn."""

_STRING_PAGE, _NUMBER_PAGE, _LONGEST_LINE = 64, 256, 4096
_FIRST_MAP_BYTES = 1 << 24
_LONGEST_KEY = 511
# LMDB holds a transaction's pages in memory.
_PAIRS_PER_TRANSACTION = 1 << 15


class Lookups:
    """Collects the ids of one volume in the empty folder ``scratch``, and makes its files from them."""

    def __init__(self, version: int, scratch: Path) -> None:
        self._version = version
        self._scratch = scratch
        self._keys = SortedKeys(scratch / "keys")
        self._accession_sizes: list[Array] = []
        self._gis: list[Array] = [np.empty((0, 2), np.int64)]
        self._taxids: list[Array] = [np.empty(0, np.int64)]

    def add(self, headers: Payload, first: int, parsed: bool) -> None:
        """Take in the headers whose ordinals begin at ``first``."""
        if not parsed and self._version == 4:
            return
        count = len(headers.starts)
        sizes = np.zeros(count, np.uint32)
        self._accession_sizes.append(sizes)
        if not parsed and (taxids := plain_taxids(headers)) is not None:
            self._add_taxids(np.arange(first, first + count), taxids)
            return
        deflines = Deflines(headers)
        if self._version == 5:
            pairs = deflines.taxids()
            self._add_taxids(pairs[:, 0] + first, pairs[:, 1])
        if parsed:
            self._gis.append(deflines.gis() + np.array([first, 0]))
            keys = deflines.keys(self._version)
            if self._version == 5:
                _require_storable(keys)
            self._keys.add(Records.of({"key": keys["key"], "record": keys["record"] + first}))
        if parsed and self._version == 5 and len(deflines.accessions):
            names = distinct(deflines.accessions, "record", "key")
            stored, name_sizes = _with_lengths(names)
            sizes[:] = np.bincount(names["record"], name_sizes, count)
            with (self._scratch / "accessions").open("ab") as file:
                file.write(stored.tobytes())

    def files(self, name: str, count: int) -> Files:
        """The files of the volume ``name``. They can be asked for once."""
        if len(gis := np.concatenate(self._gis)):
            yield from _number_index(gis)
        if self._keys:
            yield "og", _gis_by_ordinal(gis, count)
        if self._version == 4:
            yield from _string_index(self._keys.pieces()) if self._keys else ()
            return
        zero = bytes(4)
        tables: dict[bytes, Iterable[Any]] = {
            b"volinfo": [(zero, struct.pack("=I", count))],
            b"volname": [(zero, name.encode())],
        }
        if self._keys:
            tables[b"acc2oid"] = chain.from_iterable(map(_pairs, self._keys.pieces()))
            accessions = _pieces_of(self._scratch / "accessions")
            yield "os", chain(_ends(np.concatenate(self._accession_sizes)), accessions)
        yield "db", _lmdb(tables, self._scratch / "ids")
        # Joined and then popped, so that nothing here keeps the pieces or the whole in memory.
        self._taxids = [np.concatenate(self._taxids)]
        yield from _taxid_files(self._taxids.pop(), count, self._scratch)

    def _add_taxids(self, ordinals: Array, taxids: Array) -> None:
        packed = np.sort(ordinals << 32 | taxids & 0xFFFFFFFF)
        self._taxids.append(packed[np.diff(packed, prepend=-1) != 0])


def _require_storable(keys: Records) -> None:
    """No version 5 database was made with an id that LMDB cannot hold."""
    sizes = np.diff(columns.text_buffers(keys["key"])[0])
    if (unfit := (sizes == 0) | (sizes > _LONGEST_KEY)).any():
        raise DamagedError(int(keys["record"][unfit].min()))


def _pairs(keys: Records) -> Iterator[tuple[bytes, bytes]]:
    ordinals = keys["record"].astype(np.uint32).view("V4").tolist()
    return zip(keys["key"].to_pylist(), ordinals, strict=True)


def _lines(rows: Records, end: bytes) -> tuple[Array, Array]:
    import pyarrow as pa
    import pyarrow.compute as pc

    between, last, empty = (pa.scalar(text, pa.large_binary()) for text in (b"\x02", end, b""))
    parts = (rows["key"], between, columns.as_text(rows["record"]), last, empty)
    offsets, data = columns.text_buffers(pc.binary_join_element_wise(*parts))
    return offsets, data[: offsets[-1]]


def _string_index(pieces: Iterator[Records]) -> Files:
    sampled: list[Records] = []
    places: list[Array] = []
    count = size = 0

    def lines() -> Iterator[Array]:
        nonlocal count, size
        for keys in pieces:
            offsets, data = _lines(keys, b"\n")
            rows = np.arange(-count % _STRING_PAGE, len(keys), _STRING_PAGE)
            sampled.append(keys.take(rows))
            places.append(offsets[rows] + size)
            count, size = count + len(keys), size + len(data)
            yield data

    yield "sd", lines()
    sample_offsets, samples = _lines(Records.concatenate(sampled), b"\0")
    head = [1, 2, size, count, len(sample_offsets) - 1, _STRING_PAGE, _LONGEST_LINE, 0, 0]
    first_sample = 4 * (len(head) + 2 * len(sample_offsets))
    numbers = np.concatenate([head, *places, [size], sample_offsets + first_sample])
    yield "si", [numbers.astype(">u4"), samples]


def _number_index(gis: Array) -> Files:
    wide = gis[:, 1].max() >= 1 << 32
    pairs = np.zeros(len(gis) + 1, [("key", ">i8" if wide else ">u4"), ("ordinal", ">u4")])
    ordered = gis[np.lexsort((gis[:, 0], gis[:, 1]))]
    pairs["key"], pairs["ordinal"][:-1] = np.append(ordered[:, 1], -1), ordered[:, 0]
    samples = pairs[:-1:_NUMBER_PAGE].copy()
    head = [1, 5 if wide else 0, pairs[:-1].nbytes, len(gis), len(samples), _NUMBER_PAGE, 0, 0, 0]
    yield "nd", [pairs[:-1].tobytes()]
    yield "ni", [np.array(head, ">u4"), samples.tobytes(), pairs[-1:].tobytes()]


def _gis_by_ordinal(gis: Array, count: int) -> list[Any]:
    by_ordinal = np.full(count, -1)
    by_ordinal[gis[::-1, 0]] = gis[::-1, 1]
    return [np.array([1, 0, 4, count, 0, 0, 0, 0], ">u4"), by_ordinal.astype(">i4")]


def _with_lengths(names: Records) -> tuple[Array, Array]:
    """Each name after its length, which is one byte, or 255 and four bytes; and their sizes."""
    offsets, data = columns.text_buffers(names["key"])
    sizes = np.diff(offsets)
    lengths = np.column_stack(
        [sizes.clip(0, 255), sizes.astype("<u4").view(np.uint8).reshape(-1, 4)]
    )
    widths = np.where(sizes < 255, 1, 5)
    prefixes = lengths[np.arange(5) < widths[:, None]].astype(np.uint8)
    return np.insert(data[: offsets[-1]], offsets[:-1].repeat(widths), prefixes), sizes + widths


def _ends(sizes: Array) -> list[Any]:
    return [struct.pack("<Q", len(sizes)), np.cumsum(sizes, dtype="<u8")]


def _taxid_files(by_ordinal: Array, count: int, scratch: Path) -> Files:
    """From sorted numbers that have an ordinal in the upper half, and a taxid in the lower."""
    yield "ot", [*_ends(np.bincount(by_ordinal >> 32, minlength=count)), by_ordinal.astype("<u4")]
    by_taxid = by_ordinal << 32
    by_taxid |= by_ordinal >> 32
    del by_ordinal
    by_taxid.sort()
    firsts = np.flatnonzero(np.diff(by_taxid >> 32, prepend=-1 << 40))
    yield "to", [np.insert(by_taxid.astype("<u4"), firsts, np.diff(firsts, append=len(by_taxid)))]
    taxids = (by_taxid[firsts] >> 32).astype(np.int32).view("V4").tolist()
    places = (4 * (firsts + np.arange(len(firsts)))).view("V8").tolist()
    yield "tf", _lmdb({b"taxid2offset": zip(taxids, places, strict=True)}, scratch / "taxids")


def _lmdb(tables: Mapping[bytes, Iterable[Any]], path: Path) -> Iterator[bytes]:
    import lmdb

    try:
        with lmdb.open(
            str(path), _FIRST_MAP_BYTES, subdir=False, max_dbs=4, lock=False, sync=False
        ) as file:
            for name, pairs in tables.items():
                numbered, rest = name.startswith(b"vol"), iter(pairs)
                table = file.open_db(
                    name, integerkey=numbered, dupsort=not numbered, dupfixed=not numbered
                )
                while chunk := list(islice(rest, _PAIRS_PER_TRANSACTION)):
                    while not _put(file, table, chunk):
                        file.set_mapsize(2 * file.info()["map_size"])
    except lmdb.Error as error:
        raise PaparError(f"{path.parent}: cannot write an index of ids: {error}") from None
    return _pieces_of(path)


def _put(file: Any, table: Any, pairs: list[Any]) -> bool:
    """Store all of the pairs; or none, if the file's map is too small."""
    import lmdb

    try:
        with file.begin(table, write=True) as transaction:
            transaction.cursor().putmulti(pairs)
    except lmdb.MapFullError:
        return False
    return True


def _pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            yield piece
