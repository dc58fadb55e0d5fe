"""Back ends: what runs a plan's jobs, somewhere, and tells of it."""

import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from papar_flows.api.components import Component, Operator, undefined
from papar_flows.api.events import Event
from papar_flows.api.plan import PLAN_FILE, Plan, load_plan
from papar_flows.base.frozen import frozen


@frozen
class Submission:
    """Some of a plan's jobs, to be run in order, with the options of the run."""

    jobs: tuple[str, ...]
    """Their ids."""
    work: Path
    """The folder with the plan and the intermediates, which every rank must see."""
    draft: str
    """Where the plan's last job writes the partitions."""
    ranks: int | None
    """What the user asked for."""
    suggested_ranks: int
    """What this host's cores and the input's size justify."""
    launcher: str | None
    memory: int | None
    device: str
    compress: str | None
    save_all: bool
    """Whether every job's outputs are saved, and not only those that a later submission reads."""
    time_limit: float | None = None
    """The seconds that each job may take. The back end enforces it."""

    @property
    def command(self) -> list[str]:
        """The program of a rank; ``events.parse_event`` reads each line of its output.

        Started without an MPI launcher, it is the only rank. Give it a session of its own and no
        standard input: when its parent dies or its input closes, it ends its process group.
        """
        return [sys.executable, "-P", "-m", "papar_flows.engine", str(self.work)]

    def report_path(self, job: str) -> Path:
        """Where the runner expects a job's report by its ``JobFinished``. ``command`` writes it."""
        return report_path(self.work, job)

    @cached_property
    def plan(self) -> Plan:
        """The whole plan. Its classes are no promise: they may change in any release."""
        return load_plan((self.work / PLAN_FILE).read_text())


def report_path(work: Path, job: str) -> Path:
    """A finished job's ``figures``; and its ``saved`` intermediates, or the ``output`` it wrote."""
    return work / f"job-{job}.json"


class Backend(Component):
    """Runs jobs. ``--engine`` chooses one; the output's bytes are the same under each."""

    _noun: ClassVar[str] = "back end"
    intermediate_format: ClassVar[str] = ""
    """A name for it, if it is not that of ``Submission.command``. ``--resume`` takes no other's."""

    def check_operator(self, kind: type[Operator]) -> None:
        """Raise ``ConfigError`` if it can run no operator of this class. There may be no plan yet."""

    def check(self, plan: Plan) -> None:
        """Before anything is written or started: raise ``ConfigError`` if it cannot run this."""

    def release(self, work: Path, keep: bool) -> None:
        """The run has ended. Unless its work is to be kept, remove what lies outside ``work``."""

    def run(self, submission: Submission) -> Iterator[Event]:
        """Yield ``JobStarted`` and ``JobFinished`` for each job; or ``Failed``, or raise ``PaparError``.

        The generator is closed if the run ends early, and must then leave nothing running.
        """
        raise undefined(self, "run")
