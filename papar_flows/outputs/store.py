"""A store: numbered generations of one output, and the link ``current`` to one of them.

It knows no format. What a generation holds, and which files it shares with the one before, is for
the plugin that refreshes it to say. It needs links, so it lies on a file system.
"""

import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.frozen import frozen
from papar_flows.outputs import generations, holds, manifest, ownership
from papar_flows.outputs.generations import CURRENT as CURRENT
from papar_flows.outputs.generations import GENERATIONS, number_in_use
from papar_flows.outputs.generations import Generation as Generation
from papar_flows.outputs.ledger import Ledger
from papar_flows.outputs.manifest import MANIFEST, Json, Manifest, Role
from papar_flows.outputs.ownership import LOCK
from papar_flows.storage import commit, locks
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

_HISTORY = 1000


@frozen
class Draft:
    """A generation that is being built. Its folder is for a run to publish, as its output."""

    folder: Path
    number: int
    ledger: Ledger
    linked: set[str]

    def link(self, earlier: Generation, names: Iterable[str]) -> None:
        """Share files with an earlier generation."""
        files = [earlier.files[name] for name in names]
        with self.ledger.relinking(earlier.folder, files):
            for file in files:
                (self.folder / file.name).hardlink_to(earlier.folder / file.name)
                self.linked.add(file.name)

    def put(self, name: str, content: bytes, role: Role) -> Json:
        """Write a small file, in place of any that the run wrote; return its entry."""
        (self.folder / name).unlink(missing_ok=True)
        return manifest.add_file(locate(self.folder), name, content, role)

    def copy(self, file: Path, role: Role, earlier: Generation | None) -> Json:
        """Take in a file from outside, sharing any copy that ``earlier`` lists; return its entry."""
        target = self.folder / file.name
        if earlier and earlier.has_copy_of(file):
            self.link(earlier, [file.name])
            size, checksum = earlier.files[file.name].size, earlier.files[file.name].checksum
        else:
            size, checksum = manifest.size_and_checksum(locate(shutil.copyfile(file, target)))
        return {"name": file.name, "bytes": size, "checksum": checksum, "role": role}


@frozen
class Changes:
    """What sets a generation apart from the one before, in records and in bytes."""

    added: int
    removed: int
    moved: int
    bytes_written: int


