"""Passes what a run reports on to the log of its flow run or task run."""

import time
from typing import Any

from prefect import get_run_logger

from papar_flows.runner.reporting import Reporter

_PROGRESS_EVERY = 2.0


class PrefectReporter(Reporter):
    """Logs to the current run, and tells ``terminal`` too."""

    def __init__(self, terminal: Reporter) -> None:
        self._terminal = terminal
        self._log = get_run_logger()
        self._logged = time.monotonic()

    def note(self, text: str) -> None:
        self._log.info("%s", text)
        self._terminal.note(text)

    def output(self, line: str) -> None:
        self._log.info("%s", line)
        self._terminal.output(line)

    def job_started(self, job: str, ranks: int) -> None:
        self._log.info("%s started on %d MPI rank%s", job, ranks, "s" * (ranks > 1))
        self._terminal.job_started(job, ranks)

    def progress(self, job: str, doing: str, done: float) -> None:
        if time.monotonic() - self._logged > _PROGRESS_EVERY:
            self._logged = time.monotonic()
            self._log.info("%s: %s, %.0f%%", job, doing, 100 * done)
        self._terminal.progress(job, doing, done)

    def job_finished(self, stage: dict[str, Any]) -> None:
        self._log.info(
            "%(id)s took %(seconds).2f s: reading %(reading).2f, exchanging %(exchanging).2f, "
            "computing %(computing).2f, writing %(writing).2f",
            stage,
        )
        self._terminal.job_finished(stage)
