"""Opens the input and reads its index. Each rank reads its own range of bytes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from papar_flows.api import (
    ORDINAL,
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    Column,
    Dataset,
    Engine,
    FileSplit,
    Format,
    InputError,
    InputFile,
    PaparError,
    Payload,
    Records,
    columns,
    component_name,
    hive,
)
from papar_flows.api.plan import Plan, Source, SourceFile
from papar_flows.api.readlog import ReadLog
from papar_flows.engine.io import findings
from papar_flows.engine.io.splitting import local_splits
from papar_flows.engine.io.unpacking import unpack
from papar_flows.engine.worker import Worker
from papar_flows.storage import addresses, disk
from papar_flows.storage.disk import reading
from papar_flows.storage.mapping import ANY_PAGE, HUGE_PAGE, Region, place_file
from papar_flows.storage.schemes import locate

_PARTITION = "#partition"


Kinds = set[tuple[str, tuple[str, bool]]]
"""Columns' names, each with a type and whether NumPy holds it."""
Mixed = dict[str, set[tuple[str, bool]]]


class Origin(Protocol):
    """The input, as jobs and writers see it."""

    @property
    def format(self) -> Format:
        """That of its files."""

    @property
    def sources(self) -> Collection[SourceFile]:
        """Its files."""

    def opened(self) -> Sequence[InputFile]:
        """The same, to read."""

    def header(self) -> bytes:
        """See ``Format.header``."""

    def payload(self, records: Records, second: bool = False) -> Payload:
        """The bytes that records have there."""

    def error(self, at: int, cause: str) -> InputError:
        """An error at the place that a record's ``START`` names."""


@dataclass(frozen=True, eq=False)
class Input:
    """An ``Origin`` whose files lie side by side in ``space``, so that one number locates a record."""

    format: Format
    space: Array
    files: dict[SourceFile, InputFile]

    @property
    def sources(self) -> Collection[SourceFile]:
        return self.files.keys()

    def opened(self) -> Sequence[InputFile]:
        return list(self.files.values())

    def header(self) -> bytes:
        first = next(filter(len, self.files.values()), None)
        return self.format.header(first) if first else b""

    def payload(self, records: Records, second: bool = False) -> Payload:
        start, size = (START_2, SIZE_2) if second else (START, SIZE)
        return Payload(self.space, records[start], records[size].view(np.int64))

    def error(self, at: int, cause: str) -> InputError:
        file = [file for file in self.files.values() if file.address <= at][-1]
        return self.format.error(file, at - file.address, cause)


def open_input(worker: Worker, plan: Plan) -> Input:
    """Collective. Map the files, unpacking those that no earlier job has unpacked."""
    format, files, keys = plan.format, list(plan.files()), (plan.key_fields(), plan.sort_fields())
    originals = [_mappable(file) for file in files]
    paths = [path or worker.scratch / f"unpacked-{i}" for i, path in enumerate(originals)]
    copied = [i for i, path in enumerate(originals) if path is None]
    with worker.meter.phase("reading"):
        if copied:
            addresses.load(worker.scratch)
        if ranged := {paths[i]: files[i] for i in copied if _is_ranged(files[i])}:
            from papar_flows.engine.io.downloading import download

            download(worker, ranged)
        whole = [i for i in copied if not _is_ranged(files[i])]
        for i in whole[worker.rank :: worker.ranks]:
            if not paths[i].exists():
                unpack(files[i], paths[i], worker, min(len(whole), worker.host_ranks))
        worker.barrier()
        sizes = [file.size for file in files]
        for i in copied:
            sizes[i] = paths[i].stat().st_size
        bases = addresses_of(sizes)
        region = Region(int(bases[-1]))
        space = region.array()
        opened, offset = [], 0
        for file, path, size, base in zip(files, paths, sizes, bases.tolist(), strict=False):
            _place(region, base, file, path, size)
            if end := format.missing_end(space[base : base + size]):
                region.append(base + size, end)
            data = space[base : base + size + len(end)]
            log, constants = ReadLog(*keys), file.constants(plan.folder_fields)
            opened.append(InputFile(file.name, path, data, offset, (), base, log, constants))
            offset += size
    return Input(
        format,
        space,
        {
            file: replace(
                opened[i], companions=tuple(opened[i + 1 : i + 1 + (file.companions or 0)])
            )
            for i, file in enumerate(files)
        },
    )


