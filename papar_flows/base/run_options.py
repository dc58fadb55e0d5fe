"""The options of a run, for the bundled plugins' commands."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from papar_flows.base.durations import parse_duration
from papar_flows.base.limits import KEEP
from papar_flows.base.sizes import parse_size

Command = Callable[..., None]

_FLAG: dict[str, Any] = {"is_flag": True}


class Launching(click.Command):
    """A plugin's command that runs a workflow on its first argument. ``papar`` starts its ranks early."""


def run_options(command: Command) -> Command:
    """A decorator."""
    for option in (
        click.option("--ranks", type=int, help="MPI ranks."),
        click.option("--memory", metavar="SIZE", help="Budget for all ranks on a host."),
        click.option("--launcher", metavar="COMMAND", help="For example srun."),
        click.option("--time-limit", metavar="TIME", help="End a job that takes longer."),
        click.option("--work-dir", metavar="DIR", help="Where to unpack and spill."),
        click.option("--direct", is_flag=True, default=None, help="Run without Prefect."),
        click.option("--quiet", is_flag=True, help="Show no progress and no summary."),
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    )[::-1]:
        command = option(command)
    return command


def refresh_options(command: Command) -> Command:
    """A decorator: those of a run, and those of any store's refresh."""
    command = run_options(command)
    for flag, settings, text in (
        ("--keep", {"default": KEEP, "show_default": True}, "How many generations to keep."),
        ("--force", _FLAG, "Take a source that seems half written, or has lost too much."),
        ("--alert-imbalance", {"type": float}, "Above it, emit a Prefect event.  [default: 1.05]"),
        ("--dry-run", _FLAG, "Say what would change, and leave the store as it is."),
    )[::-1]:
        command = click.option(flag, help=text, **settings)(command)
    return command


def check_run_options(options: Mapping[str, Any]) -> None:
    """Raise if a run would refuse one of their values."""
    if options["ranks"] is not None and options["ranks"] < 1:
        raise click.BadParameter("it must be at least 1", param_hint="--ranks")
    for name, parse in (("memory", parse_size), ("time_limit", parse_duration)):
        if options[name]:
            parse(f"--{name.replace('_', '-')}", options[name])
