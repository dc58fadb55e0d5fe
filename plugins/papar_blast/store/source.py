"""Whether a source is the same as last time, and whether it is at rest."""

import os
import time
from contextlib import suppress
from pathlib import Path

from papar_blast.blastdb import BlastDb
from papar_blast.mublastp import MuBlastp
from papar_flows.api import InputError

_QUIET_SECONDS = 0.5


def stamps(source: Path) -> dict[str, list[int]]:
    """Each of the source's files, with what changes when it is written to or replaced."""
    try:
        volumes = BlastDb().locate(source, False) or MuBlastp().locate(source, False)
        paths = [path for volume in volumes or [] for path in volume]
        paths = paths or (sorted(source.glob("[!._]*")) if source.is_dir() else [source])
        found = {os.path.realpath(path): path.stat() for path in paths}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return {path: [s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in found.items()}


def require_at_rest(source: Path, seen: dict[str, list[int]]) -> None:
    """Raise if a process here has a file open for writing, or if one has just changed and goes on."""
    advice = "wait for it, or give --force"
    if writer := _writer(seen):
        raise InputError(f"{writer[0]}: process {writer[1]} is still writing this file; {advice}")
    age = time.time() - max((stamp[2] for stamp in seen.values()), default=0) / 1e9
    if abs(age) < _QUIET_SECONDS:
        time.sleep(_QUIET_SECONDS)
        if stamps(source) != seen:
            raise InputError(f"{source}: the source is still being written; {advice}")


def _writer(seen: dict[str, list[int]]) -> tuple[str, str] | None:
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), os.scandir(f"/proc/{process}/fd") as descriptors:
            for link in descriptors:
                with suppress(OSError):
                    # The link's own mode says how the file was opened.
                    if (path := os.readlink(link)) in seen and os.lstat(link).st_mode & 0o200:
                        return path, process
    return None
