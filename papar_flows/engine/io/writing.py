"""Writes the partitions. Each has one writer, which goes through it from start to end."""

import math
import posixpath
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby, islice, repeat
from pathlib import Path
from typing import Any, cast

import numpy as np

from papar_flows.api import (
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    Dataset,
    Fields,
    Format,
    InputError,
    InputFile,
    PaparError,
    Partition,
    Payload,
    Records,
    columns,
    component_name,
)
from papar_flows.api.plan import Target
from papar_flows.base import host
from papar_flows.base.frozen import frozen
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.io import staging
from papar_flows.engine.io.outputfile import THREAD_BYTES, ChecksummedFile
from papar_flows.engine.io.reading import Input, Origin
from papar_flows.engine.memory.batching import Cursor
from papar_flows.storage.location import Location
from papar_flows.storage.mapping import populate

_INTERLEAVED = 32
_SAMPLED = 2000


@frozen
class Destination:
    """The folder that is being built, and the name under which it will be published."""

    folder: Location | None
    """None for a trial, of which only the sizes count."""
    shown: str
    compress: str | None


@dataclass
class _Partition:
    number: int
    count: int
    source: Format
    fields: Fields
    verbatim: bool
    header: bytes
    input: Origin
    staged: Array | None
    target: Target
    destination: Destination
    scratch: Path
    stream: Iterator[Records]
    state: dict[str, Any]
    threads: int
    folder: str
    notes: dict[str, Any] = field(default_factory=dict)
    files: list[ChecksummedFile] = field(default_factory=list)

    def batches(self) -> Iterator[Records]:
        return self.stream

    @property
    def name(self) -> str:
        return f"part-{self.number:05d}"

    @property
    def inputs(self) -> Sequence[InputFile]:
        return self.input.opened()

    @property
    def compress(self) -> str | None:
        return self.destination.compress

    @property
    def added(self) -> Fields:
        return {name: self.fields[name] for name in self.target.added}

    @property
    def arrow_types(self) -> Mapping[str, str]:
        return self.target.arrow_types

    def payload(self, records: Records, second: bool = False) -> Payload:
        if self.staged is None or staging.STAGED[second] not in records:
            return self.input.payload(records, second)
        sizes = records[SIZE_2 if second else SIZE].view(np.int64)
        return Payload(self.staged, records[staging.STAGED[second]], sizes)

    def error(self, records: Records, index: int, cause: str, second: bool = False) -> InputError:
        return self.input.error(int(records.columns[START_2 if second else START][index]), cause)

    def create(self, extension: str) -> ChecksummedFile:
        to = self.destination
        name = f"{self.name}.{extension}"
        role = self.target.format.file_role(name)
        compress = None if self.target.format.compresses_itself else to.compress
        # The budget allows for one file's threads.
        threads = 0 if any(file.is_open for file in self.files) else self.threads
        path = posixpath.join(self.folder, name)
        self.files.append(ChecksummedFile(to.folder, path, role, compress, to.shown, threads))
        return self.files[-1]


@frozen
class Common:
    """What all partitions are written with, which only all the records can tell."""

    fields: Fields
    referenced: bool
    """Whether the records have bytes in the input."""
    notes: Mapping[str, Any]


def settle(engine: MpiEngine, data: Dataset, target: Target) -> Common:
    """Collective."""
    local = {
        (name, columns.type_of(column))
        for batch in data.batches
        for name, column in batch.columns.items()
    }
    fields = actual_types(target.fields, set().union(*engine.allgather(local)))
    held = {START in batch for batch in data.batches}
    seen = set().union(*engine.allgather(held))
    referenced = any(seen) if seen else START in target.columns
    notes = target.format.survey(engine, data, fields, target.verbatim and referenced)
    return Common(fields, referenced, notes)


def actual_types(fields: Fields, seen: set[tuple[str, str]]) -> Fields:
    """The types that all partitions, even empty ones, must be written with."""
    # Sorted, "unsigned" comes after "integer" and so wins.
    return {**fields, **{name: kind for name, kind in sorted(seen) if name in fields}}


