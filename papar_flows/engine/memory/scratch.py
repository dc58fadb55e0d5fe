"""Room for bytes that are written once, in any order, and then read from front to back."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from papar_flows.api import Array
from papar_flows.storage import disk
from papar_flows.storage.mapping import ANY_PAGE, Region

_MOST_FILES = 16


class Scratch:
    """In memory. ``array`` shows what has been written."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def write(self, data: Array, at: int) -> None:
        """Put ``data`` at an offset."""
        self.array[at : at + len(data)] = data

    def close(self) -> None:
        """Stop writing. The space returns when ``array`` is dropped."""

    def discard_before(self, end: int) -> None:
        """Let the space before an offset return sooner. Those bytes must not be read again."""


class SpilledScratch(Scratch):
    """In nameless files that are mapped side by side.

    Dropping a file drops its dirty pages, whereas punching a hole in one large file may write them
    out first. No blocks are reserved, so that such pages leave the disk nothing to free.
    """

    def __init__(self, size: int, folder: Path) -> None:
        self._folder, self._discarded = folder, 0
        self._step = max(ANY_PAGE, 1 << ((size - 1) // _MOST_FILES).bit_length())
        self._descriptors: list[int] = []
        with disk.writing(folder), ExitStack() as files:
            self._region = Region(size)
            for at in range(0, size, self._step):
                file = files.enter_context(tempfile.TemporaryFile(dir=folder, prefix="spill-"))
                self._descriptors.append(file.fileno())
                self._region.place(at, file.fileno(), min(self._step, size - at))
            self._files = files.pop_all()
        super().__init__(self._region.array())

    def write(self, data: Array, at: int) -> None:
        with disk.writing(self._folder):
            while len(data):
                number, offset = divmod(at, self._step)
                part = data[: self._step - offset]
                disk.write_at(self._descriptors[number], part, offset)
                data, at = data[len(part) :], at + len(part)

    def close(self) -> None:
        self._files.close()

    def discard_before(self, end: int) -> None:
        end -= end % self._step
        if end > self._discarded:
            self._region.withdraw(self._discarded, end - self._discarded)
            self._discarded = end
