"""Waits for MPI without spinning, which would take a core from whoever is waited for."""

import time
from collections.abc import Callable

# A nap is this share of the wait so far, so waking late adds little to it.
_NAP_SHARE = 1 / 32
_LONGEST_NAP = 0.002


def wait_until(is_done: Callable[[], bool], eager_seconds: float) -> None:
    """Poll without a pause for ``eager_seconds``, and after that between naps."""
    started = time.perf_counter()
    while not is_done():
        if (waited := time.perf_counter() - started) > eager_seconds:
            time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP))
