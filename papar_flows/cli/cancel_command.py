"""``papar cancel``."""

import re
from typing import Any
from uuid import UUID

import click

from papar_flows.api import ConfigError
from papar_flows.orchestration.prefect import connection

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@click.command("cancel")
@click.argument("run")
def command(run: str) -> None:
    """Cancel a flow run, given its id or its address in the UI. It ends within seconds."""
    if not (match := _ID.search(run)):
        raise ConfigError(f'"{run}" is neither the id of a run nor its address')
    if not connection.has_lasting_server():
        raise ConfigError("no Prefect server is configured, and none is running on this host")
    with connection.connected(None) as server:
        from prefect.client.orchestration import get_client
        from prefect.exceptions import ObjectNotFound
        from prefect.states import Cancelling

        with get_client(sync_client=True) as client:
            try:
                found = client.read_flow_run(UUID(match[0]))
            except ObjectNotFound:
                raise ConfigError(f"the server at {server.url} has no run {match[0]}") from None
            answer: Any = client.set_flow_run_state(found.id, Cancelling())
    if answer.status.value == "ABORT":
        raise ConfigError(f'"{found.name}" has ended already')
    click.echo(f'Cancelling "{found.name}"', err=True)
