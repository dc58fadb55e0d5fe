"""Columns that depend on other records than a task has, such as totals or a balanced placement.

Only the fields that the component reads are shuffled. Each reducer writes its answers in the order
of the slices that they belong to, and whichever mapper reads a slice next joins them to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, pairwise

import numpy as np

from papar_flows.api import POSITION, START, AddOn, Component, Dataset, Records, SortKey, columns
from papar_flows.api.internal import frozen
from papar_flows.engine_parts import jobs
from papar_hadoop import dataflow, steps
from papar_hadoop.client import Work
from papar_hadoop.context import Task
from papar_hadoop.dataflow import Shuffle
from papar_hadoop.driver import Driver
from papar_hadoop.inputs import carried
from papar_hadoop.slices import Extent, Saver, Step, Table
from papar_operators import Distribute

_ROW = "#row"
"""A record's number, counted through all the slices."""


@frozen
class _Answers:
    """From one reducer, for one slice: flat records with ``_ROW``."""

    extent: Extent
    shared: frozenset[str]
    """The attributes that have one value for each entry."""


def with_attributes(driver: Driver, table: Table, addon: AddOn, by_key: bool) -> Work[Table]:
    """The table after an add-on: one that looks at each key's records alone, or else at all."""
    sent = _numbered(table, addon)
    if by_key:
        keys = [SortKey(field, by_length=True) for field in addon.keys]
        shuffle = dataflow.by_key("add-on", driver, table, sent, keys)
    else:
        shuffle = to_one("add-on", table, sent)
    last = partial(steps.select, {_ROW, *addon.writes()})
    shuffle = replace(shuffle, steps=(*shuffle.steps, partial(steps.add_on, addon), last))
    return (yield from _joined(driver, table, shuffle))


def with_partitions(driver: Driver, inputs: Sequence[Table], operator: Distribute) -> Work[Table]:
    """The inputs with ``PARTITION``, by a policy that must see all entries."""
    table = [each for input in inputs for each in input]
    firsts = list(
        accumulate((sum(each.known.records for each in input) for input in inputs), initial=0)
    )
    shuffle = to_one("policy", table, _numbered(table, operator.policy))
    placed = yield from _joined(driver, table, replace(shuffle, steps=(partial(_place, firsts),)))
    return [each.then(steps.unpack) for each in placed]


def to_one(purpose: str, known: Table, sent: Table) -> Shuffle:
    """All records, in order and with any partitions that they have, in one reducer."""
    counts = {n: count for each in known for n, count in (each.partitions or {}).items()}
    more: tuple[Step, ...] = (partial(_with_counts, counts),) if counts else ()
    return Shuffle(purpose, known, sent, None, 1, more)


def fields_of(component: Component) -> set[str]:
    """At least those that it reads. Only a descriptor says which parameters name fields."""
    names = {START, *component.keys, *component.reads()}
    for value in component.parameters().values():
        for item in value if isinstance(value, tuple) else [value]:
            names |= fields_of(item) if isinstance(item, Component) else {str(item)}
    return carried(names)


def _numbered(table: Table, component: Component) -> Table:
    wanted = fields_of(component)
    return [
        s.then(partial(_number, wanted, n)) for s, n in zip(table, _firsts(table), strict=False)
    ]


def _joined(driver: Driver, table: Table, shuffle: Shuffle) -> Work[Table]:
    firsts = _firsts(table)
    reducers = yield from dataflow.run(driver, shuffle, partial(_save, firsts), shuffle.purpose)
    return [
        each.then(partial(_join, firsts[n], [answers[n] for answers in reducers if n in answers]))
        for n, each in enumerate(table)
    ]


def _firsts(table: Table) -> list[int]:
    return list(accumulate((each.known.records for each in table), initial=0))


def _number(wanted: set[str], first: int, task: Task, data: Dataset) -> Dataset:
    rows = pairwise(accumulate(map(len, data.batches[:]), initial=first))
    batches = zip(data.drain(), rows, strict=True)
    return task.engine.dataset(b.select(wanted).add(_ROW, np.arange(*span)) for b, span in batches)


def _with_counts(counts: dict[int, int], task: Task, data: Dataset) -> Dataset:
    return replace(data, partitions=counts)


def _place(firsts: Sequence[int], task: Task, data: Dataset) -> Dataset:
    engine, inputs = task.engine, [Dataset([]) for _ in firsts[1:]]
    for batch in data.drain():
        inputs[np.searchsorted(firsts, batch.columns[_ROW][0], "right") - 1].batches.append(batch)
    engine.job.job = replace(task.stage.job, carries=(_ROW,))
    (placed,) = jobs.run_operator(engine, engine.job.job, inputs)
    answers, is_in_order = Dataset([]), True
    for number, pieces in groupby(placed.by_partition(), lambda piece: piece[0]):
        last = -1
        for _, piece in pieces:
            rows = piece.columns[_ROW]
            is_in_order &= bool((np.diff(rows, prepend=last) > 0).all())
            chosen, last = np.full(len(rows), number, np.int32), rows[-1]
            answers.batches.append(
                engine.hold_or_spill(Records.of({_ROW: rows, steps.PARTITION: chosen}))
            )
    if not is_in_order:
        turns = engine.number(answers).drain()
        answers = engine.dataset(
            b.add(steps.TURN, b.columns[POSITION]).drop(POSITION) for b in turns
        )
    return engine.sort(answers, [SortKey(_ROW)])


def _save(firsts: Sequence[int], task: Task, saver: Saver, data: Dataset) -> dict[int, _Answers]:
    shared: dict[int, frozenset[str]] = {}

    def pieces() -> Iterator[tuple[int, Records]]:
        for batch in data.drain():
            flat = batch.unpack()
            cuts = np.searchsorted(flat.columns[_ROW], firsts)
            for number in map(int, np.flatnonzero(np.diff(cuts))):
                shared[number] = frozenset(batch.groups.columns if batch.groups else ())
                yield number, flat.slice(int(cuts[number]), int(cuts[number + 1]))

    by_slice = groupby(pieces(), lambda piece: piece[0])
    extents = {number: saver.extent(rows for _, rows in group) for number, group in by_slice}
    return {number: _Answers(extent, shared[number]) for number, extent in extents.items()}


def _join(first: int, answers: Sequence[_Answers], task: Task, data: Dataset) -> Dataset:
    if not answers:
        return data
    rows = Records.concatenate([batch for each in answers for batch in each.extent(task)])
    order = np.empty(len(rows), np.int64)
    order[rows.columns[_ROW] - first] = np.arange(len(rows))
    rows, spans = rows.drop(_ROW), pairwise(accumulate(map(len, data.batches[:]), initial=0))

    def joined(batch: Records, start: int, stop: int) -> Records:
        for name, column in rows.take(order[start:stop]).columns.items():
            if batch.groups is not None and name in answers[0].shared:
                batch = batch.add_to_entries(name, columns.take(column, batch.offsets[:-1]))
            else:
                batch = batch.add(name, column)
        return batch

    batches = zip(data.drain(), spans, strict=True)
    return task.engine.dataset((joined(batch, *span) for batch, span in batches), like=data)
