"""How a run would read an input, found from its beginning alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import (
    Column,
    Fields,
    Format,
    InputError,
    InputFile,
    Records,
    Sample,
    columns,
)
from papar_flows.api.plan import SourceFile
from papar_flows.api.readlog import ReadLog
from papar_flows.base.failures import as_papar_error
from papar_flows.base.frozen import frozen
from papar_flows.engine.io import reading
from papar_flows.planning.analysis import input_fields
from papar_flows.planning.assembly import FormatChoice, folder_types, readers_of
from papar_flows.planning.samples import location_of
from papar_flows.storage import disk
from papar_flows.storage.location import Location
from papar_flows.storage.mapping import Region, place_file
from papar_flows.storage.schemes import locate

_SPLIT_BYTES = 1 << 12
_PADDING = 1 << 16
_MOST_FIELDS = 200  # whose values are read: each takes its time, however few the records


@frozen
class Preview:
    """The format with its guesses, and what it makes of the first records."""

    format_id: str
    format: Format
    fields: Fields
    """Its own, and those of Hive's folders."""
    files: Sequence[SourceFile]
    records: list[dict[str, Any]]
    warnings: list[str]
    error: InputError | None
    """What a run that used their fields would stop at, if it lies among those records."""


def preview(locations: Sequence[Location], choice: FormatChoice, count: int) -> Preview:
    """Read up to ``count`` records."""
    listings, candidates = readers_of({"input": locations}, choice)
    id, _, inspect = next(candidates)
    format, listing = inspect(), listings["input"]
    files = listing.files_for(format)
    records: list[dict[str, Any]] = []
    in_folders = folder_types([listing], format)
    fields = input_fields(format, in_folders)
    error, names = None, tuple(fields)[:_MOST_FIELDS]
    with as_papar_error():
        file, is_whole = _opened(format, files, listing.sample(format.is_text()))
        file = replace(
            file, constants=next(f for f in files if f.name == file.name).constants(in_folders)
        )
        try:
            for batch in _batches(format, file, is_whole, names):
                records += _as_dicts(batch.slice(0, min(len(batch), count - len(records))), names)
                if len(records) >= count:
                    break
        except InputError as cause:
            error = cause
        warnings = [str(format.error(file, *each)) for each in sorted(file.log.warnings.values())]
    return Preview(id, format, fields, files, records, [*listing.warnings, *warnings], error)


def _opened(format: Format, files: Sequence[SourceFile], sample: Sample) -> tuple[InputFile, bool]:
    """The first file, mapped; or only its beginning, if it would have to be unpacked."""
    at = next(i for i, file in enumerate(files) if location_of(file) == sample.location)
    group = files[at : at + 1 + (files[at].companions or 0)]
    if group[0].compression or group[0].encoding or not locate(group[0].path).local_path:
        head = sample.head
        if not sample.whole and format.is_text():
            head = head[: head.rfind(b"\n") + 1] or head
        head += format.missing_end(np.frombuffer(head, np.uint8))
        data = np.frombuffer(head + bytes(_PADDING), np.uint8)[: len(head)]
        return InputFile(group[0].name, sample.path, data, log=ReadLog()), sample.whole
    sizes = [disk.aligned(file.size + _PADDING, _PADDING) for file in group]
    region, opened = Region(sum(sizes)), []
    for file, base in zip(group, columns.offsets_of(np.array(sizes)).tolist(), strict=False):
        if not place_file(region, base, Path(file.path), file.size):
            raise InputError(f"{file.name}: the file is being written")
        if end := format.missing_end(region.array()[base : base + file.size]):
            region.append(base + file.size, end)
        data = region.array()[base : base + file.size + len(end)]
        opened.append(InputFile(file.name, Path(file.path), data, address=base))
    return replace(opened[0], companions=tuple(opened[1:])), True


def _batches(
    format: Format, file: InputFile, is_whole: bool, names: Sequence[str]
) -> Iterator[Records]:
    for split in format.splits(file, _SPLIT_BYTES):
        if not is_whole and split.stop >= len(file):
            return  # its last record may go on beyond the beginning
        yield from reading.read_split(format, file, split, names)


def _as_dicts(batch: Records, names: Sequence[str]) -> list[dict[str, Any]]:
    values = {name: _plain(batch[name]) for name in names}
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def _plain(column: Column) -> list[Any]:
    """In JSON's types."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        is_finite = not isinstance(value, float) or np.isfinite(value)
        return value if isinstance(value, int | float | str | None) and is_finite else str(value)

    return list(map(plain, column.tolist()))
