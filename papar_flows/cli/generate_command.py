"""``papar generate``."""

from pathlib import Path
from typing import Any

import click

from papar_flows.api import ConfigError
from papar_flows.cli.workflow_options import FORMATS, WorkflowCommand
from papar_flows.codegen.source import generate
from papar_flows.config.workflow import Workflow
from papar_flows.planning.registry import Registry

_OPTIONS = [
    click.Option(
        ["-o", "file"], metavar="FILE", help="Where to write it.  [default: standard output]"
    ),
    click.Option(["--force"], is_flag=True, help="Replace the file if it exists."),
    *FORMATS,
]


def _generate(
    workflow: Workflow, registry: Registry, arguments: dict[str, Any], flags: dict[str, Any]
) -> None:
    source = generate(workflow, arguments, registry, flags["input_format"], flags["output_format"])
    if flags["file"] is None:
        click.echo(source, nl=False)
        return
    path = Path(flags["file"])
    if path.exists() and not flags["force"] and path.read_bytes() != source.encode():
        raise ConfigError(f"{path}: the file exists; --force replaces it")
    path.write_text(source, encoding="utf-8")
    click.echo(f"Wrote {path}. Run it as: mpiexec -n 4 python {path} --help", err=True)


command = WorkflowCommand(
    "generate",
    "Write a workflow as an MPI program that needs neither Prefect nor the XML.",
    _OPTIONS,
    _generate,
)
