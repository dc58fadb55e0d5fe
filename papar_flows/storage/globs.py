"""Names with ``*``, ``**``, ``?`` or ``[...]``, on any storage."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from papar_flows.storage.location import Location

_MAGIC = re.compile(r"[*?[]")

Descent = Callable[[Location], Iterable[Location]]
"""Gives the folders at any depth below one, which ``**`` stands for."""


def is_glob(location: Location) -> bool:
    """Whether it is a pattern, and not the name of something that is there."""
    return bool(_split(location)[1]) and location.kind() is None


def glob_matches(pattern: Location, folders_below: Descent) -> list[Location]:
    """In the order of their paths. No other wildcard than ``**`` matches a leading dot or underscore."""
    folder, patterns = _split(pattern)
    found = dict.fromkeys(_below(folder, patterns, folders_below))
    return sorted(found, key=lambda each: str(each).split("/")) if "**" in patterns else [*found]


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


def _below(folder: Location, patterns: Sequence[str], descent: Descent) -> Iterator[Location]:
    if patterns in ([], ["**"]):
        yield folder
        return
    first, *rest = patterns
    matches: list[Location] = []
    with suppress(FileNotFoundError, NotADirectoryError):
        if first == "**":
            matches = [folder, *descent(folder)]
        else:
            shown = (name for name in folder.names() if name[0] not in "._" or name[0] == first[0])
            matches = [folder / name for name in shown if fnmatchcase(name, first)]
    for match in matches:
        yield from _below(match, rest, descent)
