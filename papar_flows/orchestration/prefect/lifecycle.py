"""What every flow of ours does around its work, so that its state is true and says why."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import httpx
from prefect import get_run_logger
from prefect.client.schemas.objects import State, StateType
from prefect.context import FlowRunContext, TagsContext
from prefect.exceptions import MissingContextError
from prefect.runtime import flow_run

from papar_flows.base.errors import CancelledError, PaparError, SkippedError, plain_error
from papar_flows.base.log import warn
from papar_flows.base.outcome import Outcome, current_outcome, gathering
from papar_flows.base.printing import valid
from papar_flows.orchestration.prefect import automations, connection, lineage
from papar_flows.orchestration.prefect.artifacts import announce
from papar_flows.orchestration.prefect.journal import Ending, Entry
from papar_flows.orchestration.prefect.logs import PrefectLog
from papar_flows.orchestration.prefect.tasks import launch_as_tasks, log_error
from papar_flows.orchestration.prefect.watcher import Cancellation, Watcher
from papar_flows.outputs.manifest import Manifest
from papar_flows.runner.run import Run

T = TypeVar("T")

_LONGEST_MESSAGE = 2000


@dataclass
class Attempt:
    """One go at a flow's work. Whoever calls the flow may own it, and so learn how it went."""

    entry: Entry | None = None
    has_begun: bool = False
    ending: Ending | None = None
    result: Any = None
    error: PaparError | None = None
    has_lost_server: bool = False
    owner: ExitStack = field(default_factory=ExitStack)
    """Is closed when the flow has returned."""


owned: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def conduct(work: Callable[[], Any]) -> Any:
    """The body of a flow: do ``work``, and return the run's last state.

    Outside a flow run, as when the server was lost before one began, it does the work all the same.
    """
    attempt, context = owned.get(), FlowRunContext.get()
    if attempt and not attempt.has_begun:
        return _conduct(work, attempt)
    attempt = Attempt()
    try:
        with attempt.owner:
            state = _conduct(work, attempt)
    finally:
        if attempt.entry:
            attempt.entry.remove() if attempt.ending else attempt.entry.leave()
    # Not every Prefect retries a Failed that is returned; and once a try has raised, it raises
    # that error again in place of the result of any state that a later try returns.
    if context and context.flow and context.flow.retries:
        if attempt.error and state.is_failed():
            raise attempt.error
        if state.is_completed() and flow_run.run_count > 1:
            get_run_logger().info("%s", state.message)
            return attempt.result
    return state


def within_task(work: Callable[[], T]) -> T:
    """The body of a task in someone else's flow, whose state is theirs to decide."""
    try:
        with _joined(Attempt(), is_ours=False) as said:
            result = work()
    except PaparError as error:
        log_error(error)
        raise
    get_run_logger().info("%s", valid(said.line))
    return result


def _conduct(work: Callable[[], Any], attempt: Attempt) -> State[Any]:
    attempt.has_begun = True
    try:
        _enrol(attempt)
        # A task with a tag would ask the server for a slot, and so depend on it.
        untagged = TagsContext(current_tags=TagsContext.get().current_tags - {automations.TAG})
        with untagged, _joined(attempt, is_ours=True) as said:
            attempt.result = work()
        ending = Ending("COMPLETED", said.line or "Done")
    except (PaparError, OSError) as raised:
        attempt.error = error = plain_error(raised)
        ending = Ending("CANCELLED" if isinstance(error, CancelledError) else "FAILED", str(error))
        if isinstance(error, SkippedError):
            ending = replace(ending, name="Skipped")
        elif ending.type == "FAILED":
            log_error(error)
    message = " ".join(valid(ending.message).splitlines())[:_LONGEST_MESSAGE]
    attempt.ending = ending = replace(ending, message=message)
    if attempt.entry:
        attempt.entry.write(ending)
    if attempt.has_lost_server and not connection.comes_back():
        attempt.owner.enter_context(connection.retrying(0))
    data = attempt.error or attempt.result
    return State(type=StateType(ending.type), name=ending.name, message=message, data=data)


def _enrol(attempt: Attempt) -> None:
    """See to it that the run is found if it dies."""
    if not (context := FlowRunContext.get()) or not (run := context.flow_run):
        return
    with suppress(OSError, PaparError):  # a home that cannot be written
        attempt.entry = attempt.entry or Entry.begin(connection.journal(), run.id)
    client: Any = context.client
    with suppress(httpx.HTTPError), connection.retrying(1):
        automations.watch_for_dead_runs(client)


@contextmanager
def _joined(attempt: Attempt, is_ours: bool) -> Iterator[Outcome]:
    """Inside, runs are part of the flow run, and end when it is cancelled."""
    context, said = FlowRunContext.get(), replace(current_outcome(), carry_out=Run.carry_out)
    if not context or not context.flow_run:
        with gathering(said):
            yield said
        return
    logging.getLogger("papar_flows").addFilter(_log_warning)
    watcher = Watcher(context.flow_run, sends_heartbeats=is_ours)
    said.carry_out = partial(_carry_out, watcher, attempt)
    try:
        with watcher, gathering(said):
            try:
                yield said
            except Exception:  # a library may have wrapped the cancellation in an error of its own
                watcher.check()
                raise
    except Cancellation:
        raise CancelledError("the run was cancelled, and has published nothing") from None
    finally:
        attempt.has_lost_server = watcher.has_lost_server
    lineage.announce(said)


def _carry_out(watcher: Watcher, attempt: Attempt, run: Run) -> Manifest:
    run.listeners.insert(0, PrefectLog())
    if run.options.direct:
        run.launch(run.plan.jobs)
    else:
        launch_as_tasks(run, watcher.check)
    with watcher.publishing():
        manifest = run.publish()
    if not run.announced:
        watcher.rearm()
        return manifest
    if attempt.entry:  # in case the process is ended while it waits for the server
        line = f"Published {current_outcome().target or run.plan.output}"
        attempt.entry.write(Ending("COMPLETED", f"{line}: {run.announced.manifest.in_brief()}"))
    is_gone = watcher.has_lost_server and not connection.comes_back()
    try:
        with connection.retrying(0) if is_gone else nullcontext():
            announce(run.announced.output, run.announced.manifest, run.options.alert_imbalance)
    except httpx.HTTPError:
        watcher.has_lost_server = True
        warn("the output is whole, but Prefect's server has not taken its artifacts")
    return manifest


def _log_warning(record: logging.LogRecord) -> bool:
    """A filter, as a handler would keep the warning from Python's last resort, the terminal."""
    if current_outcome().carry_out:
        with suppress(MissingContextError):
            get_run_logger().warning("%s", valid(record.getMessage()))
    return True
