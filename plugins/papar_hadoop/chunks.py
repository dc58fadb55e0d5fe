"""Reads the input in the ranges of Hadoop's splits, which begin and end anywhere in a record."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from papar_flows.api import (
    ORDINAL,
    SIZE,
    START,
    FileSplit,
    Format,
    InputError,
    Payload,
    Records,
    component_name,
)
from papar_flows.api.internal import frozen
from papar_flows.api.readlog import ReadLog
from papar_flows.engine_parts import calling, reading
from papar_hadoop.context import Task
from papar_hadoop.inputs import BYTES, MARGIN, SparseFile, carried
from papar_hadoop.slices import Facts, facts_of

_FIRST_SPLIT = 1 << 8
_BEFORE = 64
"""See ``Format.record_start``."""


@frozen
class Chunk:
    """The records that begin in some range of a file. Calling it loads them."""

    file: int
    """Its number among the plan's files."""
    splits: tuple[FileSplit, ...]
    is_whole: bool
    """Whether the format needs all of the file."""
    columns: tuple[str, ...]
    mixed: reading.Mixed
    first: int = 0
    """How many records of the source come before."""

    def __call__(self, task: Task) -> Iterator[Records]:
        file, first = task.inputs.open(self.file, self.is_whole), self.first
        with task.engine.meter.phase("reading"), calling(component_name(task.inputs.format)):
            file.copy.fetch(self.splits[0].start - _BEFORE, self.splits[-1].stop + MARGIN)
            for batch in _read(task, file, self.splits, self.columns):
                if ORDINAL in self.columns:
                    batch = batch.add(ORDINAL, np.arange(first, first := first + len(batch)))
                if BYTES in carried(self.columns):
                    payload = Payload(
                        file.data, batch[START] - file.address, batch[SIZE].view(np.int64)
                    )
                    batch = batch.add(BYTES, payload.text())
                yield reading.widened(batch, self.mixed)
        file.path.unlink()


@frozen
class Surveyed:
    """What a mapper has found in one range."""

    file: int
    range: range
    splits: tuple[FileSplit, ...] | None = None
    """None if the file cannot be read in ranges."""
    head: int = 0
    length: int = 0
    """That of the file, with the end that it lacks."""
    facts: Facts | None = None
    log: ReadLog | None = None
    error: InputError | None = None
    """It may come of a wrong guess of where a record begins, and its line is not counted."""


@frozen
class Survey:
    """The mapper that finds the records. It writes none, as parsing again is quicker than that."""

    files: Sequence[int]
    whole: frozenset[int]
    """Those that the mapper which has their first byte reads alone."""
    columns: tuple[str, ...]

    def __call__(self, task: Task) -> list[Surveyed]:
        numbers, results = defaultdict(list), []
        for number in self.files:
            numbers[task.stage.stored[number].path].append(number)
        with task.engine.meter.phase("reading"), calling(component_name(task.inputs.format)):
            for path, extent in task.ranges():
                wanted = (n for n in numbers[path] if n not in self.whole or not extent.start)
                results += [self._survey(task, number, extent) for number in wanted]
        return results

    def _survey(self, task: Task, number: int, extent: range) -> Surveyed:
        format, is_whole = task.inputs.format, number in self.whole
        file, size = (
            replace(task.inputs.open(number, is_whole), counts_lines=False),
            task.engine.batch_bytes,
        )
        result = Surveyed(
            number, extent, (), task.stage.stored[number].head, len(file), None, file.log
        )
        try:
            if is_whole:
                result = replace(result, splits=tuple(format.splits(file, size)))
            else:
                first, head = _first_split(format, file, result.head)
                if extent.start:
                    file.log.clear()  # the beginning is another mapper's to account for
                is_last = extent.stop == task.stage.stored[number].size
                share = range(extent.start, len(file) if is_last else extent.stop)
                splits = _splits_in(format, file, size, first, share) if first else ()
                result = replace(result, splits=splits, head=head)
            data = task.engine.dataset(_read(task, file, result.splits or (), self.columns))
            kinds = reading.Kinds().union(*map(reading.kinds_of, data.batches))
            facts = facts_of(task, reading.unify(task.engine, data).batches)
            return replace(result, facts=replace(facts, kinds=kinds))
        except InputError as error:
            return replace(result, error=error)
        finally:
            file.path.unlink()


def can_cut(format: Format) -> bool:
    """Whether the class that says where a format's records begin also says it from anywhere."""
    definers = (vars(kind) for kind in type(format).__mro__ if kind is not Format)
    nearest: Collection[str] = next(
        (names for names in definers if {"splits", "record_start"} & names.keys()), {}
    )
    return "record_start" in nearest or "guess_splits" in nearest


def _first_split(format: Format, file: SparseFile, head: int) -> tuple[FileSplit | None, int]:
    """And how much of the file it took to find."""
    while True:
        file.copy.fetch(0, head)
        file.log.clear()
        # The length of a binary file says whether its records are whole.
        view = file.up_to(head) if format.is_text() else file
        first = next(iter(format.splits(view, _FIRST_SPLIT)), None)
        if head >= len(file) or (first and first.stop + MARGIN <= head):
            return first, head
        head *= 2


def _splits_in(
    format: Format, file: SparseFile, size: int, first: FileSplit, share: range
) -> tuple[FileSplit, ...] | None:
    """The last record may reach any way beyond the share, so more is fetched until it has ended."""
    leading, reach = [first] * (share.start == 0), size + 2 * MARGIN
    share = range(max(share.start, first.stop), max(share.stop, first.stop))
    while share:
        file.copy.fetch(share.start - _BEFORE, share.stop + reach)
        view = file.up_to(share.stop + reach)
        if format.record_start(view, first, share.start) is not None:
            places = (*range(share.start, share.stop, size), share.stop)
            bounds = sorted({format.record_start(view, first, at) or 0 for at in places})
            splits = [FileSplit(a, b, b - a, first.extra) for a, b in pairwise(bounds)]
        elif type(format).guess_splits is Format.guess_splits:
            return None
        else:
            splits = list(format.guess_splits(view, size, first, share))
            bounds = [splits[-1].stop if splits else 0]
        if len(view) == len(file) or bounds[-1] + MARGIN <= len(view):
            return (*leading, *splits)
        reach *= 2
    return tuple(leading)


def _read(
    task: Task, file: SparseFile, splits: Sequence[FileSplit], columns: Sequence[str]
) -> Iterator[Records]:
    for done, split in enumerate(splits):
        task.engine.advance("reading", done, len(splits))
        yield from reading.read_split(task.inputs.format, file, split, columns)
