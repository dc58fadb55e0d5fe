"""The generations of a store, and how they are told from other folders."""

import json
import os
import re
from functools import cached_property
from pathlib import Path

from papar_flows.base.errors import InputError
from papar_flows.base.frozen import frozen
from papar_flows.outputs import manifest, verifying
from papar_flows.outputs.manifest import MANIFEST, FileEntry, Manifest
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

CURRENT = "current"
GENERATIONS = "generations"
LEDGER = ".seen"
MIRROR = ".mirror"
"""Where a refresh keeps its copy of a remote or packed source, unless it is told otherwise."""
ARRIVALS = ".papar-sync"
"""Where a sync gathers files. It stays, as the mark of a copy."""
FOLDER_NAME = re.compile("[0-9]{6}")

_MANIFEST_STARTS = tuple(
    b'{\n "format_version": %d,\n "papar_version"' % version for version in manifest.FORMAT_VERSIONS
)


@frozen
class Generation:
    """A published generation."""

    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Generation":
        """The one in ``folder``."""
        return cls(folder, manifest.read(locate(folder)))

    @classmethod
    def find(cls, folder: Path) -> "Generation | None":
        """The same, if its manifest is whole. One from a later release is an error."""
        try:
            text = (folder / MANIFEST).read_bytes()
            content = json.loads(text)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if not isinstance(content, dict) or "generation" not in content:
            return None
        if content.get("format_version") not in manifest.FORMAT_VERSIONS:
            manifest.find(locate(folder))
        if not verifying.is_as_written(text, content):
            return None
        parsed = Manifest.parse(content, folder / MANIFEST)
        return cls(folder, parsed) if parsed.generation else None

    @cached_property
    def files(self) -> dict[str, FileEntry]:
        """Every file that its manifest lists, by name."""
        return self.manifest.files()

    def has_copy_of(self, file: Path) -> bool:
        """Whether its manifest lists a file of this name and content."""
        entry = self.files.get(file.name)
        if entry is None or entry.size != file.stat().st_size:
            return False
        return entry.checksum == manifest.size_and_checksum(locate(file))[1]

    @property
    def lineage(self) -> list[int]:
        """Its number and those of its ancestors, newest first."""
        return [line["generation"] for line in reversed(self.manifest.history)]


def is_generation(folder: Path) -> bool:
    """Whether ``folder`` seems to be one, even if its manifest has been overwritten since."""
    return has_our_manifest(folder, unreadable_counts=_has_ledger_above(folder))


def has_our_manifest(folder: Path, unreadable_counts: bool = False) -> bool:
    """Whether we wrote the manifest in ``folder`` for a generation. It may be cut short."""
    try:
        text = (folder / MANIFEST).read_bytes()
        content = json.loads(text)
    except OSError:
        return False
    except ValueError:
        # Other programs write a manifest.json beside a part-00000 too.
        is_ours = text.startswith(_MANIFEST_STARTS) or unreadable_counts
        return is_ours and any(folder.glob("part-00000.*"))
    return isinstance(content, dict) and {"papar_version", "generation"} <= content.keys()


def is_store(folder: Location) -> bool:
    """Whether a folder holds a generation where a store would."""
    if (path := folder.local_path) is None:
        return False
    return any(map(is_generation, [path / CURRENT, *numbered_folders(path).values()]))


def is_synced(store: Path) -> bool:
    """Whether a folder is a copy that a sync keeps, or has begun."""
    if (store / ARRIVALS).is_dir():
        return True
    current = Generation.find(store / CURRENT)
    return current is not None and current.manifest.synced is not None


def require_generations(store: Path, name: object) -> None:
    """Raise unless the folder that the user calls ``name`` has, or has had, a generation."""
    if is_store(locate(store)) or ((store / LEDGER).is_file() and (store / GENERATIONS).is_dir()):
        return
    if outer := store_around(locate(store)):
        raise InputError(f"{name}: this is not a store, but part of one; name {outer}")
    is_begun = (store / MIRROR).is_dir() or (store / ARRIVALS).is_dir()
    raise InputError(f"{name}: {'it has no generation yet' if is_begun else 'this is not a store'}")


def store_around(place: Location) -> Path | None:
    """The store among whose generations a resolved location lies."""
    path = place.local_path
    for folder in (path, *path.parents) if path else ():
        if folder.name in (CURRENT, GENERATIONS) and is_store(locate(folder.parent)):
            return folder.parent
    return None


def numbered_folders(store: Path) -> dict[int, Path]:
    """What has a generation's name, newest first."""
    names = os.listdir(store / GENERATIONS) if os.path.isdir(store / GENERATIONS) else []
    numbered = sorted(filter(FOLDER_NAME.fullmatch, names), reverse=True)
    return {int(name): store / GENERATIONS / name for name in numbered}


def number_in_use(store: Path) -> int | None:
    """The number of the folder that ``current`` stands for."""
    if (store / CURRENT).is_symlink():
        name = (store / CURRENT).readlink().name
        return int(name) if FOLDER_NAME.fullmatch(name) else None
    copy = Generation.find(store / CURRENT)
    return copy.manifest.generation if copy else None


def _has_ledger_above(generation: Path) -> bool:
    store = generation.parent if generation.name == CURRENT else generation.parent.parent
    return (store / LEDGER).is_file()
