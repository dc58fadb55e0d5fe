"""Waits for MPI without keeping a core from whoever is waited for."""

import os
import time
from collections.abc import Callable

# An idle core is slow to wake, and bytes move only while their ranks poll, so a short wait has no naps.
_EAGER_SECONDS = 0.02
_NAP_SECONDS = 0.001


def wait_until(is_done: Callable[[], bool]) -> None:
    """Poll, at first giving way to any process that wants the core, and later between naps."""
    eager_until = time.perf_counter() + _EAGER_SECONDS
    while not is_done():
        if time.perf_counter() < eager_until:
            os.sched_yield()
        else:
            time.sleep(_NAP_SECONDS)
