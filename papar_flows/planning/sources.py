"""Looks at the input: which files it is, and how they begin. Each is opened once."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from papar_flows.api import Format, InputError, Sample
from papar_flows.api.plan import PLAN_FILE, SourceFile
from papar_flows.base.errors import transient
from papar_flows.base.frozen import frozen
from papar_flows.outputs import generations, manifest, members
from papar_flows.outputs.manifest import FileEntry, Manifest
from papar_flows.outputs.store import output_of
from papar_flows.storage import compression, decoding, globs, mapping
from papar_flows.storage.local import WORK_FOLDER_NAME
from papar_flows.storage.location import Location, in_parallel, kinds_of
from papar_flows.storage.schemes import locate

_SAMPLE_BYTES = 1 << 20
_LOOK_BYTES = 1 << 16
# UTF-32 has four bytes for a character, and a file of four may be its mark alone.
_WIDEST = 4
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|.{257}ustar( {2})?\x00", re.DOTALL)

FormatById = Callable[[str], Format | None]


@frozen
class Listing:
    """One input's files, each with the encoding that a text format would read it in."""

    files: tuple[SourceFile, ...]
    heads: tuple[bytes, ...]
    """Of the leading files, up to the first with content: over a sample's bytes, decompressed."""
    earlier_output: Location | None = None
    """The folder, if the files are all of its partitions."""
    manifest: Manifest | None = None
    """That of the output which the first file is a partition of."""
    warnings: tuple[str, ...] = ()
    database: Path | None = None

    def files_for(self, format: Format) -> tuple[SourceFile, ...]:
        """The files as ``format`` reads them."""
        return (
            self.files if format.is_text() else tuple(replace(f, encoding=None) for f in self.files)
        )

    def sample(self, as_text: bool) -> Sample:
        """The beginning of the first file that has one."""
        for file, stored in zip(self.files, self.heads, strict=False):
            encoding = file.encoding if as_text else None
            if as_text and (_ARCHIVE.match(stored) or compression.detect_compression(stored[:16])):
                raise InputError(f"{file.name}: this is an archive, and not text; unpack it first")
            is_whole = len(stored) <= _sample_size(file.encoding)
            if head := b"".join(decoding.recoded([stored], encoding, file.name, is_whole)):
                return Sample(
                    locate(file.name).as_path,
                    head[:_SAMPLE_BYTES],
                    is_whole and len(head) <= _SAMPLE_BYTES,
                    compression.plain_suffix(PurePath(file.name)),
                    self.manifest.content if self.manifest else None,
                    locate(file.name),
                    self.database,
                )
        raise InputError(f"{self.files[0].name}: the file is empty when unpacked")


def list_input(location: Location, format_by_id: FormatById) -> Listing:
    """A file, those of a folder or a glob in the order of their names, or an output's partitions."""
    is_glob = globs.is_glob(location)
    is_folder = not is_glob and location.status().kind == "folder"
    earlier = manifest.find(location) if is_folder else None
    warnings: list[str] = []
    if earlier:
        files = _partition_files(location, earlier, format_by_id)
    elif is_folder:
        if generations.is_store(location):
            raise InputError(f"{location}: this is a store; name {location / generations.CURRENT}")
        files = _folder_files(location, warnings)
    elif is_glob:
        files = _described(members.matching_files(location))
    else:
        files = _described([location])
    files = [file for file in files if file.size]
    if len(files) > (most := mapping.most_mapped_files()):
        raise InputError(
            f"{location}: there are {len(files):,} files, but vm.max_map_count allows {most:,}; "
            "join some, or raise it"
        )
    if not files:
        what = "the folder has no file with data" if is_folder else "the file is empty"
        what = "no file with data matches this" if is_glob else what
        raise InputError(f"{location}: {what}")
    described, heads = _look_into(files)
    if earlier:
        return Listing(described, heads, location.resolve(), earlier)
    if not is_folder and (first := locate(files[0].name)).name.startswith("part-"):
        with suppress(InputError):  # the file is the input; its neighbours only help to read it
            return Listing(described, heads, None, manifest.find(first.parent))
    return Listing(described, heads, warnings=tuple(warnings))


