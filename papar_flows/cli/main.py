"""Starts ``papar``, and turns every failure into one message and an exit status."""

import gc
import logging
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import NoReturn

import click

from papar_flows.base import exiting
from papar_flows.cli.streams import guard_streams
from papar_flows.version import __version__

# Each is a module here. They are imported when used, which keeps the start quick.
_COMMANDS = {
    "alerts": "Be told of failed runs, stale stores and imbalance.",
    "cancel": "Cancel a run that Prefect's UI shows.",
    "check": "Check a workflow without running it.",
    "generate": "Write a workflow as an MPI program.",
    "inspect": "Show how a run would read an input.",
    "list": "Show workflows, operators and formats.",
    "plugin": "Start a plugin.",
    "report": "Write an HTML page about an output.",
    "run": "Run a workflow.",
    "schedule": "Run a command on a schedule, as a Prefect deployment.",
    "shard": "Cut a table or FASTA into shards, without writing a workflow.",
    "store": "Copy a store to the nodes, see how it stands, or roll it back.",
    "ui": "Keep Prefect's server and UI for later runs.",
    "verify": "Check an output against its manifest.",
}


class _Papar(click.Group):
    _has_plugins = False

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = import_module(f"papar_flows.cli.{cmd_name}_command").command
            return command
        self._add_plugins()
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_plugins()
        return sorted({*_COMMANDS, *self.commands})

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            (name, _COMMANDS.get(name) or self.commands[name].get_short_help_str(66))
            for name in self.list_commands(ctx)
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def _add_plugins(self) -> None:
        from papar_flows.planning.plugins import installed

        if not self._has_plugins:
            self._has_plugins = True
            installed().call_all("register_commands", cli=self)


@click.group(cls=_Papar, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="papar %(version)s")
def papar() -> None:
    """Partition data on MPI ranks, by a workflow in XML."""


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run as tidily as Ctrl-C does."""


def main() -> NoReturn:
    """Run the command line, and exit."""
    prepare_process()
    status = _status()
    gc.freeze()  # spares the exit a last collection of all that Prefect has imported
    exiting.exit(status)


def prepare_process() -> None:
    """Set up the streams, the warnings and the signals of a process that runs commands."""
    # This process computes nothing, so NumPy need not start a thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    guard_streams()
    logging.raiseExceptions = False  # or Prefect would print each batch that its server misses
    warnings = logging.StreamHandler()
    warnings.setFormatter(logging.Formatter("papar: warning: %(message)s"))
    logging.getLogger("papar_flows").addHandler(warnings)
    logging.getLogger("papar_flows").propagate = False
    signal.signal(signal.SIGTERM, _terminate)


def _terminate(*_: object) -> None:
    raise _Terminated


def _status() -> int:
    try:
        with _head_start(), papar.make_context("papar", sys.argv[1:]) as context:
            papar.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as request:
        return request.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except BaseException as error:
        return _report(error)
    return 0


def _head_start() -> AbstractContextManager[None]:
    name, *words = sys.argv[1:] or [""]
    if name not in ("run", "shard") and not (words and _is_launching(name, words.pop(0))):
        return nullcontext()
    from papar_flows.cli.head_start import head_start

    return head_start(words, has_workflow=name == "run")


def _is_launching(group_name: str, name: str) -> bool:
    if group_name in _COMMANDS or group_name.startswith("-"):
        return False
    from papar_flows.base.run_options import Launching

    group = papar.get_command(click.Context(papar), group_name)
    return isinstance(group, click.Group) and isinstance(group.commands.get(name), Launching)


def _report(error: BaseException) -> int:
    from papar_flows.base.errors import PaparError, plain_error

    # Inside a flow, Prefect has its own handler for SIGTERM, and its own exception.
    if isinstance(error, KeyboardInterrupt) or type(error).__name__ == "TerminationSignal":
        click.echo("papar: interrupted", err=True)
        return 130
    if os.environ.get("PAPAR_TRACEBACK") or not isinstance(error, PaparError | OSError):
        raise error
    error = plain_error(error)
    click.echo(f"papar: {error}", err=True)
    return error.exit_status
