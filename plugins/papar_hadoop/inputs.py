"""The input's files on HDFS, as formats and writers see them from a task.

A format expects a whole file in memory. It gets a sparse one, with the ranges that it will read.
"""

import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from papar_flows.api import SIZE, START, Format, InputError, InputFile, Payload, Records
from papar_flows.api.internal import frozen
from papar_flows.api.plan import Plan, SourceFile
from papar_flows.api.readlog import ReadLog
from papar_flows.engine_parts import disk, mapping
from papar_hadoop.bridge import Bridge

BYTES = "#bytes"
"""A record's bytes. They travel with it, as no task has the whole input to copy them from."""

MARGIN = 2 << 20
"""How far a format may look beyond what it reads."""


@frozen
class StoredFile:
    """An input file on HDFS, unpacked."""

    path: str
    size: int
    offset: int
    address: int
    """These two are those of its ``InputFile``."""
    head: int = 2 * MARGIN
    """How much of its beginning a format needs to read any of it."""


class PartialCopy:
    """A sparse local file, which is filled as ranges are needed."""

    def __init__(self, bridge: Bridge, stored: StoredFile, path: Path) -> None:
        self._bridge, self._stored, self._path = bridge, stored, path
        self._fetched: list[tuple[int, int]] = []

    def fetch(self, start: int, stop: int) -> None:
        """Have these bytes, as far as the file has them."""
        start, stop = max(start, 0), min(stop, self._stored.size)
        for earlier_start, earlier_stop in sorted(self._fetched):
            if earlier_start <= start:
                start = max(start, earlier_stop)
        if start < stop:
            self._fetched.append((start, stop))
            with disk.writing(self._path.parent), self._path.open("r+b", buffering=0) as file:
                for block in self._bridge.read(self._stored.path, start, stop):
                    start = disk.write_at(file.fileno(), block, start)


@dataclass(frozen=True, eq=False)
class SparseFile(InputFile):
    """It reads as zeros wherever ``copy`` has fetched nothing."""

    copy: PartialCopy = field(kw_only=True)
    counts_lines: bool = field(default=True, kw_only=True)
    """Whether an error is worth fetching all that comes before it."""

    def line_error(self, at: int, cause: str) -> InputError:
        if self.counts_lines:
            self.copy.fetch(0, at + MARGIN)
        return super().line_error(at, cause)

    def up_to(self, stop: int) -> "SparseFile":
        """As if it ended there, so that no search runs on through the zeros."""
        return replace(self, data=self.data[:stop])


@dataclass(frozen=True, eq=False)
class Inputs:
    """An ``Origin`` for records that have ``BYTES``."""

    plan: Plan
    stored: Sequence[StoredFile]
    """One for each of the plan's files."""
    bridge: Bridge
    scratch: Path

    @property
    def format(self) -> Format:
        return self.plan.format

    @cached_property
    def sources(self) -> list[SourceFile]:
        return list(self.plan.files())

    def open(self, number: int, whole: bool = False) -> SparseFile:
        """A new copy of a file, with at least its beginning and its end."""
        stored = self.stored[number]
        path, region = self._new_file(stored.size), mapping.Region(stored.size + mapping.ANY_PAGE)
        mapping.place_file(region, 0, path, stored.size)
        copy, space = PartialCopy(self.bridge, stored, path), region.array()
        copy.fetch(0, stored.size if whole else stored.head)
        copy.fetch(stored.size - mapping.ANY_PAGE, stored.size)
        if end := self.format.missing_end(space[: stored.size]):
            region.append(stored.size, end)
        name, data = self.sources[number].name, space[: stored.size + len(end)]
        log, constants = self.new_log(), self.sources[number].constants(self.plan.folder_fields)
        return SparseFile(
            name, path, data, stored.offset, (), stored.address, log, constants, copy=copy
        )

    def new_log(self) -> ReadLog:
        """An empty one."""
        return ReadLog(self.plan.key_fields(), self.plan.sort_fields())

    def opened(self) -> Sequence[InputFile]:
        return _WholeFiles(self)

    def header(self) -> bytes:
        first = next(number for number, file in enumerate(self.stored) if file.size)
        return self.format.header(self.open(first))

    def payload(self, records: Records, second: bool = False) -> Payload:
        if BYTES not in records:
            raise LookupError("on Hadoop, a batch that loses any of its columns loses its bytes")
        return Payload.of_text(records.column(BYTES)).gathered()

    def error(self, at: int, cause: str) -> InputError:
        number = max(n for n, file in enumerate(self.stored) if file.address <= at)
        return self.format.error(self.open(number), at - self.stored[number].address, cause)

    def _new_file(self, size: int) -> Path:
        with disk.writing(self.scratch):
            descriptor, name = tempfile.mkstemp(dir=self.scratch)
            os.close(descriptor)
            os.truncate(name, size)
        return Path(name)


class _WholeFiles(Sequence[InputFile]):
    """Few writers ever look at them, so each is fetched only then."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._files = inputs, dict[int, InputFile]()

    def __len__(self) -> int:
        return len(self._inputs.stored)

    def __getitem__(self, number: Any) -> Any:
        if number not in self._files:
            self._files[number] = self._inputs.open(number, whole=True)
        return self._files[number]


def carried(columns: Collection[str]) -> set[str]:
    """The columns, and ``BYTES`` if they refer to bytes."""
    return {*columns, BYTES} if {START, SIZE} <= {*columns} else {*columns}
