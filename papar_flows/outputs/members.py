"""The files that a folder or a glob stands for, among which there may be outputs."""

import os
import re
from collections.abc import Iterable, Iterator

from papar_flows.base.errors import InputError, transient
from papar_flows.outputs import generations, manifest
from papar_flows.outputs.store import output_of
from papar_flows.storage import globs
from papar_flows.storage.local import PLAN_FILE, WORK_FOLDER_NAME
from papar_flows.storage.location import Location, in_parallel, kinds_of

_LITTER = re.compile(r"[._].*|.*\.crc|.*_\$folder\$|Thumbs\.db|desktop\.ini", re.DOTALL)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def files_below(folder: Location, warnings: list[str]) -> list[Location]:
    """At any depth, in the order of their paths; without other outputs, stores and work folders."""
    return without_manifests(_below(folder, folder, warnings, ()))


def matching_files(pattern: Location, warnings: list[str]) -> list[Location]:
    """A folder that matches stands for the files below it."""
    files: list[Location] = []
    for entry, kind in kinds_of(globs.glob_matches(pattern)).items():
        if kind == "folder":
            files += _below(entry, entry, warnings, ())
        elif not _LITTER.fullmatch(entry.name) or entry.name[0] == pattern.name[0]:
            files.append(entry)
    return without_manifests(dict.fromkeys(files))


def require_settled(files: Iterable[Location]) -> None:
    """Raise if some are partitions of an output in which a commit has mixed old and new ones."""
    partitions = (file for file in files if file.name.startswith("part-"))
    folders = list(dict.fromkeys(each for file in partitions for each in _outputs_around(file)))
    mixed = in_parallel(lambda folder: folder.is_half_replaced() and folder, folders)
    for folder in filter(None, mixed):
        cause = "a run is replacing this output, or died doing so; the next run to it repairs it"
        raise transient(InputError(f"{folder}: {cause}"))


def _outputs_around(partition: Location) -> Iterator[Location]:
    """The folders that could be its output: up to the first that is not one of Hive's."""
    yield (folder := partition.parent)
    if "=" in folder.name and folder.parent != folder:
        yield from _outputs_around(folder)


def _below(
    folder: Location, input: Location, warnings: list[str], above: tuple[Location, ...]
) -> Iterator[Location]:
    if (real := folder.resolve()) in above:
        raise InputError(f"{folder}: this links to a folder around it")
    names = folder.names()
    _require_plain(folder, names)
    # Hive's folder of a key such as _id is not hidden.
    visible = [folder / n for n in names if n[0] not in "._" or (n[0] == "_" and "=" in n)]
    for entry, kind in kinds_of(visible).items():
        if kind != "folder":
            yield from [] if _LITTER.fullmatch(entry.name) else [entry]
        elif not _is_ours(entry, input, warnings):
            yield from _below(entry, input, warnings, (*above, real))


def _require_plain(folder: Location, names: list[str]) -> None:
    kind = next((kind for log, kind in _TABLE_LOGS.items() if log in names), None)
    if {"data", "metadata"} <= {*names} and (folder / "metadata").kind() == "folder":
        is_iceberg = any(name.endswith(".metadata.json") for name in (folder / "metadata").names())
        kind = "Iceberg" if is_iceberg else kind
    if kind:
        raise InputError(
            f"{folder}: this is a table of {kind}, whose files may hold deleted rows; "
            "export it, or name the files by a glob"
        )


def without_manifests(files: Iterable[Location]) -> list[Location]:
    """A manifest is none of its output's data."""
    return [f for f in files if f.name not in manifest.NAMES or not manifest.find(f.parent)]


def _is_ours(folder: Location, input: Location, warnings: list[str]) -> bool:
    """Whether it is an output, a store or a work folder. An output may be one of a lake's folders."""
    if WORK_FOLDER_NAME.fullmatch(folder.name) and (folder / PLAN_FILE).kind() == "file":
        return True
    if earlier := manifest.find(output_of(folder)):
        given = (t for v in earlier.arguments.values() for t in (v if isinstance(v, list) else [v]))
        names = {os.path.basename(os.path.abspath(text)) for text in given if isinstance(text, str)}
        is_its_result = not names.isdisjoint([input.name, input.resolve().name])
        if "=" in folder.name and (not is_its_result or folder.name == input.name):
            return False
        if "=" in folder.name or not is_its_result:  # it may have been meant as input
            warnings.append(
                f"{folder}: this is an earlier output, so it is not read as part of {input}"
            )
        return True
    return "=" not in folder.name and generations.is_store(folder)
