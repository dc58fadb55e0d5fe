"""Vertices' ids as NumPy holds them without pickles, and the numbers of ids from outside the graph."""

from typing import Any

import numpy as np

from papar_flows.api import Array, Column, columns, text
from papar_operators import Dictionary

UNKNOWN = -1


def as_array(ids: Column) -> Array:
    """Integers, as int64 where they fit; or names, as Unicode."""
    if not columns.is_text(ids) or isinstance(ids, np.ndarray):
        numbers = np.asarray(ids)
        return numbers.astype(np.int64) if numbers.max(initial=0) < 1 << 63 else numbers
    width = int(np.diff(columns.text_buffers(ids)[0]).max(initial=1))
    return np.strings.decode(columns.text_as_fixed(ids, width), "utf-8", "surrogateescape")


def shown(ids: Column, place: int) -> str:
    """One of them, for a message."""
    return text.shown(columns.as_text(columns.take(ids, np.array([place])))[0].as_py())


class Lookup:
    """Finds ids among a graph's. The number 7 and the text ``7`` are the same id."""

    def __init__(self, ids: Column) -> None:
        self._ids = ids
        self._names: Dictionary | None = None

    def numbers(self, keys: Any) -> Array:
        """Each key's place among the ids, or ``UNKNOWN``."""
        ids = self._ids
        if all(isinstance(c, np.ndarray) and c.dtype.kind in "iu" for c in (ids, keys)):
            # Modulo 64 bits they compare exactly, whichever of them is signed.
            ids, alike = np.asarray(ids), np.asarray(keys).astype(ids.dtype)
            places = np.minimum(np.searchsorted(ids, alike), len(ids) - 1)
            return np.where((ids[places] == alike) & ((alike < 0) == (keys < 0)), places, UNKNOWN)
        if self._names is None:
            self._names = Dictionary()
            self._names.number(*columns.text_buffers(columns.as_text(ids))[::-1])
        found = self._names.number(*columns.text_buffers(columns.as_text(keys))[::-1])
        return np.where(found < len(ids), found.astype(np.int64), UNKNOWN)
