"""The end of the last job: the reducers that hold the partitions write them."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from papar_flows.api import START, Dataset, component_name
from papar_flows.api.internal import frozen, locate
from papar_flows.engine_parts import calling, jobs, writing
from papar_hadoop import attributes, dataflow, staging, steps
from papar_hadoop.bridge import BLOCK_BYTES
from papar_hadoop.client import Work
from papar_hadoop.context import Task
from papar_hadoop.dataflow import Data, Shuffle
from papar_hadoop.driver import Driver
from papar_hadoop.inputs import carried
from papar_hadoop.slices import Saver, Table
from papar_operators import Distribute

Json = dict[str, Any]


@frozen
class _Written:
    """By one task."""

    partitions: list[Json]
    paths: list[str]
    figures: Json
    """Those of the measures, if it had all the records."""
    measured: Table
    """Or else the fields that they read."""


def distributed(driver: Driver, known: Table, placed: Table, partitions: int) -> Shuffle:
    """``known``'s records with ``PARTITION``. Each reducer gets a range of whole partitions."""
    reducers = min(driver.reducers(sum(each.known.bytes for each in known)), partitions)
    firsts = [number * partitions // reducers for number in range(reducers + 1)]
    route, step = partial(steps.by_partition, firsts), partial(steps.distribute, firsts)
    return Shuffle("distribute", known, placed, route, reducers, (step,))


def write(driver: Driver, outputs: list[Data]) -> Work[Json]:
    """Put the partitions into the draft; return the report's ``output``."""
    target = driver.plan.target
    data = yield from _partitioned(driver, outputs)
    data, common = dataflow.then(data, partial(steps.select, carried(target.columns))), None
    if not dataflow.is_in_one_task([data]):
        # The types of the fields must be known before any partition is written.
        is_changed = driver.job.after and isinstance(driver.job.operator, Distribute)
        if is_changed or target.format.surveys_records(target.verbatim):
            (data,) = yield from dataflow.saved(driver, [data], "distribute")
        common = yield from _common(driver, data.known if isinstance(data, Shuffle) else data)
    sink = partial(_write, driver.submission.compress, common)
    tasks: list[_Written] = yield from dataflow.run(driver, data, sink, "write")
    figures = tasks[0].figures
    if measured := [each for task in tasks for each in task.measured]:
        shuffle = attributes.to_one("measure", measured, measured)
        (figures,) = yield from dataflow.run(driver, shuffle, _measure, shuffle.purpose)
    paths = [path for task in tasks for path in task.paths]
    yield from staging.deliver(driver, paths, locate(driver.submission.draft))
    entries = [entry for task in tasks for entry in task.partitions]
    return {**figures, "measures": list(figures), "partitions": entries}


def _partitioned(driver: Driver, outputs: list[Data]) -> Work[Data]:
    """The records by partition, flat."""
    if isinstance(driver.job.operator, Distribute):
        return dataflow.then(outputs[0], steps.unpack)
    if dataflow.is_in_one_task(outputs):
        return dataflow.then(outputs[0], _as_one_partition)
    tables = yield from dataflow.saved(driver, outputs, "split")
    known = [each for table in tables for each in table]
    placed = [s.then(partial(steps.place_all, n)) for n, table in enumerate(tables) for s in table]
    return distributed(driver, known, placed, len(tables))


def _common(driver: Driver, seen: Table) -> Work[writing.Common]:
    target = driver.plan.target
    if not target.format.surveys_records(target.verbatim):
        types = {(name, kind) for each in seen for name, (kind, _) in each.known.kinds}
        referenced = START in target.columns and driver.plan.format.copies_bytes
        fields, engine = writing.actual_types(target.fields, types), driver.engine()
        with calling(component_name(target.format)):
            notes = target.format.survey(engine, Dataset([]), fields, target.verbatim)
        return writing.Common(fields, referenced, notes)
    sent = [each.then(partial(steps.select, target.columns)) for each in seen]
    shuffle = attributes.to_one("settle", seen, sent)
    common: writing.Common = (yield from dataflow.run(driver, shuffle, _settle, shuffle.purpose))[0]
    return common


def _as_one_partition(task: Task, data: Dataset) -> Dataset:
    flat = steps.unpack(task, data)
    return replace(flat, partitions={0: len(flat)})


def _settle(task: Task, saver: Saver, data: Dataset) -> writing.Common:
    target = task.stage.plan.target
    with calling(component_name(target.format)):
        return writing.settle(task.engine, data, target)


def _measure(task: Task, saver: Saver, data: Dataset) -> Json:
    return jobs.measure(task.engine, data, task.stage.plan.target.measures)


def _write(
    compress: str | None, common: writing.Common | None, task: Task, saver: Saver, data: Dataset
) -> _Written:
    """Without ``common``, this task has all the records."""
    plan, figures, measured = task.stage.plan, Json(), Table()
    if common is None:
        figures = _measure(task, saver, data)
    elif plan.target.measures:
        fields = set[str]().union(*map(attributes.fields_of, plan.target.measures))
        measured = saver.slices(replace(data, batches=[b.select(fields) for b in data.batches]))
    with tempfile.TemporaryDirectory(dir=task.engine.scratch) as folder:
        destination = writing.Destination(locate(folder), plan.output, compress)
        with calling(component_name(plan.target.format)):
            entries = writing.write(
                task.engine, data, task.inputs, plan.target, destination, common
            )
        with task.engine.meter.phase("writing"):
            paths = [_upload(task, file) for file in sorted(Path(folder).iterdir())]
    return _Written(entries, paths, figures, measured)


def _upload(task: Task, local: Path) -> str:
    copy, path = task.create(f"partitions/{local.name}")
    with local.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            copy.write(block)
    copy.close()
    return path
