"""Which columns of a table are an edge's source, target and weight."""

import re
from collections.abc import Iterable, Sequence

from papar_flows.api import ConfigError, suggest

_SUFFIX = r"([ _]?(node|vertex))?([ _]?id)?"
_SOURCE = r"(source|src|from|vertex_?[a1]|(node|id|user)_?[a1])"
_TARGET = r"(target|dst|dest|destination|to|vertex_?[b2]|(node|id|user)_?[b2])"
SOURCE_NAME = f"(?i:{_SOURCE}{_SUFFIX})"
# These name the ends only in the first two columns. Elsewhere they are more likely times.
_VAGUE_SOURCE, _VAGUE_TARGET = "(start|head|tail)", "(end|head|tail)"
_WEIGHT = re.compile(r"(edge[ _]?)?weights?")
_LIKE_A_WEIGHT = re.compile(r"w|wt|cost|dist(ance)?|len(gth)?|value|count|rating|score|.*weight.*")
_LIKE_AN_INDEX = re.compile(r"(edge|link|row)([ _]?(id|no))?|index|idx|unnamed: 0|")


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """Where a header has the source and the target, if it names both."""
    lowered = [name.lower() for name in names]
    leading = _first(f"{_SOURCE}|{_VAGUE_SOURCE}", lowered[:1])
    if leading == 0 and _first(f"{_TARGET}|{_VAGUE_TARGET}", lowered[1:2]) == 0:
        return 0, 1
    source, target = _first(_SOURCE, lowered), _first(_TARGET, lowered)
    if None in (source, target) and lowered[:1] != ["u"] and len(names) > 2:
        source, target = _first("u", lowered), _first("v", lowered)
    return None if source is None or target is None else (source, target)


def _first(pattern: str, names: Sequence[str]) -> int | None:
    name = next(filter(re.compile(f"({pattern}){_SUFFIX}").fullmatch, names), None)
    return None if name is None else names.index(name)


def named_weight(names: Sequence[str]) -> int | None:
    """Where a header has the name ``weight``."""
    return next((i for i, name in enumerate(names) if _WEIGHT.fullmatch(name.lower())), None)


def is_like_a_weight(name: str) -> bool:
    """Whether a column of this name is what people mean by an edge's weight."""
    return bool(_LIKE_A_WEIGHT.fullmatch(name.lower()))


def is_like_an_index(name: str) -> bool:
    """Whether a column of this name numbers the rows."""
    return bool(_LIKE_AN_INDEX.fullmatch(name.lower()))


def things(names: Iterable[str]) -> set[str]:
    """What these columns stand for: ``item_id`` and ``item_name`` are one thing."""
    return {re.sub("[ _]?(id|name)$", "", name.lower()) for name in names} - {""}


def stated_place(parameter: str, column: str, names: Sequence[str], width: int) -> int:
    """The place of a column that a parameter gives by its name, or by its number from 1."""
    if column in names:
        return list(names).index(column)
    if column.isascii() and column.isdigit() and 1 <= int(column[:9]) <= width:
        return int(column) - 1
    hint = suggest(column, names) if names else f"; give a number from 1 to {width}"
    raise ConfigError(f'graph_edge:{parameter}: there is no column "{column}"{hint}')