class Store:
    """Use it in a ``with`` block, which keeps every other writer out.

    It removes only files that it wrote, and none of the real paths in ``reads``.
    """

    _WRITER = "refresh"

    def __init__(self, folder: str | os.PathLike[str], reads: Iterable[str] = ()) -> None:
        if (path := locate(folder).resolve().local_path) is None:
            raise ConfigError(f"{folder}: a store must lie on a file system")
        self.folder = path
        self._link = path / CURRENT
        self._reads = [Path(read) for read in reads if read.startswith(f"{path}{os.sep}")]
        self._warnings: list[str] = []

    def __enter__(self) -> "Store":
        self.require_ours()
        self._is_new = not self.folder.exists()
        busy = f"{self.folder}: another {self._WRITER} is running"
        self._lock = locks.Lock(self.folder / LOCK, busy)
        self._ledger = Ledger(self.folder)
        self._discard_drafts()
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_drafts()
        with suppress(OSError):
            ownership.record_made(self.folder)
        if self._link.is_symlink():
            self._ledger.save()
        self._lock.release()
        with suppress(OSError):
            if self._is_new:
                self.folder.rmdir()

    def in_use(self) -> Generation | None:
        """The generation that ``current`` stands for, if its manifest is whole."""
        number = number_in_use(self.folder)
        if number is not None and (generation := Generation.find(self._folder_of(number))):
            return generation
        return Generation.find(self._link) if ownership.is_copied(self.folder) else None

    def newest(self) -> Generation | None:
        """The last generation whose manifest is whole."""
        folders = generations.numbered_folders(self.folder).values()
        return next(filter(None, map(Generation.find, folders)), None)

    def current(self) -> Generation | None:
        """The generation in use; if that is lost, the newest, with a warning."""
        if generation := self.in_use():
            return generation
        number, folders = number_in_use(self.folder), generations.numbered_folders(self.folder)
        newest = self.newest()
        if number or folders:
            lost = f"{folders[number] / MANIFEST} is damaged" if number in folders else ""
            then = f"going on from {newest.folder}" if newest else "writing everything anew"
            self.warn(f"{lost or f'{self._link} leads to no generation'}; {then}")
        return newest

    @property
    def hold(self) -> int | None:
        """The generation at which the store is held, which a refresh must then leave in use.

        It may be read outside the ``with`` block. It is 0 if damage has left no trace of the number.
        """
        recorded = holds.recorded(self.folder)
        return None if recorded is None else number_in_use(self.folder) or recorded

    def damage(self, generation: Generation) -> dict[str, str]:
        """What is wrong with each of its files that is not whole, by name.

        A file is read only if it has been touched since it was last known to be whole.
        """
        return self._ledger.damage(generation)

    def is_read(self, folder: Path) -> bool:
        """Whether one of ``reads`` lies in a folder of the store."""
        return any(read.is_relative_to(folder) for read in self._reads)

    def warn(self, text: str) -> None:
        """Log a warning, which the next generation's manifest will have too."""
        self._warnings.append(text)
        logging.getLogger("papar_flows").warning("%s", text)

    def new_draft(self) -> Draft:
        """The next generation, under a name that no process of a dead refresh knows."""
        last = max([number_in_use(self.folder) or 0, *generations.numbered_folders(self.folder)])
        return Draft(self._new_draft_folder(), last + 1, self._ledger, set())

    def publish(
        self, draft: Draft, content: Mapping[str, Any], changes: Changes, parent: Generation | None
    ) -> Manifest:
        """Give ``draft`` the manifest ``content``, with its place in the store, and make it current."""
        figures = asdict(changes)
        warnings = list(dict.fromkeys([*self._warnings, *content.get("warnings", ())]))
        content = {
            **content,
            **manifest.totals(content["partitions"]),
            "generation": draft.number,
            "parent": parent.manifest.generation if parent else None,
            **figures,
            "measures": [*figures, *content.get("measures", ())],
            **({"warnings": warnings} if warnings else {}),
        }
        line = {key: content[key] for key in ("generation", "created", "records", "imbalance")}
        line |= figures | {"weight": sum(entry["weight"] for entry in content["partitions"])}
        history = [*(parent.manifest.history if parent else ()), line][-_HISTORY:]
        (draft.folder / MANIFEST).unlink(missing_ok=True)
        published = manifest.write({**content, "history": history}, locate(draft.folder))
        written = (file for name, file in published.files().items() if name not in draft.linked)
        self._ledger.trust(draft.folder, written)
        self._put_in_place(draft.folder, self._folder_of(draft.number))
        self.use(Generation(self._folder_of(draft.number), published))
        return published

    def use(self, generation: Generation) -> None:
        """Make a generation the current one, unless it is."""
        target = generation.folder.relative_to(self.folder)
        if target.name == CURRENT or (self._link.is_symlink() and self._link.readlink() == target):
            return
        if ownership.is_copied(self.folder):
            number = number_in_use(self.folder)
            if number and not os.path.lexists(self._folder_of(number)):  # it is the only copy
                self._link.rename(self._folder_of(number))
            else:
                commit.set_aside(self._link, self._new_draft_folder())
        commit.point_link(self._link, target)

    def prune(self, keep: int) -> None:
        """Remove all but the current generation and its last ancestors, and those being read."""
        folders = generations.numbered_folders(self.folder)
        if len(folders) < 2 or not (current := Generation.find(self._link)):
            return
        kept = self._kept(current, keep)
        if not (old := [folder for number, folder in folders.items() if number not in kept]):
            return
        files = current.files
        with self._ledger.relinking(current.folder, files.values()):
            for folder in old:
                if folder.is_dir() and not folder.is_symlink() and not self.is_read(folder):
                    with suppress(BlockingIOError):
                        self._remove(folder, files)

    @property
    def last_seen(self) -> Mapping[str, Any]:
        """The description of its source and settings that the last refresh left, or nothing."""
        return self._ledger.source

    def mark_seen(self, source: Mapping[str, Any]) -> None:
        """Leave that description, so that the next refresh can tell at once that nothing changed."""
        self._ledger.source = dict(source)

    def require_ours(self) -> None:
        """Raise unless the folder is a store, or may become one."""
        if generations.is_synced(self.folder):
            raise ConfigError(
                f"{self.folder}: this is a copy, which only papar store sync changes; "
                "name the store that it follows"
            )
        ownership.require_store(self.folder, self.is_read)

    def _kept(self, current: Generation, keep: int) -> Collection[int | None]:
        """Also those that a rollback has left behind, until a newer one is made."""
        later = (n for n in generations.numbered_folders(self.folder) if n > current.lineage[0])
        return [*current.lineage[:keep], *later]

    def _put_in_place(self, draft: Path, folder: Path) -> None:
        ownership.record_made(self.folder, folder)
        commit.move_folder(draft, folder)

    def _remove(self, folder: Path, usual: Iterable[str]) -> None:
        if not ownership.is_made(folder):
            return
        with locks.held(folder / MANIFEST, shared=False, wait=False):
            ours = ownership.own_files(folder, usual)
            if ours == set(os.listdir(folder)):
                commit.set_aside(folder, draft := self._new_draft_folder())
                shutil.rmtree(draft.parent, ignore_errors=True)
                return
            # The manifest goes last: it is how the next refresh would know the rest.
            for name in sorted(ours, key=MANIFEST.__eq__):
                (folder / name).unlink()
            ownership.give_up(folder)
            if ours:
                self.warn(f"{folder}: the generation is removed, but other files in it stay")

    def _folder_of(self, number: int) -> Path:
        return self.folder / GENERATIONS / f"{number:06d}"

    def _new_draft_folder(self) -> Path:
        return self.folder / f".draft-{os.urandom(4).hex()}" / self.folder.name

    def _discard_drafts(self) -> None:
        for draft in filter(ownership.is_draft, list(self.folder.iterdir())):
            shutil.rmtree(draft, ignore_errors=True)


