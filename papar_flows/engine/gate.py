"""The pipe on which ranks that were started early wait for their work folder."""

import os
import select
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

FLAG = "--wait-on"

# A pipe never splits a write of this size, so each rank reads one whole. A path is shorter.
_TICKET_BYTES = select.PIPE_BUF


def open_for(pipe: int, ranks: int, work: Path) -> None:
    """Let the ranks through."""
    with suppress(BrokenPipeError):  # they have died, and their launcher will say why
        for _ in range(ranks):
            os.write(pipe, os.fsencode(work).ljust(_TICKET_BYTES, b"\0"))


def wait_at(pipe: int, likely_modules: Iterable[str]) -> Path:
    """The work folder. If the runner ends first, so does this process. Meanwhile it imports."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    for module in likely_modules:
        if not poll.poll(0):
            with suppress(Exception):  # a job that needs it will report it
                import_module(module)
    if not (ticket := os.read(pipe, _TICKET_BYTES)):
        os._exit(0)
    os.close(pipe)
    return Path(os.fsdecode(ticket.rstrip(b"\0")))
