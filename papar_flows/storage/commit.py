"""Changes to local files that a crash cannot leave half done."""

import os
import shutil
from pathlib import Path

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def sync_folder(folder: Path) -> None:
    """Have a folder and all within it on disk."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(sync, [*folder.rglob("*"), folder]))


def sync(path: Path) -> None:
    """Have one file or one folder's entries on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def exchange(one: Path, other: Path) -> bool:
    """Swap two names in one step; return False where the file system cannot."""
    import ctypes

    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    names = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other))
    return renameat2 is not None and renameat2(*names, _RENAME_EXCHANGE) == 0


def move_folder(folder: Path, target: Path) -> None:
    """Give a folder a new name, once all of it is on disk."""
    sync_folder(folder)
    target.parent.mkdir(exist_ok=True)
    folder.rename(target)
    sync(target.parent)


def point_link(link: Path, target: Path) -> None:
    """Make or change a symbolic link in one step."""
    draft = link.with_name(f".{link.name}")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)
    sync(link.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Make or change a small file in one step. Only one process may do so at a time."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def set_aside(folder: Path, draft: Path) -> None:
    """Move a folder that is to be removed into a new one, so that no one finds half of it."""
    draft.parent.mkdir()
    folder.rename(draft)


def discard(folder: Path, pattern: str) -> None:
    """Remove the folders in ``folder`` whose names match."""
    for draft in folder.glob(pattern):
        shutil.rmtree(draft, ignore_errors=True)
