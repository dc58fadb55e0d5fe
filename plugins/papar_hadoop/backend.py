"""The back end."""

import json
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

from papar_flows.api import Backend, ConfigError, Operator, PaparError, Submission
from papar_flows.api.events import Event, JobFinished, JobStarted
from papar_flows.api.internal import parse_size, writing

if TYPE_CHECKING:
    from papar_flows.api.plan import Plan
    from papar_hadoop.workspace import Workspace

T = TypeVar("T")


class Hadoop(Backend):
    """One Java client serves all of a run's jobs."""

    queue: str = ""
    archive: str = ""
    python: str = ""
    split_size: str = "256M"
    work: str = ".papar"
    conf: str = ""
    intermediate_format: ClassVar[str] = "hadoop"

    def __post_init__(self) -> None:
        if not self.split_bytes:
            raise ConfigError("hadoop:split_size must not be 0")

    @property
    def split_bytes(self) -> int:
        """``split_size`` as a number."""
        return parse_size("hadoop:split_size", self.split_size)

    def check_operator(self, kind: type[Operator]) -> None:
        from papar_hadoop import refusals

        refusals.require_operator(kind)

    def check(self, plan: "Plan") -> None:
        from papar_hadoop import refusals, settings, shipping

        refusals.require_runnable(plan)
        settings.users_properties(self.conf)
        shipping.require_archive(self.archive)

    def run(self, submission: Submission) -> Iterator[Event]:
        from papar_hadoop.translation import run_job

        if submission.launcher:
            raise ConfigError("--engine hadoop starts no MPI ranks: drop --launcher")
        workspace = self._workspace(submission.work)
        try:
            for job in (job for job in submission.plan.jobs if job.id in submission.jobs):
                yield JobStarted(job.id, 0)
                work = run_job(self, workspace, submission, job)
                report = yield from _within(submission.time_limit, job.id, work)
                with writing(submission.work):
                    submission.report_path(job.id).write_text(json.dumps(report))
                yield JobFinished(job.id)
        except BaseException:
            workspace.disconnect()  # which kills the application
            raise

    def release(self, work: Path, keep: bool) -> None:
        workspace = self._workspace(work)
        try:
            if not keep:
                workspace.remove()
        finally:
            self._workspaces.pop(work).disconnect()

    def _workspace(self, work: Path) -> "Workspace":
        from papar_hadoop.workspace import Workspace

        return self._workspaces.setdefault(work, Workspace(work, self.work))

    @cached_property
    def _workspaces(self) -> dict[Path, "Workspace"]:
        return {}


def _within(
    seconds: float | None, job: str, work: Generator[Event, None, T]
) -> Generator[Event, None, T]:
    """Even a client that gets no answer has an event now and then."""
    started = time.monotonic()
    with closing(work):
        while seconds is None or time.monotonic() - started < seconds:
            try:
                yield next(work)
            except StopIteration as end:
                result: T = end.value
                return result
    raise PaparError(f"job {job}: it has reached --time-limit, so its application is killed")
