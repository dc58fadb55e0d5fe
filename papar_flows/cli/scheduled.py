"""The flows of schedules: a command, tried again if that may help, and never beside itself."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import asdict
from typing import Any

import click
from prefect import Flow, flow
from prefect.runtime import flow_run

from papar_flows.api import ConfigError, PaparError
from papar_flows.base.errors import SkippedError, plain_error
from papar_flows.base.frozen import frozen
from papar_flows.base.log import warn
from papar_flows.base.outcome import current_outcome
from papar_flows.cli.command_form import PUBLISHING, Form
from papar_flows.cli.main import papar
from papar_flows.orchestration.prefect import journal
from papar_flows.orchestration.prefect.connection import prefect_settings
from papar_flows.orchestration.prefect.forms import Field, make_flow
from papar_flows.orchestration.prefect.lifecycle import conduct
from papar_flows.orchestration.prefect.serving import STILL_GOING
from papar_flows.storage import locks


@frozen
class Recipe:
    """All of a scheduled command but the values of its form."""

    name: str
    fixed: Sequence[str]
    places: Sequence[str]
    folder: str
    retries: int
    retry_seconds: float

    def flow(self, fields: Sequence[Field], description: str | None = None) -> Flow[..., Any]:
        """Its parameters are the values of the form."""
        return make_flow(
            self.name,
            self._work,
            fields,
            places=self.places,
            description=description,
            recipe=asdict(self),
        )

    def _work(self, values: Mapping[str, Any]) -> None:
        _perform(self.fixed, values, self.folder, self.retries, self.retry_seconds)


@flow(name="papar", persist_result=False)
def command(words: list[str], folder: str, retries: int = 2, retry_seconds: float = 60) -> Any:
    """Run a `papar` command, and try again if it fails.

    Args:
        words: What follows `papar` on the command line.
        folder: Where relative paths start.
        retries: How often to try again. What cannot succeed is not tried again.
        retry_seconds: How long to wait before that.
    """
    return conduct(lambda: _perform(words, {}, folder, retries, retry_seconds))


def _perform(
    words: Sequence[str], values: Mapping[str, Any], folder: str, retries: int, seconds: float
) -> None:
    with chdir(folder), _as_papar_errors(words[0] if words else ""):
        form = Form.of(papar, words)
        values = {**form.values, **values}

        def invoke(is_again: bool) -> None:
            prefix = PUBLISHING.get(words[0])
            resume = [f"{prefix}resume"] if prefix and is_again else []
            with _as_papar_errors(words[0]):
                context = papar.make_context("papar", form.words(values, *resume))
                with context:
                    papar.invoke(context)

        with _alone(form.digest(values, folder)):
            _persist(invoke, retries, seconds)


def _persist(invoke: Callable[[bool], None], retries: int, seconds: float) -> None:
    for tried in range(retries + 1):
        try:
            invoke(tried > 0 or flow_run.run_count > 1)
            return
        except (PaparError, OSError) as raised:
            error = plain_error(raised)
            if tried == retries or not error.may_pass:
                raise
            warn(f"{error}; trying again in {seconds:g} s")
            time.sleep(seconds)


@contextmanager
def _alone(digest: str) -> Iterator[None]:
    """A lock of the kernel's, which no crash can leave taken."""
    path = journal.host_folder(prefect_settings().home) / digest
    try:
        lock = locks.Lock(path, STILL_GOING)
    except ConfigError:
        raise SkippedError(STILL_GOING) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _as_papar_errors(name: str) -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit as request:
        if request.exit_code:
            said = current_outcome().line
            error = PaparError(said or f"papar {name} ended with status {request.exit_code}")
            error.may_pass = not said
            raise error from None
    except click.ClickException as error:
        raise ConfigError(error.format_message()) from None
