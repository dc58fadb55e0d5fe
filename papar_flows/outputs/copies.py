"""A copy: some or all partitions of a store's current generation, in a folder laid out as a store.

Its folders have numbers of their own, which only rise. A store's recur, after a rollback or when it
is made anew, and a search may still be reading the folder that had the number before.
"""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from papar_flows.base.errors import ConfigError
from papar_flows.base.printing import first_of
from papar_flows.outputs import generations, manifest, ownership, shares, verifying
from papar_flows.outputs.generations import ARRIVALS, MIRROR, Generation, number_in_use
from papar_flows.outputs.manifest import SYNCED, FileEntry, Manifest
from papar_flows.outputs.store import Store
from papar_flows.outputs.transfer import Arrivals, content_name
from papar_flows.storage import readers
from papar_flows.storage.disk import writing
from papar_flows.storage.schemes import locate


class Copy(Store):
    """Use it in a ``with`` block, which keeps every other sync out."""

    _WRITER = "sync"

    def __enter__(self) -> "Copy":
        with writing(self.folder):
            super().__enter__()
        return self

    def follow(
        self, source: Generation, partitions: Sequence[int], keep: int, verify: bool
    ) -> list[FileEntry] | None:
        """Make these partitions of ``source`` current. Returns the files that had to be copied.

        None means that they were current and whole already.
        """
        with writing(self.folder):
            (self.folder / ARRIVALS).mkdir(exist_ok=True)
        current = Generation.find(self._link)
        whole = self._whole_files(current, verify) if current else {}
        if current and self._has(current, whole, source, partitions):
            Arrivals(self.folder / ARRIVALS, wanted=()).clear()
            self.prune(keep)
            return None
        folders = generations.numbered_folders(self.folder)
        previous = number_in_use(self.folder) or max(folders, default=None)
        content = shares.copied(source.manifest, partitions, previous)
        files = Manifest.parse(content).files()
        at_hand = {content_name(file): self._link / file.name for file in whole.values()}
        arrivals = Arrivals(
            self.folder / ARRIVALS, (f for f in files.values() if content_name(f) not in at_hand)
        )
        self._adopt_older(arrivals)
        self.prune(max(keep - 1, 1))  # what would go afterwards makes room now
        arrivals.fetch(source.folder, missing := arrivals.missing())
        folder = self._folder_of(max(source.manifest.generation or 0, max(folders, default=0) + 1))
        with writing(self.folder), self._ledger.relinking(self._link, whole.values()):
            (draft := self._new_draft_folder()).mkdir(parents=True)
            kept = {name for name, file in files.items() if _is_same(whole.get(name), file)}
            for name, file in files.items():
                origin = at_hand.get(content_name(file), arrivals.path(file))
                _link_or_copy(self._link / name if name in kept else origin, draft / name)
            published = manifest.write(content, locate(draft))
            self._put_in_place(draft, folder)
        with writing(self.folder):
            self.use(Generation(folder, published))
        arrivals.clear()
        self._ledger.trust(folder, (file for name, file in files.items() if name not in kept))
        self.prune(keep)
        return missing

    def _whole_files(self, current: Generation, verify: bool) -> dict[str, FileEntry]:
        if verify:
            self._ledger.forget()
        if damage := self.damage(current):
            self.warn(f"{first_of(damage.values())}; copying it again")
        return {name: file for name, file in current.files.items() if name not in damage}

    def _has(
        self,
        current: Generation,
        whole: Mapping[str, FileEntry],
        source: Generation,
        partitions: Sequence[int],
    ) -> bool:
        wanted = shares.copied(source.manifest, partitions, _previous(current))
        return (
            current.manifest.content["checksum"] == manifest.manifest_checksum(wanted)
            and len(whole) == len(current.files)
            and self._link.is_symlink()
            and not verifying.unlisted(locate(current.folder), whole)
        )

    def _adopt_older(self, arrivals: Arrivals) -> None:
        """Look in every folder: by checksum, or by name where the manifest is lost."""
        if not (missing := arrivals.missing()):
            return
        by_content, unlisted = defaultdict(list), []
        for folder in generations.numbered_folders(self.folder).values():
            if generation := Generation.find(folder):
                for file in generation.files.values():
                    by_content[content_name(file)].append(folder / file.name)
            else:
                unlisted.append(folder)
        for file in missing:
            namesakes = (folder / file.name for folder in unlisted)
            arrivals.adopt(file, [*by_content[content_name(file)], *namesakes])

    def require_ours(self) -> None:
        """Above all, it is not the store, as with the two folders given the wrong way round."""
        folders = (self._link, *generations.numbered_folders(self.folder).values())
        originals = (g for g in map(Generation.find, folders) if g and g.manifest.synced is None)
        is_copy = generations.is_synced(self.folder)
        is_store = generations.is_store(locate(self.folder)) or (self.folder / MIRROR).exists()
        if any(originals) or (is_store and not is_copy):
            raise ConfigError(
                f"{self.folder}: this is a store, and not a copy that sync has made; "
                "name a new or empty folder"
            )
        if not is_copy and not ownership.is_vacant(self.folder):
            raise ConfigError(f"{self.folder}: this is neither a copy nor an empty folder")
        ownership.require_store(self.folder, self.is_read)

    def _kept(self, current: Generation, keep: int) -> Collection[int | None]:
        """Those that were current last; not one that a killed sync made but never switched to."""
        numbers = [number_in_use(self.folder)]
        generation: Generation | None = current
        while len(numbers) < keep and generation and (number := _previous(generation)):
            numbers.append(number)
            generation = Generation.find(self._folder_of(number))
        return numbers

    def _remove(self, folder: Path, usual: Iterable[str]) -> None:
        if not readers.is_open(folder):
            super()._remove(folder, usual)


def _previous(generation: Generation) -> int | None:
    previous: int | None = generation.manifest.content[SYNCED]["previous"]
    return previous


def _is_same(one: FileEntry | None, other: FileEntry) -> bool:
    return one is not None and content_name(one) == content_name(other)


def _link_or_copy(file: Path, name: Path) -> None:
    try:
        name.hardlink_to(file)
    except OSError:  # a file system without hard links, or a file with too many
        shutil.copy(file, name)
