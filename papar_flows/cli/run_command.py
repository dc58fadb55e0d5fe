"""``papar run``."""

import json
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from papar_flows.api.plan import Plan
from papar_flows.base.host import DEVICES
from papar_flows.base.log import warn_once
from papar_flows.cli.workflow_options import FORMATS, WorkflowCommand
from papar_flows.config.workflow import Workflow
from papar_flows.orchestration.entry import execute
from papar_flows.orchestration.recording import failure_recorded
from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.registry import Registry
from papar_flows.report.figures import count, size
from papar_flows.report.summary import summary
from papar_flows.report.terminal import Terminal
from papar_flows.runner.backends import launcher
from papar_flows.runner.backends.mpiexec import Mpiexec
from papar_flows.runner.options import Options
from papar_flows.runner.sizing import suggested_ranks
from papar_flows.storage import compression

_NO_FLOW = re.compile("--(papar-)?(direct|dry-run|help)|-h")


def _flag(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, default=None, help=help)


OPTIONS = [
    click.Option(
        ["--ranks"], type=int, help="MPI ranks.  [default: by the cores and the input's size]"
    ),
    click.Option(["--memory"], metavar="SIZE", help="Budget for all ranks on a host, such as 8G."),
    _flag("--direct", "No Prefect: all jobs in one MPI launch. Also PAPAR_DIRECT=1."),
    *FORMATS,
    click.Option(
        ["--compress"], type=click.Choice(compression.WRITABLE), help="Compress the output."
    ),
    _flag("--keep-attributes", "Write what add-ons computed, as columns."),
    click.Option(
        ["--engine"], metavar="NAME", help="The back end; see `papar list`.  [default: mpi]"
    ),
    click.Option(
        ["--launcher"], metavar="COMMAND", help="For example srun, or 'mpiexec -f hosts'."
    ),
    click.Option(["--time-limit"], metavar="TIME", help="End a job that takes longer, such as 2h."),
    click.Option(
        ["--device"], type=click.Choice(DEVICES), help="For CUDA operators.  [default: auto]"
    ),
    click.Option(
        ["--work-dir"], metavar="DIR", help="For intermediates.  [default: beside OUTPUT]"
    ),
    _flag("--keep-work", "Keep the intermediate files."),
    _flag("--resume", "Reuse the jobs that a failed run finished."),
    _flag("--force", "Replace an earlier output."),
    _flag("--skip-unchanged", "Do nothing if the output is up to date, and else replace it."),
    click.Option(
        ["--alert-imbalance"], type=float, help="Above it, emit a Prefect event.  [default: 1.05]"
    ),
    _flag("--dry-run", "Print the plan and stop."),
    _flag("--json", "Print the manifest, or the plan, as JSON."),
    _flag("--quiet", "Show only warnings and errors."),
]


def _run(
    workflow: Workflow, registry: Registry, arguments: dict[str, Any], flags: dict[str, Any]
) -> None:
    options, shown = Options.split(flags)
    carry_out(RunRequest(workflow, registry, arguments, options), shown)


def carry_out(request: RunRequest, shown: Mapping[str, Any]) -> None:
    """Run, and tell of it as the flags ``dry_run``, ``quiet`` and ``json`` ask."""
    started, options = time.monotonic(), request.options
    if shown["dry_run"]:
        with request.spooling() as spooling:
            (run := spooling.run()).check()
        plan, is_mpi = run.plan, isinstance(run.backend, Mpiexec)
        click.echo(plan.to_json() if shown["json"] else _describe(plan, options, is_mpi))
        return
    with Terminal() as terminal:
        run, manifest = execute(request, None if shown["quiet"] else terminal)
    if shown["quiet"]:
        for warning in manifest.warnings if run.manifest else ():
            warn_once(warning)
    elif run.manifest:
        click.echo(summary(manifest, run.plan.output_name, time.monotonic() - started), err=True)
    if shown["json"]:
        click.echo(json.dumps(manifest.content, indent=1))


def _describe(plan: Plan, options: Options, is_mpi: bool) -> str:
    lines = [f"workflow {plan.workflow}"]
    for source in plan.sources:
        extent = f"{count(len(source.files), 'file')}, {size(sum(f.size for f in source.files))}"
        lines.append(f"read {source.name}: {plan.formats[0]}, {extent}")
    for job in plan.jobs:
        suggested = suggested_ranks(plan, plan.jobs if options.direct else [job])
        ranks = launcher.choose_ranks(options.launcher, options.ranks, suggested)
        on = count(ranks, "rank") if ranks else "the launcher's ranks"
        on = on if is_mpi else f"the back end {options.engine}"
        lines.append(
            f"job {job.id} on {on}: {', '.join(job.inputs)} -> {', '.join(o.name for o in job.outputs)}"
        )
        lines += [f"  {component!r}" for component in (*job.before, job.operator, *job.after)]
    return "\n".join([*lines, f"write {plan.output_name}: {plan.formats[1]}"])


class _RunCommand(WorkflowCommand):
    """A workflow that cannot be read makes a failed run too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        name = Path(args[0]).stem if args and args[0][:1] != "-" else "papar"
        direct = any(map(_NO_FLOW.fullmatch, args)) or None
        places = {"input": args[1:2], "output": args[2:3]}
        paths = {key: words[0] for key, words in places.items() if words and words[0][:1] != "-"}
        with failure_recorded(name or "papar", paths, list(paths), direct):
            return super().parse_args(ctx, args)


command = _RunCommand(
    "run",
    "Run a bundled workflow or a workflow file. `papar run WORKFLOW --help` shows its arguments.",
    OPTIONS,
    _run,
    with_format_options=True,
)
