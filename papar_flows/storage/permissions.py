"""Gives a folder the permissions of the one whose place it takes."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_ACLS = ("system.posix_acl_access", "system.posix_acl_default")


def inherit(model: Path, folder: Path) -> int:
    """Copy the owner, the group, the ACLs and the mode, as far as this user may.

    The owner keeps every right, so that the folder can be filled and renamed. Returns the mode to
    give it after that.
    """
    status = model.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(folder, owner, group)
    for name in _ACLS:
        with suppress(OSError):
            os.removexattr(folder, name)
        with suppress(OSError):
            os.setxattr(folder, name, os.getxattr(model, name))
    mode = stat.S_IMODE(status.st_mode)
    if folder.stat().st_gid != status.st_gid:  # another group gets no more than everyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    set_mode(folder, mode | stat.S_IRWXU)
    return mode


def set_mode(folder: Path, mode: int) -> None:
    """``chmod``, where the file system has modes."""
    with suppress(OSError):
        folder.chmod(mode)
