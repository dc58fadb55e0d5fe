"""The back end whose ranks exist already: this process alone, or those of a generated program."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, TypeVar

from papar_flows.api import Backend, ConfigError, PaparError, Submission
from papar_flows.api.events import Event
from papar_flows.base.failures import as_papar_error
from papar_flows.runner.backends.launcher import ONE_HOST

T = TypeVar("T")


class InProcess(Backend):
    """It yields no ``Progress``, since nothing else runs while a job does."""

    comm: Any = None
    """Set by ``lead``. The other ranks of it are waiting for submissions."""

    def run(self, submission: Submission) -> Iterator[Event]:
        if submission.time_limit is not None:
            raise ConfigError(
                "--engine in_process has no ranks that it could end: drop --time-limit"
            )
        if self.comm is None:
            if (submission.ranks or 1) > 1 or submission.launcher:
                raise ConfigError("--engine in_process is one rank: drop --ranks and --launcher")
            _start_mpi()
        from mpi4py import MPI

        from papar_flows.engine.driver import run_jobs

        comm = MPI.COMM_SELF if self.comm is None else self.comm
        events = run_jobs(comm, comm.bcast(submission))
        for event in events:
            try:
                yield event
            except GeneratorExit:
                if comm.size > 1:
                    deque(events, 0)  # the other ranks go on, and would wait for this one for ever
                raise


def _start_mpi() -> None:
    """Start it for one host, and leave the environment as it was for what is launched later."""
    added = {name: value for name, value in ONE_HOST.items() if name not in os.environ}
    os.environ.update(added)
    try:
        import_module("mpi4py.MPI")
    finally:
        for name in added:
            del os.environ[name]


def lead(comm: Any, run: Callable[[Backend], T]) -> T | None:
    """Collective. Rank 0 returns ``run(backend)``, while the others serve that back end.

    An error is raised on every rank.
    """
    from papar_flows.engine.driver import run_jobs

    if comm.rank:
        while isinstance(message := comm.bcast(None), Submission):
            deque(run_jobs(comm, message), 0)
        if message:
            raise message
        return None
    try:
        with as_papar_error(comm.rank):
            result = run(InProcess(comm=comm))
    except PaparError as error:
        comm.bcast(error)
        raise
    comm.bcast(None)
    return result
