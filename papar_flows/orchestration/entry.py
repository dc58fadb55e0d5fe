"""Running a workflow from Python. The command line comes through here too."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from papar_flows.api import ConfigError, Operator
from papar_flows.api.events import Listener
from papar_flows.api.plan import Job
from papar_flows.base.names import fold
from papar_flows.base.outcome import current_outcome
from papar_flows.base.templated import typed
from papar_flows.config.workflow import Param
from papar_flows.orchestration.recording import as_flow_run, failure_recorded
from papar_flows.orchestration.request import RunRequest, carry_out
from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.outputs.manifest import read_manifest as read_manifest
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import named_spec, standalone_spec
from papar_flows.report.terminal import Terminal
from papar_flows.runner.backends import launcher, standby
from papar_flows.runner.options import PREFIX, Options
from papar_flows.runner.run import Adoption, Run
from papar_flows.runner.sizing import suggested_ranks

if TYPE_CHECKING:
    from prefect import Flow

# A larger run does not notice the start of its ranks, and many that wait would take much memory.
_HEAD_STARTS, _MOST_WAITING = 3, 4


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
    direct = arguments.get(f"{PREFIX}direct", arguments.get("direct"))
    with failure_recorded(Path(workflow).stem or "papar", {}, (), direct):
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


def make_component(kind: str, name: str, plugins: Any = (), place: str = "") -> Any:
    """A registered one of a descriptor's ``type``, as an option names it: ``ID:NAME=VALUE,...``.

    Errors begin with ``place``.
    """
    return named_spec(Registry(Options.plugin_paths(plugins)), kind, name, place or name).build()


def execute(
    request: RunRequest, listener: Listener | None, adopt: Adoption | None = None
) -> tuple[Run, Manifest]:
    """Plan a run, do it directly or as a flow, and publish its output."""
    workflow, options = request.workflow, request.options
    recording = failure_recorded(
        workflow.id, request.arguments, workflow.path_names, options.direct
    )
    with recording, request.spooling() as spooling, spooling.run(listener, adopt) as run:
        if options.direct or current_outcome().carry_out:
            return run, carry_out(run, run.unchanged())
        return run, _execute_as_flow(request, run, listener)


def _execute_as_flow(request: RunRequest, run: Run, listener: Listener | None) -> Manifest:
    from papar_flows.orchestration.prefect import connection

    unchanged, workflow = run.unchanged(), request.workflow
    if unchanged and not connection.has_lasting_server():
        return carry_out(run, unchanged)
    parameters = {**run.plan.arguments, **run.options.flow_parameters(workflow.argument_names)}
    work = partial(carry_out, run, unchanged)
    connection.prepare_environment()
    with ExitStack() as stack:
        for job in reversed(() if unchanged else run.plan.jobs[:_HEAD_STARTS]):
            stack.enter_context(_ranks_waiting(run, job))
        return as_flow_run(
            workflow.id, work, parameters, workflow.path_names, listener, workflow.description
        )


def _ranks_waiting(run: Run, job: Job) -> AbstractContextManager[None]:
    """A job's ranks import their modules while we import Prefect."""
    options = run.options
    ranks = launcher.choose_ranks(options.launcher, options.ranks, suggested_ranks(run.plan, [job]))
    is_here = launcher.is_bundled(options.engine, options.launcher)
    is_lean = launcher.is_small(options.memory_bytes())
    if is_here and not is_lean and not run.is_done(job) and 0 < (ranks or 0) <= _MOST_WAITING:
        return standby.waiting(ranks or 1, options.memory_bytes())
    return nullcontext()
