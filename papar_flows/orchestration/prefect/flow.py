"""A workflow as a Prefect flow, with one task for each operator."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, get_type_hints

from prefect import Flow
from prefect.runtime import flow_run

from papar_flows.api import PaparError
from papar_flows.config.workflow import Workflow
from papar_flows.orchestration.prefect.forms import Field, field_of, make_flow, untyped
from papar_flows.orchestration.request import RunRequest, carry_out
from papar_flows.outputs.manifest import Json
from papar_flows.planning.registry import Registry
from papar_flows.runner.options import PREFIX, Options


def workflow_flow(workflow: Workflow, defaults: Options) -> Flow[..., Json]:
    """The flow. Its parameters are the workflow's arguments and the options."""
    option_types = get_type_hints(Options)
    options = [
        Field(name, option_types[name.removeprefix(PREFIX)], default)
        for name, default in defaults.flow_parameters(workflow.argument_names).items()
    ]
    usual = asdict(Options())
    chosen = {name: value for name, value in asdict(defaults).items() if value != usual[name]}
    # A bundled workflow lies elsewhere in a worker's installation.
    place = workflow.id if _is_bundled(workflow, defaults) else os.path.abspath(workflow.path)
    return make_flow(
        workflow.id,
        partial(_partition, workflow),
        [*map(field_of, workflow.arguments), *options],
        places=workflow.path_names,
        description=workflow.description,
        recipe={"workflow": place, "options": chosen},
    )


def from_recipe(workflow: str, options: Mapping[str, Any]) -> Flow[..., Json]:
    """The same again, in a worker. If the workflow cannot be read there, its runs fail and say why."""
    try:
        defaults = Options.split(options)[0]
        return workflow_flow(Registry(defaults.plugins).workflow(workflow), defaults)
    except PaparError as error:
        return make_flow(os.path.basename(workflow), _failing(error), untyped(flow_run.parameters))


def _failing(error: PaparError) -> Callable[..., Any]:
    """The work of a run that only records an error."""

    def work(*_: object) -> None:
        raise error

    return work


def _partition(workflow: Workflow, parameters: Mapping[str, Any]) -> Json:
    options, arguments = Options.split(parameters, workflow.argument_names)
    # A retry, whether automatic or from the UI, goes on from the finished jobs.
    options = replace(options, resume=options.resume or flow_run.run_count > 1, direct=False)
    with RunRequest(workflow, Registry(options.plugins), arguments, options).run() as run:
        return carry_out(run, run.unchanged()).content


def _is_bundled(workflow: Workflow, defaults: Options) -> bool:
    try:
        return Registry(defaults.plugins).workflow(workflow.id).path == workflow.path
    except PaparError:
        return False
