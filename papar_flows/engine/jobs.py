"""Runs one job from datasets to datasets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from papar_flows.api import AddOn, Dataset, PaparError, Placed
from papar_flows.engine.core import MpiEngine
from papar_flows.plan import Job


def run_job(engine: MpiEngine, job: Job, inputs: list[Dataset]) -> list[Dataset]:
    """Collective, drains. Add-ons that the operator needs, the operator, shapes, other add-ons."""
    operator = job.operator
    name = f"the operator {type(operator).__module__}.{type(operator).__name__}"
    _, given = engine.span(sum(map(len, inputs)))
    if len(inputs) > 1 and not operator.separate_inputs:
        inputs = [engine.concatenate(inputs)]
    inputs = _apply(engine, job.before, inputs)
    engine.carries = job.carries
    result = operator.run(engine, *inputs)
    engine.carries = None
    outputs = [result] if isinstance(result, Dataset) else list(result)
    if len(outputs) != len(job.outputs):
        raise PaparError(f"{name} made {len(outputs)} outputs instead of {len(job.outputs)}")
    _, made = engine.span(sum(map(len, outputs)))
    if operator.keeps_records and (made > given if operator.may_omit_records else made != given):
        raise PaparError(f"{name} was given {given:,} records and returned {made:,}")
    outputs = [
        output.shape.apply(engine, data, operator.keys) if output.shape else data
        for output, data in zip(job.outputs, outputs, strict=True)
    ]
    return [
        engine.dataset((batch.select(output.columns) for batch in data.drain()), like=data)
        for output, data in zip(job.outputs, _apply(engine, job.after, outputs), strict=True)
    ]


def as_partitions(engine: MpiEngine, outputs: list[Dataset]) -> Dataset:
    """Collective, drains. The last job's result, flat: its own partitions, or one for each output."""
    if len(outputs) == 1 and outputs[0].partitions is not None:
        return engine.dataset((batch.unpack() for batch in outputs[0].drain()), like=outputs[0])

    def placed(number: int, data: Dataset) -> Placed:
        return ((batch, np.full(len(batch.entries), number, np.int32)) for batch in data.drain())

    return engine.distribute(map(placed, range(len(outputs)), outputs), len(outputs))


def _apply(engine: MpiEngine, addons: Sequence[AddOn], datasets: list[Dataset]) -> list[Dataset]:
    """An add-on sees all the records of its job at once, however many datasets they lie in."""
    for addon in addons:
        sizes = [len(data.batches) for data in datasets]
        count = sum(map(len, datasets))
        together = Dataset([batch for data in datasets for batch in data.drain()])
        if len(datasets) == 1:
            together = replace(datasets[0], batches=together.batches)
        changed = addon.apply(engine, together)
        datasets = [
            engine.dataset(islice(changed, size), like=data)
            for size, data in zip(sizes, datasets, strict=True)
        ]
        if sum(map(len, datasets)) != count:
            kind = type(addon)
            raise PaparError(f"the add-on {kind.__module__}.{kind.__name__} lost or made records")
        for data in datasets:
            if set(addon.writes()) & set(data.grouped_by):
                data.grouped_by = ()
    return datasets
