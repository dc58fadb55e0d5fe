"""Ranks that import their modules while the runner imports its own and plans.

They wait on a pipe for the name of the work folder, and only then start MPI, so ending them leaves
nothing behind. A launch takes them only if it would have started exactly these.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from papar_flows.base.errors import ConfigError
from papar_flows.engine import gate
from papar_flows.runner.backends import launcher
from papar_flows.runner.backends.process_group import ProcessGroup

_USUAL_MODULES = ("llvmlite.binding",)


class _Standby:
    def __init__(
        self, ranks: int, command: list[str], environment: dict[str, str], modules: Sequence[str]
    ) -> None:
        self.ranks, self.launch = ranks, (command, environment, os.getcwd())
        with ExitStack() as stack:
            reading, self.gate = os.pipe()
            stack.callback(os.close, self.gate)
            try:
                rank = [sys.executable, "-P", "-m", "papar_flows.engine", gate.FLAG, str(reading)]
                rank += [*_USUAL_MODULES, *modules]
                self.group = stack.enter_context(ProcessGroup(command + rank, environment, reading))
            finally:
                os.close(reading)
            self.close = stack.pop_all().close


_waiting: list[_Standby] = []


@contextmanager
def waiting(ranks: int, memory: int | None, modules: Sequence[str] = ()) -> Iterator[None]:
    """Have ranks ready within the block, if gforker starts them: it alone passes the pipe on.

    If they have time, they also import ``modules``.
    """
    with suppress(ConfigError, OSError):  # the launch itself will report it
        command = launcher.command(None, ranks)
        if launcher.is_gforker(command):
            environment = launcher.environment(None, ranks, memory)
            _waiting.append(_Standby(ranks, command, environment, modules))
    try:
        yield
    finally:
        while _waiting:
            _waiting.pop().close()


@contextmanager
def launch(
    command: list[str], program: list[str], environment: dict[str, str], work: Path
) -> Iterator[ProcessGroup]:
    """The ranks of a launcher's ``command``: those that wait if they fit, or else new ones."""
    if _waiting:
        standby = _waiting.pop()
        try:
            if standby.launch == (command, environment, os.getcwd()):
                gate.open_for(standby.gate, standby.ranks, work)
                yield standby.group
                return
        finally:
            standby.close()
    with ProcessGroup(command + program, environment) as group:
        yield group
