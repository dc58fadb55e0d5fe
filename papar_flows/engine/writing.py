"""Writes the partitions. Each has one writer, which goes through it from start to end."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import SIZE, START, Dataset, Fields, Format, Payload, Records, columns
from papar_flows.engine import streaming
from papar_flows.engine.batching import Cursor
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.mapping import populate
from papar_flows.engine.outputfile import ChecksummedFile
from papar_flows.engine.reading import Input
from papar_flows.plan import Target


@dataclass(frozen=True)
class Destination:
    """The folder that is being built, and the name under which it will be published."""

    folder: Path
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
    input: Input
    destination: Destination
    stream: Iterator[Records]
    files: list[ChecksummedFile] = field(default_factory=list)

    def batches(self) -> Iterator[Records]:
        return self.stream

    def payload(self, records: Records) -> Payload:
        if streaming.BYTES in records:
            return Payload.of_text(records.columns[streaming.BYTES])
        return Payload(self.input.space, records[START], records[SIZE].view(np.int64))

    def create(self, extension: str) -> ChecksummedFile:
        to = self.destination
        name = f"part-{self.number:05d}.{extension}"
        self.files.append(ChecksummedFile(to.folder, name, to.compress, to.shown))
        return self.files[-1]


def write(
    engine: MpiEngine, data: Dataset, input: Input, target: Target, destination: Destination
) -> dict[str, Any]:
    """Collective, drains. Write a distributed dataset; return what the manifest says of it."""
    assert data.partitions is not None
    counts = data.partitions
    weights = _weights(data, counts, target.weight)
    figures = {
        k: v for measure in target.measures for k, v in measure.measure(engine, data).items()
    }
    fields = _found_types(engine, data, target.fields)
    header = input.format.header(next(f for f in input.files.values() if len(f)))
    total, done = len(data), 0
    cursor = Cursor(_with_payload(engine, data, input, target))

    def counted(count: int) -> Iterator[Records]:
        nonlocal done
        for batch in cursor.take(count):
            yield batch
            done += len(batch)
            engine.meter.advance("writing", done, total)

    written = []
    with engine.meter.phase("writing"):
        for number, count in counts.items():
            stream = counted(count)
            partition = _Partition(
                number, count, input.format, fields, target.verbatim, header,
                input, destination, stream,
            )  # fmt: skip
            target.format.write(partition)
            assert not deque(stream, 1), f"{target.format} left records of a partition unwritten"
            files = [file.close() for file in partition.files]
            written.append({"records": count, "weight": weights[number], "files": files})
    return {
        **figures,
        "measures": list(figures),
        "partitions": [entry for rank in engine.gather(written) for entry in rank],
    }


def _with_payload(
    engine: MpiEngine, data: Dataset, input: Input, target: Target
) -> Iterator[Records]:
    if START in target.columns:
        if streaming.wanted(engine, input):
            return streaming.with_bytes(engine, input, data)
        if data.batches:
            with engine.meter.phase("writing"):
                for file in input.files.values():
                    populate(file.data)
    return data.drain()


def _weights(data: Dataset, counts: dict[int, int], weight: str | None) -> dict[int, int | float]:
    if weight is None:
        return dict(counts)
    weights: dict[int, int | float] = dict.fromkeys(counts, 0)
    for number, piece in data.by_partition():
        values = columns.as_numbers(piece.columns[weight], weight)
        weights[number] += values.sum(dtype=np.float64 if values.dtype.kind == "f" else None).item()
    return weights


def _found_types(engine: MpiEngine, data: Dataset, fields: Fields) -> Fields:
    """The types that all partitions, even empty ones, must be written with."""
    local = {
        (name, columns.type_of(column))
        for batch in data.batches
        for name, column in batch.columns.items()
        if name in fields
    }
    # Sorted, "unsigned" comes after "integer" and so wins.
    return {**fields, **dict(sorted(set().union(*engine.gather(local))))}
