"""What a store remembers between refreshes, so that it need read neither its source nor itself.

It is only a cache: without it the next refresh reads both, and comes to the same result.
"""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from papar_flows.outputs import verifying
from papar_flows.outputs.generations import LEDGER, Generation
from papar_flows.outputs.manifest import FileEntry, Json
from papar_flows.storage.schemes import locate

_CHECKED = "checked"
_CTIME = -1
_CLOCK_TICK_NS = 10_000_000


class Ledger:
    """The last refresh's source and settings, and each file's stamp from when it was known whole."""

    def __init__(self, store: Path) -> None:
        self._path = store / LEDGER
        self._saved: Json = {}
        with suppress(OSError, ValueError, TypeError):
            self._saved = {**json.loads(self._path.read_bytes())}
        self.source: Json = {k: v for k, v in self._saved.items() if k != _CHECKED}
        checked = self._saved.get(_CHECKED)
        self._stamps: dict[str, list[Any]] = dict(checked) if isinstance(checked, dict) else {}

    def damage(self, generation: Generation, is_being_linked: bool = False) -> dict[str, str]:
        """What is wrong with each file that is not whole. Only those with a new stamp are read.

        While another process links the files, a new ctime alone is no reason to read one.
        """
        end = _CTIME if is_being_linked else None
        folder, files = generation.folder, generation.files
        stamps = {name: _stamp(folder, file) for name, file in files.items()}
        doubtful = [
            files[name]
            for name, stamp in stamps.items()
            if not stamp or stamp[:end] != self._stamps.get(name, [])[:end]
        ]
        problems = verifying.damaged_files(locate(folder), doubtful)
        self._stamps = {name: stamp for name, stamp in stamps.items() if name not in problems}
        return problems

    def forget(self) -> None:
        """Know no file to be whole."""
        self._stamps = {}

    def trust(self, folder: Path, files: Iterable[FileEntry]) -> None:
        """Note files that have just been written."""
        self._stamps |= {file.name: _stamp(folder, file) for file in files}

    @contextmanager
    def relinking(self, folder: Path, files: Iterable[FileEntry]) -> Iterator[None]:
        """Inside, these files gain or lose names, which moves their ctime and means no harm."""
        whole = [file for file in files if _stamp(folder, file) == self._stamps.get(file.name)]
        yield
        for file in whole:
            stamp = _stamp(folder, file)
            if stamp[:_CTIME] == self._stamps[file.name][:_CTIME]:
                self._stamps[file.name] = stamp

    def save(self) -> None:
        """Write it, if it has changed and there is room."""
        content = {**self.source, _CHECKED: self._stamps}
        if content == self._saved:
            return
        with suppress(OSError):
            self._path.unlink(missing_ok=True)  # a copy of the store may share it
            self._path.write_text(json.dumps(content))
        # A write within the same tick of the kernel's clock would leave a stamp as it is.
        newest = max((stamp[_CTIME] for stamp in self._stamps.values() if stamp), default=0)
        if 0 < (rest := newest + _CLOCK_TICK_NS - time.time_ns()) <= _CLOCK_TICK_NS:
            time.sleep(rest / 1e9)


def _stamp(folder: Path, file: FileEntry) -> list[Any]:
    try:
        status = (folder / file.name).stat()
    except OSError:
        return []
    return [file.checksum, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
