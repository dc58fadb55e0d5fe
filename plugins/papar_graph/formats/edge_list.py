"""Edge lists in text: SNAP, CSV, TSV and Matrix Market."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Column,
    Fields,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
    text,
)
from papar_flows.api.text import NEWLINE
from papar_graph.formats import edge_scan, edge_text
from papar_operators import Csv
from papar_operators.sniffing import Dialect, grammar, sniff
from papar_operators.sniffing.edge_head import EdgeHead, starts_with_ids

# What headers call an edge's two ends.
_SUFFIX = r"([ _]?(node|vertex))?([ _]?id)?"
_SOURCE = r"(source|src|from|start|head|tail|vertex_?[a1]|(node|id|user)_?[a1])" + _SUFFIX
_TARGET = (
    r"(target|dst|dest|destination|to|end|head|tail|vertex_?[b2]|(node|id|user)_?[b2])" + _SUFFIX
)
_ORDERED_NAMES = (("source", "target"), ("src", "dst"), ("from", "to"), ("vertex_a", "vertex_b"))


class EdgeList(Format):
    """One edge on each line: a source, a target, and perhaps more, which is kept."""

    extras: tuple[str, ...] = ()
    """The names of the columns after the two ids."""
    separator: int = ord("\t")
    suffix: str = "txt"
    label: ClassVar[str] = "graph_edge"

    def extension(self) -> str:
        return self.suffix

    def recognises(self, sample: Sample) -> bool:
        try:
            return starts_with_ids(_sniff_sample(sample).first_record)
        except InputError:
            return False

    def inspect(self, sample: Sample) -> Self:
        dialect = _sniff_sample(sample)
        more = dialect.first_record[2:]
        extras = [f"column{number}" for number in range(3, len(more) + 3)]
        if more and grammar.is_weight(more[0]):
            extras[0] = "weight"
        suffix = sample.suffix if sample.suffix.lower() not in ("", "mtx") else self.suffix
        return replace(self, extras=tuple(extras), separator=ord(dialect.separator), suffix=suffix)

    def fields(self) -> Fields:
        extras = {name: "float" if name == "weight" else "string" for name in self.extras}
        return {"vertex_a": "id", "vertex_b": "id", **extras}

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def header(self, file: InputFile) -> bytes:
        return file.bytes(*_dialect(file).header_extent)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        records = _dialect(file).records
        return text.split_after(file, records[0].start if records else len(file), size)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        extras = [i + 1 for i, name in enumerate(self.extras) if name in fields]
        plain = None if extras else _read_plain(file, split)
        if plain:
            yield plain[0]
        else:
            yield self._read_any(file, split, fields, 2 + max(extras, default=0))

    def read_exact(self, file: InputFile, split: FileSplit) -> Records | None:
        plain = _read_plain(file, split) if _separator(file) == self.separator else None
        return plain[0].select(self.fields()) if plain and plain[1] and not self.extras else None

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        return (START, SIZE) if verbatim else tuple(fields)

    def preamble(self, partition: Partition) -> bytes:
        return partition.header if partition.source == self else b""

    def encode(self, records: Records, fields: Fields) -> Array:
        ids = [records.columns[name] for name in fields]
        if len(ids) > 2 or not all(isinstance(c, np.ndarray) and c.dtype.kind == "u" for c in ids):
            return Csv(separator=chr(self.separator)).encode(records, fields)
        dtype = np.uint32 if max(column.itemsize for column in ids) <= 4 else np.uint64
        lines = np.empty(len(records) * (22 if dtype is np.uint32 else 42) + 8, np.uint8)
        sources, targets = (np.ascontiguousarray(column, dtype) for column in ids)
        return lines[: edge_text.format_edges(sources, targets, self.separator, lines)]

    def _read_any(
        self, file: InputFile, split: FileSplit, fields: Collection[str], width: int
    ) -> Records:
        lines = text.count_byte(file.data, split.start, split.stop, NEWLINE)
        first_width, state = _width(_dialect(file).first_record), np.zeros(2, np.int64)
        starts, sizes = np.empty((2, width + 1, lines), np.int64)
        count = edge_scan.any_edges(
            file.data, split.start, split.stop, _separator(file), first_width,
            starts.ravel(), sizes.ravel(), lines, np.empty(1, np.uint64), state,
        )  # fmt: skip
        if state[1]:
            at = int(state[0])
            cause = {
                edge_scan.NO_EDGE: "it needs a source and a target",
                edge_scan.OTHER_WIDTH: f"it does not have the {first_width} columns of the first edge",
                edge_scan.NOT_TEXT: "this is not text",
            }[state[1]]
            line = text.shown(file.bytes(at, min(file.find(b"\n", at), at + 200)))
            raise file.line_error(at, f"{line} is not an edge: {cause}")
        by_name = {START: starts[0, :count], SIZE: sizes[0, :count]}
        for row, name in enumerate(self.fields(), 1):
            if name in fields and count:
                by_name[name] = _column(
                    file, name, Payload(file.data, starts[row, :count], sizes[row, :count])
                )
        return Records(by_name, count)


def _sniff(file: InputFile) -> Dialect:
    return sniff(EdgeHead(file, _SOURCE, _TARGET, _ORDERED_NAMES))


_dialect = lru_cache(maxsize=4)(_sniff)


def _sniff_sample(sample: Sample) -> Dialect:
    return _sniff(InputFile(str(sample.path), sample.path, np.frombuffer(sample.head, np.uint8)))


def _separator(file: InputFile) -> int:
    return ord(_dialect(file).separator)


def _width(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _read_plain(file: InputFile, split: FileSplit) -> tuple[Records, bool] | None:
    """The edges, if each line begins with two numbers; and whether the lines hold nothing else."""
    lines = text.count_byte(file.data, split.start, split.stop, NEWLINE)
    (starts, sizes), ids = np.empty((2, lines + 64), np.int64), np.empty((2, lines), np.uint64)
    extent, more = (file.data, split.start, split.stop, _separator(file)), np.zeros(1, np.int64)
    count = edge_scan.plain_edges(*extent, starts, sizes, ids[0], ids[1], more)
    if count < 0:
        return None
    ends = {"vertex_a": _narrow(ids[0, :count]), "vertex_b": _narrow(ids[1, :count])}
    return Records.of({START: starts[:count], SIZE: sizes[:count], **ends}), not more[0]


def _narrow(ids: Array) -> Array:
    return ids if ids.max(initial=0) >> 32 else ids.astype(np.uint32)


def _column(file: InputFile, name: str, values: Payload) -> Column:
    if name == "weight":
        return text.numbers(file, name, values, np.dtype(np.float64), missing=[""])
    column = text.strings(values)
    if name.startswith("vertex_") and isinstance(column, columns.Digits):
        return _narrow(np.asarray(column, np.uint64))
    return column
