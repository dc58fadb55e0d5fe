"""Keeps a rank's columns within its budget: in memory while they fit, and then in mapped files.

A spilled column is an ordinary array, so no operator has a second path for data on disk.
"""

import weakref
from bisect import bisect, bisect_left, insort
from pathlib import Path
from typing import IO

import numpy as np

from papar_flows.api import Array, Column
from papar_flows.engine import serialization
from papar_flows.engine.memory.scratch import Scratch, SpilledScratch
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
        self._charged: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
        self._extents: list[tuple[int, int]] = []
        """The addresses of what is charged or spilled, in order: Arrow tells no other owner."""
        self._freed: list[tuple[int, int]] = []
        self._file: IO[bytes] | None = None
        self._segment: Array = np.empty(0, np.uint8)
        self._used = 0

    def hold_or_spill(self, column: Column) -> Column:
        """``column``, or an equal one on disk."""
        if self._is_held(column):
            return column
        kind, buffer = serialization.encode_column(column)
        if self.held + (room := disk.aligned(len(buffer))) > self._limit:
            buffer = self._spill(buffer)
        else:
            if _owner(buffer).nbytes > room:
                buffer = buffer.copy()  # a view would hold on to more than it is charged for
            self._charge(_owner(buffer))
        return serialization.decode_column(kind, buffer)

    def zeros(self, size: int) -> Array:
        """Writable zeros. They may use the half of the budget that columns leave."""
        if size < _SMALL_TABLE or self.held + size <= self._limit * 3 // 2:
            table = np.zeros(size, np.uint8)
            self._charge(table)
        else:
            with disk.writing(self._folder):
                table = map_zeros(self._folder, size)
            self._meter.counts["bytes_spilled"] += size
        return table

    def scratch(self, size: int) -> Scratch:
        """Room for ``size`` bytes: in memory if they fit."""
        if self.held + size > self._limit:
            self._meter.counts["bytes_spilled"] += size
            return SpilledScratch(size, self._folder)
        self._charge(room := np.empty(size, np.uint8))
        return Scratch(room)

    def close(self) -> None:
        """Stop writing to the current segment. Spilled columns stay valid."""
        if self._file:
            self._file.close()

    def _is_held(self, column: Column) -> bool:
        if isinstance(column, np.ndarray):
            return id(owner := _owner(column)) in self._charged or isinstance(owner.base, Region)
        addresses = (buffer.address for buffer in column.buffers() if buffer)
        self._forget_freed()
        before = ((at, bisect(self._extents, (at + 1,)) - 1) for at in addresses)
        return all(i >= 0 and at < self._extents[i][1] for at, i in before)

    def _charge(self, block: Array) -> None:
        self.held += block.nbytes
        self._charged[id(block)] = block
        self._note(block, block.nbytes)

    def _note(self, block: Array, charged: int) -> None:
        self._forget_freed()
        extent = block.ctypes.data, block.ctypes.data + block.nbytes
        insort(self._extents, extent)
        weakref.finalize(block, self._release, extent, charged).atexit = False

    def _release(self, extent: tuple[int, int], charged: int) -> None:
        self.held -= charged
        self._freed.append(extent)  # this may interrupt a search of the extents

    def _forget_freed(self) -> None:
        while self._freed:
            del self._extents[bisect_left(self._extents, self._freed.pop())]

    def _spill(self, buffer: Array) -> Array:
        with self._meter.phase("writing"), disk.writing(self._folder):
            if self._file is None or self._used + len(buffer) > len(self._segment):
                self.close()
                size = max(_SEGMENT_BYTES, len(buffer))
                (self._file, self._segment), self._used = map_temporary(self._folder, size), 0
                self._note(_owner(self._segment), 0)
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
