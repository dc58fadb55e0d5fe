"""Calls a flow of ours in this process, and sees its record safely stored."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import UUID

from papar_flows.api import PaparError
from papar_flows.api.events import Listener, Message
from papar_flows.base import exiting
from papar_flows.base.errors import CancelledError
from papar_flows.base.log import warn
from papar_flows.base.outcome import recorded
from papar_flows.orchestration.prefect import automations, connection, journal
from papar_flows.orchestration.prefect.connection import Connection, ServerError, connected

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.schemas.objects import FlowRun

    from papar_flows.orchestration.prefect.lifecycle import Attempt

_RECORD_SECONDS = 10


def call_flow(
    make_flow: Callable[[], "Flow[..., Any]"], parameters: Mapping[str, Any], listener: Listener | None
) -> Any:  # fmt: skip
    """Run a flow and return its result. ``make_flow`` is called once Prefect is imported."""
    with connected(listener) as server:
        from papar_flows.orchestration.prefect.lifecycle import Attempt

        flow, attempt = make_flow(), Attempt()
        if listener and server.page:
            flow.on_running(_show_address(server.front_page(), listener))
        with suppress(PaparError, OSError), server.impatient():
            journal.sweep(connection.journal())
        see_through(flow, parameters, attempt, server)
    if attempt.error:
        recorded.add(attempt.error)
        raise attempt.error
    return attempt.result


def see_through(
    flow: "Flow[..., Any]",
    parameters: Mapping[str, Any],
    attempt: "Attempt",
    server: Connection,
    flow_run: "FlowRun | None" = None,
) -> None:
    """Do a flow's work whatever becomes of the server. ``attempt`` says how it went."""
    from prefect.context import FlowRunContext, tags
    from prefect.flow_engine import run_flow

    from papar_flows.orchestration.prefect import lifecycle

    token, is_stored = lifecycle.owned.set(attempt), False
    try:
        with attempt.owner:
            try:
                with server.as_errors():
                    if flow_run:
                        state: Any = run_flow(flow, flow_run=flow_run, return_type="state")
                    else:
                        with tags(automations.TAG):
                            state = flow(**parameters, return_state=True)
                    is_stored = _confirm(state, attempt, server)
            except ServerError as error:
                is_unfinished = attempt.has_begun and attempt.ending is None
                if is_unfinished or (error.is_refusal and not attempt.has_begun):
                    raise
                warn(f"the run is not fully recorded: {error.cause}")
                if not attempt.has_begun:
                    flow.fn(**parameters)
    finally:
        lifecycle.owned.reset(token)
        if FlowRunContext.get() is None:
            flush()
        if attempt.entry:
            attempt.entry.remove() if is_stored else attempt.entry.leave()


def flush() -> None:
    """Wait a while for the log and the events to reach the server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        with suppress(Exception):
            draining: Any = worker.drain_all(timeout=_RECORD_SECONDS)
            if draining.not_done:
                exiting.skip_waits()


def _confirm(state: Any, attempt: "Attempt", server: Connection) -> bool:
    """Whether the server has the truth. It takes no other end than Cancelled of a cancelling run."""
    from prefect.client.orchestration import get_client

    if not attempt.has_begun and (state.is_cancelling() or state.is_cancelled()):
        attempt.error = CancelledError("the run was cancelled before it began")
        return False
    if attempt.ending is None:
        state.result()  # raises what no message of ours covers
        return False
    flow_run_id = state.state_details.flow_run_id
    if server.is_temporary:
        flush()
        _await_task_runs(flow_run_id)
    if state.type.value != attempt.ending.type:
        with get_client(sync_client=True) as client:
            journal.settle(client, flow_run_id, attempt.ending)
    return not attempt.has_lost_server


def _show_address(page: str, listener: Listener) -> Any:
    def show_address(flow: Any, flow_run: "FlowRun", state: Any) -> None:
        listener(Message(f"Watch this run at {page}/runs/flow-run/{flow_run.id}"))

    return show_address


def _await_task_runs(flow_run_id: UUID) -> None:
    """Task runs reach the database through a queue in the server, which is about to be stopped."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

    from papar_flows.orchestration.prefect.tasks import started

    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    expected = min(started.pop(str(flow_run_id), 0), 200)
    deadline = time.monotonic() + _RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(flow_run_filter=this_run)
            if sum(bool(task.state and task.state.is_final()) for task in tasks) >= expected:
                return
            time.sleep(0.02)
