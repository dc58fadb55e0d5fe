"""Files on a mounted file system."""

import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

import xxhash

from papar_flows.base.errors import ConfigError
from papar_flows.base.frozen import frozen
from papar_flows.storage import commit, permissions, preallocation
from papar_flows.storage.location import Location, Status, Transaction
from papar_flows.storage.locks import Lock

WORK_FOLDER_NAME = re.compile(r"papar-.+-[0-9a-f]{8}", re.DOTALL)
"""That of an output's own folder within ``--work-dir``."""

PLAN_FILE = "plan.json"
"""In the work folder."""

_SET_ASIDE = "previous"


@frozen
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
        return preallocation.create(self.local_path)

    def make_folders(self) -> None:
        self.local_path.mkdir(parents=True, exist_ok=True)

    def rename(self, name: str) -> None:
        self.local_path.rename(self.local_path.with_name(name))

    def require_writable(self) -> None:
        if os.path.ismount(self.text) or self.local_path == Path.cwd():
            what = "a mount point" if os.path.ismount(self.text) else "the current folder"
            raise ConfigError(f"{self}: {what} cannot be replaced whole; name a folder inside it")

    def scratch(self, work_dir: str | None) -> list[Path]:
        return list(_scratch(self.local_path, work_dir))

    def begin(self, work_dir: str | None) -> "LocalTransaction":
        return LocalTransaction(self.local_path, work_dir)


class LocalTransaction(Transaction):
    """A hidden folder beside the output holds the lock, the draft and by default the work."""

    def __init__(self, output: Path, work_dir: str | None) -> None:
        self._output = output
        self._folder, self.work = _scratch(output, work_dir)
        self._mode: int | None = None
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
        # Before any file is made, since each takes its group and its ACL from the folder.
        self._mode = permissions.inherit(self._output, draft) if self._output.is_dir() else None
        return LocalFile(str(draft))

    def commit(self, draft: Location, replaces: bool, last: str) -> None:
        if replaces:
            self._replace_with(Path(str(draft)))
        else:
            Path(str(draft)).rename(self._output)
        if self._mode is not None:
            permissions.set_mode(self._output, self._mode)

    def _replace_with(self, new: Path) -> None:
        output = self._output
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


def work_folder_name(output: Path | Location) -> str:
    """See ``WORK_FOLDER_NAME``."""
    return f"papar-{_short_name(output)}-{_digest(output)[:8]}"


def _scratch(output: Path, work_dir: str | None) -> tuple[Path, Path]:
    """The hidden folder beside an output, and its work folder."""
    hidden = output.with_name(f".{_short_name(output)}.papar")
    if work_dir:
        return hidden, Path(work_dir).resolve() / work_folder_name(output)
    return hidden, hidden / "work"


def _short_name(output: Path | Location) -> str:
    return output.name if len(os.fsencode(output.name)) < 200 else _digest(output)


def _digest(output: Path | Location) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode(str(output)))
