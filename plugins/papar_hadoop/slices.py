"""A dataset on Hadoop is a list of slices, each of which one mapper reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from papar_flows.api import Dataset, Records
from papar_flows.api.internal import frozen
from papar_flows.engine_parts import new_entries, reading, sorting
from papar_hadoop import streams
from papar_hadoop.context import Task

Step = Callable[[Task, Dataset], Dataset]
"""Drains a dataset that is all in one task. It must be one that can be pickled."""

_SAMPLED = 1024


@frozen
class Facts:
    """What the driver knows of a slice."""

    records: int
    entries: int
    """How many begin in it."""
    bytes: int
    shared: frozenset[str] | None
    """If it is packed, the fields that a group's records share."""
    kinds: reading.Kinds
    sample: Records
    """The key fields of evenly spaced records, the first and the last among them."""


@frozen
class Slice:
    """Some records in order. The mapper whose split has the byte ``offset`` of ``path`` reads it."""

    path: str
    offset: int
    load: Callable[[Task], Iterable[Records]]
    facts: Facts | None
    """None after a step, unless it is known what that changes."""
    steps: tuple[Step, ...] = ()
    partitions: dict[int, int] | None = None
    """See ``Dataset``."""

    @property
    def known(self) -> Facts:
        """The facts of one that has them."""
        assert self.facts, "it has steps, and must be saved first"
        return self.facts

    def then(self, step: Step) -> "Slice":
        """The slice that comes of a step, which is taken whenever it is read."""
        return replace(self, facts=None, steps=(*self.steps, step))


Table = list[Slice]


@frozen
class Extent:
    """Batches in a file that a task has written."""

    path: str
    start: int
    stop: int

    def __call__(self, task: Task) -> Iterator[Records]:
        with task.engine.meter.phase("reading"):
            yield from streams.read(task.bridge.read(self.path, self.start, self.stop))


class Saver:
    """Writes a task's slices to one file."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._file, self._path = task.create(f"slices-{task.name}")

    def extent(self, batches: Iterable[Records]) -> Extent:
        """Append batches."""
        start = self._file.size
        with self._task.engine.meter.phase("writing"):
            for batch in batches:
                streams.write(self._file, batch)
        return Extent(self._path, start, self._file.size)

    def slices(self, data: Dataset) -> Table:
        """Drains. A distributed dataset stays in one slice, as each partition has one writer."""
        if data.partitions is not None:
            return [self._slice(list(data.drain()), data.partitions)]
        most, done = max(1, self._task.stage.split_bytes // 4), 0

        def number(batch: Records) -> int:
            nonlocal done
            return (done := done + batch.nbytes) // most

        return [self._slice(list(batches), None) for _, batches in groupby(data.drain(), number)]

    def close(self) -> None:
        """Finish the file."""
        self._file.close()

    def _slice(self, batches: Sequence[Records], partitions: dict[int, int] | None) -> Slice:
        facts, extent = facts_of(self._task, batches), self.extent(batches)
        self._file.write(b"\0")  # so that even an empty slice has a byte for a split to hold
        return Slice(extent.path, extent.start, extent, facts, (), partitions)


def facts_of(task: Task, batches: Sequence[Records]) -> Facts:
    """Those of a slice's batches."""
    count, keys = sum(map(len, batches)), task.stage.plan.key_fields()
    places = np.unique(np.linspace(0, count - 1, min(count, _SAMPLED)).round().astype(np.int64))
    located = sorting.located(batches, places)
    samples = [batch.select(keys).unpack().take(rows) for batch, rows in located]
    groups = batches[0].groups if batches else None
    return Facts(
        count,
        sum(map(new_entries, batches)),
        sum(batch.nbytes for batch in batches),
        frozenset(groups.columns) if groups else None,
        reading.Kinds().union(*(reading.kinds_of(r) for b in batches for r in (b, b.entries))),
        Records.concatenate(samples) if samples else Records({}, 0),
    )
