"""Adds text to the end of records that otherwise keep their bytes."""

import numpy as np

from papar_flows.api import Array, Column, Payload, columns, kernel, simd
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE

_OPEN = ord("{")


def appended(stored: Payload, additions: Column, in_object: bool = False) -> Column:
    """Each addition before its record's line end; or before its closing brace, after a comma if needed."""
    offsets, added = columns.text_buffers(additions)
    ends = np.zeros(len(offsets), np.int64)
    result = np.empty(stored.sizes.sum() + offsets[-1] - offsets[0], np.uint8)
    _splice(stored.data, stored.starts, stored.sizes, offsets, added, int(in_object), ends, result)
    return columns.text_column(ends, result)


@kernel
def _splice(
    data: Array, starts: Array, sizes: Array, offsets: Array, added: Array, in_object: int,
    ends: Array, result: Array,
) -> None:  # fmt: skip
    size = 0
    for i in range(len(starts)):
        start, first = starts[i], offsets[i]
        cut = stop = start + sizes[i]
        while cut > start and (data[cut - 1] == NEWLINE or data[cut - 1] == CARRIAGE_RETURN):
            cut -= 1
        if in_object:
            while data[cut - 1] <= SPACE:
                cut -= 1
            cut -= 1
            while data[cut - 1] <= SPACE:
                cut -= 1
            first += data[cut - 1] == _OPEN
        simd.copy_bytes(result, size, data, start, cut - start)
        size += cut - start
        simd.copy_bytes(result, size, added, first, offsets[i + 1] - first)
        size += offsets[i + 1] - first
        simd.copy_bytes(result, size, data, cut, stop - cut)
        ends[i + 1] = size = size + stop - cut
