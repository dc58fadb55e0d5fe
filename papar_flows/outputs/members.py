"""The files that a folder or a glob stands for, among which there may be outputs."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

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
    walk = _walk(folder, folder, warnings, _require_plain)
    return without_manifests(entry for entry, is_folder in walk if not is_folder)


def matching_files(pattern: Location, warnings: list[str]) -> list[Location]:
    """A folder that matches stands for the files below it. ``**`` goes where ``files_below`` does."""

    def folders_below(top: Location) -> Iterator[Location]:
        return (entry for entry, is_folder in _walk(top, top, warnings) if is_folder)

    files: list[Location] = []
    top, is_deep = globs.fixed_folder(pattern), "/**/" in f"/{pattern}"
    for entry, kind in kinds_of(globs.glob_matches(pattern, folders_below)).items():
        if kind != "folder":
            is_litter = _LITTER.fullmatch(entry.name) and entry.name[0] != pattern.name[0]
            files += [] if is_litter else [entry]
        elif not (is_deep and _is_ours(entry, top, warnings)):
            files += files_below(entry, warnings)
    return without_manifests(dict.fromkeys(files))


def names_beside(output: Location, listed: Collection[str], below: str = "") -> Iterator[str]:
    """What an output and its Hive's folders hold that is not ``listed``. No file is looked at."""
    with suppress(OSError):
        for name in filter(_is_visible, (output / below if below else output).names()):
            if "=" in name and (output / f"{below}{name}").kind() == "folder":
                yield from names_beside(output, listed, f"{below}{name}/")
            elif f"{below}{name}" not in listed:
                yield f"{below}{name}"


def made_from(output: Location, first_file: str) -> str | None:
    """For the manifest of an output that is one of a lake's folders: the way from there to its input."""
    roots = {"/".join(t.split("/")[:3]) if "://" in t else "" for t in (str(output), first_file)}
    if "=" not in output.name or len(roots) > 1:
        return None
    return posixpath.relpath(f"/{first_file}", f"/{output}")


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


def _walk(
    folder: Location,
    input: Location,
    warnings: list[str],
    check: Callable[[Location, list[str]], None] = lambda *_: None,
    above: tuple[Location, ...] = (),
) -> Iterator[tuple[Location, bool]]:
    """Each entry, and whether it is a folder."""
    if (real := folder.resolve()) in above:
        raise InputError(f"{folder}: this links to a folder around it")
    check(folder, names := folder.names())
    for entry, kind in kinds_of([folder / name for name in names if _is_visible(name)]).items():
        if kind != "folder":
            yield from [] if _LITTER.fullmatch(entry.name) else [(entry, False)]
        elif not _is_ours(entry, input, warnings):
            yield entry, True
            yield from _walk(entry, input, warnings, check, (*above, real))


def _is_visible(name: str) -> bool:
    """Hive's folder of a key such as ``_id`` is."""
    return name[0] not in "._" or (name[0] == "_" and "=" in name)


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
    """A manifest is none of its output's data, and nor are the files that its partitions share."""
    files = list(files)
    found = {f: manifest.find(f.parent) for f in files if f.name in manifest.MANIFEST_NAMES}
    shared = {
        file.parent / name
        for file, made in found.items()
        if made
        for name in (
            file.name,
            *(e.name for e in made.shared_files if e.role in ("index", "alias")),
        )
    }
    return [file for file in files if file not in shared]


def _is_ours(folder: Location, input: Location, warnings: list[str]) -> bool:
    """Whether it is an output, a store or a work folder. An output may be one of a lake's folders."""
    if WORK_FOLDER_NAME.fullmatch(folder.name) and (folder / PLAN_FILE).kind() == "file":
        return True
    if not (earlier := manifest.find(output_of(folder))):
        return "=" not in folder.name and generations.is_store(folder)
    if "=" in folder.name:
        if not _repeats(folder, earlier.content.get("made_from"), input):
            return False
    else:
        texts = (text for text in earlier.arguments.values() if isinstance(text, str))
        names = {os.path.basename(os.path.abspath(text)) for text in texts}
        if not names.isdisjoint([input.name, input.resolve().name]):
            return True  # no one has meant it as input
    warnings.append(f"{folder}: this is an earlier output, so it is not read as part of {input}")
    return True


def _repeats(output: Location, way: object, input: Location) -> bool:
    """Whether it was made from a file that is still one of the input's; see ``made_from``."""
    if not isinstance(way, str) or not way.startswith("../"):
        return False
    source = output.resolve()
    for step in way.split("/"):
        source = source.parent if step == ".." else source / step
    _, is_within, path = str(source).partition(f"{input.resolve()}/")
    return bool(is_within) and all(map(_is_visible, path.split("/"))) and source.kind() == "file"
