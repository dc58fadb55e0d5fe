"""Puts off each MapReduce job for as long as more work can be added to its tasks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from papar_flows.api import Records, SortKey
from papar_flows.api.internal import frozen
from papar_flows.engine_parts import ordering
from papar_hadoop import shuffling, steps
from papar_hadoop.client import Work
from papar_hadoop.driver import Driver
from papar_hadoop.shuffling import Route, Sink
from papar_hadoop.slices import Slice, Step, Table


@frozen
class Shuffle:
    """A dataset that will be in the reducers of a job which has not run."""

    purpose: str
    known: Table
    """Its records, where they last had their facts."""
    sent: Table
    route: Route | None
    """None for one reducer."""
    reducers: int
    steps: tuple[Step, ...] = ()
    together: frozenset[str] | None = None
    """Records that agree in these fields are in one reducer."""


Data = Table | Shuffle


def then(data: Data, step: Step) -> Data:
    """With one more step, which each task takes on the records that it has."""
    if isinstance(data, Shuffle):
        return replace(data, steps=(*data.steps, step))
    return [each.then(step) for each in data]


def is_in_one_task(datasets: Sequence[Data]) -> bool:
    """Whether any step would see all the records."""
    (data, *others) = datasets
    return not others and (data.reducers if isinstance(data, Shuffle) else len(data)) == 1


def by_key(
    purpose: str, driver: Driver, known: Table, sent: Table, keys: Sequence[SortKey]
) -> Shuffle:
    """Each reducer gets a range of the keys, with about as many records, by the samples of ``known``."""
    fields, size = [key.field for key in keys], sum(each.known.bytes for each in known)
    facts = [each.known for each in known if each.known.records]
    if (reducers := driver.reducers(size)) == 1 or not facts:
        return Shuffle(purpose, known, sent, None, 1, (), frozenset(fields))
    sample = Records.concatenate([each.sample.select(fields) for each in facts])
    weights = np.concatenate([np.full(len(f.sample), f.records / len(f.sample)) for f in facts])
    order = ordering.order(sample, keys)
    ends = np.cumsum(weights[order])
    splitters = sample.take(
        order[np.searchsorted(ends, np.arange(1, reducers) * ends[-1] / reducers)]
    )
    return Shuffle(
        purpose, known, sent, steps.ByKey(keys, splitters), reducers, (), frozenset(fields)
    )


def run(driver: Driver, data: Data, sink: Sink, purpose: str) -> Work[list[Any]]:
    """Now. Returns what the sink has made of each slice, or of each reducer's records, in order."""
    slices = data.sent if isinstance(data, Shuffle) else data
    if not slices:
        return []
    paths, lean = [each.path for each in slices], [replace(each, facts=None) for each in slices]
    if isinstance(data, Shuffle):
        tasks = (
            shuffling.Mapper(lean, data.route, data.reducers),
            shuffling.Reducer(data.steps, sink),
        )
        size = sum(each.known.bytes for each in data.known)
        results = yield from driver.run(data.purpose, paths, *tasks, data.reducers, size)
    else:
        results = yield from driver.run(purpose, paths, shuffling.MapOnly(lean, sink))
    return [result for _, result in sorted(results, key=lambda numbered: numbered[0])]


def saved(driver: Driver, datasets: Sequence[Data], purpose: str) -> Work[list[Table]]:
    """The datasets as slices that have their facts. It takes one job, or none."""
    if isinstance(datasets[0], Shuffle):
        (shuffle,) = datasets
        return [list(chain(*(yield from run(driver, shuffle, shuffling.saved, purpose))))]
    tables = [data for data in datasets if isinstance(data, list)]
    pending = [each for table in tables for each in table if not each.facts]
    made = iter((yield from run(driver, pending, shuffling.saved, purpose)))
    return [
        [s for each in table for s in ([each] if each.facts else next(made))] for table in tables
    ]


def regrouped(slices: Sequence[Slice], like: Sequence[Table]) -> list[Table]:
    """The slices of several tables, one after another, as tables again."""
    rest = iter(slices)
    return [list(islice(rest, len(table))) for table in like]
