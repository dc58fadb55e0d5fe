"""Brings a copy on a node up to its store."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.log import warn
from papar_flows.base.printing import printable
from papar_flows.outputs import generations, shares
from papar_flows.outputs.copies import Copy
from papar_flows.outputs.generations import CURRENT, Generation
from papar_flows.outputs.manifest import MANIFEST, Manifest
from papar_flows.outputs.refreshing import require_limits
from papar_flows.outputs.store import Store, held_for_reading

KEEP = 2


def sync_store(
    store: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    share: str | None = None,
    partitions: str | Iterable[int] | None = None,
    keep: int = KEEP,
    verify: bool = False,
) -> dict[str, Any]:
    """Give ``dest`` the store's current generation: the share ``"I/N"``, some partitions, or all.

    The store is only read. With ``verify``, every file that ``dest`` has is read again too.
    Returns ``generation``, ``partitions``, ``num_partitions``, ``changed``, ``files_copied`` and
    ``bytes_copied``.
    """
    require_limits(keep)
    origin, copy = Store(store).folder, Copy(dest)
    generations.require_generations(origin, store)
    if copy.folder.is_relative_to(origin) or origin.is_relative_to(copy.folder):
        raise ConfigError(f"{dest}: a copy and its store, {store}, must lie apart")
    listed = partitions if partitions is None or isinstance(partitions, str) else list(partitions)
    before = Generation.find(copy.folder / CURRENT)
    while True:
        with held_for_reading(origin) as folder:
            try:
                source = _readable(folder, origin)
                chosen = _chosen(source.manifest, share, listed, origin)
                with copy:
                    copied = copy.follow(source, chosen, keep, verify)
                break
            except InputError:
                # Where locks do not reach the store's host, a refresh may prune what we are reading.
                if folder.exists() or not (origin / CURRENT).exists():
                    raise
    if not chosen:
        warn(
            f"{dest}: this share is empty, as the store has only {len(source.manifest.partitions):,} partitions"
        )
    if before and not any(line in source.manifest.history for line in before.manifest.history):
        warn(f"{dest}: it was a copy of another store, or of {store} before that was made anew")
    return {
        "generation": source.manifest.generation,
        "partitions": chosen,
        "num_partitions": len(source.manifest.partitions),
        "changed": copied is not None,
        "files_copied": len(copied or ()),
        "bytes_copied": sum(file.size for file in copied or ()),
    }


def _readable(folder: Path, store: Path) -> Generation:
    if not (generation := Generation.find(folder)):
        raise InputError(
            f"{store / CURRENT / MANIFEST}: it is missing or damaged; "
            "refresh the store, or roll it back"
        )
    for name in generation.files:
        if os.sep in name or name in ("", ".", "..", MANIFEST) or not name.isprintable():
            raise InputError(f'{folder / MANIFEST}: "{printable(name)}" is no name for its file')
    return generation


def _chosen(
    source: Manifest, share: str | None, partitions: str | list[int] | None, store: Path
) -> list[int]:
    chosen = shares.choose(len(source.partitions), share, partitions)
    if absent := sorted({*chosen} - {*source.present}):
        raise InputError(
            f"{store}: this is itself a share, without the partitions {shares.spelled(absent)}"
        )
    return chosen
