"""Threads that all stop when one fails, and that no stalled server can keep the process waiting for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_GRACE_SECONDS = 2.0


class Stopped(Exception):
    """Ends a thread whose work is no longer wanted."""


class Workers:
    """Work must call ``check`` after whatever may block, and before it changes a file."""

    def __init__(self) -> None:
        self._stop = threading.Event()

    def check(self, after_seconds: float = 0) -> None:
        """Raise if the work is to stop, now or within that time."""
        if self._stop.wait(after_seconds):
            raise Stopped

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], threads: int
    ) -> list[Result]:
        """The result for each item, or else the first error."""
        waiting = deque(enumerate(items))
        results: dict[int, Result] = {}
        errors: list[BaseException] = []
        ended = threading.Semaphore(0)

        def drain() -> None:
            try:
                while not self._stop.is_set() and (entry := _next(waiting)):
                    results[entry[0]] = work(entry[1])
            except Stopped:
                pass
            except BaseException as error:
                errors.append(error)
            ended.release()

        # Daemons, unlike those of a ThreadPoolExecutor, which are joined when Python exits.
        pool = [threading.Thread(target=drain, daemon=True) for _ in items[:threads]]
        try:
            for thread in pool:
                thread.start()
            for _ in pool:
                ended.acquire()
                if errors:
                    raise errors[0]
        except BaseException:
            self._stop.set()
            deadline = time.monotonic() + _GRACE_SECONDS
            for thread in filter(threading.Thread.is_alive, pool):
                thread.join(max(0, deadline - time.monotonic()))
            raise
        self.check()
        return [results[place] for place in range(len(items))]


def _next(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
