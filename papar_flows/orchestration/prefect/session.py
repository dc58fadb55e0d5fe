"""Calls a flow from a command or from ``papar_flows.run``, and sees its record safely stored."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from papar_flows.api.events import Listener
from papar_flows.orchestration.prefect.connection import connected

if TYPE_CHECKING:
    from prefect import Flow

T = TypeVar("T")

_RECORD_SECONDS = 10


def call_flow(
    make_flow: Callable[[], "Flow[..., T]"],
    parameters: Mapping[str, Any],
    listener: Listener | None,
) -> T:
    """Run a flow and return its result. ``make_flow`` is called once Prefect is imported."""
    with connected(listener) as embedded:
        flow = make_flow()
        try:
            state: Any = flow(**parameters, return_state=True)
        finally:
            if embedded:
                _flush()
        if embedded:
            _await_task_runs(state.state_details.flow_run_id)
        result: T = state.result()
        return result


def _flush() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        with suppress(Exception):
            worker.drain_all(timeout=_RECORD_SECONDS)


def _await_task_runs(flow_run_id: Any) -> None:
    """Task runs reach the database through a queue in the server, which is about to be stopped."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

    from papar_flows.orchestration.prefect.tasks import started

    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    expected = started.pop(str(flow_run_id), 0)
    deadline = time.monotonic() + _RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(flow_run_filter=this_run)
            if sum(bool(task.state and task.state.is_final()) for task in tasks) >= min(
                expected, 200
            ):
                return
            time.sleep(0.02)
