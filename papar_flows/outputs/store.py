"""A store: numbered generations of one output, and the link ``current`` to one of them.

It knows no format. What a generation holds, and which files it shares with the one before, is for
the plugin that refreshes it to say. It needs links, so it lies on a file system.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import MANIFEST, Json, Manifest, Role
from papar_flows.storage import commit, locks
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

CURRENT = "current"

_GENERATIONS = "generations"
_HISTORY = 1000


@dataclass(frozen=True)
class Generation:
    """A published generation."""

    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Generation":
        """The one in ``folder``."""
        return cls(folder, manifest.read(locate(folder)))

    def require_whole(self) -> None:
        """Raise unless each file has its size: damage must not be linked into every generation."""
        for file in (file for partition in self.manifest.partitions for file in partition.files):
            path = self.folder / file.name
            if not path.is_file() or path.stat().st_size != file.size:
                raise InputError(f"{path}: the store is damaged here; --rebuild makes it anew")


@dataclass(frozen=True)
class Draft:
    """A generation that is being built. Its folder is for a run to publish, as its output."""

    folder: Path
    number: int

    def link(self, earlier: Generation, names: Iterable[str]) -> None:
        """Share files with an earlier generation."""
        for name in names:
            commit.share(earlier.folder / name, self.folder / name)

    def put(self, name: str, content: bytes, role: Role) -> Json:
        """Write a small file, in place of any that the run wrote; return its entry."""
        (self.folder / name).unlink(missing_ok=True)
        return manifest.add_file(locate(self.folder), name, content, role)


@dataclass(frozen=True)
class Changes:
    """What sets a generation apart from the one before, in records and in bytes."""

    added: int
    removed: int
    moved: int
    bytes_written: int


class Store:
    """Use it in a ``with`` block, which keeps every other writer out."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if (path := locate(folder).resolve().local_path) is None:
            raise ConfigError(f"{folder}: a store must lie on a file system")
        self.folder = path
        self._generations = self.folder / _GENERATIONS

    def __enter__(self) -> "Store":
        names = locate(self.folder).names() if self.folder.is_dir() else []
        if self.folder.is_file() or (
            _GENERATIONS not in names and any(n[0] != "." and n != "lost+found" for n in names)
        ):
            raise ConfigError(f"{self.folder}: this is neither a store nor an empty folder")
        self._is_new = not self.folder.exists()
        self._lock = locks.Lock(self.folder / ".lock", f"{self.folder}: another refresh is running")
        self._discard_drafts()
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_drafts()
        self._lock.release()
        with suppress(OSError):
            if self._is_new:
                self.folder.rmdir()

    def current(self, may_be_gone: bool = False) -> Generation | None:
        """The generation in use. That its folder is gone is an error, unless it ``may_be_gone``."""
        link = self.folder / CURRENT
        if not link.is_symlink() or (may_be_gone and not link.is_dir()):
            return None
        return Generation.at(self.folder / link.readlink())

    def new_draft(self) -> Draft:
        """The next generation, under a name that no process of a dead refresh knows."""
        last = max(self._numbers(), default=0)
        return Draft(self.folder / f".draft-{os.urandom(4).hex()}" / self.folder.name, last + 1)

    def publish(
        self, draft: Draft, content: Mapping[str, Any], changes: Changes, parent: Generation | None
    ) -> Manifest:
        """Give ``draft`` the manifest ``content``, with its place in the store, and make it current."""
        figures = asdict(changes)
        content = {
            **content,
            **manifest.totals(content["partitions"]),
            "generation": draft.number,
            "parent": parent.manifest.generation if parent else None,
            **figures,
            "measures": list(figures),
        }
        line = {key: content[key] for key in ("generation", "created", "records", "imbalance")}
        line |= figures | {"weight": sum(entry["weight"] for entry in content["partitions"])}
        history = [*(parent.manifest.history if parent else ()), line][-_HISTORY:]
        (draft.folder / MANIFEST).unlink(missing_ok=True)
        published = manifest.write({**content, "history": history}, locate(draft.folder))
        commit.move_folder(draft.folder, self._folder_of(draft.number))
        self._switch(draft.number)
        return published

    def roll_back(self) -> Generation | None:
        """Make the current generation's parent current again, if that is kept."""
        current = self.current()
        parent = current.manifest.parent if current else None
        if not parent or not self._folder_of(parent).is_dir():
            return None
        earlier = Generation.at(self._folder_of(parent))
        self._switch(parent)
        return earlier

    def prune(self, keep: int) -> None:
        """Remove all but the current generation and its last ancestors, and those being read."""
        kept: list[Path] = []
        link = self.folder / CURRENT
        folder = self.folder / link.readlink() if link.is_symlink() else None
        while folder and folder.is_dir() and len(kept) < keep:
            kept.append(folder)
            parent = Generation.at(folder).manifest.parent
            folder = self._folder_of(parent) if parent else None
        for folder in set(map(self._folder_of, self._numbers())) - set(kept):
            with suppress(BlockingIOError), locks.held(folder / MANIFEST, shared=False, wait=False):
                commit.retire(folder, self.folder / f".draft-{folder.name}")
        self._discard_drafts()

    def has_seen(self, source: Mapping[str, Any]) -> bool:
        """Whether the last refresh left this very description of its source and settings."""
        with suppress(OSError, ValueError):
            return bool(json.loads((self.folder / ".seen").read_text()) == source)
        return False

    def mark_seen(self, source: Mapping[str, Any]) -> None:
        """Leave that description, so that the next refresh can tell at once that nothing changed."""
        (self.folder / ".seen").write_text(json.dumps(source))

    def _numbers(self) -> list[int]:
        names = locate(self._generations).names() if self._generations.is_dir() else []
        return [int(name) for name in names if re.fullmatch("[0-9]{6}", name)]

    def _folder_of(self, number: int) -> Path:
        return self._generations / f"{number:06d}"

    def _switch(self, number: int) -> None:
        commit.point_link(self.folder / CURRENT, self._folder_of(number).relative_to(self.folder))

    def _discard_drafts(self) -> None:
        commit.discard(self.folder, ".draft-*")


def rollback(store: str | os.PathLike[str]) -> dict[str, Any]:
    """Make the generation before the current one current again; return its manifest."""
    if not Path(store, CURRENT).is_symlink():
        raise InputError(f"{store}: this is not a store")
    with Store(store) as opened:
        if not (earlier := opened.roll_back()):
            raise InputError(f"{store}: no earlier generation is kept")
        return earlier.manifest.content


def output_of(folder: Location) -> Location:
    """An output's own folder; of a store, the generation in use."""
    return folder / CURRENT if (folder / CURRENT / MANIFEST).kind() == "file" else folder


@contextmanager
def held_for_reading(parts: Path) -> Iterator[Path]:
    """The folder of an output, or of a store's current generation, which is not pruned meanwhile."""
    while True:
        folder = (parts / CURRENT if (parts / CURRENT).is_symlink() else parts).resolve()
        with locks.held(folder / MANIFEST, shared=True):
            if folder.exists() or not parts.exists() or not (parts / CURRENT).exists():
                yield folder
                return
