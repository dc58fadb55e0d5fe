"""Whether a program that takes no locks is reading a folder."""

import os
from contextlib import suppress
from pathlib import Path


def is_open(folder: Path) -> bool:
    """Whether a process here has a file in it open or mapped. Only root sees other users'."""
    prefix = os.fsencode(os.path.realpath(folder)) + b"/"
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if b" " + prefix in Path(f"/proc/{process}/maps").read_bytes():
                return True
        with suppress(OSError), os.scandir(os.fsencode(f"/proc/{process}/fd")) as descriptors:
            for link in descriptors:
                with suppress(OSError):
                    if os.readlink(link).startswith(prefix):
                        return True
    return False
