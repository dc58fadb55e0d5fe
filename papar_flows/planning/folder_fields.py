"""The fields that Hive's folders give the files below them."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from papar_flows.api import Format, InputError, PaparError, hive
from papar_flows.api.plan import SourceFile
from papar_flows.planning.samples import Head
from papar_flows.storage.location import Location


def with_values(files: Sequence[SourceFile], roots: Sequence[Location]) -> list[SourceFile]:
    """Each with the values of the folders between it and the one that all ``roots`` lie in."""
    if not any("=" in file.name for file in files):
        return list(files)
    depth = _shared_depth(roots)
    values = (hive.values_in(_steps(file.name)[depth:-1]) for file in files)
    return [replace(f, folder_values=tuple(v.items())) for f, v in zip(files, values, strict=True)]


def keys_above(roots: Sequence[Location]) -> list[str]:
    """Those of the folders around the one that all ``roots`` lie in, which make no fields."""
    shared = _steps(str(roots[0]))[: _shared_depth(roots)]
    return [*hive.values_in(takewhile(lambda name: "=" in name, reversed(shared)))]


def names_in_files(format: Format, keys: Iterable[str]) -> set[str]:
    """Those of the folders' ``keys`` that are among these names make no fields of their own."""
    return {*format.fields(), *(format.members() if any("." in key for key in keys) else ())}


def keys_of(files: Iterable[SourceFile]) -> set[str]:
    """Those of the folders that they lie in."""
    return {key for file in files for key, _ in file.folder_values}


def types_of(
    files: Sequence[SourceFile], in_files: Collection[str], likely: Mapping[str, str]
) -> dict[str, str]:
    """Each key's type, as ``hive`` names them. A field that the files have themselves is theirs."""
    values: dict[str, set[str]] = {}
    for key, value in (pair for file in files for pair in file.folder_values):
        values.setdefault(key, set()).update(() if value is None else [value])
    return {k: hive.type_of(v, likely.get(k)) for k, v in values.items() if k not in in_files}


def require_in_every_file(heads: Sequence[Head], blank: Format, format: Format) -> None:
    """Raise if a folder's value would be lost, as only some files have its key as a column.

    ``blank`` is the ``format`` before it has inspected anything.
    """
    own = names_in_files(format, keys_of(head.file for head in heads))
    for head in (
        heads if len(heads) > 1 and (format.is_text() or not format.files_are_alike()) else ()
    ):
        keys = [key for key, value in head.file.folder_values if key in own and value is not None]
        seen: Collection[str] = own
        with suppress(PaparError):
            if keys:
                seen = names_in_files(blank.inspect(head.sample(format.is_text())), keys)
        for key in (key for key in keys if seen and key not in seen):
            raise InputError(
                f'{head.file.name}: "{key}" is in its folder\'s name alone, but other files have '
                "such a column; read the two kinds of file in two runs"
            )


def _shared_depth(roots: Sequence[Location]) -> int:
    levels = zip(*(_steps(str(root)) for root in roots), strict=False)
    return len(list(takewhile(lambda names: len({*names}) == 1, levels)))


def _steps(name: str) -> list[str]:
    return (name if "://" in name else os.path.abspath(name)).rstrip("/").split("/")
