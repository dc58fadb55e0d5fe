"""Sorts numbers outside memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from papar_blast.formats.ncbi.spool import Spool
from papar_flows.api import Array

_RUN_NUMBERS = 1 << 19


class SortedNumbers:
    """Takes int64s in any order. Those that outgrow memory become sorted runs in ``scratch``."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._held = [np.empty(0, np.int64)]
        self._count = 0
        self._runs = Spool(scratch)
        self._run_ends = [0]

    def add(self, numbers: Array) -> None:
        """Take in more."""
        if self._count - self._run_ends[-1] >= _RUN_NUMBERS:
            self._spill()
        self._held.append(numbers)
        self._count += len(numbers)

    def sorted(self) -> Array:
        """All of them in order, mapped from disk if they are many. It can be asked for once."""
        if not self._runs.size:
            return self._sorted_run()
        self._spill()
        spilled, merged = self._runs.array(np.int64), Spool(self._scratch)
        for piece in _merged([spilled[start:stop] for start, stop in pairwise(self._run_ends)]):
            merged.write(piece)
        return merged.array(np.int64)

    def _sorted_run(self) -> Array:
        run, self._held = np.concatenate(self._held), []
        run.sort()
        return run

    def _spill(self) -> None:
        self._runs.write(self._sorted_run())
        self._run_ends.append(self._count)


def _merged(runs: list[Array]) -> Iterator[Array]:
    while runs := [run for run in runs if len(run)]:
        heads = [run[: _RUN_NUMBERS // len(runs) + 1] for run in runs]
        # Nothing behind any head is below this.
        limit = min(head[-1] for head in heads)
        cuts = [np.searchsorted(head, limit, "right") for head in heads]
        yield np.sort(np.concatenate([run[:cut] for run, cut in zip(runs, cuts, strict=True)]))
        runs = [run[cut:] for run, cut in zip(runs, cuts, strict=True)]
