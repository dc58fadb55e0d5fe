"""The mappers and reducers of every job but the survey.

A mapper sends each reducer a stream of batches, cut into blocks. A block's key is the reducer, the
slice and the block's number, so Hadoop's sort gives a reducer its records in the dataset's order.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from typing import Any

from papar_flows.api import Array, Dataset, Records
from papar_flows.api.internal import frozen
from papar_flows.engine_parts import ordering
from papar_hadoop import streams
from papar_hadoop.bridge import Blocks
from papar_hadoop.context import Task
from papar_hadoop.slices import Saver, Slice, Step

Route = Callable[[Records], tuple[Records, Array]]
"""The batch to send, and a reducer for each of its entries."""

Sink = Callable[[Task, Saver, Dataset], Any]
"""The end of a slice or of a reducer's share. What it returns goes to the driver."""

_KEY = struct.Struct(">iiq")
# Of a task's budget: what waits to be sent, since small blocks cost more than they weigh.
_WAITING_SHARE = 16


@frozen
class MapOnly:
    """Gives each slice to the sink."""

    slices: Sequence[Slice]
    sink: Sink

    def __call__(self, task: Task) -> list[tuple[int, Any]]:
        saver = Saver(task)
        results = [(n, self.sink(task, saver, data)) for n, data in _own(task, self.slices)]
        saver.close()
        return results


@frozen
class Mapper:
    """Sends each slice along the route."""

    slices: Sequence[Slice]
    route: Route | None
    reducers: int

    def __call__(self, task: Task) -> list[Any]:
        for number, data in _own(task, self.slices):
            outlets = [_Outlet(task, reducer, number) for reducer in range(self.reducers)]
            waiting = 0
            for batch in data.drain():
                for reducer, piece in self._pieces(batch):
                    with task.engine.exchanging(piece.nbytes):
                        streams.write(outlets[reducer], piece)
                if (waiting := waiting + batch.nbytes) > task.engine.memory // _WAITING_SHARE:
                    waiting = _flush(task, outlets)
            _flush(task, outlets)
        return []

    def _pieces(self, batch: Records) -> Iterator[tuple[int, Records]]:
        if self.reducers == 1 or not self.route:
            yield 0, batch
            return
        batch, chosen = self.route(batch)
        order, starts = ordering.by_bucket(chosen, self.reducers)
        for reducer in map(int, (starts[1:] > starts[:-1]).nonzero()[0]):
            yield reducer, batch.take(order[starts[reducer] : starts[reducer + 1]])


@frozen
class Reducer:
    """Takes the steps on all that it was sent, within its memory budget."""

    steps: Sequence[Step]
    sink: Sink

    def __call__(self, task: Task) -> list[tuple[int, Any]]:
        with task.engine.exchanging():
            data = task.engine.dataset(streams.read(task.values()))
        for step in self.steps:
            data = step(task, data)
        result = self.sink(task, saver := Saver(task), data)
        saver.close()
        return [(task.number, result)]


def saved(task: Task, saver: Saver, data: Dataset) -> list[Slice]:
    """The sink that keeps the records."""
    return saver.slices(data)


class _Outlet(Blocks):
    def __init__(self, task: Task, reducer: int, slice: int) -> None:
        super().__init__()
        self._bridge, self._keys = task.bridge, (_KEY.pack(reducer, slice, n) for n in count())

    def _pass_on(self, block: bytearray) -> None:
        if block:
            self._bridge.call("emit", next(self._keys), block)


def _flush(task: Task, outlets: Sequence[_Outlet]) -> int:
    with task.engine.exchanging():
        for outlet in outlets:
            outlet.flush()
    return 0


def _own(task: Task, slices: Sequence[Slice]) -> Iterator[tuple[int, Dataset]]:
    """Those that begin in the mapper's split, with their numbers. What several share is read once."""
    by_path = defaultdict(list)
    for number, each in enumerate(slices):
        by_path[each.path].append(number)
    for path, extent in task.ranges():
        here = sorted((slices[n].offset, n) for n in by_path[path] if slices[n].offset in extent)
        for load, numbers in groupby((n for _, n in here), lambda n: slices[n].load):
            batches = task.engine.dataset(load(task)).batches
            for number in numbers:
                data = Dataset(list(batches), (), slices[number].partitions)
                for step in slices[number].steps:
                    data = step(task, data)
                yield number, data
