"""Reading and writing files so that a refusal or a full disk is an error with the file's name in it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from papar_flows.base.errors import InputError, PaparError

ALIGNMENT = 64


@contextmanager
def reading(place: object = None) -> Iterator[None]:
    """Turn the system's refusals into an error about the input ``place``, or the file that they name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{place or error.filename}: {error.strerror}") from None


@contextmanager
def writing(place: object) -> Iterator[None]:
    """Turn the system's refusals into an error about ``place``."""
    try:
        yield
    except OSError as error:
        raise PaparError(f"{place}: cannot write: {error.strerror or error}") from None


def write_at(descriptor: int, data: Any, at: int) -> int:
    """Write all of a buffer; return where it ends."""
    rest = memoryview(data).cast("B") if len(data) else memoryview(b"")
    while rest:
        written = os.pwrite(descriptor, rest, at)
        rest, at = rest[written:], at + written
    return at


def make_private_folder(folder: Path) -> None:
    """Make ``folder`` anew, empty, and closed to other users."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)


def own_temporary_folder() -> Path:
    """This user's folder within ``TMPDIR``, which no other can read or have prepared."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"papar-{_outer_uid()}")
    with writing(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PaparError(f"{folder}: this is open to other users, or theirs; set another TMPDIR")
    return folder


def _outer_uid() -> int:
    """The user's id outside a user namespace: in rootless containers everyone is 0."""
    uid = os.getuid()
    with suppress(FileNotFoundError):  # a kernel without such namespaces
        for line in Path("/proc/self/uid_map").read_text().splitlines():
            inside, outside, count = map(int, line.split())
            if inside <= uid < inside + count:
                return outside + uid - inside
    return uid


def aligned(offset: int, to: int = ALIGNMENT) -> int:
    """The next multiple of ``to``."""
    return -(-offset // to) * to
