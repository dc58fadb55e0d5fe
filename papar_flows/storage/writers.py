"""Whether local files are the same as last time, and whether anyone is still writing them."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from papar_flows.base.errors import InputError, transient
from papar_flows.storage.readers import open_files

Stamps = dict[str, list[int]]

_QUIET_SECONDS = 0.5


def stamps(paths: Iterable[Path]) -> Stamps:
    """Each file, with what changes when it is written to or replaced."""
    statuses = {os.path.realpath(path): path.stat() for path in paths}
    return {p: [s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for p, s in statuses.items()}


def require_at_rest(source: Path, seen: Stamps, look_again: Callable[[], Stamps]) -> None:
    """Raise if a process here has a file open for writing, or if one has just changed and goes on."""
    advice = "wait for it, or give --force"
    if writer := _writer(seen):
        cause = f"process {writer[1]} is still writing this file"
        raise transient(InputError(f"{writer[0]}: {cause}; {advice}"))
    age = time.time() - max((stamp[2] for stamp in seen.values()), default=0) / 1e9
    if abs(age) < _QUIET_SECONDS:
        time.sleep(_QUIET_SECONDS)
        if look_again() != seen:
            raise transient(InputError(f"{source}: the source is still being written; {advice}"))


def _writer(seen: Stamps) -> tuple[str, str] | None:
    for process, link, path in open_files():
        with suppress(OSError):
            # The link's own mode says how the file was opened.
            if path in seen and os.lstat(link).st_mode & 0o200:
                return path, process
    return None
