"""Ctrl-C and SIGTERM for a loop that runs for months."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_STEP_SECONDS = 0.1


class Stop:
    """Whether the process has been told to stop."""

    is_asked = False

    def sleep(self, seconds: float) -> None:
        """Return early if it is."""
        deadline = time.monotonic() + seconds
        while not self.is_asked and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _STEP_SECONDS))


@contextmanager
def deferred() -> Iterator[Stop]:
    """Inside, a first signal is only noted, and ``KeyboardInterrupt`` is raised at the end.

    Raised at any moment, it might be wrapped or swallowed by a library, as it is by pydantic.
    """
    stop = Stop()

    def note(*_: object) -> None:
        if stop.is_asked:
            raise KeyboardInterrupt
        stop.is_asked = True

    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, note) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if stop.is_asked:
        raise KeyboardInterrupt
