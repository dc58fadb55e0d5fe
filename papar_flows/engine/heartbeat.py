"""Tells the runner, from a thread, that this rank is alive and what it is doing."""

import os
import resource
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from papar_flows.api.events import Activity, Heartbeat
from papar_flows.engine.comm.collectives import Communicator

# Beats grow rarer as the launch grows older, so that they suit a time limit of any length.
_SHORTEST_PERIOD, _LONGEST_PERIOD, _PERIODS_IN_AGE = 0.5, 10.0, 20
# Polling for something, and the rank's own watching, take less of a core than this.
_IDLE_LOAD = 0.02


def start(world: Communicator, send: Callable[[Heartbeat], None]) -> None:
    """Send the first beat now, and the others for as long as the process runs."""

    def beat(period: float, activity: Activity) -> None:
        send(Heartbeat(world.rank, world.ranks, world.host, os.getpid(), period, activity))

    def go_on() -> None:
        period, started = _SHORTEST_PERIOD, time.monotonic()
        while True:
            steps, blocks, seconds = world.meter.steps, _blocks_moved(), time.process_time()
            time.sleep(period)
            load = (time.process_time() - seconds) / period
            activity: Activity
            if world.meter.steps != steps:
                activity = "advancing"
            elif world.meter.is_exchanging:
                activity = "waiting"
            elif load > _IDLE_LOAD or _blocks_moved() != blocks or _has_children():
                activity = "computing"
            else:
                activity = "idle"
            period = (time.monotonic() - started) / _PERIODS_IN_AGE
            period = round(min(max(period, _SHORTEST_PERIOD), _LONGEST_PERIOD), 1)
            beat(period, activity)

    beat(_SHORTEST_PERIOD, "advancing")
    threading.Thread(target=go_on, daemon=True).start()


def _blocks_moved() -> int:
    """It grows while the rank reads from or writes to a disk, however slow."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_inblock + usage.ru_oublock + usage.ru_majflt


def _has_children() -> bool:
    """Whether an operator has started a program, which may be doing its work."""
    with suppress(OSError):
        return any(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
    return False
