"""The bundled programs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from papar_flows.api import Array, ConfigError, InputError
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, QUOTE
from papar_mars.mapreduce import Iterative, MapReduce, Tables
from papar_mars.matrices import read_matrix
from papar_mars.passages import is_blank, next_blank
from papar_mars.rewriting import append
from papar_mars.slots import Bytes, Floats, Integers, Kinds, Vector

_HREF = np.frombuffer(b"href", np.uint8)
_LESS_THAN, _EQUALS, _GREATER_THAN, _APOSTROPHE, _LOWER_A = b"<=>'a"
_CASE_BIT = 32


class WordCount(MapReduce):
    """A word is a run of bytes that are not white space."""

    passages: ClassVar[str] = "words"

    def pairs(self) -> Kinds:
        return {"word": bytes, "count": int}

    def map(self, record: Bytes) -> Iterator[tuple[Bytes, int]]:
        start = 0
        while start < len(record):
            end = next_blank(record, start)
            if end > start:
                yield record[start:end], 1
            start = end + 1

    def combine(self, one: int, other: int) -> int:
        return one + other


class IntegerCount(MapReduce):
    """How often each integer occurs, in any numeric column."""

    def pairs(self) -> Kinds:
        return {"integer": int, "count": int}

    def map(self, row: Integers) -> Iterator[tuple[int, int]]:
        for integer in row:
            yield integer, 1

    def combine(self, one: int, other: int) -> int:
        return one + other


class StringMatch(MapReduce):
    """Each place where ``pattern`` occurs, with its line. Map only."""

    pattern: str

    def __post_init__(self) -> None:
        if not self.pattern or "\n" in self.pattern:
            raise ConfigError("the pattern must be some text within one line")

    def pairs(self) -> Kinds:
        return {"file": bytes, "offset": int, "line": bytes}

    def map(self, record: Bytes, file: Bytes, offset: int) -> Iterator[tuple[Bytes, int, Bytes]]:
        end = len(record)
        while end and (record[end - 1] == NEWLINE or record[end - 1] == CARRIAGE_RETURN):
            end -= 1
        for at in range(end - len(self.pattern) + 1):
            if _equal(record[at : at + len(self.pattern)], self.pattern, 0):
                yield file, offset + at, record[:end]


class InvertedIndex(MapReduce):
    """For each URL that an ``<a href>`` names, the files that have one, between commas."""

    passages: ClassVar[str] = "links"

    def pairs(self) -> Kinds:
        return {"url": bytes, "file": bytes}

    def results(self) -> Kinds:
        return {"url": bytes, "files": bytes}

    def map(self, record: Bytes, file: Bytes) -> Iterator[tuple[Bytes, Bytes]]:
        if len(record) < 3 or record[0] != _LESS_THAN or record[1] | _CASE_BIT != _LOWER_A:
            return
        at = _after_blanks(record, 2)
        while at > 2 and at < len(record) and record[at] != _GREATER_THAN:
            name_end, start, stop, after = _attribute(record, at)
            if _equal(record[at:name_end], _HREF, _CASE_BIT):
                if stop > start:
                    yield record[start:stop], file
                return
            at = _after_blanks(record, after)

    def reduce(self, url: Bytes, files: Sequence[Bytes]) -> Iterator[tuple[Bytes, Bytes]]:
        yield url, files[0]
        for i in range(1, len(files)):
            if not _equal(files[i], files[i - 1], 0):
                append(b",")
                append(files[i])


class MatrixMultiply(MapReduce):
    """The product of the input and the matrix in the file ``right``, entry by entry. Map only."""

    right: str
    transposed: ClassVar[Array]

    def pairs(self) -> Kinds:
        return {"row": int, "column": int, "value": float}

    def tables(self) -> Tables:
        right = read_matrix(self.right)
        if len(right) != self.width("row"):
            raise InputError(
                f"{self.right}: it has {len(right)} rows, but the input has {self.width('row')} columns"
            )
        return {"transposed": right.T}

    def map(self, position: int, row: Floats) -> Iterator[tuple[int, int, float]]:
        for column in range(len(self.transposed)):
            total = 0.0
            for i in range(len(row)):
                total += row[i] * self.transposed[column, i]
            yield position, column, total


class KMeans(Iterative):
    """Lloyd's algorithm, from the first points or from ``start``. An empty cluster keeps its centre."""

    clusters: int
    iterations: int = 20
    start: str = ""
    axes: ClassVar[Array]
    """The centres, as columns."""

    def pairs(self) -> Kinds:
        return {"cluster": int, "size": int, "sum": Vector(float, self.width("row"))}

    def results(self) -> Kinds:
        return {"cluster": int, "size": int, "centre": Vector(float, self.width("row"))}

    def begin(self, first: Callable[[int], list[Array]]) -> Tables:
        centres = read_matrix(self.start) if self.start else first(self.clusters)[0]
        if centres.shape != (shape := (self.clusters, self.width("row"))):
            raise InputError(f"{self.start}: it must have {shape[0]} rows of {shape[1]} numbers")
        return {"axes": centres.T.copy(), "sizes": np.zeros(self.clusters, np.int64)}

    def map(self, row: Floats) -> Iterator[tuple[int, int, Floats]]:
        # With the cluster in a distance's last bits, a plain minimum finds it, and is vectorised.
        least, last_bits = (1 << 63) - 1, 0
        while last_bits < self.axes.shape[1] - 1:
            last_bits = 2 * last_bits + 1
        for cluster in range(self.axes.shape[1]):
            distance = 0.0
            for i in range(len(row)):
                distance += (row[i] - self.axes[i, cluster]) ** 2
            least = min(least, int(np.float64(distance).view(np.int64)) & ~last_bits | cluster)
        yield least & last_bits, 1, row

    def combine(self, one: float, other: float) -> float:
        return one + other

    def advance(self, tables: Tables, result: Mapping[str, Array], rounds: int) -> bool:
        if not np.isfinite(result["sum"]).all():
            raise InputError("a point has a coordinate that is infinite or not a number")
        before = tables["axes"].copy()
        tables["sizes"][:] = 0
        tables["sizes"][result["cluster"]] = result["size"]
        tables["axes"][:, result["cluster"]] = result["sum"].T / result["size"]
        return rounds < self.iterations and not np.array_equal(before, tables["axes"])

    def conclude(self, tables: Tables) -> list[Array]:
        return [np.arange(self.clusters), tables["sizes"], tables["axes"].T]


