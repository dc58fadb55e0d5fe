"""Starts a deployment's runs when they fall due, each in a process of its own.

Prefect's own runner ends itself, and its runs, when the server is away for some seconds.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Cancelling, Pending

from papar_flows.api import PaparError
from papar_flows.api.events import Listener, Message
from papar_flows.base import stopping
from papar_flows.base.errors import plain_error
from papar_flows.base.log import warn
from papar_flows.orchestration.prefect import connection, journal, naming, watcher
from papar_flows.orchestration.prefect.connection import Connection, ServerError, connected

STILL_GOING = "the run before is still going"

_POLL_SECONDS = 0.5
_IDLE_POLL_SECONDS = 2.0
_RECONNECT_SECONDS = 2.0
_CONFIRM_SECONDS = 20.0
_STOP_SECONDS = 20.0


class Service:
    """Serves one deployment until it is interrupted."""

    def __init__(
        self, entrypoint: str, places: Sequence[str], deploy: Callable[[], UUID], listener: Listener
    ) -> None:
        """Runs are named for their parameters ``places``."""
        self._places = places
        self._entrypoint = entrypoint
        self._deploy = deploy
        self._listener = listener
        self._deployment: UUID | None = None
        self._runs: dict[subprocess.Popen[bytes], FlowRun] = {}
        self._variables: dict[str, str] = {}
        self._is_away = False

    def serve(self) -> None:
        """A server of our own that ends is started again, and any other is waited for."""
        while True:
            try:
                with connected(self._listener, lasting=True) as server:
                    self._deployment = self._deployment or self._deploy()
                    settings = connection.prefect_settings()  # before they are made impatient
                    self._variables = settings.to_environment_variables(exclude_unset=True)
                    try:
                        with stopping.deferred() as stop, connection.retrying(0):
                            self._follow(server, stop)
                    except KeyboardInterrupt:
                        self._stop(server)
                        raise
            except (PaparError, OSError) as error:
                if not self._deployment:
                    raise
                self._note_absence(error)
                time.sleep(_RECONNECT_SECONDS)

    def _follow(self, server: Connection, stop: stopping.Stop) -> None:
        client = get_client(sync_client=True)
        confirmed = time.monotonic()
        while not (stop.is_asked or server.is_gone()):
            try:
                with server.as_errors():
                    self._runs = {p: run for p, run in self._runs.items() if p.poll() is None}
                    if self._is_away or time.monotonic() > confirmed + _CONFIRM_SECONDS:
                        self._confirm_deployment(client)
                        confirmed = time.monotonic()
                    self._start_due(client)
                    journal.sweep(connection.journal())
            except (PaparError, OSError) as error:
                self._note_absence(error)
                stop.sleep(_RECONNECT_SECONDS)
                continue
            if self._is_away:
                self._is_away = False
                self._listener(Message("The schedule goes on"))
            stop.sleep(_POLL_SECONDS if server.page else _IDLE_POLL_SECONDS)

    def _confirm_deployment(self, client: SyncPrefectClient) -> None:
        assert self._deployment
        try:
            client.read_deployment(self._deployment)
        except ObjectNotFound:
            warn("the deployment is gone, so it is made again; stop this command to end it")
            self._deployment = self._deploy()

    def _start_due(self, client: SyncPrefectClient) -> None:
        assert self._deployment
        due = client.get_scheduled_flow_runs_for_deployments([self._deployment], datetime.now(UTC))
        due = sorted(due, key=lambda run: run.next_scheduled_start_time or datetime.now(UTC))
        latest = next((run for run in reversed(due) if run.auto_scheduled), None)
        for each in due:
            with suppress(ObjectNotFound):
                run = FlowRun.model_validate(each.model_dump())
                if name := naming.run_name(map(run.parameters.get, self._places)):
                    client.set_flow_run_name(run.id, name)  # now, in case it never begins
                if any(other.id == run.id for other in self._runs.values()):
                    continue  # it is to be tried again, once its last process has gone
                if run.auto_scheduled and each is not latest:
                    _skip(client, run, "a later run is due already")
                elif any(other.parameters == run.parameters for other in self._runs.values()):
                    _skip(client, run, STILL_GOING)
                else:
                    self._start(client, run)

    def _start(self, client: SyncPrefectClient, run: FlowRun) -> None:
        """The entry comes first, so that the run is found whenever this process or its own dies."""
        entry = journal.Entry.begin(connection.journal(), run.id)
        try:
            answer: Any = client.set_flow_run_state(run.id, Pending())
            if answer.status.value != "ACCEPT":  # it is cancelled, or someone else serves it too
                entry.path.unlink()
                return
            run.state = answer.state
            words = [self._entrypoint, str(entry.path), str(entry.descriptor)]
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "papar_flows.deployed", *words],
                env={**os.environ, **self._variables},
                stdin=subprocess.PIPE,
                pass_fds=[entry.descriptor],
                start_new_session=True,
            )
            self._runs[process] = run
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(run.model_dump_json().encode())
        finally:
            entry.leave()

    def _stop(self, server: Connection) -> None:
        """Cancel what is running, and pause the deployment."""
        assert self._deployment
        client = get_client(sync_client=True)
        running = {p: run for p, run in self._runs.items() if p.poll() is None}
        with suppress(ServerError, ObjectNotFound), server.as_errors(), connection.retrying(2):
            client.pause_deployment(self._deployment)
            for run in running.values():
                client.set_flow_run_state(run.id, Cancelling(message="The schedule was stopped"))
        for process in running:
            process.send_signal(watcher.SIGNAL)
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()
        with suppress(ServerError), server.impatient():
            journal.sweep(connection.journal())

    def _note_absence(self, error: PaparError | OSError) -> None:
        if not self._is_away:
            self._is_away = True
            cause = error.cause if isinstance(error, ServerError) else plain_error(error)
            warn(f"{cause}; the schedule keeps trying")


def _skip(client: SyncPrefectClient, run: FlowRun, why: str) -> None:
    client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=why))
