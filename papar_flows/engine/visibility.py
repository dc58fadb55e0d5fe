"""Checks, before any work, that every host sees the folders and files that the ranks share."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from papar_flows.api import ConfigError, Submission
from papar_flows.engine import handover
from papar_flows.engine.comm.collectives import Communicator
from papar_flows.engine.io import reading
from papar_flows.storage.schemes import locate

_SHARE = "on a file system that all hosts share"
_HOSTS_NAMED = 4


def require_work_folder(world: Communicator, work: Path) -> None:
    """Collective. A folder of the same name that an earlier run left on some host will not do."""
    hosts, tokens = zip(*world.allgather((world.host, handover.token(work))), strict=True)
    if None in tokens:
        blind = [host for host, token in zip(hosts, tokens, strict=True) if token is None]
        problem = f"the work folder cannot be seen from {_names(blind)}"
    elif others := [host for host, token in zip(hosts, tokens, strict=True) if token != tokens[0]]:
        problem = f"the work folder on {_names(others)} is not the one on {hosts[0]}"
    else:
        return
    raise ConfigError(f"{work}: {problem}; put the output and any --work-dir {_SHARE}")


def require_input_and_output(world: Communicator, submission: Submission) -> None:
    """Collective."""
    ranks = world.allgather((world.host, next(_problems(world, submission), None)))
    if first := next((problem for _, problem in ranks if problem), None):
        hosts = _names([host for host, problem in ranks if problem == first])
        raise ConfigError(f"{first} {hosts}; put it {_SHARE}")


def _problems(world: Communicator, submission: Submission) -> Iterator[str]:
    """What is wrong from here, each up to the host's name."""
    output = locate(submission.plan.output)
    # The parent itself may exist on every host's own disk; what the run has made in it does not.
    if output.local_path and not os.path.isdir(submission.draft or output.scratch(None)[0]):
        yield f"{output.local_path.parent}: the output's folder cannot be seen from"
    for file, path in reading.files_opened(submission.plan, world.rank, world.ranks):
        try:
            if path.stat().st_size != file.size:
                yield f"{path}: the input is another file on"
        except OSError:
            yield f"{path}: the input cannot be seen from"


def _names(hosts: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(hosts))
    more = len(distinct) - _HOSTS_NAMED
    return ", ".join(distinct[:_HOSTS_NAMED]) + (f" and {more} more" if more > 0 else "")
