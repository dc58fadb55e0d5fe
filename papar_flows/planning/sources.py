"""Looks at the input: which files it is, and how they begin."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from papar_flows.api import Format, InputError, Sample
from papar_flows.api.plan import SourceFile
from papar_flows.base.errors import transient
from papar_flows.base.frozen import frozen
from papar_flows.outputs import generations, manifest, members
from papar_flows.outputs.manifest import FileEntry, Manifest
from papar_flows.planning import folder_fields, samples
from papar_flows.planning.samples import SAMPLE_BYTES, Head
from papar_flows.storage import compression, globs, mapping
from papar_flows.storage.location import Location, in_parallel
from papar_flows.storage.schemes import locate
from papar_flows.storage.spooling import STANDARD_INPUT, Spooled

FormatById = Callable[[str], Format | None]

_TABLE_KINDS = {"csv": "CSV", "jsonl": "JSON Lines", "ndjson": "JSON Lines", "parquet": "Parquet"}
_TABLE_FORMATS = {*_TABLE_KINDS, "graph_edge"}


@frozen
class Listing:
    """One input's files."""

    heads: tuple[Head, ...]
    earlier_output: Location | None = None
    """The folder, if the files are all of its partitions."""
    manifest: Manifest | None = None
    """That of the output which the first file is a partition of."""
    warnings: tuple[str, ...] = ()
    database: Path | None = None
    keys_above: tuple[str, ...] = ()
    """See ``folder_fields.keys_above``."""

    def files_for(self, format: Format) -> tuple[SourceFile, ...]:
        """The files as ``format`` reads them."""
        files = (head.file for head in self.heads)
        return tuple(files if format.is_text() else (replace(f, encoding=None) for f in files))

    def require_one_kind(self, format: Format) -> None:
        """Raise if files that are to be one table have the extensions of several formats."""
        kinds = {_TABLE_KINDS.get(_suffix(head.file.name)): head.file.name for head in self.heads}
        if (
            len(named := [(name, kind) for kind, name in kinds.items() if kind]) > 1
            and format.label in _TABLE_FORMATS
        ):
            (one, its), (other, others) = named[:2]
            raise InputError(
                f"{other}: this is {others}, but {one} is {its}; an input has one format"
            )

    def sample(
        self, as_text: bool, beside: Sequence["Listing"] = (), allows_empty: bool = False
    ) -> Sample:
        """The beginning of the first file that has one. Its ``others`` include those ``beside``."""
        content = self.manifest.content if self.manifest else None
        later = [*self.heads, *(head for listing in beside for head in listing.heads)]
        for head in self.heads:
            del later[0]
            sample = head.sample(as_text, content, self.database)
            if sample.head or (allows_empty and head is self.heads[-1]):
                break
        else:
            raise InputError(f"{self.heads[0].file.name}: the file is empty when unpacked")
        if self.database or (self.earlier_output and not beside):
            return sample
        return replace(sample, others=lambda: [h.sample(as_text) for h in later if h.stored])


@frozen
class _Found:
    """What one name stands for."""

    files: Sequence[SourceFile]
    root: Location
    """The folder below which Hive's folders count."""
    if_empty: str
    output: Manifest | None = None


def list_input(
    locations: Sequence[Location], format_by_id: FormatById, allows_empty: bool = False
) -> Listing:
    """Of each in turn: a file, those of a folder or a glob by their paths, or an output's partitions."""
    warnings: list[str] = []
    if len(locations) > 1:  # as a shell names them for OUTPUT/*
        locations = members.without_manifests(locations) or locations
    found = [_find(location, format_by_id, warnings) for location in locations]
    listed, first = [file for each in found for file in each.files], locations[0]
    _require_distinct(found)
    files = [file for file in listed if file.size] or listed[: int(allows_empty)]
    if len(files) > (most := mapping.most_mapped_files()):
        raise InputError(
            f"{first}: there are {len(files):,} files, but vm.max_map_count allows {most:,}; "
            "join some, or raise it"
        )
    for location, each in zip(locations, found, strict=True):
        if not files or not each.files:
            cause = f"{_shown(location)}: {each.if_empty}"
            raise InputError("; ".join([cause, *warnings[:1]]))
    roots = [each.root for each in found]
    heads = samples.look_into_all(folder_fields.with_values(files, roots))
    if (earlier := found[0].output) and len(found) == 1:
        return Listing(heads, first.resolve(), earlier, tuple(warnings))
    above = tuple(folder_fields.keys_above(roots))
    is_named = found[0].root != first
    if is_named and not earlier and (file := locate(files[0].name)).name.startswith("part-"):
        with suppress(InputError):  # the file is the input; its neighbours only help to read it
            earlier = manifest.find(file.parent)
    return Listing(heads, None, earlier, tuple(dict.fromkeys(warnings)), None, above)


