"""Locks on local files. The kernel frees each when its process dies."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from papar_flows.base.errors import ConfigError, transient


def lock(descriptor: int, how: int) -> None:
    """``flock``. Lustre mounted without that option has no locks; work must still be possible."""
    _try_lock(descriptor, how)


def _try_lock(descriptor: int, how: int) -> bool:
    try:
        fcntl.flock(descriptor, how)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        return False
    return True


class Lock:
    """Held by one process at a time, and never by a dead one. Its file goes when it is released."""

    def __init__(self, path: Path, busy: str | None) -> None:
        """If it is taken, raise ``ConfigError(busy)``; with None, wait."""
        self._path = path
        while True:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            except FileNotFoundError:
                if path.parent.exists():
                    raise
                continue  # the last holder has just removed the folder
            try:
                lock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB * (busy is not None))
            except BlockingIOError:
                os.close(self.descriptor)
                raise transient(ConfigError(busy)) from None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self.descriptor), path.stat()):
                    return
            os.close(self.descriptor)

    def release(self) -> None:
        """Let the next process in."""
        self._path.unlink(missing_ok=True)
        os.close(self.descriptor)


def is_held(path: Path) -> bool:
    """Whether a living process has the ``Lock`` on ``path``."""
    try:
        with held(path, shared=True, wait=False):
            return False
    except BlockingIOError:
        return True


@contextmanager
def held(path: Path, shared: bool, wait: bool = True) -> Iterator[bool]:
    """Lock a file, if it is there and can be locked; yields whether it was.

    Without ``wait``, ``BlockingIOError`` says that it is taken.
    """
    try:
        # NFS grants an exclusive lock only on a file that is open for writing.
        descriptor = os.open(path, os.O_RDONLY if shared else os.O_RDWR)
    except OSError:
        yield False
        return
    try:
        how = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        yield _try_lock(descriptor, how | fcntl.LOCK_NB * (not wait))
    finally:
        os.close(descriptor)


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait until no other process is inside. Where ``path`` cannot be made, go in at once."""
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.callback(Lock(path, busy=None).release)
        yield
