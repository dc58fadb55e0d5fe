"""The two files beside a result: what it was made from, and the subjects that an update needs."""

import json
import struct
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from papar_blast.searching.description import Description
from papar_blast.searching.hit_lists import ROW
from papar_flows.api import Array
from papar_flows.api.internal import frozen, warn

_FORMAT_VERSION = 1
# The rows come first, and then the description. This follows: the rows' bytes, and a checksum of all.
_TRAILER = struct.Struct("<QQQ")


def paths(hits: Path) -> tuple[Path, Path]:
    """The file of subjects, and the description."""
    return Path(f"{hits}.papar.subjects"), Path(f"{hits}.papar.json")


def text_of(description: Description) -> bytes:
    """For people. An update goes by the copy in the file of subjects, which changes with those."""
    content = {key: value for key, value in description.json().items() if key != "volumes"}
    return (json.dumps({"format_version": _FORMAT_VERSION, **content}, indent=1) + "\n").encode()


@frozen
class Record:
    """An earlier result."""

    description: Description
    rows: Array
    """Those of its hit lists, in order."""
    digest: int

    @classmethod
    def find(cls, hits: Path) -> "Record | None":
        """If there is one, and it is whole."""
        path, _ = paths(hits)
        if not (hits.exists() and path.exists()):
            return None
        if path.stat().st_size > _TRAILER.size:
            data = np.memmap(path, mode="r")
            size, version, digest = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
            if (version, digest) == (_FORMAT_VERSION, xxhash.xxh3_64_intdigest(data[:-8].data)):
                description = json.loads(data[size : -_TRAILER.size].tobytes())
                return cls(Description.parse(description), data[:size].view(ROW), digest)
        warn(f"{path}: it is damaged, or from a later release, so the earlier hits are not known")
        return None

    def rows_of(self, queries: Array) -> Array:
        """Of some sorted queries."""
        column = self.rows["query"]
        first, stop = bisect_left(column, queries[0]), bisect_left(column, queries[-1] + 1)
        return np.array(self.rows[first:stop][np.isin(column[first:stop], queries)])


class Writer:
    """Writes a file of subjects, row by row."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._digest = file, xxhash.xxh3_64()

    @classmethod
    @contextmanager
    def open(cls, path: Path, description: Description) -> Iterator["Writer"]:
        """The file is complete after the block."""
        with path.open("wb") as file:
            yield (writer := cls(file))
            trailer = _TRAILER.pack(file.tell(), _FORMAT_VERSION, 0)[:-8]
            writer._write(json.dumps(description.json()).encode() + trailer)
            file.write(writer._digest.intdigest().to_bytes(8, "little"))

    def add(self, rows: Array) -> None:
        """Those of the next queries."""
        self._write(rows.tobytes())

    def _write(self, content: bytes) -> None:
        self._digest.update(content)
        self._file.write(content)
