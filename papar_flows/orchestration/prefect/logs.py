"""Passes a run's events on to the log of the flow run or task run in which they happen."""

import time

from prefect import get_run_logger
from prefect.context import FlowRunContext

from papar_flows.api.events import Event, JobFinished, JobStarted, Message, Progress
from papar_flows.report.figures import count

_PROGRESS_EVERY = 2.0


class PrefectLog:
    """A listener. Outside a flow run it logs nothing."""

    def __init__(self) -> None:
        self._logged = time.monotonic()

    def __call__(self, event: Event) -> None:
        if FlowRunContext.get() is None:
            return
        log = get_run_logger().info
        match event:
            case Message(text):
                log("%s", text)
            case JobStarted(job, ranks):
                self._logged = time.monotonic()
                log("%s started%s", job, f" on {count(ranks, 'MPI rank')}" if ranks else "")
            case Progress(job, phase, done) if time.monotonic() - self._logged > _PROGRESS_EVERY:
                self._logged = time.monotonic()
                log("%s: %s, %.0f%%", job, phase, 100 * done)
            case JobFinished(_, figures):
                log(
                    "%(id)s took %(seconds).2f s: reading %(reading).2f, exchanging "
                    "%(exchanging).2f, computing %(computing).2f, writing %(writing).2f",
                    figures,
                )
