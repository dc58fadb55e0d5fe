"""What in a store's folder we can tell that we made. Nothing else is removed or replaced."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from papar_flows.base.errors import ConfigError
from papar_flows.outputs import generations
from papar_flows.outputs.generations import ARRIVALS, CURRENT, GENERATIONS, LEDGER, Generation
from papar_flows.outputs.ledger import Ledger
from papar_flows.outputs.manifest import MANIFEST
from papar_flows.storage.schemes import locate

LOCK = ".lock"
_DRAFT_NAME = re.compile(r"\.draft-([0-9a-f]{8}|[0-9]{6})")
# The partition; then its volume, with a digest in later stores; then that of a file which changes.
_VOLUME_NAME = re.compile(r"^part-[0-9]{5}(\.\w+-[0-9]+(-[0-9a-f]+)?)?\.([0-9a-f]{12}\.)?")
_WORK_NAME = re.compile(r"\.(.+)\.papar", re.DOTALL)


def require_store(folder: Path, is_read: Callable[[Path], bool]) -> None:
    """Raise unless ``folder`` is a store, or may become one at no one's cost."""
    names = os.listdir(folder) if folder.is_dir() else []
    is_ours = is_vacant(folder) or generations.is_store(locate(folder))
    if not (is_ours or _has_ledger(folder) or generations.is_synced(folder)):
        raise ConfigError(f"{folder}: this is neither a store nor an empty folder")
    if outer := generations.store_around(locate(folder)):
        raise ConfigError(f"{folder}: this lies among the generations of the store {outer}")
    for name in names:
        is_removed = is_copied(folder) if name == CURRENT else is_draft(folder / name)
        if is_removed and is_read(folder / name):
            raise ConfigError(f"{folder / name}: this is read, but would be removed; move it first")
    if is_copied(folder) and (foreign := _foreign_in_copy(folder)):
        raise ConfigError(f"{foreign[0]}: this is not part of the store; move it first")


def is_vacant(folder: Path) -> bool:
    """Whether a store may be made there at no one's cost."""
    names = os.listdir(folder) if folder.is_dir() else []
    return not folder.is_file() and all(_is_harmless(folder / name) for name in names)


def is_copied(store: Path) -> bool:
    """Whether ``current`` is there but is no link, as after ``cp -rL``."""
    return (store / CURRENT).exists() and not (store / CURRENT).is_symlink()


def is_draft(path: Path) -> bool:
    """Whether a refresh made this folder of a store, to build or to remove a generation in.

    Its name alone does not say, as a date has eight digits too. A draft holds a folder that is named
    like its store, and that folder's work folder. The first release put an old generation there itself.
    """
    if not _DRAFT_NAME.fullmatch(path.name) or path.is_symlink() or not path.is_dir():
        return False
    names = set(os.listdir(path))
    work = {
        name for match in map(_WORK_NAME.fullmatch, names) if match for name in match.group(0, 1)
    }
    return names <= {path.parent.name, *work} or generations.is_generation(path)


def own_files(folder: Path, usual: Iterable[str]) -> set[str]:
    """The names in a generation's folder that we wrote.

    If its manifest is too damaged to say, they are those like the ``usual`` names of others.
    """
    names = {entry.name for entry in os.scandir(folder) if not entry.is_dir()}
    if generation := Generation.find(folder):
        return names & {MANIFEST, *generation.files}
    if not (generations.is_generation(folder) or _has_lost_manifest_in_copy(folder)):
        return set()
    kinds = set(map(_without_volume, [MANIFEST, *usual]))
    return {name for name in names if _without_volume(name) in kinds}


def _has_lost_manifest_in_copy(folder: Path) -> bool:
    """A manifest that can be read, and is not ours, is someone else's."""
    try:
        json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return (folder.parent.parent / ARRIVALS).is_dir()
    return False


def _without_volume(name: str) -> str:
    return _VOLUME_NAME.sub("part-.", name)


def _has_ledger(folder: Path) -> bool:
    return {"generation", "files"} <= Ledger(folder).source.keys()


def _is_harmless(path: Path) -> bool:
    """Whether a new store may be made beside this. A first refresh that died leaves some."""
    if path.name == GENERATIONS:
        return path.is_dir() and not os.listdir(path)
    if path.name == LOCK:
        return not path.exists() or not path.stat().st_size
    is_hidden = path.name.startswith(".") and path.name not in (LEDGER, f".{CURRENT}")
    return is_hidden or path.name == "lost+found"


def _foreign_in_copy(store: Path) -> list[Path]:
    copy = store / CURRENT
    if not generations.is_generation(copy):
        return [copy]
    others = map(Generation.find, generations.numbered_folders(store).values())
    ours = own_files(copy, (name for other in others if other for name in other.files))
    return [copy / name for name in sorted(set(os.listdir(copy)) - ours)]
