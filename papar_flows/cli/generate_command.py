"""``papar generate``."""

from typing import Any

import click

from papar_flows.api import ConfigError
from papar_flows.cli.workflow_options import FORMATS, WorkflowCommand
from papar_flows.codegen.source import generate
from papar_flows.config.workflow import Workflow
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Spec, named_spec
from papar_flows.runner.backends.in_process import InProcess
from papar_flows.runner.backends.mpiexec import Mpiexec
from papar_flows.storage.schemes import local_path

_OPTIONS = [
    click.Option(
        ["-o", "file"], metavar="FILE", help="Where to write it.  [default: standard output]"
    ),
    click.Option(["--force"], is_flag=True, help="Replace the file if it exists."),
    click.Option(["--engine"], metavar="NAME", help="Such as hadoop.  [default: mpi]"),
    *FORMATS,
]


def _generate(
    workflow: Workflow, registry: Registry, arguments: dict[str, Any], flags: dict[str, Any]
) -> None:
    engine, formats = (
        _engine(registry, flags["engine"]),
        (flags["input_format"], flags["output_format"]),
    )
    source = generate(workflow, arguments, registry, *formats, engine)
    if flags["file"] is None:
        click.echo(source, nl=False)
        return
    path = local_path(flags["file"], "-o")
    if path.exists() and not flags["force"] and path.read_bytes() != source.encode():
        raise ConfigError(f"{path}: the file exists; --force replaces it")
    path.write_text(source, encoding="utf-8")
    launcher = "" if engine else "mpiexec -n 4 "
    click.echo(f"Wrote {path}. Run it as: {launcher}python {path} --help", err=True)


def _engine(registry: Registry, name: str | None) -> Spec | None:
    """None for the back ends of MPI ranks, which a generated program is."""
    spec = named_spec(registry, "backend", name, "--engine") if name else None
    return None if spec is None or isinstance(spec.build(), Mpiexec | InProcess) else spec


command = WorkflowCommand(
    "generate",
    "Write a workflow as a program, for MPI or Hadoop, that needs neither Prefect nor the XML.",
    _OPTIONS,
    _generate,
)