def write(
    engine: MpiEngine,
    data: Dataset,
    input: Origin,
    target: Target,
    destination: Destination,
    common: Common | None = None,
) -> list[dict[str, Any]]:
    """Collective, drains. Write a distributed dataset; return the manifest's partitions."""
    assert data.partitions is not None
    counts, folders = data.partitions, data.folders
    weights = _weights(engine, data, counts, target.weight)
    spreads = _percentiles(data, counts, target.key) if target.key else {}
    common = common or settle(engine, data, target)
    header, verbatim = input.header(), target.verbatim and common.referenced
    if target.added:
        header = target.format.append_names(header, {n: common.fields[n] for n in target.added})
    mapped = input if common.referenced and isinstance(input, Input) else None
    streamed = (
        mapped and any(engine.allgather(bool(data.batches))) and staging.is_needed(engine, mapped)
    )
    progress = _Progress(engine, len(data))
    state = dict(engine.job.state)
    threads = _compressing_threads(engine, bool(counts)) if destination.compress else 0

    def partition(number: int, batches: Iterator[Records], staged: Array | None) -> _Partition:
        about = (counts[number], input.format, common.fields, verbatim, header)
        return _Partition(
            number,
            *about,
            input,
            staged,
            target,
            destination,
            engine.scratch,
            map(progress.count, batches),
            state,
            threads,
            folders[number] if folders else "",
            dict(common.notes),
        )

    files = []
    with engine.meter.phase("writing"):
        if mapped and streamed:
            second, once = START_2 in target.columns, target.format.reads_payload_once(input.format)
            staged, located = staging.stage(engine, mapped.space, data, second, once)
            cursor = Cursor(located)
            partitions = (partition(number, cursor.take(n), staged) for number, n in counts.items())
        else:
            pieces = data.pieces()
            partitions = (partition(n, iter(pieces.pop(n)), None) for n in counts)
            if mapped and data.batches:
                _populate_wanted(mapped, data)
        copied = mapped and verbatim and type(target.format).write is Format.write
        copied = copied and not target.added
        # A file that is compressed, or bound for a server, has megabytes of buffers.
        is_light = not destination.compress and destination.folder and destination.folder.local_path
        at_once = _INTERLEAVED if copied and is_light and not streamed else 1
        while group := list(islice(partitions, at_once)):
            if len(group) > 1:
                _copy_interleaved(group, target.format.extension())
            else:
                target.format.write(cast(Partition, group[0]))
                if deque(group[0].stream, 1):
                    raise PaparError(f"{component_name(target.format)} left records unwritten")
            files += [{"files": [f.close() for f in each.files], **each.notes} for each in group]
    written = [
        {"records": counts[number], "weight": weights[number], **entry, **spreads.get(number, {})}
        for number, entry in zip(counts, files, strict=True)
    ]
    return [entry for rank in engine.allgather(written) for entry in rank]


@dataclass
class _Progress:
    engine: MpiEngine
    total: int
    done: int = 0

    def count(self, batch: Records) -> Records:
        self.engine.advance("writing", self.done, self.total)
        self.done += len(batch)
        return batch


def _compressing_threads(engine: MpiEngine, writes: bool) -> int:
    """Collective. A host's ranks that have partitions share its cores; one core needs no thread."""
    writers = engine.allgather((engine.host, writes)).count((engine.host, True))
    threads = min(host.cores() // max(writers, 1), engine.memory // 4 // THREAD_BYTES)
    return threads if threads > 1 else 0


def _populate_wanted(input: Input, data: Dataset) -> None:
    """Map the input at once, from the first to the last place where one of these records begins."""
    starts = [b.columns[name] for b in data.batches for name in (START, START_2) if name in b]
    low, high = min(int(each.min()) for each in starts), max(int(each.max()) for each in starts)
    for file in input.files.values():
        if len(wanted := file.data[max(low - file.address, 0) : max(high - file.address, 0)]):
            populate(wanted)


def _copy_interleaved(partitions: list[_Partition], extension: str) -> None:
    """Always go on with the partition that is furthest back in the input.

    Where records kept their order, the input then passes through the cache once, not once for each.
    """
    for partition in partitions:
        partition.create(extension).write(partition.header)
    streams = (zip(repeat(partition), partition.batches()) for partition in partitions)
    for partition, batch in merge(*streams, key=lambda item: int(item[1].columns[START][0])):
        for chunk in partition.payload(batch).chunks():
            partition.files[0].write(chunk)


def _weights(
    engine: MpiEngine, data: Dataset, counts: dict[int, int], weight: str | None
) -> dict[int, int | float]:
    if weight is None:
        return dict(counts)
    weights: dict[int, int | float] = dict.fromkeys(counts, 0)
    for number, piece in data.by_partition():
        values = columns.as_numbers(piece.columns[weight], weight)
        weights[number] += _total(values)
        if not math.isfinite(weights[number]):
            at = int(np.isfinite(values).argmin())
            cause = "is too large to add up" if np.isfinite(values[at]) else f"is {values[at]}"
            raise engine.error(piece, at, f'the weight "{weight}" {cause}')
    return weights


def _total(values: Array) -> int | float:
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return float(values.sum(dtype=np.float64))
    if values.itemsize < 8 or max(-int(values.min()), int(values.max())) * len(values) < 1 << 63:
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


def _percentiles(data: Dataset, counts: dict[int, int], key: str) -> dict[int, dict[str, Any]]:
    """The 5th, 25th, 50th, 75th and 95th percentile of evenly spaced records of each partition."""
    spreads = {}
    for number, pieces in groupby(data.by_partition(), lambda piece: piece[0]):
        step, done, sample = -(-counts[number] // _SAMPLED), 0, []
        for _, piece in pieces:
            if isinstance(column := piece.columns[key], np.ndarray):
                sample.append(column[-done % step :: step])
            done += len(piece)
        values = np.sort(np.concatenate([[], *sample]))
        if len(values := values[np.isfinite(values)]):
            places = np.array([5, 25, 50, 75, 95]) * len(values) // 100
            spreads[number] = {"key_percentiles": values[places].tolist()}
    return spreads
