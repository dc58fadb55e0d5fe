"""Lists the primitive values in headers, which are ASN.1 Blast-def-line-sets in BER."""

from dataclasses import dataclass

import numpy as np

from papar_flows.api import Array, Payload, kernel

RECORD, LINE, ID, PATH, START, SIZE, NUMBER = range(7)
"""The columns of ``values``. ``PATH`` spells the context tags above a value, five bits to each."""
TAG_BITS = 5
SEQ_IDS = 1
"""The tag of a def-line's list of Seq-ids."""

SEQUENCE = 0x30
"""The tag that every header begins with."""

_END_OF_CONTENTS, _INTEGER = 0, 2
_CONSTRUCTED, _CONTEXT_SPECIFIC, _TAG_NUMBER = 0x20, 0x80, 0x1F
_INDEFINITE_LENGTH = 0x80
_SEQ_ID_PATH = 1 << TAG_BITS | SEQ_IDS
_COLUMNS = 7
_MAX_DEPTH = 32


@dataclass
class DamagedError(Exception):
    """A header is not BER."""

    record: int


def path(*tags: int) -> int:
    """The ``PATH`` of a value under these tags."""
    code = 1
    for tag in tags:
        code = code << TAG_BITS | tag
    return code


def values(headers: Payload) -> Array:
    """A row for each value: its record, def-line and Seq-id by number, its path, and its content."""
    # A value takes two bytes, and its tag two more, except in a list of integers.
    rows = np.empty(_COLUMNS * (int(headers.sizes.sum()) // 2 + 1), np.int64)
    stack = np.zeros(2 * _MAX_DEPTH, np.int64)
    count = _walk(
        headers.data, headers.starts, headers.sizes, stack[:_MAX_DEPTH], stack[_MAX_DEPTH:], rows
    )
    if count < 0:
        raise DamagedError(-count - 1)
    return rows[: _COLUMNS * count].reshape(count, _COLUMNS)


@kernel
def _walk(data: Array, starts: Array, sizes: Array, paths: Array, ends: Array, rows: Array) -> int:
    used, line, seq_id = 0, -1, -1
    for record in range(len(starts)):
        at, stop, depth = starts[record], starts[record] + sizes[record], 0
        paths[0], ends[0] = 1, -1
        if at == stop or data[at] != SEQUENCE:
            return -record - 1
        while at < stop:
            if at + 2 > stop:
                return -record - 1
            tag, length = data[at], np.int64(data[at + 1])
            at += 2
            if length == _INDEFINITE_LENGTH:
                length = np.int64(-1)
            elif length > _INDEFINITE_LENGTH:
                width, length = length - _INDEFINITE_LENGTH, np.int64(0)
                if width > 4 or at + width > stop:
                    return -record - 1
                for _ in range(width):
                    at, length = at + 1, length << 8 | data[at]
            if (
                at + length > stop
                or (length < 0 and not tag & _CONSTRUCTED)
                or depth + 1 == len(paths)
                or not (tag or depth)
            ):
                return -record - 1
            if tag == _END_OF_CONTENTS:
                depth -= 1
            elif tag & _CONSTRUCTED:
                line += depth == 1
                seq_id += depth == 4 and paths[depth] == _SEQ_ID_PATH
                paths[depth + 1] = (
                    paths[depth] << TAG_BITS | tag & _TAG_NUMBER
                    if tag & _CONTEXT_SPECIFIC
                    else paths[depth]
                )
                depth += 1
                ends[depth] = at + length if length >= 0 else -1
            else:
                number = np.int64(np.int8(data[at])) if tag == _INTEGER and length else np.int64(0)
                for i in range(1, length if tag == _INTEGER else 0):
                    number = number << 8 | data[at + i]
                rows[used + RECORD], rows[used + LINE], rows[used + ID] = record, line, seq_id
                rows[used + PATH], rows[used + NUMBER] = paths[depth], number
                rows[used + START], rows[used + SIZE] = at, length if tag != _INTEGER else -1
                used, at = used + _COLUMNS, at + length
            while ends[depth] == at:
                depth -= 1
        if depth:
            return -record - 1
    return used // _COLUMNS
