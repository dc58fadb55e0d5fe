"""A volume's index, ``.pin`` or ``.nin``: a header, and where each title and sequence starts."""

import struct

import numpy as np

from papar_flows.api import Array, InputError
from papar_flows.api.internal import frozen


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

    @classmethod
    def parse(cls, name: str, head: bytes) -> "Header":
        """The header of the file ``name``."""
        try:
            version, protein = struct.unpack_from(">II", head)
            if version not in (4, 5) or protein > 1:
                raise InputError(f"{name}: byte 0: this is not a BLAST index of version 4 or 5")
            at = 12 if version == 5 else 8
            for _ in range(version - 2):  # the title, in version 5 the LMDB file, and the date
                at += 4 + struct.unpack_from(">I", head, at)[0]
            count, residues, longest = struct.unpack_from(">I8sI", head, at)
        except struct.error:
            raise InputError(f"{name}: byte {len(head)}: the index is truncated") from None
        dbtype = "prot" if protein else "nucl"
        return cls(version, dbtype, count, int.from_bytes(residues, "little"), longest, at + 16)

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


def table(pieces: list[Array], first: int) -> Array:
    """Where each item starts, and the last ends, from their sizes."""
    return np.cumsum(np.concatenate([[first], *pieces], dtype=np.int64))


def _string(text: bytes) -> bytes:
    return struct.pack(">I", len(text)) + text
