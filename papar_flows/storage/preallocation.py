"""Reserves a file's blocks before they are written, where that is quicker.

ext4 otherwise accounts for each block as it is written, which is a quarter of a write's time.
"""

import io
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from papar_flows.storage.mounts import file_system

_LEAST_STEP, _MOST_STEP = 1 << 20, 8 << 20
_STEP_SHARE = 8
# Blocks that some files will not use must not make the disk full for another.
_LEFT_FREE = 4 << 30


def create(path: Path) -> BinaryIO:
    """A new file, to write from start to end. While it is open, it may seem an eighth longer."""
    return io.BufferedWriter(_Growing(path, "x"))


def _allocate(descriptor: int, start: int, stop: int) -> None:
    with suppress(OSError):  # if there is no room, the write will say so
        disk = os.fstatvfs(descriptor)
        if disk.f_bavail * disk.f_frsize > stop - start + _LEFT_FREE:
            os.posix_fallocate(descriptor, start, stop - start)


class _Growing(io.FileIO):
    _written = _reserved = 0

    def write(self, data: Any, /) -> int:
        end = self._written + len(data)
        step = min(self._written // _STEP_SHARE, _MOST_STEP)
        if end > self._reserved and step >= _LEAST_STEP and self._gains:
            self._reserved = end + step
            _allocate(self.fileno(), self._written, self._reserved)
        count = super().write(data)
        self._written += count
        return count

    def close(self) -> None:
        try:
            if not self.closed and self._reserved > self._written:
                self.truncate(self._written)
        finally:
            super().close()

    @cached_property
    def _gains(self) -> bool:
        return file_system(os.fstat(self.fileno()).st_dev) == "ext4"
