"""``papar ui``."""

import os
import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path

import click
from click.core import ParameterSource

from papar_flows.api import ConfigError, PaparError
from papar_flows.base import stopping
from papar_flows.orchestration.prefect import connection, journal, ui
from papar_flows.orchestration.prefect.connection import Connection

_SWEEP_SECONDS = 2.0
_STOP_SECONDS = 30.0


@click.command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True)
@click.option("--idle", metavar="TIME", help="End after this long without a request, such as 30m.")
@click.option(
    "--stop", is_flag=True, help="Stop this host's server, such as one that a run has kept."
)
@click.option("--env", is_flag=True, help="Print the shell's exports by which Prefect finds it.")
@click.option("--kept", is_flag=True, hidden=True)
@click.pass_context
def command(
    context: click.Context, port: int, idle: str | None, stop: bool, env: bool, kept: bool
) -> None:
    """Keep Prefect's server and UI on loopback. Later runs on this host report to it."""
    seconds = ui.idle_seconds("--idle", idle) if idle else 0
    settings = connection.prefect_settings()
    home, owner = settings.home, ui.owner(settings.home)
    if stop:
        _stop(home, owner)
        return
    if env:
        if not (address := ui.running(home)):
            raise ConfigError("no server is running on this host; start `papar ui` first")
        click.echo(f"export PREFECT_API_URL={shlex.quote(address.url)}")
        password = shlex.quote(str(ui.password_file(home).absolute()))
        click.echo(f'export PREFECT_API_AUTH_STRING="$(cat {password})"')
        return
    if owner and owner.role == "kept" and not kept:
        # It makes way, and leaves its port to the runs that are using it.
        is_chosen = context.get_parameter_source("port") is not ParameterSource.DEFAULT
        port = port if is_chosen else owner.port
        _stop(home, owner)
    click.echo("Starting Prefect's server", err=True)
    variables = settings.to_environment_variables(exclude_unset=True)
    serving = ui.serving(home, variables, None if kept else port, seconds, "kept" if kept else "ui")
    with suppress(KeyboardInterrupt), serving as server, connection.using(server.address):
        click.echo(f"The UI is at {server.address.page}")
        click.echo(f"Its password is the content of {ui.password_file(home)}")
        if settings.api.url:
            click.echo(
                f"papar: warning: runs go to {settings.api.url} while PREFECT_API_URL is set",
                err=True,
            )
        with stopping.deferred() as end, connection.retrying(0):
            while not (end.is_asked or server.has_ended()):
                with suppress(PaparError), Connection(server.address.url).as_errors():
                    journal.sweep(connection.journal())
                end.sleep(_SWEEP_SECONDS)
        if not server.was_idle():
            raise server.failure("has ended")


def _stop(home: Path, owner: ui.Owner | None) -> None:
    if not ui.is_claimed(home):
        click.echo("No server is running on this host", err=True)
        return
    if owner is None:
        raise ConfigError("this host's server is starting or stopping; try again in a moment")
    if owner.role == "schedule":
        raise ConfigError(f"the server belongs to a schedule, the process {owner.pid}; stop that")
    os.kill(owner.pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while ui.owner(home) == owner:
        if time.monotonic() > deadline:
            raise PaparError(f"the server's process, {owner.pid}, does not end")
        time.sleep(0.05)
    click.echo("Stopped Prefect's server", err=True)
