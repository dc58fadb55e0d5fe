"""What tasks do to their records. Nearly all of it is a call of the component itself."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from papar_flows.api import (
    HEAD,
    AddOn,
    Array,
    Dataset,
    Entries,
    Policy,
    Records,
    SortKey,
    checked_choices,
    component_name,
)
from papar_flows.api.internal import frozen
from papar_flows.api.plan import Output
from papar_flows.engine_parts import calling, jobs, new_entries, sorting
from papar_hadoop.context import Task
from papar_operators import Split, Unpack

PARTITION, TURN = "#partition", "#turn"
"""A record's partition; and its place in the output, if a policy has changed the order."""


def operate(task: Task, data: Dataset) -> Dataset:
    """The job's operator, which has one input and one output."""
    return jobs.run_operator(task.engine, task.stage.job, [data])[0]


def add_on(addon: AddOn, task: Task, data: Dataset) -> Dataset:
    """On records among which are all that the add-on needs to see together."""
    return jobs.apply_addons(task.engine, [addon], [data])[0]


def shape(output: Output, task: Task, data: Dataset) -> Dataset:
    """The output's format operator."""
    return jobs.shaped(task.engine, task.stage.job, output, data)


def continue_group(task: Task, data: Dataset) -> Dataset:
    """Of packed records: the first group has begun in an earlier slice."""
    first = data.batches[0]
    heads = np.concatenate([[False], first.entries.columns[HEAD][1:]])
    data.batches[0] = replace(first, groups=first.entries.add(HEAD, heads))
    return data


def unpack(task: Task, data: Dataset) -> Dataset:
    """Each record is an entry again."""
    return Unpack().apply(task.engine, data, ())


def select(columns: Collection[str], task: Task, data: Dataset) -> Dataset:
    """Only these go on."""
    return task.engine.dataset((batch.select(columns) for batch in data.drain()), like=data)


def split_off(operator: Split, number: int, task: Task, data: Dataset) -> Dataset:
    """One output of a Split."""
    with calling(component_name(operator)):
        placed = Split.placed(operator, task.engine, data)
        rows = ((batch, np.flatnonzero(chosen == number)) for batch, chosen in placed)
        return task.engine.dataset(batch.take(taken) for batch, taken in rows if len(taken))


@frozen
class Assign:
    """Gives each record its ``PARTITION``, by a policy that needs no other entry's fields."""

    policy: Policy
    first: int
    earlier_inputs: int
    total: int
    partitions: int
    """These are as in ``Entries``."""

    def __call__(self, task: Task, data: Dataset) -> Dataset:
        first, placed = self.first, Dataset([])
        for batch in task.engine.entries_by(data, self.policy.sees()).drain():
            rows = batch.entries
            with calling(component_name(self.policy)):
                entries = Entries(rows, first, self.earlier_inputs, self.total, self.partitions)
                chosen = self.policy.assign(entries)
            chosen = checked_choices(self.policy, chosen, len(rows), self.partitions)
            flat = batch.add_to_entries(PARTITION, chosen.astype(np.int32)).unpack()
            placed.batches.append(task.engine.hold_or_spill(flat))
            first += new_entries(batch)
        return placed


def place_all(partition: int, task: Task, data: Dataset) -> Dataset:
    """Gives every record this ``PARTITION``."""
    flat = map(Records.unpack, data.drain())
    return task.engine.dataset(b.add(PARTITION, np.full(len(b), partition, np.int32)) for b in flat)


def distribute(firsts: Sequence[int], task: Task, data: Dataset) -> Dataset:
    """A reducer's records by their ``PARTITION``. ``firsts`` has each reducer's first, and their count."""
    engine, own = task.engine, range(*firsts[task.number : task.number + 2])
    if data.batches and TURN in data.batches[0]:
        data = engine.sort(data, [SortKey(TURN)])
    placed = (
        (b.drop(PARTITION).drop(TURN), b.columns[PARTITION] - own.start) for b in data.drain()
    )
    if len(own) == 1:
        result = engine.dataset(batch for batch, _ in placed)
        counts = [len(result)]
    else:
        result = engine.distribute([placed], len(own), final=False)
        counts = list((result.partitions or {}).values())
    return Dataset(result.batches, (), dict(zip(own, counts, strict=True)))


def by_partition(firsts: Sequence[int], batch: Records) -> tuple[Records, Array]:
    """The route to the reducers of ``distribute``."""
    return batch, np.asarray(np.searchsorted(firsts, batch.columns[PARTITION], "right")) - 1


@frozen
class ByKey:
    """The route by ranges of a key. Records with one key all go to one reducer."""

    keys: Sequence[SortKey]
    splitters: Records

    def __call__(self, batch: Records) -> tuple[Records, Array]:
        if not batch.shares([key.field for key in self.keys]):
            batch = batch.unpack()
        return batch, self._ranges(batch.entries)

    @cached_property
    def _ranges(self) -> Callable[[Records], Array]:
        return sorting.key_ranges(self.keys, self.splitters)
