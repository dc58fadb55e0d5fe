"""Cuts the stream that a stage reads into blocks of whole records."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from papar_flows.api import SIZE, START, FileSplit, InputFile, Records, text
from papar_flows.api.internal import frozen
from papar_mars import hadoop_split
from papar_mars.hadoop_split import Split
from papar_mars.passages import Passages
from papar_operators.sniffing import sniff
from papar_operators.sniffing.parameter_head import MatrixHead, matrix_cells

TEXT_FIELDS = {"file": "string", "offset": "integer", START: "integer", SIZE: "integer"}

_BLOCK = 4 << 20


@frozen
class Block:
    """Whole records of the input."""

    text: bytes
    offset: int
    line: int
    records: list[Records]
    place: str
    """What its lines are counted in."""


def standard_input() -> Iterator[bytes]:
    """In pieces."""
    return iter(partial(sys.stdin.buffer.read, _BLOCK), b"")


def blocks_of(
    pieces: Iterator[bytes], cut: str, offset: int | None, place: str = "standard input"
) -> Iterator[Block]:
    """``offset`` is where in its file the text begins; pairs have none."""

    def read(least: int) -> bytes:
        taken = bytearray()
        while len(taken) < least and (piece := next(pieces, b"")):
            taken += piece
        return bytes(taken)

    name, passages = hadoop_split.setting("mapreduce.map.input.file") or "-", Passages(cut=cut)
    rest, line = read(_BLOCK), 1
    skipped = text.text_start(place, rest) if offset == 0 else 0
    rest, offset = rest[skipped:], (offset or 0) + skipped
    while rest:
        more = read(max(_BLOCK, len(rest)))
        rest += b"" if more or rest.endswith(b"\n") else b"\n"
        file = InputFile(name, Path(), np.frombuffer(rest + bytes(4096), np.uint8)[: len(rest)])
        records = list(passages.read(file, FileSplit(0, len(rest), len(rest)), TEXT_FIELDS))
        end = len(rest)
        if more:  # the last record may go on
            last = records.pop()
            records, end = [*records, last.slice(0, len(last) - 1)], int(last[START][-1])
        if end:
            yield Block(rest[:end], offset, line, list(filter(len, records)), place)
        offset, line, rest = offset + end, line + rest.count(b"\n", 0, end), rest[end:] + more


def rows_of(block: Block) -> tuple[list[str], int]:
    """Its lines without a file's titles and header, and the number of the first."""
    lines, split = block.text.decode("latin-1").splitlines(), Split.of_task()
    is_top = block.line == 1 and not (split and split.start)
    dialect = sniff(MatrixHead(lines)) if is_top else None
    skipped = dialect.start if dialect and dialect.records else 0
    return lines[skipped:], block.line + skipped


def row_width(blocks: list[Block]) -> int:
    """How many numbers the first row has."""
    lines = (line for block in blocks for line in rows_of(block)[0])
    return next(filter(None, map(len, map(matrix_cells, lines))), 0)


def vector_width(blocks: list[Block]) -> int:
    """A reducer sees no row, but a vector that is as wide as one."""
    cells = (cell for block in blocks for cell in block.text.partition(b"\n")[0].split(b"\t"))
    return max((cell.count(b",") + 1 for cell in cells), default=0)
