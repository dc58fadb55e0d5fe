"""Keeps a rank's columns within its budget: in memory while they fit, and then in mapped files.

A spilled column is an ordinary array, so no operator has a second path for data on disk.
"""

import weakref
from pathlib import Path
from typing import IO

import numpy as np

from papar_flows.api import Array, Column
from papar_flows.engine import serialization
from papar_flows.engine.meter import Meter
from papar_flows.storage import disk
from papar_flows.storage.mapping import Region, map_temporary, map_zeros

# A segment is a nameless file, whose disk space returns when the last column in it is dropped.
_SEGMENT_BYTES = 64 << 20
_SMALL_TABLE = 1 << 12


class ColumnPool:
    """Counts the columns that are kept, for as long as anything refers to them."""

    def __init__(self, limit: int, folder: Path, meter: Meter) -> None:
        self.held = 0
        self._limit = limit
        self._folder = folder
        self._meter = meter
        self._known: weakref.WeakValueDictionary[int, Column] = weakref.WeakValueDictionary()
        self._file: IO[bytes] | None = None
        self._segment: Array = np.empty(0, np.uint8)
        self._used = 0

    def hold_or_spill(self, column: Column) -> Column:
        """``column``, or an equal one on disk."""
        owner = _owner(column)
        if id(owner) in self._known or isinstance(getattr(owner, "base", None), Region):
            return column
        kind, buffer = serialization.encode_column(column)
        if self.held + len(buffer) > self._limit:
            buffer = self._spill(buffer)
        else:
            if _owner(buffer).nbytes > len(buffer):
                buffer = buffer.copy()  # a view would hold on to more than it is charged for
            self._charge(_owner(buffer))
        kept = serialization.decode_column(kind, buffer)
        self._known[id(_owner(kept))] = _owner(kept)
        return kept

    def zeros(self, size: int) -> Array:
        """Writable zeros. They may use the half of the budget that columns leave."""
        if size < _SMALL_TABLE or self.held + size <= self._limit * 3 // 2:
            table = np.zeros(size, np.uint8)
            self._charge(table)
        else:
            with disk.writing(self._folder):
                table = map_zeros(self._folder, size)
            self._meter.counts["bytes_spilled"] += size
        self._known[id(table)] = table
        return table

    def close(self) -> None:
        """Stop writing to the current segment. Spilled columns stay valid."""
        if self._file:
            self._file.close()

    def _charge(self, array: Array) -> None:
        self.held += array.nbytes
        weakref.finalize(array, self._release, array.nbytes).atexit = False

    def _release(self, size: int) -> None:
        self.held -= size

    def _spill(self, buffer: Array) -> Array:
        with self._meter.phase("writing"), disk.writing(self._folder):
            if self._file is None or self._used + len(buffer) > len(self._segment):
                self.close()
                size = max(_SEGMENT_BYTES, len(buffer))
                (self._file, self._segment), self._used = map_temporary(self._folder, size), 0
            start = self._used
            # Written, not stored through the map: there a full disk would be a SIGBUS.
            stop = disk.write_at(self._file.fileno(), buffer, start)
        self._used = disk.aligned(stop)
        self._meter.counts["bytes_spilled"] += len(buffer)
        return self._segment[start:stop]


def _owner(column: Column) -> Column:
    while isinstance(column, np.ndarray) and isinstance(column.base, np.ndarray):
        column = column.base
    return column
