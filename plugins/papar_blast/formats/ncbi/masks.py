"""``OIDLIST`` files: the last ordinal, then a bit for each sequence that an alias shows."""

import struct
from collections.abc import Iterable

import numpy as np

from papar_flows.api import Array, InputError

EXTENSION = "msk"

_HEAD = struct.Struct(">I")


def encode(bits: Array, count: int) -> bytes:
    """The mask of a volume of ``count`` sequences, from its packed bits."""
    return _HEAD.pack(count - 1) + bits.tobytes() + bytes(-len(bits) % 4)


def shown(masks: Iterable[tuple[str, Array]], start: int, stop: int) -> Array:
    """Which of these ordinals one of the named masks shows. BLAST hides those beyond a mask's end."""
    flags = np.zeros(stop - start, bool)
    for name, data in masks:
        bits = np.unpackbits(_bits_of(name, data)[start // 8 : -(-stop // 8)])
        stretch = bits[start % 8 :][: len(flags)]
        flags[: len(stretch)] |= stretch.view(bool)
    return flags


def _bits_of(name: str, data: Array) -> Array:
    """With the padding, which BLAST heeds too."""
    last = int.from_bytes(data[: _HEAD.size].tobytes())
    if len(data) <= _HEAD.size + last // 8:
        raise InputError(f"{name}: byte {len(data)}: the mask is truncated")
    return data[_HEAD.size :][: 4 * (last // 32 + 1)]
