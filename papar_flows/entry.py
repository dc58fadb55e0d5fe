"""Running a workflow from Python. The command line comes through here too."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from papar_flows.api import ConfigError, Operator
from papar_flows.config.workflow import Param, Workflow
from papar_flows.config.xml import fold
from papar_flows.plan import Plan
from papar_flows.planning.planner import make_plan
from papar_flows.planning.references import References
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Matcher
from papar_flows.runner import manifest
from papar_flows.runner.manifest import Manifest
from papar_flows.runner.options import Options
from papar_flows.runner.reporting import Reporter
from papar_flows.runner.run import Adoption, Run
from papar_flows.runner.terminal import Terminal

if TYPE_CHECKING:
    from prefect import Flow

_RESERVED = {
    *(fold(f.name) for f in fields(Options)),
    "plugin",
    "dryrun",
    "json",
    "quiet",
    "adopt",
    "help",
}


def run(
    workflow: str | os.PathLike[str],
    /,
    *,
    quiet: bool = True,
    adopt: Adoption | None = None,
    **arguments: Any,
) -> Manifest:
    """Run a bundled workflow or a workflow file, and return the output's manifest.

    The keywords are the workflow's arguments, and the options of ``papar run`` with underscores:
    ``run("blast_partition", input_path="nr.gz", output_path="parts", num_partitions=16, ranks=8)``.
    ``adopt`` lets a plugin that builds on the output do so within the run.
    Raises ``PaparError``, or its subclasses ``ConfigError`` and ``InputError``.
    """
    options, given = Options.split(arguments)
    registry = Registry(options.plugins)
    model = find_workflow(workflow, registry)
    with Terminal() as terminal:
        plan = plan_run(model, given, registry, options)
        return carry_out(model, plan, options, Reporter() if quiet else terminal, adopt)


def as_flow(workflow: str | os.PathLike[str], /, **options: Any) -> "Flow[..., Manifest]":
    """A Prefect flow whose typed keyword parameters are the workflow's arguments and the options.

    Options given here become the flow's defaults.
    """
    from papar_flows.flows.partitioning import workflow_flow

    defaults, others = Options.split(options)
    if others:
        raise ConfigError(
            f'"{next(iter(others))}" is not an option; give arguments to the flow itself'
        )
    return workflow_flow(find_workflow(workflow, Registry(defaults.plugins)), defaults, Reporter())


def make_operator(
    name: str, parameters: Mapping[str, str], plugins: Iterable[str | os.PathLike[str]] = ()
) -> Operator:
    """A registered operator, with parameters as a workflow would write them."""
    nowhere = References(Workflow(name, "", (), (), Path()), {})
    params = [Param(key, text.replace("$", "$$"), None, name) for key, text in parameters.items()]
    operator: Operator = (
        Matcher(Registry(plugins), nowhere).spec("operator", name, params, name).build()
    )
    return operator


def read_manifest(output: str | os.PathLike[str]) -> Manifest:
    """The manifest of an output folder."""
    return manifest.read(Path(output))


def find_workflow(name: str | os.PathLike[str], registry: Registry) -> Workflow:
    """A workflow whose arguments can stand beside the options."""
    workflow = registry.workflow(name)
    for argument in workflow.arguments:
        if fold(argument.name) in _RESERVED:
            raise ConfigError(
                f"{argument.place}: {argument.flag} is an option of every run; rename the argument"
            )
    return workflow


def plan_run(
    workflow: Workflow, given: Mapping[str, Any], registry: Registry, options: Options
) -> Plan:
    """The plan under these options."""
    return make_plan(workflow, given, registry, options.input_format, options.output_format)


def carry_out(
    workflow: Workflow,
    plan: Plan,
    options: Options,
    reporter: Reporter,
    adopt: Adoption | None = None,
) -> Manifest:
    """Run a plan, directly or as a flow, and publish its output."""
    with Run(plan, options, reporter, adopt) as prepared:
        if options.direct:
            prepared.launch(plan.jobs)
            return prepared.publish()
        from papar_flows.flows.connection import ServerError
        from papar_flows.flows.session import call_flow

        def make_flow() -> "Flow[..., Manifest]":
            from papar_flows.flows.partitioning import workflow_flow

            return workflow_flow(workflow, Options(), reporter, prepared)

        parameters = {**plan.arguments, **asdict(options)}
        del parameters["direct"]
        try:
            return call_flow(make_flow, parameters, reporter)
        except ServerError as error:
            if prepared.manifest is None:
                raise
            logging.getLogger("papar_flows").warning(
                "the output is whole, but its run is not recorded: %s", error
            )
            return prepared.manifest
