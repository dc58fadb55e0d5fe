"""Where a job's time and bytes go, and how far it has come."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PHASES = ("reading", "exchanging", "computing", "writing")
_REPORT_EVERY = 0.1

Progress = Callable[[str, float], object]
"""Is told what a rank is doing, and the fraction of that which is done."""


class Meter:
    """One rank's figures for the current job. Time outside any phase is ``computing``."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.on_progress: Progress | None = None
        self.steps = 0
        """Grows with every sign of progress."""
        self._seconds = dict.fromkeys(PHASES, 0.0)
        self._phase = "computing"
        self._since = self._reported = time.perf_counter()

    @property
    def is_exchanging(self) -> bool:
        """Whether the rank is within a call of MPI."""
        return self._phase == "exchanging"

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the time inside to ``name``, except what an inner phase takes."""
        outer = self._switch(name)
        try:
            yield
        finally:
            self._switch(outer)

    def advance(self, doing: str, done: float, total: float) -> None:
        """Report progress, a few times a second."""
        self.steps += 1
        now = time.perf_counter()
        if self.on_progress and now - self._reported > _REPORT_EVERY:
            self._reported = now
            self.on_progress(doing, min(1.0, done / max(total, 1)))

    def take(self) -> dict[str, Any]:
        """The figures since they were last taken."""
        self._switch(self._phase)
        figures = {**self._seconds, **self.counts}
        self._seconds = dict.fromkeys(PHASES, 0.0)
        self.counts.clear()
        return figures

    def _switch(self, phase: str) -> str:
        self.steps += 1
        now = time.perf_counter()
        self._seconds[self._phase] += now - self._since
        previous, self._phase, self._since = self._phase, phase, now
        return previous
