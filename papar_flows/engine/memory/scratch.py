"""Room for bytes that are written once, in any order."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from papar_flows.api import Array
from papar_flows.storage import disk


@dataclass(frozen=True, eq=False)
class Scratch:
    """``array`` shows what has been written: in memory, or else in a nameless ``file``."""

    array: Array
    file: IO[bytes] | None
    folder: Path

    def write(self, data: Array, at: int) -> None:
        """Put ``data`` at an offset."""
        if self.file is None:
            self.array[at : at + len(data)] = data
        else:
            with disk.writing(self.folder):
                disk.write_at(self.file.fileno(), data, at)

    def close(self) -> None:
        """Stop writing. The space returns when ``array`` is dropped."""
        if self.file:
            self.file.close()
