"""Reads parsed headers: titles, taxids, and the names by which BLAST looks a sequence up."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from papar_blast.formats.ncbi import ber
from papar_flows.api import Array, Payload, Records, columns
from papar_flows.api.text import SPACE

_TITLE, _SEQ_ID, _TAXID, _LEAF_TAXIDS = 0, 1, 2, 4
_LOCAL, _PIR, _PATENT, _GENERAL, _GI, _PRF, _PDB = 0, 6, 8, 10, 11, 13, 14
_NUMBERED = {1: b"bbs", 2: b"bbm"}
_TEXTUAL = (4, 5, 7, 9, 12, 15, 16, 17, 18, 19)


class Deflines:
    """A batch of headers. A *key* is a batch with the columns ``key`` and ``record``."""

    def __init__(self, headers: Payload) -> None:
        self._data = headers.data
        self._count = len(headers.starts)
        self._rows = ber.values(headers)

    def taxids(self) -> Array:
        """Rows of a record and one of its taxids. A record that has none has 0."""
        rows = np.concatenate([self._values_at(_TAXID), self._values_at(_LEAF_TAXIDS)])[
            :, [ber.RECORD, ber.NUMBER]
        ]
        without_taxid = np.setdiff1d(np.arange(self._count), rows[:, 0], assume_unique=True)
        return np.concatenate(
            [rows, np.column_stack([without_taxid, np.zeros_like(without_taxid)])]
        )

    def gis(self) -> Array:
        """Rows of a record and one of its GI numbers."""
        return self._values_at(_SEQ_ID, _GI)[:, [ber.RECORD, ber.NUMBER]]

    @cached_property
    def accessions(self) -> Records:
        """Each id's usual name, in order, with the column ``line`` too."""
        names = Records.concatenate(
            [_no_keys(), *(ids.keys(name) for ids, name, _, _ in self._names)]
        )
        return names.take(np.argsort(names["id"], kind="stable"))

    def keys(self, version: int) -> Records:
        """Every name that a database of this version lists in its index."""
        import pyarrow.compute as pc

        keys = [_no_keys()]
        for ids, name, new, old in self._names:
            if version == 5:
                keys += map(ids.keys, [name, *new])
            else:
                keys += (ids.keys(_as_bytes(pc.ascii_lower, key)) for key in old)
        return Records.concatenate(keys)

    def titles(self) -> Payload:
        """FASTA headers: each def-line's first name and its title, with Ctrl-A between def-lines."""
        import pyarrow as pa
        import pyarrow.compute as pc

        lines, firsts = np.unique(self._rows[:, ber.LINE], return_index=True)
        gis = _Ids(self, _GI)
        named = Records.concatenate([self.accessions, gis.keys(_join(b"gi|", gis.get()))])
        titled = self._values_at(_TITLE)
        name = _first_by_owner(named["key"], named["line"], lines)
        title = _first_by_owner(_strings(self._data, titled), titled[:, ber.LINE], lines)
        both = pc.coalesce(
            _join(name, b" ", pc.if_else(pc.equal(title, b""), None, title)),
            name,
            title,
            _constant(b""),
        )
        offsets = np.searchsorted(self._rows[firsts, ber.RECORD], np.arange(self._count + 1))
        lists = pa.LargeListArray.from_arrays(columns.as_arrow(offsets), both)
        return Payload.of_text(pc.binary_join(lists, _constant(b"\x01")))

    def _values_at(self, *tags: int) -> Array:
        rows: Array = self._rows[self._rows[:, ber.PATH] == ber.path(*tags)]
        return rows

    @cached_property
    def _names(self) -> list[tuple["_Ids", Any, list[Any], list[Any]]]:
        """For each kind of id: its name, its further keys in version 5, and its keys in version 4."""
        return [(ids, *_spellings(ids)) for ids in self._kinds()]

    def _kinds(self) -> Iterator["_Ids"]:
        for kind in (_LOCAL, *_NUMBERED, *_TEXTUAL, _PIR, _PRF, _PATENT, _GENERAL, _PDB):
            if len((ids := _Ids(self, kind)).first):
                yield ids


