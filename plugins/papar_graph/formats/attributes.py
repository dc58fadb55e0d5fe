"""Takes one number out of the dicts that NetworkX writes after an edge's ends."""

import numpy as np

from papar_flows.api import Array, Column, InputFile, Payload, columns, kernel, text
from papar_flows.api.text import QUOTE, SPACE

_APOSTROPHE, _BACKSLASH, _COLON, _COMMA = b"'\\:,"
_OPENING, _CLOSING, _BRACKET, _BRACKET_END, _BRACE, _BRACE_END = b"()[]{}"


DESCRIBED, WEIGHTED = "described", "weighted"
"""In a file's log: the edges that have any attribute, and those that have the weight's."""


def numbers(file: InputFile, dicts: Payload, key: str, start: int) -> Column:
    """Each dict's value for ``key``, in the split from ``start``. As in NetworkX, the default is 1."""
    starts, sizes = np.empty((2, len(dicts.starts)), np.int64)
    name = np.frombuffer(key.encode(errors="surrogateescape"), np.uint8)
    if (bad := _find_values(file.data, dicts.starts, dicts.sizes, name, starts, sizes)) >= 0:
        at, cell = text.cell_at(dicts, bad)
        raise file.line_error(at, f"{cell} is not a dict of attributes")
    counts = {DESCRIBED: dicts.sizes > len("{}"), WEIGHTED: sizes >= 0}
    file.log.count(start, **{name: int(are.sum()) for name, are in counts.items()})
    weights = np.ones(len(starts))
    if len(rows := np.flatnonzero(sizes >= 0)):
        values = Payload(file.data, starts[rows], sizes[rows])
        weights[rows] = columns.as_numbers(text.numbers(file, key, values, weights.dtype), key)
    return weights


@kernel
def _string_end(data: Array, at: int, end: int) -> int:
    """Just after the string whose opening quote is at ``at``."""
    quote, at = data[at], at + 1
    while at < end and data[at] != quote:
        at += 2 if data[at] == _BACKSLASH else 1
    return min(at + 1, end)


@kernel
def _is_key(data: Array, at: int, after: int, end: int, name: Array) -> bool:
    if after - at != len(name) + 2 or after >= end or data[after] != _COLON:
        return False
    size = 0
    while size < len(name) and data[at + 1 + size] == name[size]:
        size += 1
    return size == len(name)


@kernel
def _find_values(
    data: Array, firsts: Array, lengths: Array, name: Array, starts: Array, sizes: Array
) -> int:
    """A size is -1 where the key is absent. Returns the first that is no dict, or -1."""
    for i in range(len(firsts)):
        at, end, depth = firsts[i], firsts[i] + lengths[i], 0
        starts[i], sizes[i] = at, -1
        if at < end and (data[at] != _BRACE or data[end - 1] != _BRACE_END):
            return i
        while at < end:
            byte, after = data[at], at + 1
            if byte == _APOSTROPHE or byte == QUOTE:
                after = _string_end(data, at, end)
                if depth == 1 and _is_key(data, at, after, end, name):
                    start = stop = after + 1
                    while stop < end - 1 and data[stop] != _COMMA and data[stop] != _CLOSING:
                        stop += 1
                        # NumPy's numbers are written as np.float64(0.5).
                        if data[stop - 1] == _OPENING or data[stop - 1] == SPACE:
                            start = stop
                    starts[i], sizes[i] = start, stop - start
            depth += byte == _BRACE or byte == _BRACKET or byte == _OPENING
            depth -= byte == _BRACE_END or byte == _BRACKET_END or byte == _CLOSING
            at = after
    return -1
