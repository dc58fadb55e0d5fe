"""Which files the programs here have open, as they take no locks. Only root sees other users'."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def is_open(folder: Path) -> bool:
    """Whether a process has a file in it open or mapped."""
    prefix = f"{os.path.realpath(folder)}/"
    for process in _processes():
        with suppress(OSError):
            if os.fsencode(f" {prefix}") in Path(f"/proc/{process}/maps").read_bytes():
                return True
    return any(path.startswith(prefix) for _, _, path in open_files())


def open_files() -> Iterator[tuple[str, str, str]]:
    """For each descriptor: the process's id, its link in ``/proc``, and the path that it leads to."""
    for process in _processes():
        with suppress(OSError):
            for number in os.listdir(f"/proc/{process}/fd"):
                link = f"/proc/{process}/fd/{number}"
                with suppress(OSError):
                    yield process, link, os.readlink(link)


def _processes() -> Iterator[str]:
    return filter(str.isdigit, os.listdir("/proc"))
