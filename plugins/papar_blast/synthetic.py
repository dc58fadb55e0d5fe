"""Made-up proteins with the lengths of an environmental database, for the demo and benchmarks."""

from pathlib import Path

import numpy as np

from papar_flows.api import Array, columns
from papar_flows.api.text import NEWLINE

_LETTERS = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
_HEADER = np.frombuffer(
    b">ENV000000000.1 hypothetical protein, partial [marine metagenome]\n", np.uint8
)
_NUMBER = slice(4, 13)
_LINE_WIDTH = 80
_BATCH = 50_000


def write_proteins(path: Path, count: int, seed: int = 0, first: int = 0) -> None:
    """Write ``count`` sequences, numbered from ``first``: log-normal lengths with a median of 160."""
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(first, first + count, _BATCH):
            file.write(_records(random, np.arange(start, min(start + _BATCH, first + count))).data)


def _records(random: np.random.Generator, numbers: Array) -> Array:
    lengths = np.clip(random.lognormal(np.log(160), 0.73, len(numbers)), 10, 30_000).astype(
        np.int64
    )
    lines = -(-lengths // _LINE_WIDTH)
    offsets = columns.offsets_of(len(_HEADER) + lengths + lines)
    text: Array = _LETTERS.take(random.integers(0, len(_LETTERS), offsets[-1], np.uint8))
    headers = np.tile(_HEADER, (len(numbers), 1))
    headers[:, _NUMBER] = numbers[:, None] // 10 ** np.arange(8, -1, -1) % 10 + ord("0")
    text[offsets[:-1, None] + np.arange(len(_HEADER))] = headers
    full_lines = columns.ranges(np.ones(len(numbers), np.int64), lines - 1)
    header_ends = (offsets[:-1] + len(_HEADER) - 1).repeat(lines - 1)
    text[header_ends + full_lines * (_LINE_WIDTH + 1)] = NEWLINE
    text[offsets[1:] - 1] = NEWLINE
    return text
