"""A 128-bit hash that identifies a sequence in a store. It is stored, so it never changes."""

import numpy as np

from papar_blast.formats.sequences import IDENTITY
from papar_flows.api import Array, Payload, kernel, simd

_PRIME_1 = np.uint64(0x9E3779B185EBCA87)
_PRIME_2 = np.uint64(0xC2B2AE3D27D4EB4F)


def identities(*parts: Payload) -> dict[str, Array]:
    """The ``IDENTITY`` columns of records made of ``parts``, whose data has 16 bytes of padding."""
    high, low = np.zeros((2, len(parts[0].starts)), np.uint64)
    for part in parts:
        _absorb(part.data, part.starts, part.sizes, high, low)
    return dict(zip(IDENTITY, (high, low), strict=True))


@kernel
def _round(state: np.uint64, word: np.uint64) -> int:
    state += word * _PRIME_2
    return (state << np.uint64(31) | state >> np.uint64(33)) * _PRIME_1  # type: ignore[return-value]


@kernel
def _word(data: Array, at: int, stop: int) -> int:
    """Up to eight bytes, with zeros for those from ``stop`` on."""
    missing = np.uint64(4 * min(8, max(0, at + 8 - stop)))
    return simd.load_word(data, at) << missing << missing >> missing >> missing  # type: ignore[return-value]


@kernel
def _absorb(data: Array, starts: Array, sizes: Array, high: Array, low: Array) -> None:
    for i in range(len(starts)):
        a, b, stop = high[i] + _PRIME_1, low[i] + np.uint64(sizes[i]), starts[i] + sizes[i]
        whole = stop - (sizes[i] & 15)
        for at in range(starts[i], whole, 16):
            b = _round(b, simd.load_word(data, at + 8))
            a = _round(a, simd.load_word(data, at)) + b
        for at in range(whole, stop, 16):
            b = _round(b, np.uint64(_word(data, at + 8, stop)))
            a = _round(a, np.uint64(_word(data, at, stop))) + b
        for _ in range(2):
            b = _round(b, a ^ a >> np.uint64(29))
            a = _round(a, b ^ b >> np.uint64(32))
        high[i], low[i] = a, b
