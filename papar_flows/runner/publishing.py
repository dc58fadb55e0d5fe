"""Puts a finished folder in the output's place, in one step."""

import ctypes
import os
from pathlib import Path

from papar_flows.api import ConfigError
from papar_flows.api.files import MANIFEST, sync, sync_folder
from papar_flows.planning.sources import earlier_manifest
from papar_flows.runner.manifest import listed_files

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_SET_ASIDE = "previous"


def check_output(output: Path, force: bool) -> bool:
    """Raise unless the output may be written. Returns whether it replaces an earlier one."""
    try:
        names = set(os.listdir(output))
    except FileNotFoundError:
        return False
    except NotADirectoryError:
        raise ConfigError(
            f"{output}: a file is in the way of the output, which is a folder"
        ) from None
    except OSError as error:
        raise ConfigError(f"{output}: {error.strerror}") from None
    if os.path.ismount(output) or output == Path.cwd():
        what = "a mount point" if os.path.ismount(output) else "the current folder"
        raise ConfigError(f"{output}: {what} cannot be replaced whole; name a folder inside it")
    if not names:
        return False
    manifest = earlier_manifest(output)
    if manifest is None:
        raise ConfigError(f"{output}: the output folder is not empty, and is not an earlier output")
    if not force:
        raise ConfigError(
            f"{output}: the output folder is not empty; --force replaces this earlier output"
        )
    if foreign := sorted(names - {MANIFEST, *listed_files(manifest, output)}):
        raise ConfigError(
            f"{output / foreign[0]}: this is not part of the earlier output; move it first"
        )
    return True


def publish(draft: Path, output: Path, force: bool) -> None:
    """Rename ``draft`` to ``output``. An earlier output ends up at ``draft``."""
    if not check_output(output, force):
        draft.rename(output)
        return
    sync_folder(draft)
    if not _exchange(draft, output):
        # NFS cannot exchange. If we die between the two renames, recover() undoes the first.
        aside = draft.with_name(_SET_ASIDE)
        output.rename(aside)
        try:
            draft.rename(output)
        finally:
            aside.rename(draft if output.exists() else output)
    sync(output.parent)


def recover(workspace: Path, output: Path) -> None:
    """Finish or undo a replacement that was cut short."""
    aside = workspace / _SET_ASIDE
    if aside.exists():
        aside.rename(workspace / "draft-previous" if output.exists() else output)


def _exchange(one: Path, other: Path) -> bool:
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    names = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other))
    return renameat2 is not None and renameat2(*names, _RENAME_EXCHANGE) == 0
