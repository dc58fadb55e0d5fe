"""Saves standard input and pipes as files, which ranks can map and read twice."""

import os
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from papar_flows.base.errors import InputError, PaparError
from papar_flows.base.frozen import frozen
from papar_flows.storage import disk
from papar_flows.storage.disk import reading
from papar_flows.storage.local import LocalFile
from papar_flows.storage.location import Location
from papar_flows.storage.locks import Lock
from papar_flows.storage.schemes import locate

STANDARD_INPUT = "-"

Producer = Callable[[BinaryIO], None]
"""Writes an input to the file that it is given."""


@frozen
class Spooled(LocalFile):
    """The copy of a stream."""

    name_shown: str = ""


def is_stream(name: str) -> bool:
    """Whether it can be read only once, or only by this process."""
    if name == STANDARD_INPUT and not os.path.lexists(name):
        return True
    with suppress(OSError, ValueError):
        mode = os.stat(name).st_mode
        is_own = name.startswith(("/dev/stdin", "/dev/fd/")) and not os.path.exists(
            os.path.realpath(name)
        )
        return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or is_own
    return False


class Spool(ExitStack):
    """The copies lie beside the output's work folder until the ``with`` block ends.

    A dead run's are removed by the next that spools for that output.
    """

    def __init__(
        self,
        work_dir: str | None = None,
        check: Callable[[Location], object] = lambda _: None,
        producers: Mapping[str, Producer] = {},
    ) -> None:
        """``check`` may refuse an output before a stream is used up. ``producers`` are inputs by name."""
        super().__init__()
        self._work_dir, self._check, self._producers = work_dir, check, producers
        self._folder: Path | None = None
        self._copies: list[Spooled] = []

    def locate(self, name: str, output: Location | None = None) -> Location:
        """An input's location, or that of its copy."""
        if name not in self._producers and not is_stream(name):
            return locate(name)
        self._folder = self._folder or self._make_folder(output)
        shown = "standard input" if name == STANDARD_INPUT else name
        path = self._folder / str(len(self._copies) + 1)
        with ExitStack() as stack:
            produce = self._producers.get(name) or _copier(stack, name, shown)
            with disk.writing(f"{self._folder} (saving {shown})"), path.open("wb") as copy:
                produce(copy)
        self._copies.append(Spooled(str(path), shown))
        return self._copies[-1]

    def path_of(self, name: str) -> str:
        """An input's name, or that of its copy, for runs of their own to read."""
        return str(self.locate(name)) if is_stream(name) else name

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        """An error about a copy names its stream."""
        if isinstance(error, PaparError):
            for copy in self._copies:
                error.args = (str(error).replace(f"{copy}:", f"{copy.name_shown}:"),)
        return super().__exit__(kind, error, traceback)

    def _make_folder(self, output: Location | None) -> Path:
        if output is None:
            import tempfile

            return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="papar-")))
        self._check(output := output.resolve())
        beside = output.scratch(self._work_dir)[-1 if self._work_dir else 0]
        folder = beside.with_name(f".{beside.name.lstrip('.')}-input")
        with disk.writing(folder.parent):
            self.callback(_remove_if_empty, folder)
            self.callback(
                Lock(folder / "lock", f"{output}: another run is writing this output").release
            )
            disk.make_private_folder(copies := folder / "copies")
        self.callback(shutil.rmtree, copies, ignore_errors=True)
        return copies


def _copier(stack: ExitStack, name: str, shown: str) -> Producer:
    with reading(shown):
        descriptor = os.dup(0) if name == STANDARD_INPUT else os.open(name, os.O_RDONLY)
    source = stack.enter_context(os.fdopen(descriptor, "rb"))
    if source.isatty():
        raise InputError(f"{shown}: this is a terminal; pipe the data in, or name a file")
    return lambda copy: shutil.copyfileobj(source, copy, 1 << 20)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
