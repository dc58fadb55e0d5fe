"""Bytes that are appended now and read later, and that leave memory once they are many."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array

PIECE_ROWS = 1 << 15
"""How many rows of a table that may lie on disk are worked on at a time."""

_HELD_BYTES = 1 << 21
_PIECE_BYTES = 1 << 19


class Spool:
    """What outgrows memory goes to a file in the folder ``scratch``. It can be read once."""

    def __init__(self, scratch: Path) -> None:
        self.size = 0
        self._scratch = scratch
        self._held: list[Array] = [np.empty(0, np.uint8)]
        self._path: str | None = None

    def write(self, data: Array) -> None:
        """Append the bytes of a contiguous array."""
        self.size += data.nbytes
        flat = data.reshape(-1).view(np.uint8)
        if self.size <= _HELD_BYTES:
            self._held.append(flat.copy())  # a view would keep all of its base alive
            return
        if not self._path:
            descriptor, self._path = tempfile.mkstemp(dir=self._scratch)
            os.close(descriptor)
        with open(self._path, "ab") as file:
            file.writelines(piece.data for piece in (*self._held, flat))
        self._held = []

    def pieces(self) -> Iterator[Any]:
        """The bytes in order."""
        if not self._path:
            yield np.concatenate(self._held)
            return
        with open(self._path, "rb") as file:
            os.unlink(self._path)
            while piece := file.read(_PIECE_BYTES):
                yield piece

    def array(self, dtype: type[np.generic]) -> Array:
        """All of it as numbers, which are mapped if they are on disk."""
        if not self._path:
            return np.concatenate(self._held).view(dtype)
        mapped = np.memmap(self._path, dtype, "r")
        os.unlink(self._path)
        return np.asarray(mapped)
