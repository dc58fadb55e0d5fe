"""Updates that a GPU's threads may make to one place at once. A CPU rank has a single thread."""

import numpy as np

from papar_flows.kernels.kernel import Array, kernel


@kernel
def fetch_add(counters: Array, at: int, step: int) -> int:
    """Add to a 32-bit counter; return what it was."""
    before: int = counters[at]
    counters[at] = before + step
    return before


@kernel
def compare_and_swap(words: Array, at: int, expected: np.int64, word: np.int64) -> int:
    """Store a 64-bit integer if ``expected`` is there; return what was there."""
    before: int = words[at]
    if before == expected:
        words[at] = word
    return before
