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

# Hive's folder of a key such as _id is not hidden.
_HIDDEN = re.compile(r"\..*|_[^=]*|.*\.crc|.*_\$folder\$|Thumbs\.db|desktop\.ini", re.DOTALL)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def files_below(folder: Location, warnings: list[str]) -> list[Location]:
    """At any depth, in the order of their paths; without other outputs, stores and work folders."""
    return _without_manifests(_below(folder, folder, warnings, ()))


def matching_files(pattern: Location, warnings: list[str]) -> list[Location]:
    """A folder that matches stands for the files below it."""
    files: list[Location] = []
    for entry, kind in kinds_of(globs.glob_matches(pattern)).items():
        if kind == "folder":
            files += _below(entry, entry, warnings, ())
        elif not _HIDDEN.fullmatch(entry.name) or entry.name[0] == pattern.name[0]:
            files.append(entry)
    return _without_manifests(files)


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
    visible = [folder / name for name in names if not _HIDDEN.fullmatch(name)]
    for entry, kind in kinds_of(visible).items():
        if kind != "folder":
            yield entry
        elif "=" in entry.name or not _is_ours(entry, input, warnings):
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


def _without_manifests(files: Iterable[Location]) -> list[Location]:
    return [f for f in files if f.name != manifest.MANIFEST or not manifest.find(f.parent)]


def _is_ours(folder: Location, input: Location, warnings: list[str]) -> bool:
    """Whether it is an output, a store or a work folder."""
    if WORK_FOLDER_NAME.fullmatch(folder.name) and (folder / PLAN_FILE).kind() == "file":
        return True
    if earlier := manifest.find(output_of(folder)):
        texts = (text for text in earlier.arguments.values() if isinstance(text, str))
        names = {os.path.basename(os.path.abspath(text)) for text in texts}
        if names.isdisjoint([input.name, input.resolve().name]):  # it may have been meant as input
            warnings.append(
                f"{folder}: this is an earlier output, so it is not read as part of {input}"
            )
        return True
    return generations.is_store(folder)
