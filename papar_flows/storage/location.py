"""The interface of a storage scheme. A failure is an ``OSError`` or a ``PaparError`` that names the location."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path, PosixPath
from typing import BinaryIO, Literal, Self, TypeVar

from papar_flows.base.frozen import frozen

T = TypeVar("T")
L = TypeVar("L", bound="Location")

AT_ONCE = 16
"""How many small requests a server is sent together."""


@frozen
class Status:
    """What is at a location."""

    kind: Literal["file", "folder", "other"]
    size: int
    modified: float
    stamp: str
    """Changes when the file is written to or replaced. Empty if its server gives nothing to tell by."""
    has_ranges: bool = True
    """Whether a part of it can be had without all that comes before."""


@frozen
class Location(ABC):
    """A file or a folder, which need not exist. ``locate(str(location))`` gives it again."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, name: str) -> Self:
        return type(self)(posixpath.join(self.text, name))

    @property
    def name(self) -> str:
        """The last part."""
        return posixpath.basename(self.text)

    @property
    def parent(self) -> Self:
        """The folder around it."""
        return type(self)(posixpath.dirname(self.text))

    @property
    def local_path(self) -> Path | None:
        """Its path, if it can be mapped. Ranks copy any other input into the work folder."""
        return None

    @property
    def as_path(self) -> Path:
        """For what takes a ``Path`` to show, or to read a suffix from."""
        return self.local_path or _Address(self.text)

    def resolve(self) -> Self:
        """The one name that it has from any current folder, without links."""
        return self

    def kind(self) -> str | None:
        """The ``Status.kind``, or None if nothing can be seen there."""
        try:
            return self.status().kind
        except OSError:
            return None

    def read_bytes(self) -> bytes:
        """All of a small file."""
        with self.open() as file:
            return file.read()

    def read_range(self, start: int, stop: int) -> bytes:
        """Some bytes that the file is known to have."""
        with self.open() as file:
            file.seek(start)
            return file.read(stop - start)

    def write_bytes(self, content: bytes) -> None:
        """Make a small file, which must not exist."""
        with self.create() as file:
            file.write(content)

    def walk(self) -> list[str]:
        """The paths within a folder of all but the folders that hold something. Links are not followed."""
        paths = []
        for entry, kind in kinds_of([self / name for name in self.names()]).items():
            is_link = (path := entry.local_path) and path.is_symlink()
            below = entry.walk() if kind == "folder" and not is_link else []
            paths += [f"{entry.name}/{each}" for each in below] or [entry.name]
        return paths

    def make_folders(self) -> None:  # noqa: B027
        """Make this folder of a draft and its parents, where files need that."""

    def is_half_replaced(self) -> bool:
        """Whether a commit has mixed two outputs in this folder. ``begin`` repairs a dead run's."""
        return False

    def scratch(self, work_dir: str | None) -> list[Path]:
        """The local folders that ``begin`` takes for its own, and empties."""
        return []

    @abstractmethod
    def status(self) -> Status:
        """What is there now."""

    @abstractmethod
    def names(self) -> list[str]:
        """A folder's entries, in order."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """The file, to read; ``seek`` gives a range."""

    @abstractmethod
    def create(self) -> BinaryIO:
        """A new file, to write from start to end."""

    @abstractmethod
    def rename(self, name: str) -> None:
        """Give a file of a draft another name in its folder."""

    @abstractmethod
    def require_writable(self) -> None:
        """Raise ``ConfigError`` if no commit could put a folder in this place."""

    @abstractmethod
    def begin(self, work_dir: str | None) -> "Transaction":
        """Lock this folder against other writers, or raise ``ConfigError``."""


class Transaction(ABC):
    """The writing of one output: readers see the earlier one or the new one, never a mix."""

    work: Path
    """A folder that all ranks see, for intermediates. A later transaction finds it again."""

    @abstractmethod
    def new_draft(self) -> Location:
        """An empty folder to build the output in, which no rank of a dead run knows of."""

    @abstractmethod
    def commit(self, draft: Location, replaces: bool, last: str) -> None:
        """Make ``draft`` the output. ``replaces`` says that an earlier one is there.

        Where the files cannot appear all at once, the one that is named ``last`` comes last.
        """

    @abstractmethod
    def close(self, keep_work: bool) -> None:
        """Unlock, and remove the drafts and, unless asked to keep it, the work folder."""


def in_parallel(function: Callable[[L], T], locations: Sequence[L]) -> list[T]:
    """The function of each, in order. Requests to a server overlap."""
    if len(locations) < 2 or locations[0].local_path:
        return list(map(function, locations))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(pool.map(function, locations))
    finally:
        pool.shutdown(cancel_futures=True)


def kinds_of(locations: Sequence[L]) -> dict[L, str | None]:
    """Each with its ``kind``."""
    return dict(zip(locations, in_parallel(Location.kind, locations), strict=True))


class _Address(PosixPath):
    """A path would make one slash of the two after a scheme."""

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)
