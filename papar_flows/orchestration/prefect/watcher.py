"""Beside a run: tells the server that it lives, and ends it when someone cancels it.

Prefect ends only runs that a worker has started, and then only their first process.
"""

import contextvars
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.events import emit_event
from prefect.states import Running

from papar_flows.orchestration.prefect import automations, connection
from papar_flows.runner.backends import process_group

SIGNAL = signal.SIGUSR2
"""Cancels the run in a process's main thread."""

_POLL_SECONDS = 2.0
_REQUEST_SECONDS = 5.0


class Cancellation(BaseException):
    """Like Ctrl-C, it passes every handler of errors."""


class Watcher:
    """Use it in a ``with`` block, in the thread that does the work."""

    def __init__(self, flow_run: FlowRun, sends_heartbeats: bool) -> None:
        self.has_lost_server = False
        """Whether a request has failed, so that events may be missing."""
        self._flow_run = flow_run
        self._sends_heartbeats = sends_heartbeats
        self._client = get_client({"timeout": _REQUEST_SECONDS}, sync_client=True)
        self._worker = threading.current_thread()
        self._done = threading.Event()
        self._is_cancelled = self._has_raised = False
        self._is_armed = True

    def __enter__(self) -> Self:
        if self._worker is threading.main_thread():
            self._handler = signal.signal(SIGNAL, self._on_signal)
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._watch,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_armed = False
        self._done.set()
        if self._worker is threading.main_thread():
            # A signal may be on its way, and by default it would end the process.
            is_default = self._handler in (None, signal.SIG_DFL)
            signal.signal(SIGNAL, (lambda *_: None) if is_default else self._handler)

    def check(self) -> None:
        """Raise ``Cancellation`` if the run is known to be cancelled."""
        if self._is_cancelled and self._is_armed:
            self._has_raised = True
            raise Cancellation

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Ask the server a last time. From then on, the run cannot be cancelled until ``rearm``."""
        self._is_cancelled |= _is_cancelled(self._state())
        self.check()
        self._is_armed = False
        try:
            yield
        except BaseException:
            self.rearm()
            raise

    def rearm(self) -> None:
        """Nothing has been published after all."""
        self._is_armed = True

    def _on_signal(self, *_: object) -> None:
        self._is_cancelled = True
        if not self._has_raised:  # a second must not interrupt the tidying
            self.check()

    def _watch(self) -> None:
        beaten = -automations.HEARTBEAT_SECONDS * 2.0
        while not self._done.is_set():
            if self._sends_heartbeats and time.monotonic() - beaten > automations.HEARTBEAT_SECONDS:
                beaten = time.monotonic()
                resource = {"prefect.resource.id": f"prefect.flow-run.{self._flow_run.id}"}
                emit_event(automations.HEARTBEAT, resource)
            if self._done.wait(_POLL_SECONDS):
                return
            self._follow(self._state())

    def _follow(self, state: State[None] | None) -> None:
        if state is None or not self._is_armed:
            return
        if _is_cancelled(state):
            self._is_cancelled = True
            assert self._worker.ident
            if self._worker is threading.main_thread():
                signal.pthread_kill(self._worker.ident, SIGNAL)
            else:
                process_group.end_all(self._worker)
        elif state.is_crashed() and state.message == automations.SILENT:
            with suppress(Exception), connection.retrying(0):
                self._client.set_flow_run_state(self._flow_run.id, Running(), force=True)

    def _state(self) -> State[None] | None:
        """It never keeps the work waiting for long."""
        try:
            with connection.retrying(0):
                return self._client.read_flow_run(self._flow_run.id).state
        except Exception:
            self.has_lost_server = True
            return None


def _is_cancelled(state: State[None] | None) -> bool:
    return state is not None and (state.is_cancelling() or state.is_cancelled())
