"""Keeps a rank's columns within its budget: in memory while they fit, and then in mapped files.

A spilled column is an ordinary array, so no operator has a second path for data on disk.
"""

import os
import tempfile
import weakref
from pathlib import Path
from typing import IO

import numpy as np

from papar_flows.api import Array, Column
from papar_flows.engine import disk, wire
from papar_flows.engine.mapping import Region
from papar_flows.engine.meter import Meter

# A segment is a nameless file, whose disk space returns when the last column in it is dropped.
_SEGMENT_BYTES = 64 << 20
_SMALL_TABLE = 1 << 12


class Store:
    """Counts the columns that are kept, for as long as anything refers to them."""

    def __init__(self, limit: int, folder: Path, meter: Meter) -> None:
        self.held = 0
        self._limit = limit
        self.folder = folder
        self._meter = meter
        self._known: weakref.WeakValueDictionary[int, Column] = weakref.WeakValueDictionary()
        self._file: IO[bytes] | None = None
        self._segment: Array = np.empty(0, np.uint8)
        self._used = 0

    def keep(self, column: Column) -> Column:
        """``column``, or an equal one on disk."""
        owner = _owner(column)
        if id(owner) in self._known or isinstance(getattr(owner, "base", None), Region):
            return column
        kind, buffer = wire.encode_column(column)
        if self.held + len(buffer) > self._limit:
            buffer = self._spill(buffer)
        else:
            if _owner(buffer).nbytes > len(buffer):
                buffer = buffer.copy()  # a view would hold on to more than it is charged for
            self._charge(_owner(buffer))
        kept = wire.decode_column(kind, buffer)
        self._known[id(_owner(kept))] = _owner(kept)
        return kept

    def table(self, size: int) -> Array:
        """Writable zeros. They may use the half of the budget that columns leave."""
        if size < _SMALL_TABLE or self.held + size <= self._limit * 3 // 2:
            table = np.zeros(size, np.uint8)
            self._charge(table)
        else:
            with disk.writing(self.folder), tempfile.TemporaryFile(dir=self.folder) as file:
                os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS
                region = Region(size, writable=True)
                region.place(0, file.fileno(), size)
            self._meter.counts["bytes_spilled"] += size
            table = region.array()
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
        with self._meter.phase("writing"), disk.writing(self.folder):
            if self._file is None or self._used + len(buffer) > len(self._segment):
                self._file = self._start_segment(max(_SEGMENT_BYTES, len(buffer)))
            start = self._used
            # Written, not stored through the map: there a full disk would be a SIGBUS.
            stop = disk.write_at(self._file.fileno(), buffer, start)
        self._used = disk.aligned(stop)
        self._meter.counts["bytes_spilled"] += len(buffer)
        return self._segment[start:stop]

    def _start_segment(self, size: int) -> IO[bytes]:
        self.close()
        file = tempfile.TemporaryFile(dir=self.folder, prefix="spill-")  # noqa: SIM115
        region = Region(size)
        region.place(0, file.fileno(), size)
        self._segment, self._used = region.array(), 0
        return file


def _owner(column: Column) -> Column:
    while isinstance(column, np.ndarray) and isinstance(column.base, np.ndarray):
        column = column.base
    return column
