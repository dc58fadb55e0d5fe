"""The hidden folder beside an output: its lock, the output being built, and the intermediates."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import xxhash

from papar_flows.api import ConfigError
from papar_flows.api.files import Lock
from papar_flows.runner import publishing


class Workspace:
    """Belongs to one run of one output until it is closed."""

    def __init__(self, output: Path, work_dir: str | None) -> None:
        digest = xxhash.xxh3_64_hexdigest(os.fsencode(output))
        name = output.name if len(os.fsencode(output.name)) < 200 else digest
        self.folder = output.with_name(f".{name}.papar")
        self.work = self.folder / "work"
        if work_dir:
            self.work = Path(work_dir).resolve() / f"papar-{name}-{digest[:8]}"
            if self.work.is_relative_to(output):
                raise ConfigError(f"{work_dir}: the work folder cannot lie inside the output")
        try:
            self._lock = Lock(self.folder / "lock", f"{output}: another run is writing this output")
        except OSError as error:
            raise ConfigError(f"{output.parent}: cannot write here: {error.strerror}") from None
        publishing.recover(self.folder, output)
        self._discard_drafts()

    def reset_work(self) -> None:
        """Make the work folder, empty."""
        shutil.rmtree(self.work, ignore_errors=True)
        try:
            # Private, because the plan in it names modules to import.
            self.work.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise ConfigError(
                f"{self.work}: cannot make the work folder: {error.strerror}"
            ) from None

    def new_draft(self) -> Path:
        """An empty folder to build the output in, which no rank of a dead run knows of."""
        self._discard_drafts()
        draft = self.folder / f"draft-{os.urandom(4).hex()}"
        draft.mkdir()
        return draft

    def close(self, keep_work: bool) -> None:
        """Remove all but, if asked, the work folder."""
        self._discard_drafts()
        if not keep_work:
            shutil.rmtree(self.work, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):
            self.folder.rmdir()

    def _discard_drafts(self) -> None:
        for draft in self.folder.glob("draft-*"):
            shutil.rmtree(draft, ignore_errors=True)
