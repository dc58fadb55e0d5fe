"""What a program other than BLAST makes of each volume, kept for as long as the volume is."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from papar_blast.searching.database import Database, Volume
from papar_flows.api import PaparError
from papar_flows.api.internal import Lock, checksum, numbered_folders, sync

_FOLDER = ".indexes"
_INDEX = "index"


def folder_for(database: Database, index_dir: str | None) -> Path:
    """In a store or a copy; beside an output, which holds only what its manifest lists."""
    parts = database.root
    if index_dir:
        return Path(index_dir, f"{parts.name}-{checksum(os.fsencode(parts))[-8:]}")
    return (
        parts / _FOLDER if parts != database.folder else parts.with_name(f".{parts.name}{_FOLDER}")
    )


def index_of(volume: Volume, folder: Path, build: Callable[[Path], None]) -> Path:
    """``build`` is given the path to make, unless some search has done so already."""
    target = folder / volume.key
    if not target.is_dir():
        try:
            _build_once(target, build)
        except OSError as error:
            raise PaparError(
                f"{folder}: cannot write an index: {error.strerror}; --index-dir names another place"
            ) from None
    return target / _INDEX


def prune(folder: Path, database: Database) -> None:
    """Remove the indexes of volumes that no generation has any more."""
    places = (database.folder, *numbered_folders(database.root).values())
    for index in folder.glob("*/part-*"):
        stem = index.name.rpartition("-")[0]
        if not any((place / f"{stem}.{database.dbtype[0]}in").exists() for place in places):
            shutil.rmtree(index, ignore_errors=True)


def _build_once(target: Path, build: Callable[[Path], None]) -> None:
    draft = target.with_name(f".{target.name}")
    lock = Lock(target.with_name(f".{target.name}.lock"), busy=None)
    try:
        if not target.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            build(draft / _INDEX)
            for path in draft.rglob("*"):
                sync(path)
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()
