"""Notices a write to a local file even if its size and time were put back.

Such a write still moves the file's ctime, but so do ``chmod`` and a hard link, which are harmless.
inotify tells them apart. Where it cannot, a new ctime is harmless only if the mode, the owner or
the number of links has changed with it.
"""

import ctypes
import os
import struct
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from papar_flows.storage.mounts import on_network

_IN_MODIFY, _IN_CLOSE_WRITE = 0x2, 0x8
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1
# All of a user's programs share one allowance.
_MOST_WATCHES = 4096


class WriteWatch:
    """Watches some files from now until ``close``."""

    def __init__(self, paths: Iterable[str]) -> None:
        libc = ctypes.CDLL(None)
        self._inotify = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watches: dict[str, int] = {}
        self._written: set[int] = set()
        self.marks: dict[str, list[int]] = {}
        """Each file's ctime, and what may explain another, as they were at the start."""
        for path in paths:
            if len(self._watches) < _MOST_WATCHES:
                events = _IN_MODIFY | _IN_CLOSE_WRITE
                watch = libc.inotify_add_watch(self._inotify, os.fsencode(path), events)
                self._watches |= {path: watch} if watch >= 0 else {}
            self.marks[path] = _mark(path)

    def was_written(self, path: str) -> bool:
        """Whether the file may have other content than at the start."""
        if path not in self.marks or (mark := _mark(path)) == self.marks[path]:
            return False
        if path in self._watches:
            self._read_events()
            if self._written & {self._watches[path], _OVERFLOW}:
                return True
            if mark and not on_network(Path(path)):  # inotify hears nothing of other hosts
                return False
        return _is_unexplained(self.marks[path], mark)

    def follows(self, earlier: Mapping[str, Sequence[int]]) -> bool:
        """Whether no file seems written to between an earlier watch's ``marks`` and these."""
        return not any(_is_unexplained(earlier.get(p, m), m) for p, m in self.marks.items())

    def close(self) -> None:
        """Stop watching. The kernel takes milliseconds over that, which no one need wait for."""
        # Forgotten first: after an interrupt, a second close could hit another file's descriptor.
        inotify, self._inotify, self._watches = self._inotify, -1, {}
        if inotify >= 0:
            threading.Thread(target=os.close, args=[inotify], daemon=True).start()

    def _read_events(self) -> None:
        with suppress(BlockingIOError):
            while events := os.read(self._inotify, 1 << 16):
                self._written.update(watch for watch, *_ in _EVENT.iter_unpack(events))


def _mark(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_ctime_ns, status.st_mode, status.st_uid, status.st_gid, status.st_nlink]


def _is_unexplained(before: Sequence[int], after: Sequence[int]) -> bool:
    return before[:1] != after[:1] and before[1:] == after[1:]
