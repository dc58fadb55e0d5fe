"""LEB128: seven bits in a byte, the low ones first, with the top bit set on all but the last."""

import numpy as np

from papar_flows.api import Array, kernel


def encode(numbers: Array) -> Array:
    """The bytes of integers that are not negative, in row order."""
    flat = np.ascontiguousarray(numbers, np.int64).ravel()
    encoded = np.empty(10 * len(flat), np.uint8)
    return encoded[: _encode(flat, encoded)].copy()


def decode(data: Array, at: int, count: int) -> tuple[Array, int]:
    """``count`` integers from ``at`` on, and where they end; -1 if they are not there."""
    numbers = np.zeros(min(count, len(data)), np.int64)
    return numbers, _decode(data, at, numbers) if count <= len(data) else -1


@kernel
def _encode(numbers: Array, encoded: Array) -> int:
    used = 0
    for number in numbers:
        while number > 127:
            encoded[used] = number & 127 | 128
            used, number = used + 1, number >> 7
        encoded[used] = number
        used += 1
    return used


@kernel
def _decode(data: Array, at: int, numbers: Array) -> int:
    for i in range(len(numbers)):
        shift, more = 0, True
        while more:
            if at >= len(data) or shift > 42:
                return -1
            numbers[i] |= np.int64(data[at] & 127) << shift
            more, at, shift = data[at] > 127, at + 1, shift + 7
    return at
