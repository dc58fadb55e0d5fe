"""A volume's index, ``.pin`` or ``.nin``: a header, and where each title and sequence starts."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi import nucleotides
from papar_blast.formats.ncbi.spool import Spool
from papar_flows.api import Array, InputError
from papar_flows.api.internal import frozen, reading

HEADER_BYTES = 1 << 20
"""No header is longer."""


@frozen
class Header:
    """The beginning of an index."""

    version: int
    dbtype: str
    count: int
    residues: int
    longest: int
    size: int = 0
    """Where the offsets begin."""
    number: int = 0
    """In version 5, its place among the volumes that share an LMDB file."""
    texts: tuple[bytes, ...] = ()
    """The title, in version 5 that file's name, and the date."""

    @classmethod
    def read(cls, path: Path) -> "Header":
        """The header of a file."""
        with reading(path), path.open("rb") as file:
            return cls.parse(str(path), file.read(HEADER_BYTES))

    @classmethod
    def parse(cls, name: str, head: bytes) -> "Header":
        """The header of the file ``name``."""
        try:
            version, protein = struct.unpack_from(">II", head)
            if version not in (4, 5) or protein > 1:
                raise InputError(f"{name}: byte 0: this is not a BLAST index of version 4 or 5")
            at, texts = 12 if version == 5 else 8, []
            for _ in range(version - 2):
                start, at = at + 4, at + 4 + struct.unpack_from(">I", head, at)[0]
                texts.append(head[start:at].replace(b"\0", b""))
            count, residues, longest = struct.unpack_from(">I8sI", head, at)
        except struct.error:
            raise InputError(f"{name}: byte {len(head)}: the index is truncated") from None
        dbtype = "prot" if protein else "nucl"
        figures = count, int.from_bytes(residues, "little"), longest, at + 16
        number = int.from_bytes(head[8:12]) if version == 5 else 0
        return cls(version, dbtype, *figures, number, tuple(texts))

    @property
    def tables(self) -> int:
        """Headers and sequences; for nucleotides, their ambiguities too."""
        return 2 if self.dbtype == "prot" else 3

    def offsets(self, data: Array) -> Array:
        """The tables of a whole index, one in each row."""
        return data[self.size :].view(">u4").reshape(self.tables, self.count + 1)

    def encode(self, name: str, date: str) -> bytes:
        """The header of the volume ``name``."""
        texts = [name, *([f"{name}.{self.dbtype[0]}db"] if self.version == 5 else [])]
        head = struct.pack(">II", self.version, self.dbtype == "prot") + bytes(
            4 * (self.version == 5)
        )
        head += b"".join(_string(text.encode()) for text in texts)
        head += _string(date.encode() + bytes(-(len(head) + 4 + len(date)) % 8))
        return head + struct.pack(
            ">I8sI", self.count, self.residues.to_bytes(8, "little"), self.longest
        )


class Builder:
    """Collects the index of a volume as it is written. Large tables wait in ``scratch``."""

    def __init__(self, version: int, dbtype: str, scratch: Path) -> None:
        self.header = Header(version, dbtype, 0, 0, 0)
        self._tables = [Spool(scratch) for _ in range(self.header.tables)]
        self._header_end, self._stored_end = 0, 1

    def add(self, header_sizes: Array, stored_sizes: Array, lengths: Array) -> None:
        """Take in the next sequences: their bytes in each of the two files, and their residues."""
        rows = [
            np.cumsum(sizes, dtype=np.int64) - sizes + end
            for sizes, end in ((header_sizes, self._header_end), (stored_sizes, self._stored_end))
        ]
        if self.header.dbtype == "nucl":
            rows.append(rows[1] + nucleotides.packed_sizes(lengths))
        for table, row in zip(self._tables, rows, strict=True):
            table.write(row.astype(">u4"))
        self._header_end += int(header_sizes.sum())
        self._stored_end += int(stored_sizes.sum())
        self.header = replace(
            self.header,
            count=self.header.count + len(lengths),
            residues=self.header.residues + int(lengths.sum()),
            longest=max(self.header.longest, int(lengths.max(initial=0))),
        )

    def pieces(self, name: str, date: str) -> Iterator[Any]:
        """The index file of the volume ``name``. It can be asked for once."""
        ends = self._header_end, self._stored_end, self._stored_end
        if max(ends) >= 1 << 32:
            raise InputError(f"{name}: a sequence is too long for a BLAST volume")
        yield self.header.encode(name, date)
        for table, end in zip(self._tables, ends, strict=False):
            yield from table.pieces()
            yield struct.pack(">I", end)


def _string(text: bytes) -> bytes:
    return struct.pack(">I", len(text)) + text
