"""The flow of a schedule. Deployments name it as ``papar_flows.cli.scheduled.command``."""

from contextlib import chdir
from typing import Any

import click
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from papar_flows.api import ConfigError, PaparError
from papar_flows.cli.main import papar
from papar_flows.orchestration.prefect.tasks import log_error_first


@flow(name="papar", persist_result=False)
def command(words: list[str], folder: str, retries: int = 2, retry_seconds: float = 60) -> None:
    """Run a `papar` command, and try again if it fails.

    Args:
        words: What follows `papar` on the command line.
        folder: Where relative paths start.
        retries: How often to try again. A mistake in the command is not tried again.
        retry_seconds: How long to wait before that.
    """
    _attempt.with_options(retries=retries, retry_delay_seconds=retry_seconds)(words, folder)


def _is_worth_retrying(_task: Any, _run: Any, state: Any) -> bool:
    return not isinstance(state.result(raise_on_failure=False), ConfigError)


@task(
    name="command",
    cache_policy=NO_CACHE,
    persist_result=False,
    retry_condition_fn=_is_worth_retrying,
)
def _attempt(words: list[str], folder: str) -> None:
    resume = ["--papar-resume"] if words[0] == "run" and task_run.run_count > 1 else []
    with log_error_first(), chdir(folder):
        try:
            with papar.make_context("papar", [*words, *resume]) as context:
                papar.invoke(context)
        except click.exceptions.Exit as request:
            if request.exit_code:
                raise PaparError(
                    f"papar {words[0]} ended with status {request.exit_code}"
                ) from None
        except click.ClickException as error:
            raise ConfigError(error.format_message()) from None
