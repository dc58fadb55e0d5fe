"""A counter-based pseudo-random number generator: a seed gives the same numbers on any machine."""

import numpy as np

from papar_flows.api import Array, kernel


@kernel
def random_bits(number: int) -> int:
    """31 bits that depend on every bit of ``number``."""
    word = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return int(np.int64(word >> np.uint64(33)))


@kernel
def fill_random(first: int, limit: int, drawn: Array) -> None:
    """Numbers below ``limit``, for ``first`` and the numbers after it."""
    for i in range(len(drawn)):
        drawn[i] = random_bits(first + i) * limit >> 31


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fill ``order`` with a random permutation, by Fisher and Yates."""
    for i in range(len(order)):
        other = random_bits((seed << 32) + i) * (i + 1) >> 31
        order[i] = order[other]
        order[other] = i
