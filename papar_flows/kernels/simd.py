"""Machine operations for kernels. These bodies define them; compiled, each is an instruction or two.

A mask is a signed 64-bit integer whose bit *i* stands for the byte ``data[at + i]``. The loads read
their full width unchecked, which is safe on an ``InputFile``: zeros follow its last byte.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

PRESENT = True
"""False on a GPU, where a kernel must not call these. Read it as ``simd.PRESENT``."""

_WORD = (1 << 64) - 1


def mask_between(data: Bytes, at: int, low: int, high: int) -> int:
    """Which of the 64 bytes from ``at`` lie in ``low..high``."""
    bits = sum(1 << i for i, byte in enumerate(data[at : at + 64]) if low <= byte <= high)
    return bits - (bits >> 63 << 64)


def mask_equal(data: Bytes, at: int, byte: int) -> int:
    """Which of the 64 bytes from ``at`` equal ``byte``."""
    return mask_between(data, at, byte, byte)


def lowest_bit(mask: int) -> int:
    """The position of the lowest set bit, or 64."""
    return (mask & -mask).bit_length() - 1 if mask else 64


def count_bits(mask: int) -> int:
    """How many bits are set."""
    return (mask & _WORD).bit_count()


def load_word(data: Bytes, at: int) -> np.uint64:
    """The eight bytes from ``at``, the first of them lowest."""
    return np.uint64(int.from_bytes(data[at : at + 8].tobytes(), "little"))


def store_word(data: Bytes, at: int, word: np.uint64) -> None:
    """Set the eight bytes from ``at``, the first of them to the lowest."""
    data[at : at + 8] = np.frombuffer(int(word).to_bytes(8, "little"), np.uint8)


def copy_bytes(target: Bytes, to: int, source: Bytes, at: int, count: int) -> None:
    """``memcpy``. A constant ``count`` becomes a few moves."""
    target[to : to + count] = source[at : at + count]


def prefetch(array: NDArray[Any], at: int) -> None:
    """Start to bring ``array[at]`` into the cache. Any index is safe."""


def has_slack(data: Bytes) -> bool:
    """Whether 16 bytes from the start of ``data`` can be read, even if it has fewer."""
    return len(data) >= 16