def list_database(name: Path | None, groups: list[list[Path]]) -> Listing:
    """The files that a format has found: main files, each with its companions. None is compressed."""
    files = tuple(
        replace(describe(locate(path)), companions=None if i else len(group) - 1)
        for group in groups
        for i, path in enumerate(group)
    )
    heads: list[bytes] = []
    for file in files:
        with locate(file.name).open() as opened:
            heads += [] if any(heads) else [opened.read(_SAMPLE_BYTES + 1)]
    return Listing(files, tuple(heads), database=name)


def describe(location: Location) -> SourceFile:
    """A file as it is now, without opening it."""
    status = location.status()
    if status.kind == "folder":
        raise InputError(
            f"{location}: this is a folder within the input folder; move it, or hide it"
        )
    if status.kind != "file":
        raise InputError(f"{location}: this is a pipe or a device; save the data to a file first")
    names = str(location), str(location.resolve())
    return SourceFile(*names, status.size, status.stamp, None, has_ranges=status.has_ranges)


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


def _described(files: Sequence[Location]) -> list[SourceFile]:
    members.require_settled(files)
    return in_parallel(describe, files)


def _folder_files(folder: Location, warnings: list[str]) -> list[SourceFile]:
    kinds = kinds_of(members.visible(folder)).items()
    return _described([e for e, k in kinds if k != "folder" or not _is_ours(e, folder, warnings)])


def _is_ours(entry: Location, input: Location, warnings: list[str]) -> bool:
    """Whether it is an output, a store or a work folder, or a folder with nothing else to see."""
    if entry.kind() != "folder":
        return False
    if WORK_FOLDER_NAME.fullmatch(entry.name) and (entry / PLAN_FILE).kind() == "file":
        return True
    if earlier := manifest.find(output_of(entry)):
        texts = (text for text in earlier.arguments.values() if isinstance(text, str))
        names = {os.path.basename(os.path.abspath(text)) for text in texts}
        if names.isdisjoint([input.name, input.resolve().name]):  # it may have been meant as input
            warnings.append(
                f"{entry}: this is an earlier output, so it is not read as part of {input}"
            )
        return True
    return generations.is_store(entry) or all(
        _is_ours(each, input, warnings) for each in members.visible(entry)
    )


def _look_into(files: Sequence[SourceFile]) -> tuple[tuple[SourceFile, ...], tuple[bytes, ...]]:
    """The files with their compression and encoding, and ``Listing.heads``."""
    heads: list[bytes] = []

    def look(location: Location, keeps_head: bool = False) -> tuple[str | None, str | None]:
        with location.open() as opened:
            packing = compression.detect_compression(opened.read(16))
            opened.seek(0)
            pieces = compression.decompressed(opened, packing, str(location), _LOOK_BYTES)
            head = bytearray(next(pieces, b""))
            encoding = decoding.recoding_for(bytes(head))
            if keeps_head:
                while len(head) <= _sample_size(encoding) and (piece := next(pieces, b"")):
                    head += piece
                heads.append(bytes(head))
        return packing, encoding

    locations, seen = [locate(file.name) for file in files], list[tuple[Any, Any]]()
    while len(seen) < len(files) and (not heads or len(heads[-1]) <= _WIDEST):
        seen.append(look(locations[len(seen)], keeps_head=True))
    seen += in_parallel(look, locations[len(seen) :])
    described = zip(files, seen, strict=True)
    return tuple(replace(f, compression=c, encoding=e) for f, (c, e) in described), tuple(heads)


def _sample_size(encoding: str | None) -> int:
    return _SAMPLE_BYTES * (1 if encoding in (None, decoding.BYTES) else _WIDEST)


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
