"""A workflow as a Prefect flow, with one task for each operator."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from prefect import Flow, flow
from prefect.runtime import flow_run

from papar_flows.config.workflow import Workflow
from papar_flows.flows.artifacts import announce
from papar_flows.flows.logs import PrefectReporter
from papar_flows.flows.tasks import cause_first, flow_name, run_task
from papar_flows.plan import Job
from papar_flows.planning.planner import make_plan
from papar_flows.planning.registry import Registry
from papar_flows.runner.manifest import Manifest
from papar_flows.runner.options import Options
from papar_flows.runner.reporting import Reporter
from papar_flows.runner.run import Run


def workflow_flow(
    workflow: Workflow, defaults: Options, reporter: Reporter, prepared: Run | None = None
) -> Flow[..., Manifest]:
    """The flow. Its parameters are the workflow's arguments and the options.

    With ``prepared`` it carries out that run, whose plan has been made and checked already.
    """

    def partition(**given: Any) -> Manifest:
        with cause_first():
            if prepared:
                return run_as_tasks(prepared)
            options, arguments = Options.split(given)
            # A retry, whether automatic or from the UI, goes on from the finished jobs.
            options = replace(options, resume=options.resume or flow_run.run_count > 1)
            registry = Registry(options.plugins)
            plan = make_plan(
                workflow, arguments, registry, options.input_format, options.output_format
            )
            with Run(plan, options, PrefectReporter(reporter)) as run:
                return run_as_tasks(run, reporter)

    _sign(partition, workflow, defaults)
    return flow(
        name=flow_name(workflow.id),
        description=workflow.description or None,
        flow_run_name=_run_name(workflow),
        persist_result=False,
    )(partition)


def run_as_tasks(run: Run, reporter: Reporter | None = None) -> Manifest:
    """Inside a flow: run each job as a task, and publish."""
    makers: dict[str, Any] = {}
    for job in run.plan.jobs:
        upstream = [makers[name] for name in job.inputs if name in makers]
        launch = partial(_launch, run, job, reporter or run.reporter)
        result = run_task(job.id, repr(job.operator), launch, upstream)
        makers.update(dict.fromkeys((output.name for output in job.outputs), result))
    manifest = run.publish()
    if run.result:
        announce(*run.result, run.options.alert_imbalance)
    return manifest


def _launch(run: Run, job: Job, reporter: Reporter) -> dict[str, Any]:
    run.launch([job], PrefectReporter(reporter))
    return run.stage(job)


def _run_name(workflow: Workflow) -> Callable[[], str]:
    def name() -> str:
        given: Mapping[str, Any] = flow_run.parameters
        paths = [given.get(a.name) for a in workflow.arguments if a.type.role == "path"]
        names = [os.path.basename(os.path.normpath(path)) for path in paths[:2] if path]
        return flow_name(" to ".join(names) or workflow.id)

    return name


def _sign(function: Callable[..., Any], workflow: Workflow, defaults: Options) -> None:
    """Give ``function`` the typed parameters from which Prefect makes its schema and its form."""
    types: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for argument in workflow.arguments:
        item: Any = Path if argument.type.role == "path" else argument.type.python
        types[argument.name] = list[item] if argument.type.is_list else item
        values[argument.name] = (
            inspect.Parameter.empty if argument.default is None else argument.default
        )
    for name, kind in get_type_hints(Options).items():
        if name != "direct":
            types[name], values[name] = kind, getattr(defaults, name)
    parameters = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=values[name], annotation=kind
        )
        for name, kind in types.items()
    ]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = types
    function.__doc__ = "Args:\n" + "".join(
        f"    {a.name}: {a.help}\n" for a in workflow.arguments if a.help
    )
