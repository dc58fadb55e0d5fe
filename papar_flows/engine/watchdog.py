"""Ends a rank when what started it is gone. Nothing else would: MPI ranks wait for ever."""

import os
import re
import select
import signal
import threading
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.25


def watch_parent(rank: int) -> None:
    """Watch the launcher, and on rank 0 the runner too, from a thread."""
    threading.Thread(target=_watch, args=(os.getppid(), rank == 0), daemon=True).start()


def _watch(parent: int, has_stdin: bool) -> None:
    # The runner writes a byte to the launcher's input and holds it open. Launchers pass that on to
    # rank 0, on whichever host. An input that ends before the byte was never connected.
    connected = False
    while os.getppid() == parent:
        if select.select([0] if has_stdin else [], [], [], _POLL_SECONDS)[0]:
            if os.read(0, 64):
                connected = True
            elif connected:
                break
            else:
                has_stdin = False
    os.killpg(0, signal.SIGKILL)  # with any program that an operator has started


def unlink_mpich_shm() -> None:
    """Once all ranks have it mapped, remove the name of MPICH's shared memory.

    MPICH does so only as it ends. The name comes from the launcher's process id, so what a killed
    run leaves would fill the memory, and break the next launch that happens to get the same id.
    """
    maps = Path("/proc/self/maps").read_text(errors="replace")
    for name in set(re.findall(r"(?m)/dev/shm/mpich_shm_\w+$", maps)):
        with suppress(OSError):
            os.unlink(name)
