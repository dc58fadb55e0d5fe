"""Accounts for every line of a text file."""

import numpy as np

from papar_flows.api.columns import Array
from papar_flows.api.formats import InputFile
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, count_byte, find_byte
from papar_flows.kernels.kernel import kernel

_COMMA, _SEMICOLON = b",;"
_FILLERS = b" \t\r,;"
# A file's head is counted while the other ranks wait for their splits. With a kernel, one rank would
# load the linker then, and the others only afterwards.
_SHORT = 1 << 12


def count_lines(
    file: InputFile, start: int, stop: int, starts: Array, sizes: Array, lines: int | None = None
) -> int:
    """Log a stretch whose records lie at ``starts``; return how many lines those have.

    Between them a line is blank or a comment. Give the stretch's ``lines`` if they are known.
    """
    total = count_byte(file.data, start, stop, NEWLINE) if lines is None else lines
    comments = blank = 0
    if int(sizes.sum()) < stop - start:
        comments, blank = lines_between(file, start, stop, starts, sizes)
    file.log.count(start, records=total - comments - blank, comments=comments, blank=blank)
    return total - comments - blank


def lines_between(
    file: InputFile, start: int, stop: int, starts: Array, sizes: Array
) -> tuple[int, int]:
    """How many comments and blank lines a stretch has outside the extents given, in order."""
    if stop - start > _SHORT:
        counts = np.zeros(2, np.int64)
        _count_gaps(file.data, start, stop, starts, sizes, counts)
        return int(counts[0]), int(counts[1])
    gaps = zip([start, *(starts + sizes).tolist()], [*starts.tolist(), stop], strict=True)
    lines = [line for gap in gaps for line in file.bytes(*gap).split(b"\n")[:-1]]
    blank = sum(not line.strip(_FILLERS) for line in lines)
    return len(lines) - blank, blank


@kernel
def _count_gaps(
    data: Array, at: int, stop: int, starts: Array, sizes: Array, counts: Array
) -> None:
    for i in range(len(starts) + 1):
        end = starts[i] if i < len(starts) else stop
        while at < end:
            line_end = find_byte(data, at, end, NEWLINE)
            while at < line_end and _is_filler(data[at]):
                at += 1
            if line_end < end:
                counts[int(at == line_end)] += 1
            at = line_end + 1
        if i < len(starts):
            at = end + sizes[i]


@kernel
def _is_filler(byte: int) -> bool:
    """A spreadsheet saves an empty row as its separators."""
    is_blank = byte == SPACE or byte == TAB or byte == CARRIAGE_RETURN
    return is_blank or byte == _COMMA or byte == _SEMICOLON