def files_opened(plan: Plan, rank: int, ranks: int) -> list[tuple[SourceFile, Path]]:
    """The local files that ``open_input`` maps or unpacks on one rank."""
    mapped, copied = [], []
    for file in plan.files():
        if path := _mappable(file):
            mapped.append((file, path))
        elif not _is_ranged(file):
            copied.append(file)
    unpacked = [(file, locate(file.path).local_path) for file in copied[rank::ranks]]
    return mapped + [(file, path) for file, path in unpacked if path]


def _mappable(file: SourceFile) -> Path | None:
    return None if file.compression or file.encoding else locate(file.path).local_path


def _is_ranged(file: SourceFile) -> bool:
    """Of a file that must be copied: whether the ranks can share the work."""
    return file.has_ranges and not (file.compression or file.encoding)


def read(
    worker: Worker, input: Input, source: Source, try_exact: bool, readers: Sequence[int] | None
) -> tuple[Dataset, findings.Findings]:
    """Collective. This rank's slice of a source's records; see ``Format.read_exact``, ``Operator.readers``."""
    files = [input.files[file] for file in source.files]
    with worker.meter.phase("reading"):
        splits = local_splits(worker, input.format, input.files, source, readers)
        data = _read_exact(worker, input, source, splits) if try_exact and not readers else None
        counts = {n: 0 for n, reader in enumerate(readers or ()) if reader == worker.rank}
        if data is None:
            data = worker.dataset(_batches(worker, input, source, splits, counts))
        data = unify(worker, data, files)
        noted = findings.collect(worker, input.format, files)
        if input.format.marker_columns():
            data = _resolved(worker, input.format, data, source.columns, counts)
        data = _with_ordinals(worker, data) if ORDINAL in source.columns else data
        return replace(data, partitions=counts) if readers else data, noted


def no_records(source: Source) -> InputError:
    """The error for a source that has none."""
    others = f" and {len(source.files) - 1} more" if len(source.files) > 1 else ""
    return InputError(f"{source.files[0].name}{others}: there are no records")


def _resolved(
    worker: Worker, format: Format, data: Dataset, needed: Sequence[str], counts: dict[int, int]
) -> Dataset:
    """See ``Format.resolve_markers``. It may drop records, so ``counts`` are made anew."""
    data = format.resolve_markers(cast(Engine, worker), data, needed)
    for number in counts:
        counts[number] = 0
    for batch in data.batches if counts else ():
        counts[int(batch.columns[_PARTITION][0])] += len(batch)
    return worker.dataset(batch.select(needed) for batch in data.drain())


def _with_ordinals(worker: Worker, data: Dataset) -> Dataset:
    firsts = (
        columns.offsets_of(np.array([*map(len, data.batches)], np.int64))
        + worker.prefix_sum(len(data))[0]
    )
    return worker.dataset(
        b.add(ORDINAL, np.arange(*firsts[i : i + 2])) for i, b in enumerate(data.drain())
    )


def unify(worker: Worker, data: Dataset, files: Sequence[InputFile] = ()) -> Dataset:
    """Collective. Give a field one kind of column everywhere, if its batches have several."""
    local = Kinds().union(*map(kinds_of, data.batches))
    mixed = mixed_kinds(Kinds().union(*worker.allgather(local)), files)
    return worker.dataset(widened(batch, mixed) for batch in data.drain())


def kinds_of(batch: Records) -> Kinds:
    """Those of a flat batch."""
    return {(name, _kind(column)) for name, column in batch.columns.items()}


def mixed_kinds(everywhere: Kinds, files: Sequence[InputFile]) -> Mixed:
    """The fields that have several. Raises if one of the files' values would not survive that."""
    kinds: Mixed = {}
    for name, kind in everywhere:
        kinds.setdefault(name, set()).add(kind)
    mixed = {
        name: seen for name, seen in kinds.items() if len(seen) > 1 and name not in (SIZE, SIZE_2)
    }
    for file in files:
        for name, finding in file.log.if_widened.items():
            if any(kind == "float" for kind, _ in mixed.get(name, ())):
                raise file.line_error(*finding)
    return mixed


def widened(batch: Records, mixed: Mixed) -> Records:
    """A flat batch in which those fields have the kind that holds them all."""
    named = {n: _widen(c, mixed[n]) if n in mixed else c for n, c in batch.columns.items()}
    return Records(named, len(batch))


