"""The fields that Hive's folders give the files below them."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from papar_flows.api import hive
from papar_flows.api.plan import SourceFile
from papar_flows.storage.location import Location


def with_values(files: Sequence[SourceFile], roots: Sequence[Location]) -> list[SourceFile]:
    """Each with the values of the folders between it and the one that all ``roots`` lie in."""
    if not any("=" in file.name for file in files):
        return list(files)
    levels = zip(*(_steps(str(root)) for root in roots), strict=False)
    depth = len(list(takewhile(lambda names: len({*names}) == 1, levels)))
    values = (hive.values_in(_steps(file.name)[depth:-1]) for file in files)
    return [replace(f, folder_values=tuple(v.items())) for f, v in zip(files, values, strict=True)]


def types_of(
    files: Sequence[SourceFile], in_files: Collection[str], likely: Mapping[str, str]
) -> dict[str, str]:
    """Each key's type, as ``hive`` names them. A field that the files have themselves is theirs."""
    values: dict[str, set[str]] = {}
    for key, value in (pair for file in files for pair in file.folder_values):
        values.setdefault(key, set()).update(() if value is None else [value])
    return {k: hive.type_of(v, likely.get(k)) for k, v in values.items() if k not in in_files}


def _steps(name: str) -> list[str]:
    return (name if "://" in name else os.path.abspath(name)).rstrip("/").split("/")