def output_of(folder: Location) -> Location:
    """An output's own folder; of a store, the generation in use."""
    return folder / CURRENT if (folder / CURRENT / MANIFEST).kind() == "file" else folder


@contextmanager
def held_for_reading(parts: Path, generation: int | None = None) -> Iterator[Path]:
    """The folder of an output, or of a store's generation, which is not pruned meanwhile.

    That is the current one, unless a number is given.
    """
    while True:
        is_store = (parts / CURRENT).is_symlink() or (parts / CURRENT / MANIFEST).is_file()
        folder = (parts / CURRENT if is_store else parts).resolve()
        if generation is not None:
            folder = _folder_of_generation(parts, folder, generation)
        with locks.held(folder / MANIFEST, shared=True):
            if folder.exists() or not parts.exists() or not (parts / CURRENT).exists():
                yield folder
                return


def _folder_of_generation(parts: Path, current: Path, number: int) -> Path:
    """By the manifests, since the folders of a copy have numbers of their own."""
    kept = set()
    for folder in (current, *generations.numbered_folders(parts).values()):
        if generation := Generation.find(folder):
            if generation.manifest.generation == number:
                return folder.resolve()
            kept.add(generation.manifest.generation or 0)
    others = f"it keeps {', '.join(map(str, sorted(kept)))}" if kept else "it is not a store"
    raise InputError(f"{parts}: there is no generation {number}; {others}")