def widened_kinds(kinds: Kinds, mixed: Mixed) -> Kinds:
    """What ``widened`` makes of them."""
    return {(name, _widest(mixed[name]) if name in mixed else kind) for name, kind in kinds}


def _kind(column: Column) -> tuple[str, bool]:
    return columns.type_of(column), isinstance(column, np.ndarray)


def _widest(kinds: set[tuple[str, bool]]) -> tuple[str, bool]:
    types = {kind for kind, _ in kinds}
    widest = next((kind for kind in ("string", "float") if kind in types), "unsigned")
    is_numpy = widest != "string" and all(is_numpy for _, is_numpy in kinds)
    return widest if len(types) > 1 else types.pop(), is_numpy


def _widen(column: Column, kinds: set[tuple[str, bool]]) -> Column:
    widest, is_numpy = _widest(kinds)
    if widest == "string":
        return columns.as_text(column)
    array = columns.as_arrow(column)
    if any(kind != widest for kind, _ in kinds):
        array = array.cast("float64", safe=False) if widest == "float" else array.cast("uint64")
    return columns.from_arrow(array) if is_numpy else array


def addresses_of(sizes: Sequence[int]) -> Array:
    """Where in the input's space each of its files begins, and then where that ends."""
    return columns.offsets_of(np.array([_reserved_size(size) for size in sizes]))


def _reserved_size(size: int) -> int:
    # Not this host's page size, so that a reference means the same on every host.
    return disk.aligned(size + ANY_PAGE, HUGE_PAGE if size > 8 * HUGE_PAGE else ANY_PAGE)


def _place(region: Region, base: int, file: SourceFile, path: Path, size: int) -> None:
    with reading(file.name):
        if not place_file(region, base, path, size):
            raise InputError(f"{file.name}: the file changed during the run")


def _read_exact(
    worker: Worker, input: Input, source: Source, splits: list[tuple[int, FileSplit]]
) -> Dataset | None:
    batches: list[Records] = []
    for stretch in (splits[:1], splits[1:]):  # most inputs that are not exact show it at once
        exact = True
        for i, split in stretch:
            worker.meter.advance("reading", len(batches), len(splits))
            batch = input.format.read_exact(input.files[source.files[i]], split)
            if batch is None:
                exact = False
                break
            batches.append(worker.hold_or_spill(batch))
        if not all(worker.allgather(exact)):
            return None
    return worker.dataset(batches)


def _batches(
    worker: Worker,
    input: Input,
    source: Source,
    splits: list[tuple[int, FileSplit]],
    counts: dict[int, int],
) -> Iterator[Records]:
    keeps_all = bool(input.format.marker_columns())
    address = np.uint32 if len(input.space) < 1 << 32 else np.int64
    for done, (i, split) in enumerate(splits):
        worker.meter.advance("reading", done, len(splits))
        file = input.files[source.files[i]]
        for batch in read_split(input.format, file, split, source.columns, address):
            if counts:
                counts[number := source.files[i].partition] += len(batch)
                if keeps_all:
                    batch = batch.add(_PARTITION, np.full(len(batch), number, np.int32))
            yield batch


def read_split(
    format: Format,
    file: InputFile,
    split: FileSplit,
    needed: Sequence[str],
    address: Any = np.int64,
) -> Iterator[Records]:
    """A split's records, whose references are of the type ``address`` and count in the input's space."""
    constants = {name: file.constants[name] for name in needed if name in file.constants}
    own = [name for name in needed if name not in constants]
    for batch in filter(len, format.read(file, split, own)):
        for name, (value, kind) in constants.items():
            batch = batch.add(name, hive.column(value, kind, len(batch)))
        if lacking := [n for n in needed if n != ORDINAL and n not in batch.columns]:
            name = component_name(format)
            raise PaparError(f'{name} returned records without the column "{lacking[0]}"')
        names = batch.columns if format.marker_columns() else needed
        kept = {name: batch.columns[name] for name in names if name != ORDINAL}
        for start, size in ((START, SIZE), (START_2, SIZE_2)):
            if start in kept:
                kept[start] = kept[start].astype(address) + address(file.address)
            if size in kept:
                kept[size] = columns.narrow(kept[size])
        yield Records(kept, len(batch))
