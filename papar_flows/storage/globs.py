"""Names with ``*``, ``**``, ``?`` or ``[...]``, on any storage."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from papar_flows.storage.location import Location, kinds_of

_MAGIC = re.compile(r"[*?[]")


def is_glob(location: Location) -> bool:
    """Whether it is a pattern, and not the name of something that is there."""
    return bool(_split(location)[1]) and location.kind() is None


def glob_matches(pattern: Location) -> list[Location]:
    """In the order of their names. No wildcard matches a leading dot or underscore."""
    found = _below(*(split := _split(pattern)))
    return (
        sorted(set(found), key=lambda each: str(each).split("/")) if "**" in split[1] else [*found]
    )


def fixed_folder(pattern: Location) -> Location:
    """The folder before the first wildcard."""
    return _split(pattern)[0]


def _split(pattern: Location) -> tuple[Location, list[str]]:
    """The folder before the first wildcard, and the names from there on."""
    split: tuple[Location, list[str]] = pattern, []
    names: list[str] = []
    while (parent := pattern.parent) != pattern:
        names.insert(0, pattern.name)
        if _MAGIC.search(pattern.name):
            split = parent, list(names)
        pattern = parent
    return split


def _below(folder: Location, patterns: Sequence[str]) -> Iterator[Location]:
    if not patterns:
        yield folder
        return
    first, *rest = patterns
    names: list[str] = []
    with suppress(FileNotFoundError, NotADirectoryError):
        names = folder.names()
    if (
        first == "**"
    ):  # any number of folders; at the end, the folder itself stands for all below it
        yield from _below(folder, rest)
        below = kinds_of([folder / name for name in names if rest and name[0] not in "._"])
        for entry in (entry for entry, kind in below.items() if kind == "folder"):
            if not entry.local_path or not folder.resolve().as_path.is_relative_to(
                entry.resolve().as_path
            ):
                yield from _below(entry, patterns)
        return
    for name in names:
        is_hidden = name.startswith((".", "_")) and name[0] != first[0]
        if not is_hidden and fnmatchcase(name, first):
            yield from _below(folder / name, rest)