def _equal(one: Bytes, other: "Bytes | str", case_bit: int) -> bool:
    at = 0
    while len(one) == len(other) and at < len(one) and one[at] | case_bit == other[at]:
        at += 1
    return at == len(one) and at == len(other)


def _after_blanks(text: Bytes, at: int) -> int:
    while at < len(text) and is_blank(text[at]):
        at += 1
    return at


def _attribute(tag: Bytes, at: int) -> tuple[int, int, int, int]:
    """Where the name ends, where the value starts and ends, and where the attribute ends."""
    name_end = at + 1
    while name_end < len(tag) and not (_ends_word(tag[name_end]) or tag[name_end] == _EQUALS):
        name_end += 1
    start = _after_blanks(tag, name_end)
    if start == len(tag) or tag[start] != _EQUALS:
        return name_end, start, start, start
    start = stop = _after_blanks(tag, start + 1)
    if start < len(tag) and (tag[start] == QUOTE or tag[start] == _APOSTROPHE):
        stop += 1
        while stop < len(tag) and tag[stop] != tag[start]:
            stop += 1
        return name_end, start + 1, stop if stop < len(tag) else start, stop + 1
    while stop < len(tag) and not _ends_word(tag[stop]):
        stop += 1
    return name_end, start, stop, stop


def _ends_word(byte: int) -> bool:
    return byte == _GREATER_THAN or is_blank(byte)
