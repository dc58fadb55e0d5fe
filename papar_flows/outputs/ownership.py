"""What in a store's folder we can tell that we made. Nothing else is removed or replaced."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from papar_flows.base.errors import ConfigError
from papar_flows.outputs import generations
from papar_flows.outputs.generations import CURRENT, GENERATIONS, LEDGER, Generation
from papar_flows.outputs.ledger import Ledger
from papar_flows.outputs.manifest import MANIFEST
from papar_flows.storage import commit
from papar_flows.storage.schemes import locate

LOCK = ".lock"
_MADE = ".papar-made"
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


def record_made(store: Path, folder: Path | None = None) -> None:
    """Note that we are about to make a generation's folder, and forget those that have gone."""
    names = {name for name in _recorded(store) if os.path.lexists(store / GENERATIONS / name)}
    _record(store, names | ({folder.name} if folder else set()))


def give_up(folder: Path) -> None:
    """All that is left in a generation's folder is someone else's."""
    _record(folder.parent.parent, _recorded(folder.parent.parent) - {folder.name})


def _record(store: Path, names: set[str]) -> None:
    if names != _recorded(store):
        commit.replace_file(store / _MADE, "".join(f"{name}\n" for name in sorted(names)).encode())


def is_made(folder: Path) -> bool:
    """Whether a numbered folder is ours, by its manifest or, should that be lost, by the record."""
    return generations.has_our_manifest(folder) or folder.name in _recorded(folder.parent.parent)


def own_files(folder: Path, usual: Iterable[str]) -> set[str]:
    """The names that we wrote in a folder that we made for a generation.

    If its manifest is too damaged to say, they are those like the ``usual`` names of others.
    """
    names = {entry.name for entry in os.scandir(folder) if not entry.is_dir()}
    if generation := Generation.find(folder):
        return names & {MANIFEST, *generation.files}
    kinds = set(map(_without_volume, [MANIFEST, *usual]))
    return {name for name in names if _without_volume(name) in kinds}


def _recorded(store: Path) -> set[str]:
    with suppress(OSError, ValueError):
        return set((store / _MADE).read_text().split())
    return set()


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