def list_database(name: Path | None, groups: list[list[Path]]) -> Listing:
    """The files that a format has found: main files, each with its companions. None is compressed."""
    heads: list[Head] = []
    for group in groups:
        for i, path in enumerate(group):
            file = replace(describe(locate(path)), companions=None if i else len(group) - 1)
            with path.open("rb") as opened:
                is_first = not any(head.stored for head in heads)
                heads.append(Head(file, opened.read((SAMPLE_BYTES + 1) * is_first), SAMPLE_BYTES))
    return Listing(tuple(heads), database=name)


def describe(location: Location) -> SourceFile:
    """A file as it is now, without opening it."""
    status = location.status()
    if status.kind != "file":
        what = "a folder" if status.kind == "folder" else "a pipe or a device"
        raise InputError(f"{location}: this is {what}; save the data to a file first")
    names = str(location), str(location.resolve())
    file = SourceFile(*names, status.size, status.stamp, None, has_ranges=status.has_ranges)
    return replace(file, name=_shown(location), is_spooled=isinstance(location, Spooled))


def require_unchanged(files: Sequence[SourceFile], was_written: Callable[[str], bool]) -> None:
    """Raise unless the files are as they were when they were described."""

    def state(location: Location) -> tuple[int, str] | None:
        with suppress(OSError):
            return (status := location.status()).size, status.stamp
        return None

    for file, now in zip(files, in_parallel(state, [locate(f.path) for f in files]), strict=True):
        if was_written(file.path) or now != (file.size, file.stamp):
            cause = "the file changed during the run; run again when it is at rest"
            raise transient(InputError(f"{file.name}: {cause}"))


def _shown(location: Location) -> str:
    return location.name_shown if isinstance(location, Spooled) else str(location)


def _described(files: Sequence[Location]) -> list[SourceFile]:
    members.require_settled(files)
    return in_parallel(describe, files)


def _find(location: Location, format_by_id: FormatById, warnings: list[str]) -> _Found:
    if str(location) == STANDARD_INPUT:
        warnings.append(
            "there is a file or folder called -, which is read in place of standard input"
        )
    if globs.is_glob(location):
        files = _described(members.matching_files(location, warnings))
        return _Found(files, globs.fixed_folder(location), "no file with data matches this")
    if location.status().kind != "folder":
        return _Found(_described([location]), location.parent, "the file is empty")
    if_empty = "the folder has no file with data"
    if earlier := manifest.find(location):
        files = [*_partition_files(location, earlier, format_by_id)]
        warnings += _unlisted(location, earlier, files)
        return _Found(files, location, if_empty, earlier)
    if generations.is_store(location):
        raise InputError(f"{location}: this is a store; name {location / generations.CURRENT}")
    return _Found(_described(members.files_below(location, warnings)), location, if_empty)


def _unlisted(folder: Location, earlier: Manifest, files: Sequence[SourceFile]) -> Iterator[str]:
    """A warning of files like an output's partitions, which another program has put among them."""
    kinds = {_suffix(file.name) for file in files}
    others = members.names_beside(folder, {*earlier.files(), *manifest.MANIFEST_NAMES})
    if added := [str(folder / name) for name in others if _suffix(name) in kinds]:
        yield (
            f"{added[0]}: this is not in the manifest of {folder}, so it is not read; such files: "
            f"{len(added):,}; the glob {folder}/**/*{Path(added[0]).suffix} reads them too"
        )


def _suffix(name: str) -> str:
    return compression.plain_suffix(PurePath(name)).lower()


def _require_distinct(found: Sequence[_Found]) -> None:
    earlier: set[str] = set()
    for each in found:
        for file in (file for file in each.files if file.path in earlier):
            raise InputError(f"{file.name}: this is named twice, which would double its records")
        earlier.update(file.path for file in each.files)


def _partition_files(
    folder: Location, earlier: Manifest, format_by_id: FormatById
) -> Sequence[SourceFile]:
    lacks_roles = any(file.role is None for file in earlier.files().values())
    format = format_by_id(earlier.format) if lacks_roles else None

    def holds_records(entry: FileEntry) -> bool:
        return (entry.role or (format.file_role(entry.name) if format else "data")) == "data"

    listed = [(n, e) for n, p in enumerate(earlier.partitions) for e in p.files if holds_records(e)]
    files = _described([folder / entry.name for _, entry in listed])
    for file, (_, entry) in zip(files, listed, strict=True):
        if file.size != entry.size:
            raise InputError(
                f"{file.name}: it has {file.size:,} bytes, but the manifest says {entry.size}"
            )
    return [replace(file, partition=n) for file, (n, _) in zip(files, listed, strict=True)]
