"""Takes a store to another of its generations, holds it there, and lets it go again."""

import os
from typing import Any

from papar_flows.base.errors import InputError
from papar_flows.outputs import generations, holds
from papar_flows.outputs.generations import Generation
from papar_flows.outputs.manifest import MANIFEST
from papar_flows.outputs.store import Store


def rollback(
    store: str | os.PathLike[str], to: int | None = None, *, hold: bool = False
) -> dict[str, Any]:
    """Make the generation ``to`` current, or else the last whole one before; return its manifest.

    With ``hold``, refreshes leave it there until it is released. A store that is held stays held.
    """
    with _existing(store) as opened:
        if not (target := _last_whole(opened) if to is None else _numbered(opened, to)):
            raise InputError(f"{store}: no earlier generation is kept")
        # The hold comes first, so that no crash leaves the store rolled back but free to refresh.
        if hold or opened.hold is not None:
            holds.put(opened.folder, target.manifest.generation or 0)
        opened.use(target)
        return target.manifest.content


def release_hold(store: str | os.PathLike[str]) -> int | None:
    """Let refreshes go on. Returns the generation at which the store was held, if it was."""
    with _existing(store) as opened:
        held = opened.hold
        holds.end(opened.folder)
        return held


def _existing(store: str | os.PathLike[str]) -> Store:
    opened = Store(store)
    generations.require_generations(opened.folder, store)
    return opened


def _numbered(store: Store, number: int) -> Generation:
    folders = generations.numbered_folders(store.folder)
    if number not in folders:
        kept = f"; choose from {', '.join(map(str, sorted(folders)))}" if folders else ""
        raise InputError(f"{store.folder}: generation {number} is not kept{kept}")
    if not (generation := Generation.find(folders[number])):
        raise InputError(f"{folders[number] / MANIFEST}: it is damaged; name another generation")
    if damage := store.damage(generation):
        raise InputError(f"{next(iter(damage.values()))}; name another generation")
    return generation


def _last_whole(store: Store) -> Generation | None:
    """The newest whole ancestor of the current generation, if any is kept."""
    number = generations.number_in_use(store.folder)
    folders = generations.numbered_folders(store.folder)
    current = Generation.find(folders[number]) if number in folders else None
    earlier = current.lineage[1:] if current else [n for n in folders if n < (number or n + 1)]
    problems = []
    for folder in (folders[n] for n in earlier if n in folders):
        if not (generation := Generation.find(folder)):
            problems.append(f"{folder / MANIFEST}: it is damaged")
        elif damage := store.damage(generation):
            problems.append(next(iter(damage.values())))
        else:
            for problem in problems:
                store.warn(f"{problem}, so that generation is passed over")
            return generation
    if problems:
        raise InputError(f"{problems[0]}, and no earlier generation is whole")
    return None
