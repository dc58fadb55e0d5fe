"""Files on a mounted file system."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import xxhash

from papar_flows.base.errors import ConfigError
from papar_flows.storage import commit
from papar_flows.storage.location import Location, Status, Transaction
from papar_flows.storage.locks import Lock

_SET_ASIDE = "previous"


@dataclass(frozen=True)
class LocalFile(Location):
    """A path, written as ``pathlib`` would."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", str(Path(self.text)))

    @property
    def local_path(self) -> Path:
        return Path(self.text)

    def resolve(self) -> Self:
        return type(self)(os.path.realpath(self.text))

    def status(self) -> Status:
        status = os.stat(self.text)
        is_file, is_folder = stat.S_ISREG(status.st_mode), stat.S_ISDIR(status.st_mode)
        return Status(
            "file" if is_file else "folder" if is_folder else "other",
            status.st_size,
            status.st_mtime,
            f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}",
        )

    def names(self) -> list[str]:
        return sorted(os.listdir(self.text))

    def open(self) -> BinaryIO:
        return open(self.text, "rb")

    def create(self) -> BinaryIO:
        return open(self.text, "xb")

    def require_replaceable(self) -> None:
        if os.path.ismount(self.text) or self.local_path == Path.cwd():
            what = "a mount point" if os.path.ismount(self.text) else "the current folder"
            raise ConfigError(f"{self}: {what} cannot be replaced whole; name a folder inside it")

    def begin(self, work_dir: str | None) -> "LocalTransaction":
        return LocalTransaction(self.local_path, work_dir)


class LocalTransaction(Transaction):
    """A hidden folder beside the output holds the lock, the draft and by default the work."""

    def __init__(self, output: Path, work_dir: str | None) -> None:
        digest = xxhash.xxh3_64_hexdigest(os.fsencode(output))
        name = output.name if len(os.fsencode(output.name)) < 200 else digest
        self._output = output
        self._folder = output.with_name(f".{name}.papar")
        self.work = self._folder / "work"
        if work_dir:
            self.work = Path(work_dir).resolve() / f"papar-{name}-{digest[:8]}"
            if self.work.is_relative_to(output):
                raise ConfigError(f"{work_dir}: the work folder cannot lie inside the output")
        try:
            self._lock = Lock(
                self._folder / "lock", f"{output}: another run is writing this output"
            )
        except OSError as error:
            raise ConfigError(f"{output.parent}: cannot write here: {error.strerror}") from None
        self._recover()
        self._discard_drafts()

    def new_draft(self) -> LocalFile:
        self._discard_drafts()
        draft = self._folder / f"draft-{os.urandom(4).hex()}"
        draft.mkdir()
        return LocalFile(str(draft))

    def commit(self, draft: Location, replaces: bool) -> None:
        new, output = Path(str(draft)), self._output
        if not replaces:
            new.rename(output)
            return
        commit.sync_folder(new)
        if not commit.exchange(new, output):
            # NFS cannot exchange. If we die between the two renames, _recover undoes the first.
            aside = self._folder / _SET_ASIDE
            output.rename(aside)
            try:
                new.rename(output)
            finally:
                aside.rename(new if output.exists() else output)
        commit.sync(output.parent)

    def close(self, keep_work: bool) -> None:
        self._discard_drafts()
        if not keep_work:
            shutil.rmtree(self.work, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):
            self._folder.rmdir()

    def _recover(self) -> None:
        """Finish or undo a replacement that was cut short."""
        aside = self._folder / _SET_ASIDE
        if aside.exists():
            aside.rename(self._folder / "draft-previous" if self._output.exists() else self._output)

    def _discard_drafts(self) -> None:
        commit.discard(self._folder, "draft-*")
