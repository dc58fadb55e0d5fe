"""Brings the folder of one database up to a release."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from papar_blast.mirroring.inventory import INVENTORY, Inventory
from papar_blast.mirroring.listing import CONNECTIONS, Archive, Listing
from papar_blast.mirroring.progress import Progress, size
from papar_blast.mirroring.workers import Workers
from papar_flows.api import InputError
from papar_flows.api.internal import cores, frozen, reading, writing

if TYPE_CHECKING:
    from papar_blast.mirroring.server import Server

_INCOMING = ".incoming"
_MOST_THREADS = 8
_BLOCK = 1 << 20


class WrongMd5(InputError):
    """An archive is not what its ``.md5`` file says."""

    def __init__(self, archive: Archive, actual: str) -> None:
        super().__init__(
            f"{archive.place}: its md5 is {actual}, but {archive.name}.md5 says {archive.md5}; "
            "it is damaged or being replaced"
        )


@frozen
class Update:
    """The old release goes before the new one comes, and a download as soon as it is unpacked.

    So the disk holds at most one release, and an archive for each connection.
    """

    folder: Path
    listing: Listing
    list_again: Callable[[], Listing]
    server: "Server | None"
    workers: Workers
    progress: Progress

    def run(self) -> list[str]:
        """Returns the names of the release's files."""
        inventory, archives = Inventory(self.folder), self.listing.archives
        md5s = self._md5s(inventory)
        inventory.keep_only(md5s)
        missing = [archive for archive in archives if not inventory.has(archive)]
        resumable = {md5s[archive] for archive in missing}
        self._clear_incoming(keep=resumable)
        try:
            if missing:
                self.progress.say(self._announcement(len(missing)))
                self._install_all(missing, md5s, inventory)
            for archive in reversed(archives):
                if inventory.lacks_files_of(archive):
                    self._install_all([archive], md5s, inventory)
        finally:
            self._clear_incoming(keep=resumable)
        if missing:
            self._require_unchanged()
        return inventory.names

    def _md5s(self, inventory: Inventory) -> dict[Archive, str]:
        """Local archives are checked before anything is removed for their sake."""

        def md5(archive: Archive) -> str:
            if self.server and archive.md5:
                return archive.md5
            actual = inventory.known_md5(archive) or self._read_md5(Path(archive.place))
            if archive.md5 not in (None, actual):
                raise WrongMd5(archive, actual)
            return actual

        archives = self.listing.archives
        return dict(zip(archives, self.workers.map(md5, archives, self._threads), strict=True))

    def _read_md5(self, path: Path) -> str:
        digest = hashlib.md5(usedforsecurity=False)
        with reading(path), path.open("rb") as file:
            while block := file.read(_BLOCK):
                self.workers.check()
                digest.update(block)
        return digest.hexdigest()

    @property
    def _threads(self) -> int:
        return CONNECTIONS if self.server else min(cores(), _MOST_THREADS)

    def _announcement(self, missing: int) -> str:
        total, described = len(self.listing.archives), self.listing.metadata
        verb = "downloading" if self.server else "unpacking"
        line = f"{self.listing.name}: {verb} {missing:,} of {total:,} archives into {self.folder}"
        if not (described and described.unpacked_bytes and described.packed_bytes):
            return line
        at_once = min(missing, CONNECTIONS) if self.server else 0
        peak = described.unpacked_bytes + described.packed_bytes * at_once // total
        return f"{line}, which will take about {size(peak)} at the peak"

    def _install_all(
        self, archives: Sequence[Archive], md5s: Mapping[Archive, str], inventory: Inventory
    ) -> None:
        done = count(sum(map(inventory.has, self.listing.archives)) + 1)

        def install(archive: Archive) -> None:
            try:
                self._install(archive, md5s[archive], inventory)
            except InputError:
                self._require_unchanged()  # the better explanation, if it holds
                raise
            self.progress.say(f"{archive.name}: unpacked ({next(done):,} of {len(md5s):,})")

        # The last goes first, as it supplies the shared files, which the others can then skip.
        with self.progress.showing_bars():
            self.workers.map(install, [*archives[-1:], *archives[:-1]], self._threads)

    def _install(self, archive: Archive, md5: str, inventory: Inventory) -> None:
        from papar_blast.mirroring.unpacking import unpack

        work = self.folder / _INCOMING / f"{archive.name}-{md5}"
        unpacked = work / "unpacked"
        with writing(work):
            unpacked.mkdir(parents=True)
        path = self._download(archive, md5, work / archive.name)
        total = path.stat().st_size
        with self.progress.bar(f"{archive.name}: unpacking") as show:

            def advance(done: int) -> None:
                self.workers.check()
                show(done, total)

            names = unpack(
                path, archive.place, unpacked, partial(inventory.wants, archive), advance
            )
        inventory.add(archive, md5, names, unpacked, self.workers.check)
        shutil.rmtree(work)

    def _download(self, archive: Archive, md5: str, path: Path) -> Path:
        if not self.server:
            return Path(archive.place)
        from papar_blast.mirroring.download import Download

        with self.progress.bar(f"{archive.name}: downloading") as advance:
            if (actual := Download(self.server, archive.name, path, advance).finish(md5)) != md5:
                raise WrongMd5(archive, actual)
        return path

    def _require_unchanged(self) -> None:
        if self.list_again() != self.listing:
            raise InputError(
                f"{self.listing.source}: the release changed while it was being mirrored; "
                "run again when all of the new one is there"
            )

    def _clear_incoming(self, keep: set[str]) -> None:
        """Remove all but the downloads with these md5s."""
        incoming = self.folder / _INCOMING
        for work in list(incoming.glob("*")):
            is_kept = work.name.rpartition("-")[2] in keep
            shutil.rmtree(work / "unpacked" if is_kept else work, ignore_errors=True)
        for folder in (*incoming.glob("*"), incoming):
            with suppress(OSError):
                folder.rmdir()


def remove(folder: Path) -> None:
    """Remove what the mirror wrote in the folder of one database."""
    Inventory(folder).keep_only({})
    shutil.rmtree(folder / _INCOMING, ignore_errors=True)
    with suppress(FileNotFoundError):
        os.unlink(folder / INVENTORY)
