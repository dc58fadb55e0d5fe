"""``papar check``."""

from typing import Any

import click

from papar_flows.cli.workflow_options import FORMATS, WorkflowCommand
from papar_flows.config.workflow import Workflow
from papar_flows.planning import planner
from papar_flows.planning.registry import Registry
from papar_flows.report.figures import count


def _check(
    workflow: Workflow, registry: Registry, arguments: dict[str, Any], flags: dict[str, Any]
) -> None:
    unchecked = planner.check(
        workflow, arguments, registry, flags["input_format"], flags["output_format"]
    )
    click.echo(
        f"{workflow.path}: {workflow.id} is valid, with {count(len(workflow.jobs), 'operator')}"
    )
    if unchecked:
        click.echo(f"Not checked without the input and the arguments: {unchecked}")


command = WorkflowCommand(
    "check",
    "Check a workflow, and the input's beginning if all arguments are given.",
    FORMATS,
    _check,
)
