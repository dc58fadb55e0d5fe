"""Plain text, in records that no line, word or link straddles."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    ConfigError,
    Fields,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Records,
    Sample,
    columns,
    kernel,
    simd,
    text,
)
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB

_CUTS = ("lines", "words", "links")
_LINES, _WORDS, _LINKS = range(3)
_LESS_THAN, _LOWER_A = b"<a"
_CASE_BIT = 32
_PASSAGE = 4096
_MAX_RECORDS = 1 << 18


class Passages(Format):
    """Where a record ends depends on the file alone, and not on how it is split among ranks.

    ``lines``: after each line. ``words``: after the first blank in each 4,096 bytes. ``links``: before
    each ``<a`` that a blank follows.
    """

    cut: str
    suffix: str = "txt"
    label: ClassVar[str] = "passages"

    def __post_init__(self) -> None:
        if self.cut not in _CUTS:
            raise ConfigError(
                f'passages are not cut by "{self.cut}"; choose from {", ".join(_CUTS)}'
            )

    def extension(self) -> str:
        return self.suffix

    def recognises(self, sample: Sample) -> bool:
        return b"\0" not in sample.head[:_PASSAGE]

    def inspect(self, sample: Sample) -> Self:
        text.text_start(str(sample.path), sample.head)
        if not self.recognises(sample):
            raise InputError(f"{sample.path}:1: this is not text")
        return replace(self, suffix=sample.suffix or self.suffix)

    def fields(self) -> Fields:
        return {"file": "string", "offset": "integer"}

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        start = text.text_start(file.name, file.bytes(0, _PASSAGE))
        while start < len(file):
            stop = _end(file.data, min(start + size, len(file)) - 1, _CUTS.index(self.cut))
            yield FileSplit(start, stop, stop - start)
            start = stop

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        at = split.start
        file.log.count(at, records=text.count_byte(file.data, at, split.stop, NEWLINE))
        while at < split.stop:
            offsets = np.empty(min(split.stop - at, _MAX_RECORDS) + 1, np.int64)
            count = _ends(file.data, at, split.stop, _CUTS.index(self.cut), offsets)
            offsets, at = offsets[: count + 1].copy(), int(offsets[count])
            by_name = {START: offsets[:-1], SIZE: np.diff(offsets), "offset": offsets[:-1]}
            if "file" in fields:
                name = np.frombuffer(
                    file.name.rpartition("/")[2].encode(errors="surrogateescape"), np.uint8
                )
                by_name["file"] = columns.text_column(
                    np.arange(count + 1) * len(name), np.tile(name, count)
                )
            yield Records.of(by_name)


@kernel
def is_blank(byte: int) -> bool:
    """Whether a byte is ASCII white space."""
    return (byte == SPACE) | ((byte >= TAB) & (byte <= CARRIAGE_RETURN))


@kernel
def next_blank(text: Array, at: int) -> int:
    """Where the next white space is, or the text's length."""
    if simd.PRESENT and at + 64 <= len(text):
        blanks = simd.mask_between(text, at, TAB, CARRIAGE_RETURN) | simd.mask_equal(
            text, at, SPACE
        )
        if blanks:
            return at + simd.lowest_bit(blanks)
    while at < len(text) and not is_blank(text[at]):
        at += 1
    return at


@kernel
def _end(data: Array, at: int, cut: int) -> int:
    """The end of a record that begins at ``at``."""
    if cut == _LINES:
        return min(text.find_byte(data, at, len(data), NEWLINE) + 1, len(data))
    if cut == _WORDS:
        return min(next_blank(data, at + -at % _PASSAGE) + 1, len(data))
    while True:
        at = text.find_byte(data, at + 1, len(data), _LESS_THAN)
        if at + 2 >= len(data):
            return len(data)
        if data[at + 1] | _CASE_BIT == _LOWER_A and is_blank(data[at + 2]):
            return at


@kernel
def _ends(data: Array, at: int, stop: int, cut: int, offsets: Array) -> int:
    count, offsets[0] = 0, at
    while offsets[count] < stop and count + 1 < len(offsets):
        offsets[count + 1] = _end(data, offsets[count], cut)
        count += 1
    return count
