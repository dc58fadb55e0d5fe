"""The files by which BLAST finds a volume's sequences by id and by taxid."""

import struct
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi.deflines import Deflines
from papar_blast.formats.ncbi.headers import taxids as plain_taxids
from papar_flows.api import Array, PaparError, Payload, Records, columns

Files = Iterator[tuple[str, list[Any]]]
"""The last two letters of each file's extension, and its content in pieces."""

_STRING_PAGE, _NUMBER_PAGE, _LONGEST_LINE = 64, 256, 4096
_MAP_BYTES = 1 << 36


class Lookups:
    """Collects the ids of one volume, and makes its files from them."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._keys: list[Records] = []
        self._accessions: list[Records] = []
        self._gis: list[Array] = [np.empty((0, 2), np.int64)]
        self._taxids: list[Array] = [np.empty((0, 2), np.int64)]

    def add(self, headers: Payload, first: int, parsed: bool) -> None:
        """Take in the headers whose ordinals begin at ``first``."""
        if not parsed and self._version == 4:
            return
        if not parsed and (taxids := plain_taxids(headers)) is not None:
            self._taxids.append(np.column_stack([np.arange(first, first + len(taxids)), taxids]))
            return
        deflines, shift = Deflines(headers), np.array([first, 0])
        if self._version == 5:
            self._taxids.append(deflines.taxids() + shift)
        if parsed:
            self._gis.append(deflines.gis() + shift)
            self._keys.append(_shifted(deflines.keys(self._version), first))
            self._accessions += [_shifted(deflines.accessions, first)] if self._version == 5 else []

    def files(self, name: str, count: int, scratch: Path) -> Files:
        """The files of the volume ``name``."""
        keys = _distinct(self._keys, "key", "record") if self._keys else None
        if len(gis := np.concatenate(self._gis)):
            yield from _number_index(gis)
        if keys:
            yield "og", _gis_by_ordinal(gis, count)
        if self._version == 4:
            yield from _string_index(keys) if keys else ()
            return
        zero = bytes(4)
        tables: dict[bytes, Iterable[Any]] = {
            b"volinfo": [(zero, struct.pack("=I", count))],
            b"volname": [(zero, name.encode())],
        }
        if keys:
            ordinals = keys["record"].astype(np.uint32).view("V4").tolist()
            tables[b"acc2oid"] = zip(keys["key"].to_pylist(), ordinals, strict=True)
            yield "os", _accessions_by_ordinal(_distinct(self._accessions, "record", "key"), count)
        yield "db", [_lmdb(tables, scratch)]
        yield from _taxid_files(np.concatenate(self._taxids), count, scratch)


def _shifted(keys: Records, first: int) -> Records:
    return Records.of({"key": keys["key"], "record": keys["record"] + first})


def _distinct(batches: list[Records], *order: str) -> Records:
    import pyarrow as pa

    rows = Records.concatenate(batches)
    table = pa.table({name: columns.as_arrow(column) for name, column in rows.columns.items()})
    table = table.group_by(list(order), use_threads=False).aggregate([])
    table = table.sort_by([(name, "ascending") for name in order])
    return Records.of({name: columns.from_arrow(table[name]) for name in order})


def _string_index(keys: Records) -> Files:
    import pyarrow as pa
    import pyarrow.compute as pc

    def lines(rows: Records, end: bytes) -> tuple[Array, Array]:
        between, last, empty = (pa.scalar(text, pa.large_binary()) for text in (b"\x02", end, b""))
        parts = (rows["key"], between, columns.as_text(rows["record"]), last, empty)
        offsets, data = columns.text_buffers(pc.binary_join_element_wise(*parts))
        return offsets, data[: offsets[-1]]

    offsets, data = lines(keys, b"\n")
    sampled = np.arange(0, len(keys), _STRING_PAGE)
    sample_offsets, samples = lines(keys.take(sampled), b"\0")
    head = [1, 2, len(data), len(keys), len(sampled), _STRING_PAGE, _LONGEST_LINE, 0, 0]
    first_sample = 4 * (len(head) + 2 * len(sample_offsets))
    numbers = np.concatenate([head, offsets[sampled], [len(data)], sample_offsets + first_sample])
    yield "sd", [data]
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


def _accessions_by_ordinal(names: Records, count: int) -> list[Any]:
    offsets, data = columns.text_buffers(names["key"])
    sizes = np.diff(offsets)
    # Each name follows its length: one byte, or 255 and four bytes.
    lengths = np.column_stack(
        [sizes.clip(0, 255), sizes.astype("<u4").view(np.uint8).reshape(-1, 4)]
    )
    widths = np.where(sizes < 255, 1, 5)
    prefixes = lengths[np.arange(5) < widths[:, None]].astype(np.uint8)
    stored = np.insert(data[: offsets[-1]], offsets[:-1].repeat(widths), prefixes)
    return [*_ends(names["record"], count, sizes + widths), stored]


def _ends(ordinals: Array, count: int, sizes: Array | None = None) -> list[Any]:
    totals = np.bincount(ordinals, sizes, count).astype(np.int64)
    return [struct.pack("<Q", count), np.cumsum(totals).astype("<u8")]


def _taxid_files(pairs: Array, count: int, scratch: Path) -> Files:
    by_ordinal = np.sort(pairs[:, 0] << 32 | pairs[:, 1] & 0xFFFFFFFF)
    by_ordinal = by_ordinal[np.diff(by_ordinal, prepend=-1) != 0]
    yield "ot", [*_ends(by_ordinal >> 32, count), by_ordinal.astype("<u4")]
    by_taxid = np.sort(by_ordinal << 32 | by_ordinal >> 32)
    firsts = np.flatnonzero(np.diff(by_taxid >> 32, prepend=-1 << 40))
    yield "to", [np.insert(by_taxid.astype("<u4"), firsts, np.diff(firsts, append=len(by_taxid)))]
    taxids = (by_taxid[firsts] >> 32).astype(np.int32).view("V4").tolist()
    places = (4 * (firsts + np.arange(len(firsts)))).view("V8").tolist()
    yield "tf", [_lmdb({b"taxid2offset": zip(taxids, places, strict=True)}, scratch)]


def _lmdb(tables: Mapping[bytes, Iterable[Any]], scratch: Path) -> bytes:
    import lmdb

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder, "tables")
        try:
            with lmdb.open(
                str(path), _MAP_BYTES, subdir=False, max_dbs=4, lock=False, sync=False
            ) as file:
                for name, pairs in tables.items():
                    numbered = name.startswith(b"vol")
                    table = file.open_db(
                        name, integerkey=numbered, dupsort=not numbered, dupfixed=not numbered
                    )
                    with file.begin(table, write=True) as transaction:
                        transaction.cursor().putmulti(pairs)
        except lmdb.Error as error:
            raise PaparError(f"{scratch}: cannot write an index of ids: {error}") from None
        return path.read_bytes()