class _Ids:
    """The Seq-ids of one kind."""

    def __init__(self, deflines: Deflines, kind: int) -> None:
        self.kind = kind
        self._data = deflines._data  # not the batch itself: a cycle would keep its arrays alive
        paths = deflines._rows[:, ber.PATH]
        of_kind = np.zeros(len(paths), bool)
        for below in range(5):
            of_kind |= paths >> (5 * below) == ber.path(_SEQ_ID, kind)
        self._rows = deflines._rows[of_kind]
        self.first = self._rows[np.unique(self._rows[:, ber.ID], return_index=True)[1]]

    def get(self, *tags: int) -> Any:
        """One part of each id, as text; null where it has none."""
        rows = self._rows[self._rows[:, ber.PATH] == ber.path(_SEQ_ID, self.kind, *tags)]
        return _first_by_owner(_strings(self._data, rows), rows[:, ber.ID], self.first[:, ber.ID])

    def keys(self, names: Any) -> Records:
        """The names that are there, with where they belong."""
        places = {"record": ber.RECORD, "line": ber.LINE, "id": ber.ID}
        named = {"key": names, **{name: self.first[:, column] for name, column in places.items()}}
        return Records.of(named).take(
            np.flatnonzero(columns.from_arrow(names.is_valid().cast("uint8")))
        )


def _spellings(ids: _Ids) -> tuple[Any, list[Any], list[Any]]:
    import pyarrow.compute as pc

    def upper(name: Any) -> Any:
        return _as_bytes(pc.ascii_upper, name)

    if ids.kind == _LOCAL:
        name = pc.coalesce(ids.get(1), ids.get(0))
        return name, [upper(name)], [ids.get(1), _join(b"lcl|", name)]
    if ids.kind in _NUMBERED:
        return ids.get(), [], [_join(_NUMBERED[ids.kind], b"|", ids.get())]
    if ids.kind == _GENERAL:
        database, tag = ids.get(0), pc.coalesce(ids.get(1, 1), ids.get(1, 0))
        ordinal = pc.equal(database, b"BL_ORD_ID")
        name = pc.if_else(ordinal, None, _join(database, b":", tag))
        return (
            name,
            [upper(name)],
            [ids.get(1, 1), pc.if_else(ordinal, None, _join(b"gnl|", database, b"|", tag))],
        )
    if ids.kind == _PATENT:
        country, number = ids.get(1, 0), pc.coalesce(ids.get(1, 1, 0), ids.get(1, 1, 1))
        name = _join(country, number, b"_", ids.get(0))
        return name, [upper(name)], [_join(b"pat|", country, b"|", number, b"|", ids.get(0))]
    if ids.kind == _PDB:
        # Older databases have the chain as a character's code only.
        codes = columns.from_arrow(ids.get(1).cast("large_string").cast("uint8").fill_null(SPACE))
        molecule = ids.get(0)
        chain = pc.coalesce(ids.get(3), columns.text_column(np.arange(len(codes) + 1), codes))
        name = pc.if_else(pc.equal(chain, b" "), molecule, _join(molecule, b"_", chain))
        old = [
            _join(molecule, b" ", chain),
            _join(molecule, b"|", chain),
            _join(b"pdb|", molecule, b"|", chain),
        ]
        return name, [molecule, upper(molecule)], [molecule, *old]
    locus, accession = ids.get(0), ids.get(1)
    versioned = pc.coalesce(_join(accession, b".", ids.get(3)), accession)
    old = [locus, accession, versioned]
    if ids.kind in (_PIR, _PRF):
        prefix = b"pir|" if ids.kind == _PIR else b"prf|"
        return _join(prefix, versioned.fill_null(b""), b"|", locus.fill_null(b"")), [], old
    return pc.coalesce(versioned, locus), [accession], old


def _strings(data: Array, rows: Array) -> Any:
    """The text of some values, which are all strings or all integers."""
    if len(rows) and rows[0, ber.SIZE] < 0:
        return columns.as_text(rows[:, ber.NUMBER])
    return Payload(data, rows[:, ber.START].copy(), rows[:, ber.SIZE].clip(0)).text()


def _first_by_owner(values: Any, owners: Array, ids: Array) -> Any:
    """For each of the sorted ``ids``, the first of ``values`` that it owns, or null."""
    import pyarrow as pa

    first = np.full(len(ids), -1)
    first[np.searchsorted(ids, owners)[::-1]] = np.arange(len(owners))[::-1]
    return values.take(pa.array(first, mask=first < 0))


def _constant(text: bytes) -> Any:
    import pyarrow as pa

    return pa.scalar(text, pa.large_binary())


def _join(*parts: Any) -> Any:
    import pyarrow.compute as pc

    operands = (_constant(part) if isinstance(part, bytes) else part for part in parts)
    return pc.binary_join_element_wise(*operands, _constant(b""))


def _as_bytes(function: Any, names: Any) -> Any:
    return function(names.view("large_string")).view("large_binary")


def _no_keys() -> Records:
    empty = np.empty(0, np.int64)
    return Records.of({"key": columns.as_text(empty), "record": empty, "line": empty, "id": empty})
