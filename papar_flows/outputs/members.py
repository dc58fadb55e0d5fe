"""The files that a glob stands for, some of which may be an output's."""

from collections.abc import Iterable

from papar_flows.base.errors import InputError, transient
from papar_flows.outputs import manifest
from papar_flows.storage import globs
from papar_flows.storage.location import Location, in_parallel, kinds_of


def matching_files(pattern: Location) -> list[Location]:
    """A folder that matches stands for its files. A manifest is none of an output's data."""
    kinds = kinds_of(globs.glob_matches(pattern)).items()
    files = [file for e, kind in kinds for file in (visible(e) if kind == "folder" else [e])]
    return [f for f in files if f.name != manifest.MANIFEST or not manifest.find(f.parent)]


def visible(folder: Location) -> list[Location]:
    """Its entries, but for those whose names begin with a dot or an underscore."""
    return [folder / name for name in folder.names() if not name.startswith((".", "_"))]


def require_settled(files: Iterable[Location]) -> None:
    """Raise if some are partitions of an output in which a commit has mixed old and new ones."""
    folders = list(dict.fromkeys(file.parent for file in files if file.name.startswith("part-")))
    mixed = in_parallel(lambda folder: folder.is_half_replaced() and folder, folders)
    for folder in filter(None, mixed):
        cause = "a run is replacing this output, or died doing so; the next run to it repairs it"
        raise transient(InputError(f"{folder}: {cause}"))
