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

from papar_flows.api.plan import Job
from papar_flows.config.workflow import Workflow
from papar_flows.orchestration.prefect.artifacts import announce
from papar_flows.orchestration.prefect.logs import PrefectLog
from papar_flows.orchestration.prefect.tasks import flow_name, log_error_first, run_task
from papar_flows.orchestration.request import RunRequest
from papar_flows.outputs.manifest import Json
from papar_flows.planning.registry import Registry
from papar_flows.runner.options import PREFIX, Options
from papar_flows.runner.run import Run


def workflow_flow(
    workflow: Workflow, defaults: Options, prepared: Run | None = None
) -> Flow[..., Json]:
    """The flow. Its parameters are the workflow's arguments and the options.

    With ``prepared`` it carries out that run, whose plan has been made and checked already.
    """

    def partition(**parameters: Any) -> Json:
        with log_error_first():
            if prepared:
                prepared.listeners.insert(0, PrefectLog())
                return run_as_tasks(prepared)
            options, arguments = Options.split(parameters, workflow.argument_names)
            # A retry, whether automatic or from the UI, goes on from the finished jobs.
            options = replace(options, resume=options.resume or flow_run.run_count > 1)
            request = RunRequest(workflow, Registry(options.plugins), arguments, options)
            with request.run(PrefectLog()) as run:
                return run_as_tasks(run)

    _set_signature(partition, workflow, defaults)
    return flow(
        name=flow_name(workflow.id),
        description=workflow.description or None,
        flow_run_name=_run_name(workflow),
        persist_result=False,
    )(partition)


def run_as_tasks(run: Run) -> Json:
    """Inside a flow: run each job as a task, and publish."""
    producers: dict[str, Any] = {}
    for job in run.plan.jobs:
        upstream = [producers[name] for name in job.inputs if name in producers]
        launch = partial(_launch, run, job)
        result = run_task(job.id, repr(job.operator), launch, upstream)
        producers.update(dict.fromkeys((output.name for output in job.outputs), result))
    manifest = run.publish()
    if run.announced:
        announce(run.announced.output, run.announced.manifest, run.options.alert_imbalance)
    return manifest.content


def _launch(run: Run, job: Job) -> dict[str, Any]:
    run.launch([job])
    return run.figures(job)


def _run_name(workflow: Workflow) -> Callable[[], str]:
    def name() -> str:
        parameters: Mapping[str, Any] = flow_run.parameters
        paths = [parameters.get(a.name) for a in workflow.arguments if a.type.role == "path"]
        names = [os.path.basename(os.path.normpath(path)) for path in paths[:2] if path]
        return flow_name(" to ".join(names) or workflow.id)

    return name


def _set_signature(function: Callable[..., Any], workflow: Workflow, defaults: Options) -> None:
    """Give ``function`` the typed parameters from which Prefect makes its schema and its form."""
    types: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for argument in workflow.arguments:
        item: Any = Path if argument.type.role == "path" else argument.type.python
        types[argument.name] = list[item] if argument.type.is_list else item
        values[argument.name] = (
            inspect.Parameter.empty if argument.default is None else argument.default
        )
    option_types = get_type_hints(Options)
    for name, default in defaults.flow_parameters(workflow.argument_names).items():
        types[name], values[name] = option_types[name.removeprefix(PREFIX)], default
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
