"""Running a workflow from Python. The command line comes through here too."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from papar_flows.api import ConfigError, Operator
from papar_flows.api.events import Listener
from papar_flows.api.plan import Plan
from papar_flows.base.names import fold
from papar_flows.base.templated import typed
from papar_flows.config.workflow import Param
from papar_flows.orchestration.request import RunRequest
from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.outputs.manifest import read_manifest as read_manifest
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import standalone_spec
from papar_flows.report.terminal import Terminal
from papar_flows.runner.options import PREFIX, Options
from papar_flows.runner.run import Adoption, Run

if TYPE_CHECKING:
    from prefect import Flow


class _UnsetFlag:
    """``True`` as a default, which can be told from a ``True`` that the caller wrote."""

    def __repr__(self) -> str:
        return "True"


_UNSET: Any = _UnsetFlag()


def run(
    workflow: str | os.PathLike[str],
    /,
    *,
    quiet: bool = _UNSET,
    adopt: Adoption | None = None,
    **arguments: Any,
) -> Json:
    """Run a bundled workflow or a workflow file, and return the output's manifest.

    The keywords are the workflow's arguments, and the options of ``papar run`` with underscores:
    ``run("blast_partition", input_path="nr.gz", output_path="parts", num_partitions=16, ranks=8)``.
    An argument wins over an option of its name, which ``papar_`` before the name still reaches.
    ``adopt`` lets a plugin that builds on the output do so within the run.
    Raises ``PaparError``, or its subclasses ``ConfigError`` and ``InputError``.
    """
    request = RunRequest.of(workflow, arguments)
    taken, arguments = set(map(fold, request.workflow.argument_names)), dict(request.arguments)
    if "quiet" in taken and quiet is not _UNSET:
        arguments["quiet"], quiet = quiet, True
    if "adopt" in taken and adopt is not None:
        arguments["adopt"], adopt = adopt, None
    if fold(f"{PREFIX}quiet") not in taken:
        quiet = arguments.pop(f"{PREFIX}quiet", quiet)
    if fold(f"{PREFIX}adopt") not in taken:
        adopt = arguments.pop(f"{PREFIX}adopt", adopt)
    quiet = quiet is _UNSET or typed("quiet", quiet, bool)
    with Terminal() as terminal:
        request = replace(request, arguments=arguments)
        return execute(request, None if quiet else terminal, adopt)[1].content


def as_flow(workflow: str | os.PathLike[str], /, **options: Any) -> "Flow[..., Json]":
    """A Prefect flow whose typed keyword parameters are the workflow's arguments and the options.

    Options given here become the flow's defaults.
    """
    from papar_flows.orchestration.prefect.flow import workflow_flow

    request = RunRequest.of(workflow, options)
    for name in request.arguments:
        raise ConfigError(f'"{name}" is not an option; give arguments to the flow itself')
    return workflow_flow(request.workflow, request.options)


def make_operator(
    name: str, parameters: Mapping[str, str], plugins: Iterable[str | os.PathLike[str]] = ()
) -> Operator:
    """A registered operator, with parameters as a workflow would write them."""
    params = [Param(key, text, None, name) for key, text in parameters.items()]
    operator: Operator = standalone_spec(Registry(plugins), "operator", name, params, name).build()
    return operator


def execute(
    request: RunRequest, listener: Listener | None, adopt: Adoption | None = None
) -> tuple[Plan, Manifest]:
    """Plan a run, do it directly or as a flow, and publish its output."""
    with request.run(listener, adopt) as prepared:
        if request.options.direct:
            prepared.launch(prepared.plan.jobs)
            return prepared.plan, prepared.publish()
        return prepared.plan, _execute_as_flow(request, prepared, listener)


def _execute_as_flow(request: RunRequest, prepared: Run, listener: Listener | None) -> Manifest:
    from papar_flows.orchestration.prefect.connection import ServerError
    from papar_flows.orchestration.prefect.session import call_flow

    def make_flow() -> "Flow[..., Json]":
        from papar_flows.orchestration.prefect.flow import workflow_flow

        return workflow_flow(request.workflow, Options(), prepared)

    options = request.options.flow_parameters(request.workflow.argument_names)
    try:
        call_flow(make_flow, {**prepared.plan.arguments, **options}, listener)
    except ServerError as error:
        if prepared.manifest is None:
            raise
        logging.getLogger("papar_flows").warning(
            "the output is whole, but its run is not recorded: %s", error
        )
    assert prepared.manifest is not None
    return prepared.manifest
