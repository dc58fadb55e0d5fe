"""The default back end: a launcher starts the ranks, and their events come back on its output."""

from collections.abc import Iterator

from papar_flows.api import Backend, ConfigError, PaparError, Submission
from papar_flows.api.events import Event, JobFinished, JobStarted, Message
from papar_flows.base import host
from papar_flows.runner.backends import launcher, standby

_TRIES = 3


class Mpiexec(Backend):
    """One launch for each submission."""

    def run(self, submission: Submission) -> Iterator[Event]:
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
            with standby.launch(command, submission.command, environment, submission.work) as group:
                for event in group.events():
                    if isinstance(event, JobStarted):
                        if event.job in started or event.ranks < (ranks or 1):
                            raise ConfigError(
                                f"{command[0]} started ranks that do not see each other: it "
                                "belongs to another MPI than the one that mpi4py loads"
                            )
                        started.add(event.job)
                    elif isinstance(event, JobFinished):
                        waiting.remove(event.job)
                    yield event
                if not waiting:
                    return
                failure = f"job {waiting[0]}: {group.cause_of_death()}"
                # MPICH trips over the shared memory of a launch that was killed as it started.
                if started or not tries_left or not group.mpi_failed():
                    raise PaparError(failure)
            yield Message(f"{failure}; trying again")
