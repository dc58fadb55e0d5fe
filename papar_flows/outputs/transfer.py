"""Gathers the files that a copy lacks. What has arrived outlasts a kill, under its checksum's name."""

import os
import re
import stat
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

from papar_flows.base.errors import InputError
from papar_flows.outputs import verifying
from papar_flows.outputs.manifest import FileEntry, checksum_of
from papar_flows.storage.disk import reading, writing
from papar_flows.storage.schemes import locate

_BLOCK = 1 << 20
_STREAMS = 4
_CONTENT_NAME = re.compile(r"xxh3-[0-9a-f]+-[0-9]+(\.part)?")


def content_name(file: FileEntry) -> str:
    """The same for files of the same content, whatever they are called."""
    return re.sub(r"\W", "-", f"{file.checksum}-{file.size}")


class Arrivals:
    """A folder of whole files, each named for its content."""

    def __init__(self, folder: Path, wanted: Iterable[FileEntry]) -> None:
        """Of what an earlier run has left there, keep what is wanted and still whole."""
        self._folder = folder
        self._wanted = {content_name(file): file for file in wanted}
        for path in self._files():
            if path.name not in self._wanted or not _is_whole(path, self._wanted[path.name]):
                path.unlink()

    def path(self, file: FileEntry) -> Path:
        """Where that content is, once it has arrived."""
        return self._folder / content_name(file)

    def missing(self) -> list[FileEntry]:
        """A file for each content that has yet to arrive."""
        return [file for file in self._wanted.values() if not self.path(file).exists()]

    def adopt(self, file: FileEntry, candidates: Iterable[Path]) -> None:
        """Link to the first of these that is whole, if any is."""
        for candidate in candidates:
            with suppress(OSError):
                if candidate.stat().st_size == file.size and _is_whole(candidate, file):
                    os.link(candidate, self.path(file))
                    return

    def fetch(self, source: Path, files: Collection[FileEntry]) -> None:
        """Copy files from the folder ``source``, checking each."""
        from concurrent.futures import ThreadPoolExecutor, as_completed

        stop = threading.Event()
        with ThreadPoolExecutor(_STREAMS) as pool:
            try:
                copies = [pool.submit(self._fetch, source / f.name, f, stop) for f in files]
                for copy in as_completed(copies):
                    copy.result()
            finally:
                stop.set()

    def clear(self) -> None:
        """Remove them all."""
        for path in self._files():
            path.unlink()

    def _files(self) -> list[Path]:
        return [path for path in self._folder.iterdir() if _CONTENT_NAME.fullmatch(path.name)]

    def _fetch(self, source: Path, file: FileEntry, stop: threading.Event) -> None:
        if stop.is_set():
            return
        part, digest = self.path(file).with_suffix(".part"), xxhash.xxh3_64()
        with reading(source):
            # A private file stays private.
            mode = stat.S_IMODE(source.stat().st_mode) & 0o666 | stat.S_IRUSR
        try:
            with (
                writing(self._folder.parent),
                open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as copy,
            ):
                for block in _blocks(source):
                    if stop.is_set():
                        return
                    digest.update(block)
                    copy.write(block)
                copy.flush()
                os.fsync(copy.fileno())
                if cause := verifying.difference(file, copy.tell(), checksum_of(digest)):
                    raise InputError(f"{source}: {cause}; refresh the store, which repairs it")
                part.rename(self.path(file))
        finally:
            part.unlink(missing_ok=True)


def _blocks(path: Path) -> Iterator[bytes]:
    with reading(path), path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block


def _is_whole(path: Path, file: FileEntry) -> bool:
    return not verifying.problem(locate(path), file)
