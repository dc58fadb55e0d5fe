"""``papar alerts``."""

import re
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import click

from papar_flows.api import ConfigError, PaparError
from papar_flows.base.durations import parse_duration
from papar_flows.orchestration.prefect import automations, connection
from papar_flows.outputs import generations
from papar_flows.report.terminal import Terminal

_BLOCK = "papar-alerts"
_LEAST_SECONDS = 10
_LOAD_SECONDS = 2
"""Until every process of a server knows a new automation."""


@click.command("alerts")
@click.argument("stores", nargs=-1, metavar="[STORE]...")
@click.option("--webhook", metavar="URL", help="Where each alert is posted, as JSON.")
@click.option(
    "--stale",
    metavar="TIME",
    default="8d",
    show_default=True,
    help="How long a store may go without a refresh.",
)
@click.option("--test", is_flag=True, help="Also post one message now.")
@click.option("--off", is_flag=True, help="Remove the alerts.")
def command(
    stores: tuple[str, ...], webhook: str | None, stale: str, test: bool, off: bool
) -> None:
    """Have Prefect's server post to a webhook when a run fails or crashes, an output is imbalanced,
    or a store goes stale.

    A store's time counts from its next refresh; for each STORE that is named, from now.
    """
    if bool(webhook) == off:
        raise click.UsageError("Give either --webhook or --off.")
    if webhook and not re.match(r"(?i)https?://[^/?#\s]", webhook):
        raise ConfigError("--webhook must be an http:// or https:// address")
    if (seconds := parse_duration("--stale", stale)) < _LEAST_SECONDS:
        raise ConfigError(f"--stale is {stale}, but must be at least {_LEAST_SECONDS}s")
    for store in stores:
        generations.require_generations(Path(store), store)
    if webhook and test:
        _post_test(webhook)
    # The alerts are kept in the database, and act whenever a lasting server runs on it.
    with connection.connected(Terminal(), lasting=True):
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True) as client:
            if not webhook:
                _remove(automations.remove_alerts(client))
                return
            names = automations.set_alerts(
                client, _save(webhook), timedelta(seconds=seconds), stale
            )
        _watch(stores)
    click.echo(f"The webhook is called when {', '.join(names[:-1])}, or {names[-1]}", err=True)


def _post_test(webhook: str) -> None:
    import httpx

    connection.prepare_environment()
    message = {"alert": "test", "subject": "", "text": "PaPar Flows will post its alerts here"}
    try:
        answer = httpx.post(webhook, json=message, timeout=20)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise PaparError(f"--webhook: {error}") from None
    if not answer.is_success:
        raise PaparError(f"--webhook: it answers {answer.status_code} {answer.reason_phrase}")


def _save(webhook: str) -> UUID:
    """In a block, where the server keeps it as a secret."""
    from prefect.blocks.webhook import Webhook

    block = Webhook.model_validate(
        {"url": webhook, "headers": {"Content-Type": "application/json"}}
    )
    saved: UUID = block.save(_BLOCK, overwrite=True)  # type: ignore[assignment]
    return saved


def _remove(count: int) -> None:
    from prefect.blocks.webhook import Webhook
    from prefect.exceptions import ObjectNotFound

    with suppress(ValueError, ObjectNotFound):
        Webhook.delete(_BLOCK)
    click.echo("The alerts are removed" if count else "There were no alerts", err=True)


def _watch(stores: tuple[str, ...]) -> None:
    from papar_flows.orchestration.prefect import lineage, session

    if stores:
        time.sleep(_LOAD_SECONDS)
        for store in stores:
            lineage.emit_of_store(automations.WATCHED, store)
        session.flush()
        time.sleep(_LOAD_SECONDS)  # the server may be about to stop
