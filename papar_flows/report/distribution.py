"""Many values in a few figures: runs, percentiles and a histogram."""

import math
from collections import Counter
from collections.abc import Sequence

FEW = 64
"""Up to this many partitions or generations are shown one by one."""

_MOST_RUNS = 50
_BINS = 40


def round_step(least: float) -> float:
    """The first of 1, 2 or 5 times a power of ten that is ``least`` or more."""
    unit = 10.0 ** math.floor(math.log10(least))
    return unit * next((factor for factor in (1, 2, 5) if factor * unit >= least), 10)


def runs(count: int) -> list[range]:
    """``range(count)`` in consecutive pieces, which are single numbers if there are few."""
    step = 1 if count <= FEW else round(round_step(count / _MOST_RUNS))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def ascending(values: Sequence[float]) -> list[int]:
    """The values' positions, from the least to the greatest. The first of equals counts as greater."""
    return sorted(range(len(values)), key=lambda position: (values[position], -position))


def percentile(order: Sequence[int], percent: int) -> int:
    """The member of an ascending order that has the nearest rank."""
    return order[max(math.ceil(percent * len(order) / 100) - 1, 0)]


def histogram(values: Sequence[float]) -> tuple[float, dict[int, int]]:
    """A round width, and how many values are nearest to each multiple of it, with no gaps."""
    width = round_step((max(values) - min(values)) / _BINS or 1)
    counts = Counter(math.floor(value / width + 0.5) for value in values)
    return width, {multiple: counts[multiple] for multiple in range(min(counts), max(counts) + 1)}
