"""Room for bytes that are written once, in any order, and then read from front to back."""

import threading
from pathlib import Path
from typing import IO

from papar_flows.api import Array
from papar_flows.storage import disk
from papar_flows.storage.mapping import punch_hole


class Scratch:
    """``array`` shows what has been written: in memory, or else in a nameless ``file``."""

    def __init__(self, array: Array, file: IO[bytes] | None, folder: Path) -> None:
        self.array, self._file, self._folder = array, file, folder
        self._discarded = 0
        self._discarding: threading.Thread | None = None

    def write(self, data: Array, at: int) -> None:
        """Put ``data`` at an offset."""
        if self._file is None:
            self.array[at : at + len(data)] = data
        else:
            with disk.writing(self._folder):
                disk.write_at(self._file.fileno(), data, at)

    def discard(self, stop: int) -> None:
        """Begin to return the disk space of the bytes before ``stop``, which takes a while."""
        if self._file and stop > self._discarded:
            self._join()
            hole = self._file.fileno(), self._discarded, stop
            self._discarding = threading.Thread(target=punch_hole, args=hole, daemon=True)
            self._discarding.start()
            self._discarded = stop

    def close(self) -> None:
        """The rest of the space returns when ``array`` is dropped."""
        self._join()
        if self._file:
            self._file.close()

    def _join(self) -> None:
        if self._discarding:
            self._discarding.join()
