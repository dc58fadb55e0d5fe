"""What text and CSV have in common: a kernel finds the values, and they are then converted."""

import codecs
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Column,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Payload,
    Records,
    columns,
    kernel,
    simd,
    text,
)
from papar_flows.api.internal import count_lines
from papar_flows.api.text import CARRIAGE_RETURN, QUOTE

# A scan holds at most this many offsets, however wide the table is.
_MAX_CELLS = 1 << 21
# The places in a scan's ``state``.
NEXT, PROBLEM, DETAIL = 0, 1, 2
_MARK, _MARK_BYTES = int.from_bytes(codecs.BOM_UTF8, "little"), len(codecs.BOM_UTF8)
_IF_JOINED = "if files were joined, give the folder of them instead"


@dataclass(frozen=True, eq=False)
class Scan:
    """A kernel's output. Row 0 of ``starts`` and ``sizes`` is the records, the others are values."""

    slots: Array
    """For each value of a record, its row, or 0 if it is not selected."""
    starts: Array
    sizes: Array
    capacity: int
    state: Array

    def row(self, slot: int, count: int) -> tuple[Array, Array]:
        """The starts and sizes in one row."""
        first = slot * self.capacity
        return self.starts[first : first + count], self.sizes[first : first + count]


class Delimited(Format):
    """A format whose records are values between delimiters."""

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        """Find the records that begin before ``stop``; return how many. Raise at a bad one."""
        raise NotImplementedError

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        """One field's column, from its text."""
        raise NotImplementedError

    def account(self, file: InputFile, split: FileSplit, stretch: range, rows: Payload) -> None:
        """Log the lines of a stretch of ``split``, whose records are ``rows``."""
        count_lines(file, stretch.start, stretch.stop, rows.starts, rows.sizes)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        wanted = set(fields)
        selected = [name for name in self.fields() if name in wanted]
        at = split.start
        for count, scan in self.scans(file, at, split.stop, selected):
            stretch = range(at, at := int(scan.state[NEXT]))
            self.account(file, split, stretch, Payload(file.data, *scan.row(0, count)))
            if not count:
                continue
            by_name = dict(zip((START, SIZE), scan.row(0, count), strict=True))
            with blaming_repeats(file):
                for slot, name in enumerate(selected, 1):
                    values = Payload(file.data, *scan.row(slot, count))
                    by_name[name] = self.convert(file, name, values)
            yield Records.of(by_name)

    def scans(
        self,
        file: InputFile,
        at: int,
        stop: int,
        selected: Sequence[str] = (),
        max_records: int = _MAX_CELLS,
    ) -> Iterator[tuple[int, Scan]]:
        """Scan a stretch of the file, up to ``max_records`` records at a time."""
        rows = {name: slot for slot, name in enumerate(selected, 1)}
        slots = np.array([rows.get(name, 0) for name in self.fields()], np.int64)
        while at < stop:
            fitting = (stop - at) // max(2, len(slots)) + 1
            capacity = max(1, min(max_records, _MAX_CELLS // (len(selected) + 1), fitting))
            starts, sizes = np.empty((2, capacity * (len(selected) + 1)), np.int64)
            scan = Scan(slots, starts, sizes, capacity, np.zeros(3, np.int64))
            yield self.scan(file, at, stop, scan), scan
            at = int(scan.state[NEXT])

    def split_by_scanning(self, file: InputFile, start: int, size: int) -> FileSplit:
        """The split from ``start``, where a record's end can be found only by parsing from its start."""
        stop = start
        for _, scan in self.scans(file, start, min(start + size, len(file))):
            stop = int(scan.state[NEXT])
        return FileSplit(start, stop, stop - start)


def unescape_quotes(values: Column, quoted: Array, quote: str) -> Column:
    """One quote for every two, in the values that were ``quoted``."""
    if isinstance(values, np.ndarray) or not quoted.any():
        return values
    import pyarrow.compute as pc

    return pc.if_else(
        columns.as_arrow(quoted), pc.replace_substring(values, 2 * quote, quote), values
    )


def warn_of_repeats(file: InputFile, rows: Payload, header: bytes) -> None:
    """Warn of a record that is the header, as where files were joined, whatever its quotes."""
    bare = np.frombuffer(header.translate(None, b'"\r'), np.uint8)
    index = _first_equal(file.data, rows.starts, rows.sizes, bare)
    if index >= 0:
        at, row = text.cell_at(rows, index)
        cause = f"{row} repeats the header, and is read as a record; {_IF_JOINED}"
        file.log.warn("header", at, cause)


@contextmanager
def blaming_repeats(file: InputFile) -> Iterator[None]:
    """Name the true cause of an error in the line that ``warn_of_repeats`` has found."""
    try:
        yield
    except InputError as error:
        at, _ = file.log.warnings.get("header", (len(file), ""))
        if error.offset is None or not at <= error.offset < file.find(b"\n", at):
            raise
        del file.log.warnings["header"]
        cause = f"this line repeats the header; remove it, or {_IF_JOINED}"
        raise file.line_error(at, cause) from None


@kernel
def _first_equal(data: Array, starts: Array, sizes: Array, row: Array) -> int:
    """The first record that is ``row`` but for quotes, CRs and a byte-order mark; or -1."""
    for i in range(len(starts)):
        at, stop, size = starts[i], starts[i] + sizes[i], 0
        if sizes[i] < len(row):
            continue
        if simd.load_word(data, at) & 0xFFFFFF == _MARK:
            at += _MARK_BYTES
        while at < stop:
            if size < len(row) and data[at] == row[size]:
                size += 1
            elif data[at] != QUOTE and data[at] != CARRIAGE_RETURN:
                break
            at += 1
        if at == stop and size == len(row):
            return i
    return -1


def joined(values: Sequence[Any], delimiters: Sequence[str]) -> Array:
    """The bytes of records in which each of ``values``, as Arrow text, is followed by its delimiter."""
    return columns.joined_bytes(joined_each(values, delimiters))


def joined_each(values: Sequence[Any], delimiters: Sequence[str], before: str = "") -> Column:
    """The same with a string for each record."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def constant(mark: str) -> Any:
        return pa.scalar(mark.encode(), pa.large_binary())

    parts = [p for v, d in zip(values, delimiters, strict=True) for p in (v, constant(d))]
    return pc.binary_join_element_wise(*[constant(before)] * bool(before), *parts, constant(""))
