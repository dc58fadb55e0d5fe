"""The fields of JSON Lines, from the first lines of its files."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from papar_flows.api import InputError, Sample, text

_LINES, _LONGEST_LINE = 2000, 64 << 20
_LATER_FILES, _LATER_LINES, _LATER_BYTES = 100, 100, 1 << 16
_BEGINNING = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_TYPES = {str: "string", list: "string", bool: "boolean", float: "float", int: "integer"}


def looks_like_json(sample: Sample) -> bool:
    """Whether it begins as an object does, or an array of them."""
    return bool(_BEGINNING.match(sample.head.removeprefix(codecs.BOM_UTF8)))


def field_types(sample: Sample) -> dict[str, str]:
    """Each path's: ``integer``, ``float``, ``boolean``, or for anything else or a mix ``string``."""
    if not any(_lines(sample)):
        sample = sample.of_size(_LONGEST_LINE)
    lines = list(islice(_lines(sample), _LINES))
    if lines and _object(lines[0]) is None:
        number = sample.head.count(b"\n", 0, sample.head.index(lines[0])) + 1
        raise InputError(f"{sample.path}:{number}: {no_object(lines[0])}")
    others = sample.others()
    for other in others[:: len(others) // _LATER_FILES + 1]:
        lines += islice(_lines(other.of_size(_LATER_BYTES)), _LATER_LINES)
    seen: dict[str, set[str]] = {}
    for record in filter(None, map(_object, lines)):
        _note(record, "", seen)
    parents = parents_of(seen)
    return {
        name: _widest(kinds)
        for name, kinds in seen.items()
        if is_field_name(name) and (kinds or name not in parents)
    }


def parents_of(paths: Iterable[str]) -> set[str]:
    """The objects that they lead through."""
    return {path[:at] for path in paths for at, mark in enumerate(path) if mark == "."}


def no_object(line: bytes) -> str:
    """What is the matter with a line that is none."""
    is_document = line.strip() == b"{" or line.lstrip().startswith(b"[")
    advice = "; jq -c '.[]' makes lines of an array, and jq -c . of objects" * is_document
    return f"{text.shown(line)} is not one JSON object, as each line must be{advice}"


def is_field_name(name: str) -> bool:
    """Whether a path can be a field."""
    return not name.startswith("#") and name.encode(errors="replace").decode() == name


def _lines(sample: Sample) -> Iterator[bytes]:
    lines = sample.head.removeprefix(codecs.BOM_UTF8).split(b"\n")
    return filter(bytes.strip, lines if sample.whole else lines[:-1])


def _object(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(line.decode(errors="surrogateescape"), strict=False)
        return value if isinstance(value, dict) else None
    return None


def _note(record: dict[str, Any], prefix: str, seen: dict[str, set[str]]) -> None:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            _note(value, f"{prefix}{key}.", seen)
            continue
        kinds = seen.setdefault(prefix + key, set())
        if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
            kinds.add("string")
        elif value is not None and value != {}:
            kinds.add(_TYPES[type(value)])


def _widest(kinds: set[str]) -> str:
    if len(kinds) == 1:
        return kinds.pop()
    return "float" if kinds == {"integer", "float"} else "string"
