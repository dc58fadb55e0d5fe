"""``papar schedule``."""

import io
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click
import xxhash

from papar_flows.api import ConfigError, PaparError
from papar_flows.base.durations import parse_duration
from papar_flows.base.log import warn
from papar_flows.base.printing import without_secrets
from papar_flows.base.scheduling import Schedulable
from papar_flows.cli.main import papar
from papar_flows.orchestration.prefect import connection, journal, schedule
from papar_flows.report.terminal import Terminal
from papar_flows.storage import locks
from papar_flows.storage.schemes import locate

if TYPE_CHECKING:
    from papar_flows.cli.command_form import Form


def _seconds(_context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    return None if text is None else parse_duration(option.opts[0], text)


@click.command("schedule", context_settings={"allow_interspersed_args": False})
@click.option("--cron", metavar="EXPRESSION", help="When to run, such as '0 2 * * 0'.")
@click.option("--every", metavar="TIME", callback=_seconds, help="Or how often, such as 10m.")
@click.option(
    "--after", metavar="PATH", help="Or whenever a run publishes this store or output anew."
)
@click.option("--timezone", default="UTC", show_default=True, help="The zone of --cron.")
@click.option("--name", help="The deployment's name.  [default: from the command's files]")
@click.option(
    "--retries", type=click.IntRange(0), default=2, show_default=True, help="After a failure."
)
@click.option("--retry-delay", metavar="TIME", default="1m", callback=_seconds, show_default=True)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND")
def command(
    cron: str | None,
    every: float | None,
    after: str | None,
    timezone: str,
    name: str | None,
    retries: int,
    retry_delay: float,
    words: tuple[str, ...],
) -> None:
    """Serve a Prefect deployment that runs a papar COMMAND, such as `blast refresh ...` or `run ...`.

    A run that falls due while the last is still going is skipped.
    `run` and `shard` replace their earlier output.
    """
    if (cron and every) or not (cron or every or after):
        raise click.UsageError("Give either --cron or --every, or --after.")
    if after and locate(after).kind() != "folder":
        raise ConfigError(f"--after: {after} is neither a store nor an output")
    timetable = schedule.timetable(cron, every, timezone) if cron or every else None
    from papar_flows.cli.command_form import PUBLISHING, Form
    from papar_flows.cli.scheduled import Recipe
    from papar_flows.orchestration.prefect.serving import Service

    prefix, end = PUBLISHING.get(words[0]), [*words, "--"].index("--")
    form = Form.of(papar, [*words[:end], f"{prefix}force", *words[end:]] if prefix else words)
    _check(form)
    shown = [without_secrets(word) for word in words]
    if shown != list(words):
        warn(
            "the password or query of an address is kept among the deployment's parameters, where "
            "every user of the Prefect server can read it; a password can go in ~/.netrc instead"
        )
    folder = os.getcwd()
    digest = form.digest(form.values, folder)
    title = schedule.deployment_name(name or f"{form.title()} ({digest[:6]})")
    recipe = Recipe(form.name, form.fixed, form.places, folder, retries, retry_delay)
    flow = recipe.flow(form.fields(), form.command.get_short_help_str(200))

    def is_forerunner(its_name: str, its: Mapping[str, Any]) -> bool:
        if name:
            return its_name == title
        return _has_default_name(its_name, its["words"]) and _digest_of(its) == digest

    def deploy() -> Any:
        description = f"{shlex.join(['cd', folder])}\n{shlex.join(['papar', *shown])}"
        made = schedule.deploy(
            flow, title, description, timetable, form.values, is_forerunner, after
        )
        click.echo(f'Serving "{title}"; Ctrl-C stops and pauses it', err=True)
        return made

    lock = _claim(flow.name, title)
    try:
        with suppress(KeyboardInterrupt):
            Service(flow.fn.__name__, form.places, deploy, Terminal()).serve()
    finally:
        lock.release()


def _check(form: "Form") -> None:
    """A mistake should show now, and not at two on Sunday morning."""
    from papar_flows.cli.command_form import PUBLISHING
    from papar_flows.planning.specs import texts_in
    from papar_flows.storage.spooling import is_stream

    named = map(form.values.get, (*form.places, "more_inputs", "papar_more_inputs"))
    if any(map(is_stream, texts_in(named))):
        raise ConfigError("a schedule has no standard input or output, and no pipe; name a file")
    if prefix := PUBLISHING.get(form.fixed[0]):
        words = form.words(form.values, f"{prefix}dry-run")
        with papar.make_context("papar", words) as context, redirect_stdout(io.StringIO()):
            papar.invoke(context)
        return
    words = form.words(form.values)[len(form.parent.command_path.split()) :]
    with form.command.make_context(form.command.name, words, parent=form.parent) as parsed:
        if check := Schedulable.of(form.command).check:
            check(**parsed.params)


def _claim(flow: str, title: str) -> locks.Lock:
    settings = connection.prefect_settings()
    key = xxhash.xxh3_64_hexdigest(f"{settings.api.url}/{flow}/{title}".encode())
    busy = f'"{title}" is being served already; to have both, give this one another --name'
    return locks.Lock(journal.host_folder(settings.home) / key, busy)


def _has_default_name(name: str, words: Sequence[str]) -> bool:
    """Whether a deployment of the flow "papar" is called after the first words of its command."""
    first = [word for word in words[:4] if word[:1] != "-"]
    spellings = (first, map(without_secrets, first))
    names = (" ".join(os.path.basename(word.rstrip("/")) for word in each) for each in spellings)
    return name in map(schedule.deployment_name, names)


def _digest_of(parameters: Mapping[str, Any]) -> str | None:
    from papar_flows.cli.command_form import Form

    with suppress(PaparError, click.ClickException):
        form = Form.of(papar, parameters["words"])
        return form.digest(form.values, parameters["folder"])
    return None
