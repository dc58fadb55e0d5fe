"""``papar schedule``."""

import io
import os
import re
import shlex
from contextlib import redirect_stdout, suppress

import click

from papar_flows.api import ConfigError
from papar_flows.base.log import warn
from papar_flows.orchestration.prefect.connection import connected
from papar_flows.report.terminal import Terminal

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_ADDRESS = re.compile(r"(https?://)(?:[^/]*@)?([^?]*).*", re.DOTALL | re.IGNORECASE)


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])", text.lower()):
        return float(match[1]) * _UNITS[match[2]]
    raise click.BadParameter("give a time such as 30s, 10m, 6h or 1d")


@click.command("schedule", context_settings={"allow_interspersed_args": False})
@click.option("--cron", metavar="EXPRESSION", help="When to run, such as '0 2 * * 0'.")
@click.option("--every", metavar="TIME", callback=_seconds, help="Or how often, such as 10m.")
@click.option("--timezone", default="UTC", show_default=True, help="The zone of --cron.")
@click.option("--name", help="The deployment's name.  [default: from the command]")
@click.option(
    "--retries", type=click.IntRange(0), default=2, show_default=True, help="After a failure."
)
@click.option("--retry-delay", metavar="TIME", default="1m", callback=_seconds, show_default=True)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND")
@click.pass_context
def command(
    context: click.Context,
    cron: str | None,
    every: float | None,
    timezone: str,
    name: str | None,
    retries: int,
    retry_delay: float,
    words: tuple[str, ...],
) -> None:
    """Serve a Prefect deployment that runs a papar COMMAND, such as `blast refresh ...` or `run ...`.

    A run that falls due while the last is still going is skipped. `run` replaces its earlier output.
    """
    if bool(cron) == bool(every):
        raise click.UsageError("Give either --cron or --every.")
    full_words = [*words, "--papar-force"] if words[0] == "run" else list(words)
    _check(context.find_root(), full_words)
    shown = [match[1] + match[2] if (match := _ADDRESS.match(w)) else w for w in full_words]
    if shown != full_words:
        warn(
            "the password or query of an address is kept among the deployment's parameters, where "
            "every user of the Prefect server can read it; a password can go in ~/.netrc instead"
        )
    from papar_flows.orchestration.prefect import schedule

    timetable = schedule.timetable(cron, every, timezone)
    parameters = {
        "words": full_words,
        "folder": os.getcwd(),
        "retries": retries,
        "retry_seconds": retry_delay,
    }
    with suppress(KeyboardInterrupt), connected(Terminal(), lasting=True):
        from papar_flows.cli.scheduled import command as flow

        name = name or " ".join(
            os.path.basename(word.rstrip("/"))
            for word in shown[: len(words)][:4]
            if word[:1] != "-"
        )
        click.echo(f'Serving "{name}"; Ctrl-C stops and pauses it', err=True)
        schedule.serve(flow, name, shlex.join(["papar", *shown]), timetable, parameters)


def _check(root: click.Context, words: list[str]) -> None:
    """A mistake should show now, and not at two on Sunday morning."""
    command, rest, parent = root.command, words, root
    while isinstance(command, click.Group):
        inner = (
            command.get_command(parent, rest[0])
            if rest and rest[0] not in ("schedule", "ui")
            else None
        )
        if inner is None:
            raise ConfigError(f'"{shlex.join(words)}" is not a command that can be scheduled')
        if command is not root.command:
            parent = click.Context(command, parent, command.name)  # for its name in a message
        command, rest = inner, rest[1:]
    trial = words[0] == "run"
    with command.make_context(
        command.name, rest + ["--papar-dry-run"] * trial, parent=parent
    ) as parsed:
        if trial:
            with redirect_stdout(io.StringIO()):
                command.invoke(parsed)
