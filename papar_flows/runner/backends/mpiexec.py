"""The default back end: a launcher starts the ranks, and their events come back on its output."""

from collections.abc import Iterator

from papar_flows.api import Backend, ConfigError, PaparError, Submission
from papar_flows.api.events import Event, Heartbeat, JobFinished, JobStarted, Message
from papar_flows.base import host
from papar_flows.runner.backends import launcher, slurm, standby
from papar_flows.runner.backends.monitor import Monitor, stall_seconds
from papar_flows.runner.backends.process_group import ProcessGroup

_TRIES = 3


class Mpiexec(Backend):
    """One launch for each submission."""

    def run(self, submission: Submission) -> Iterator[Event]:
        patience = stall_seconds()
        ranks = launcher.choose_ranks(
            submission.launcher, submission.ranks, submission.suggested_ranks
        )
        command = launcher.command(submission.launcher, ranks)
        environment = launcher.environment(submission.launcher, ranks, submission.memory)
        if launcher.is_small(submission.memory):
            host.release_memory()  # what planning took, which is much for a wide table
        for tries_left in reversed(range(_TRIES)):
            started: set[str] = set()
            waiting = list(submission.jobs)
            monitor = Monitor(patience, submission.time_limit)
            with standby.launch(command, submission.command, environment, submission.work) as group:
                for event in _monitored(group, monitor, waiting):
                    if isinstance(event, JobStarted):
                        if event.job in started or event.ranks < (ranks or 1):
                            raise _unconnected(command[0])
                        started.add(event.job)
                    elif isinstance(event, JobFinished):
                        waiting.remove(event.job)
                        monitor.next_job()
                    yield event
                if not waiting:
                    return
                failure = f"job {waiting[0]}: {group.cause_of_death(monitor.beats())}"
                # MPICH trips over the shared memory of a launch that was killed as it started.
                if started or not tries_left or not group.mpi_failed():
                    raise PaparError(failure)
            yield Message(f"{failure}; trying again")


def _monitored(group: ProcessGroup, monitor: Monitor, waiting: list[str]) -> Iterator[Event]:
    """The group's events and the monitor's warnings, until the time of ``waiting[0]`` is up."""
    for event in group.events():
        if isinstance(event, Heartbeat):
            monitor.hear(event)
        elif isinstance(event, Event):
            yield event
        else:
            monitor.tick(event)
            if reason := monitor.overrun():
                group.end(reason)
            elif waiting:
                yield from monitor.warnings(waiting[0])


def _unconnected(program: str) -> ConfigError:
    advice = "it belongs to another MPI than the one that mpi4py loads"
    if slurm.is_srun(program):
        advice = f"{slurm.ADVICE}; srun --mpi=list shows what there is"
    return ConfigError(f"{program} started ranks that do not see each other: {advice}")
