"""Runs one job from datasets to datasets, and holds each component to its contract."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from papar_flows.api import AddOn, Dataset, Measure, PaparError, Placed, component_name
from papar_flows.api.plan import Job, Output
from papar_flows.base.failures import calling
from papar_flows.engine.context import as_json
from papar_flows.engine.core import MpiEngine
from papar_flows.outputs.manifest import OWN_KEYS


def run_job(engine: MpiEngine, job: Job, inputs: list[Dataset]) -> list[Dataset]:
    """Collective, drains. Add-ons that the operator needs, the operator, shapes, other add-ons."""
    if len(inputs) > 1 and not job.operator.separate_inputs:
        inputs = [engine.concatenate(inputs)]
    outputs = run_operator(engine, job, apply_addons(engine, job.before, inputs))
    outputs = [shaped(engine, job, *pair) for pair in zip(job.outputs, outputs, strict=True)]
    outputs = apply_addons(engine, job.after, outputs)
    for output, data in zip(job.outputs, outputs, strict=True):
        _require_fields(component_name(job.operator), data, output.columns)
    return [
        engine.dataset((batch.select(output.columns) for batch in data.drain()), like=data)
        for output, data in zip(job.outputs, outputs, strict=True)
    ]


def as_partitions(engine: MpiEngine, outputs: list[Dataset]) -> Dataset:
    """Collective, drains. The last job's result, flat: its own partitions, or one for each output."""
    if len(outputs) == 1 and outputs[0].partitions is not None:
        return engine.dataset((batch.unpack() for batch in outputs[0].drain()), like=outputs[0])

    def placed(number: int, data: Dataset) -> Placed:
        return ((batch, np.full(len(batch.entries), number, np.int32)) for batch in data.drain())

    return engine.distribute(map(placed, range(len(outputs)), outputs), len(outputs))


def measure(engine: MpiEngine, data: Dataset, measures: Sequence[Measure]) -> dict[str, Any]:
    """Collective. The figures of all ``measures``, in JSON's types."""
    figures: dict[str, Any] = {}
    for each in measures:
        with calling(name := component_name(each)):
            result = each.measure(engine, data)
            engine.require_in_step()
            if not isinstance(result, Mapping):
                raise _wrong_result(name, result, "a dict of figures by name")
            if taken := sorted(OWN_KEYS.intersection(result)):
                raise PaparError(f'{name} returned "{taken[0]}", which every manifest has already')
            figures |= as_json(result)
    return figures


def run_operator(engine: MpiEngine, job: Job, inputs: list[Dataset]) -> list[Dataset]:
    """Collective, drains."""
    operator, name = job.operator, component_name(job.operator)
    _, records_in = engine.prefix_sum(sum(map(len, inputs)))
    with calling(name):
        with engine.job.running_operator():
            result: Any = operator.run(engine, *inputs)
        outputs = list(result) if isinstance(result, Iterable) else [result]
        engine.require_in_step()
        for output in outputs:
            if not isinstance(output, Dataset):
                raise _wrong_result(name, result, "a Dataset, as engine.dataset(batches) makes")
        if len(outputs) != len(job.outputs):
            raise PaparError(f"{name} made {len(outputs)} outputs instead of {len(job.outputs)}")
        _, records_out = engine.prefix_sum(sum(map(len, outputs)))
    may_differ = operator.may_omit_records and records_out < records_in
    if operator.keeps_records and records_out != records_in and not may_differ:
        raise PaparError(f"{name} was given {records_in:,} records and returned {records_out:,}")
    return outputs


def shaped(engine: MpiEngine, job: Job, output: Output, data: Dataset) -> Dataset:
    """Collective, drains."""
    if output.shape is None:
        return data
    with calling(name := component_name(output.shape)):
        result: Any = output.shape.apply(engine, data, job.operator.keys)
        engine.require_in_step()
        if not isinstance(result, Dataset):
            raise _wrong_result(name, result, "a Dataset")
    return result


def apply_addons(
    engine: MpiEngine, addons: Sequence[AddOn], datasets: list[Dataset]
) -> list[Dataset]:
    """Collective, drains. An add-on sees all the records of its job at once, however many datasets they lie in."""
    for addon in addons:
        sizes = [len(data.batches) for data in datasets]
        count = sum(map(len, datasets))
        joined = Dataset([batch for data in datasets for batch in data.drain()])
        if len(datasets) == 1:
            joined = replace(datasets[0], batches=joined.batches)
        with calling(name := component_name(addon)):
            result: Any = addon.apply(engine, joined)
            if not isinstance(result, Iterable):
                raise _wrong_result(name, result, "a batch for each of its input's")
            batches = iter(result)
            datasets = [
                engine.dataset(islice(batches, size), like=data)
                for size, data in zip(sizes, datasets, strict=True)
            ]
            engine.require_in_step()
        if sum(map(len, datasets)) != count:
            raise PaparError(f"{name} lost or made records")
        for data in datasets:
            _require_fields(name, data, addon.writes())
            if set(addon.writes()) & set(data.grouped_by):
                data.grouped_by = ()
    return datasets


def _require_fields(component: str, data: Dataset, columns: Sequence[str]) -> None:
    for field in (name for name in columns if not name.startswith("#")):
        with calling(component):
            is_there = all(field in batch for batch in data.batches)
        if not is_there:
            raise PaparError(f'{component} returned records without the field "{field}"')


def _wrong_result(component: str, result: object, expected: str) -> PaparError:
    returned = "nothing" if result is None else f"a {type(result).__name__}"
    return PaparError(f"{component} returned {returned}; it must return {expected}")
