"""One job of a workflow as MapReduce jobs. Its outputs are saved on HDFS, or are the partitions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from papar_flows.api import AddOn, Aggregate, PaparError, Policy, Records, Submission
from papar_flows.api.plan import Job, Output
from papar_flows.engine_parts import ordering
from papar_hadoop import attributes, dataflow, partitions, staging, steps
from papar_hadoop.client import Work
from papar_hadoop.dataflow import Data, Shuffle
from papar_hadoop.driver import Driver
from papar_hadoop.inputs import carried
from papar_hadoop.refusals import inherits
from papar_hadoop.slices import Facts, Slice, Table
from papar_hadoop.survey import survey
from papar_hadoop.workspace import Workspace
from papar_operators import Count, Distribute, Group, Mean, Pack, Sort, Split, Sum

if TYPE_CHECKING:
    from papar_hadoop.backend import Hadoop

_FILES = "files"


def run_job(
    backend: "Hadoop", workspace: Workspace, submission: Submission, job: Job
) -> Work[dict[str, Any]]:
    """Returns its report."""
    yield from workspace.opened()
    driver = Driver(backend, workspace, submission, job)
    driver.stored = workspace.recall(_FILES) or (yield from staging.stage_inputs(driver))
    inputs: list[Data] = []
    for name in job.inputs:
        inputs.append((yield from _input(driver, name)))
    workspace.remember(_FILES, driver.stored)
    if len(inputs) > 1 and not job.operator.separate_inputs:
        inputs = [[_flat(each) for table in inputs if isinstance(table, list) for each in table]]
    outputs = yield from _operated(driver, (yield from _added_on(driver, job.before, inputs)))
    if job.after or job is not driver.plan.jobs[-1]:  # partitions are flat, whatever the shape
        outputs = yield from _added_on(driver, job.after, (yield from _shaped(driver, outputs)))
    if job is driver.plan.jobs[-1]:
        return {
            "output": (yield from partitions.write(driver, outputs)),
            "figures": driver.figures(),
        }
    pairs = zip(outputs, job.outputs, strict=True)
    kept = [dataflow.then(data, partial(steps.select, carried(o.columns))) for data, o in pairs]
    tables = yield from dataflow.saved(driver, kept, type(job.operator).__name__.lower())
    saved = [
        workspace.remember(
            f"dataset {output.name}",
            [replace(s, partitions=None) for s in table if s.known.records],
        )
        for output, table in zip(job.outputs, tables, strict=True)
    ]
    return {"saved": saved, "figures": driver.figures()}


def _input(driver: Driver, name: str) -> Work[Table]:
    table: Table | None = driver.workspace.recall(f"dataset {name}")
    for source in (source for source in driver.plan.sources if source.name == name):
        return (yield from survey(driver, source))
    if table is None:
        raise PaparError(f"{driver.workspace.folder}: the intermediate files are gone; run again")
    return table


def _flat(slice: Slice) -> Slice:
    facts = replace(slice.known, entries=slice.known.records, shared=None)
    return replace(slice.then(steps.unpack), facts=facts) if slice.known.shared else slice


def _operated(driver: Driver, inputs: Sequence[Data]) -> Work[list[Data]]:
    operator = driver.job.operator
    if isinstance(operator, Split):
        numbers = range(operator.outputs())
        return [dataflow.then(inputs[0], partial(steps.split_off, operator, n)) for n in numbers]
    tables = yield from dataflow.saved(driver, inputs, "add-on")
    if isinstance(operator, Distribute):
        known = [each for table in tables for each in table]
        if inherits(operator.policy, Policy, "place"):
            placed = _assigned(tables, operator)
        else:
            placed = yield from attributes.with_partitions(driver, tables, operator)
        return [partitions.distributed(driver, known, placed, operator.num_partitions)]
    assert isinstance(operator, Sort | Group)
    keys = Sort.sort_keys(operator) if isinstance(operator, Sort) else Group.sort_keys(operator)
    shuffle = dataflow.by_key(type(operator).__name__.lower(), driver, tables[0], tables[0], keys)
    return [dataflow.then(shuffle, steps.operate)]


def _assigned(inputs: Sequence[Table], operator: Distribute) -> Table:
    def entries(facts: Facts) -> int:
        stays_packed = facts.shared and facts.shared.issuperset(operator.policy.sees())
        return facts.entries if stays_packed else facts.records

    total = sum(entries(each.known) for table in inputs for each in table)
    placed, earlier = [], 0
    for table in inputs:
        first = 0
        for each in table:
            about = first, earlier, total, operator.num_partitions
            placed.append(each.then(steps.Assign(operator.policy, *about)))
            first += entries(each.known)
        earlier += first
    return placed


def _shaped(driver: Driver, outputs: list[Data]) -> Work[list[Data]]:
    """A run of one key may go on in the next slice, though not in the next reducer of a sort."""
    pairs = list(zip(driver.job.outputs, outputs, strict=True))
    packs = [isinstance(output.shape, Pack) for output, _ in pairs]
    if any(packs) and not isinstance(driver.job.operator, Sort | Group):
        tables = yield from dataflow.saved(driver, outputs, "split")
        pairs = list(zip(driver.job.outputs, tables, strict=True))
    return [
        _packed(driver, output, data)
        if is_pack and isinstance(data, list)
        else dataflow.then(data, partial(steps.shape, output))
        for (output, data), is_pack in zip(pairs, packs, strict=True)
    ]


def _packed(driver: Driver, output: Output, table: Table) -> Table:
    if any(each.known.shared for each in table):
        return table
    keys, packed, last = driver.job.operator.keys, [], Records({}, 0)
    for each in table:
        packed.append(each.then(partial(steps.shape, output)))
        if sample := each.known.sample.select(keys):
            if (
                last
                and not ordering.differs(Records.concatenate([last, sample.slice(0, 1)]), keys)[0]
            ):
                packed[-1] = packed[-1].then(steps.continue_group)
            last = sample.slice(len(sample) - 1, len(sample))
    return packed


def _added_on(driver: Driver, addons: Sequence[AddOn], datasets: list[Data]) -> Work[list[Data]]:
    for addon in addons:
        data, by_key = datasets[0], _is_by_key(addon)
        together = data.together if isinstance(data, Shuffle) else None
        is_together = by_key and together is not None and together.issubset(addon.keys)
        if is_together or inherits(addon, AddOn, "apply") or dataflow.is_in_one_task(datasets):
            if isinstance(data, Shuffle) and together and together.intersection(addon.writes()):
                datasets = [replace(data, together=None)]
            datasets = [dataflow.then(each, partial(steps.add_on, addon)) for each in datasets]
            continue
        tables = yield from dataflow.saved(driver, datasets, "add-on")
        whole = [each for table in tables for each in table]
        whole = yield from attributes.with_attributes(driver, whole, addon, by_key)
        datasets = [*dataflow.regrouped(whole, tables)]
    return datasets


def _is_by_key(addon: AddOn) -> bool:
    """Whether its attribute is known to depend on nothing but the records with the same key."""
    if not (isinstance(addon, Aggregate) and addon.keys and inherits(addon, Aggregate, "apply")):
        return False
    return any(inherits(addon, kind, "totals") for kind in (Aggregate, Count, Sum, Mean))
