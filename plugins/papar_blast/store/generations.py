"""A store's folder: numbered generations, and the link ``current`` to one of them."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import papar_flows
from papar_flows.api import ConfigError, InputError, files

CURRENT, GENERATIONS = "current", "generations"


class Store:
    """Use it in a ``with`` block, which keeps every other writer out."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._generations = self.folder / GENERATIONS

    def __enter__(self) -> "Store":
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        if self.folder.is_file() or (
            GENERATIONS not in names and any(n[0] != "." and n != "lost+found" for n in names)
        ):
            raise ConfigError(f"{self.folder}: this is neither a store nor an empty folder")
        self._is_new = not self.folder.exists()
        self._lock = files.Lock(self.folder / ".lock", f"{self.folder}: another refresh is running")
        self._discard_drafts()
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_drafts()
        self._lock.release()
        with suppress(OSError):
            if self._is_new:
                self.folder.rmdir()

    def current(self) -> Path | None:
        """The generation in use."""
        link = self.folder / CURRENT
        return self.folder / link.readlink() if link.is_symlink() else None

    def generation(self, number: int) -> Path:
        """Where a generation is, or would be."""
        return self._generations / f"{number:06d}"

    def next_number(self) -> int:
        """A number that no generation has."""
        return max((int(path.name) for path in self._generations.glob("[0-9]" * 6)), default=0) + 1

    def new_draft(self) -> Path:
        """A name to build under, which no process of a dead refresh knows."""
        return self.folder / f".draft-{os.urandom(4).hex()}" / self.folder.name

    def add(self, draft: Path, number: int) -> None:
        """Sync a finished draft, and make it the current generation."""
        files.sync_folder(draft)
        self._generations.mkdir(exist_ok=True)
        draft.rename(self.generation(number))
        files.sync(self._generations)
        self.switch(number)

    def switch(self, number: int) -> None:
        """Point ``current`` at a generation, in one step."""
        link = self.folder / ".current"
        link.unlink(missing_ok=True)
        link.symlink_to(self.generation(number).relative_to(self.folder))
        link.replace(self.folder / CURRENT)
        files.sync(self.folder)

    def prune(self, keep: int) -> None:
        """Remove all but the current generation and its last ancestors, and those being searched."""
        kept: list[Path] = []
        folder = self.current()
        while folder and folder.is_dir() and len(kept) < keep:
            kept.append(folder)
            parent = papar_flows.read_manifest(folder)["parent"]
            folder = self.generation(parent) if parent else None
        for folder in set(self._generations.glob("[0-9]" * 6)) - set(kept):
            with suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                folder.rename(self.folder / f".draft-{folder.name}")  # never half a generation
        self._discard_drafts()

    def _discard_drafts(self) -> None:
        for draft in self.folder.glob(".draft-*"):
            shutil.rmtree(draft, ignore_errors=True)


def rollback(store: str | os.PathLike[str]) -> dict[str, Any]:
    """Make the generation before the current one current again; return its manifest."""
    if not Path(store, CURRENT).is_symlink():
        raise InputError(f"{store}: this is not a store")
    with Store(Path(store)) as opened:
        parent = papar_flows.read_manifest(opened.folder / CURRENT)["parent"]
        if not parent or not opened.generation(parent).is_dir():
            raise InputError(f"{store}: no earlier generation is kept")
        opened.switch(parent)
        return papar_flows.read_manifest(opened.generation(parent))


@contextmanager
def held_for_reading(parts: Path) -> Iterator[Path]:
    """The folder of an output, or of a store's current generation, which is not pruned meanwhile."""
    while True:
        folder = (parts / CURRENT if (parts / CURRENT).is_symlink() else parts).resolve()
        with _locked(folder, fcntl.LOCK_SH):
            if folder.exists() or not parts.exists() or not (parts / CURRENT).exists():
                yield folder
                return


@contextmanager
def _locked(generation: Path, how: int) -> Iterator[None]:
    # NFS grants an exclusive lock only on a file that is open for writing.
    flags = os.O_RDWR if how & fcntl.LOCK_EX else os.O_RDONLY
    try:
        descriptor = os.open(generation / "manifest.json", flags)
    except OSError:
        yield
        return
    try:
        files.lock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
