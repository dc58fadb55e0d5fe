"""What a store or a copy holds, and whether it is whole. It only reads, and keeps no writer out."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from papar_flows.outputs import generations, ownership, verifying
from papar_flows.outputs.generations import CURRENT, MIRROR, Generation
from papar_flows.outputs.ledger import Ledger
from papar_flows.outputs.manifest import MANIFEST, Json, Manifest
from papar_flows.outputs.ownership import LOCK
from papar_flows.outputs.store import Store, held_for_reading
from papar_flows.storage.schemes import locate

_BLOCK_BYTES = 512


def store_status(store: str | os.PathLike[str]) -> dict[str, Any]:
    """Its ``current`` generation, all ``generations``, ``hold``, disk in use, and ``problems``.

    As in a refresh, a file is read only if it has been touched since it was last known to be whole.
    """
    opened = Store(store)
    root = opened.folder
    generations.require_generations(root, store)
    with held_for_reading(root) as folder:
        current = Generation.find(folder)
        problems = _damage(root, current) if current else [_why_lost(root, folder)]
    seen: set[tuple[int, int]] = set()
    return {
        "store": os.fspath(store),
        "is_copy": generations.is_synced(root),
        "current": _figures(current.manifest) if current else None,
        "hold": opened.hold,
        "generations": [
            _line(number, each, is_current=each == folder)
            for number, each in generations.numbered_folders(root).items()
            if each == folder or ownership.is_made(each)
        ],
        "bytes": _disk_use(root, seen, without=root / MIRROR),
        "mirror_bytes": _disk_use(root / MIRROR, seen),
        "problems": problems,
    }


def _damage(store: Path, current: Generation) -> list[str]:
    # Trying the lock could turn away a refresh that starts just then, so its file must do as a sign.
    damage = Ledger(store).damage(current, is_being_linked=(store / LOCK).exists())
    return [*damage.values(), *verifying.unlisted(locate(current.folder), current.files)]


def _why_lost(store: Path, folder: Path) -> str:
    if (store / CURRENT).exists():
        return f"{folder / MANIFEST}: it is missing or damaged"
    return f"{store / CURRENT}: it leads to no generation"


def _figures(made: Manifest) -> Json:
    release, entries = made.content.get("release") or None, made.content["partitions"]
    dates = ((release or {}).get("updated"), made.created)
    return {
        "generation": made.generation,
        "created": made.created,
        "release": release,
        "age_seconds": next((age for age in map(_age, dates) if age is not None), None),
        "format": made.format,
        "records": made.records,
        "num_partitions": len(entries),
        "partitions": list(made.present),
        "imbalance": made.imbalance,
        "dead_records": sum(entry.get("dead_records", 0) for entry in entries),
        "dead_share": _dead_share(entries),
        "max_dead_share": max((_dead_share([entry]) for entry in entries), default=0.0),
    }


def _age(date: Any) -> int | None:
    """A date without a zone is in local time."""
    with suppress(TypeError, ValueError, OverflowError):
        then = datetime.fromisoformat(date).astimezone(UTC)
        return max(0, int((datetime.now(UTC) - then).total_seconds()))
    return None


def _dead_share(partitions: Sequence[Mapping[str, Any]]) -> float:
    dead = sum(entry.get("dead_weight", 0) for entry in partitions)
    return dead / (dead + sum(entry["weight"] for entry in partitions)) if dead else 0.0


def _line(number: int, folder: Path, is_current: bool) -> Json:
    made = generation.manifest if (generation := Generation.find(folder)) else None
    return {
        "generation": made.generation if made else number,
        "folder": folder.name,
        "is_current": is_current,
        "created": made.created if made else None,
        "records": made.records if made else None,
    }


def _disk_use(folder: Path, seen: set[tuple[int, int]], without: Path | None = None) -> int:
    """As ``du`` counts it: a file with several names once. Files may come and go meanwhile."""
    total = 0
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) != without]
        for name in (".", *files):
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                if (status.st_dev, status.st_ino) not in seen:
                    seen.add((status.st_dev, status.st_ino))
                    total += status.st_blocks * _BLOCK_BYTES
    return total
