"""CSV as spreadsheets and RFC 4180 have it: a header row, and quotes around values with separators."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    Fields,
    FileSplit,
    InputData,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    Value,
    columns,
    kernel,
    simd,
    text,
)
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, QUOTE, SPACE
from papar_operators.formats.delimited import DETAIL, NEXT, PROBLEM, Delimited, Scan, joined
from papar_operators.sniffing import Dialect, grammar, sniff
from papar_operators.sniffing.csv_head import CsvHead, column_dtypes, column_names

_WRONG_WIDTH, _UNCLOSED, _AFTER_QUOTE = 1, 2, 3
_HEAD_BYTES = 1 << 20


class Csv(Delimited):
    """The columns' names and types come from the file's beginning, or from ``layout``."""

    layout: InputData | None = None
    separator: str = ""
    values: tuple[Value, ...] = ()
    suffix: str = "csv"
    label: ClassVar[str] = "csv"
    open_fields: ClassVar[bool] = True

    def extension(self) -> str:
        return self.suffix

    def weight(self) -> str | None:
        return self.layout.weight if self.layout else None

    def recognises(self, sample: Sample) -> bool:
        return sample.suffix.lower() in ("csv", "tsv")

    def inspect(self, sample: Sample) -> Self:
        dialect = self._sniff(str(sample.path), sample.head, sample.whole)
        if not (names := column_names(dialect)):
            raise InputError(f"{sample.path}: there are no records")
        values = (
            self.layout.values if self.layout else tuple(map(Value, names, column_dtypes(dialect)))
        )
        suffix = "tsv" if dialect.separator == "\t" else "csv"
        return replace(self, separator=dialect.separator, values=values, suffix=suffix)

    def fields(self) -> Fields:
        values = self.layout.values if self.layout else self.values
        return {value.name: value.type for value in values}

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def header(self, file: InputFile) -> bytes:
        return file.bytes(*self._dialect(file).header_extent)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        dialect = self._dialect(file)
        start, names = dialect.start, column_names(dialect)
        if not self.layout and names and names != tuple(self.fields()):
            cause = f"the columns are {', '.join(names)}, but the first file has "
            raise file.line_error(dialect.header_extent[0], cause + ", ".join(self.fields()))
        while start < len(file):
            split = next(text.split_after(file, start, size))
            if text.count_byte(file.data, start, split.stop, QUOTE):
                split = self.split_by_scanning(file, start, size)  # a line may end within quotes
            yield split
            start = split.stop

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        count = _scan(
            file.data, at, stop, ord(self.separator),
            into.slots, into.starts, into.sizes, into.capacity, into.state,
        )  # fmt: skip
        at, problem, width = into.state.tolist()
        causes = {
            _WRONG_WIDTH: f"has {width} values, but the table has {len(into.slots)} columns",
            _UNCLOSED: "opens a quote that is never closed",
            _AFTER_QUOTE: 'has text after a closing quote; within quotes, write " as ""',
        }
        if problem:
            line = text.shown(file.bytes(at, file.find(b"\n", at)))
            raise file.line_error(at, f"{line} {causes[problem]}")
        return count

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        dtype = np.dtype(next(value.dtype for value in self.values if value.name == name))
        quoted = file.data.take(values.starts) == QUOTE
        inner = Payload(file.data, values.starts + quoted, values.sizes - 2 * quoted)
        if dtype.kind != "S":
            return text.numbers(
                file, name, inner, dtype,
                missing=grammar.MISSING, decimal_comma=grammar.has_decimal_comma(self.separator),
                widen=not self.layout,
            )  # fmt: skip
        strings = text.strings(inner)
        if isinstance(strings, np.ndarray) or not quoted.any():
            return strings
        import pyarrow.compute as pc

        return pc.if_else(
            columns.as_arrow(quoted), pc.replace_substring(strings, '""', '"'), strings
        )

    def preamble(self, partition: Partition) -> bytes:
        import pyarrow as pa

        names = Records.of({name: pa.array([name]) for name in partition.fields})
        return self.encode(names, dict.fromkeys(partition.fields, "string")).tobytes()

    def encode(self, records: Records, fields: Fields) -> Array:
        separator = self.separator or ","
        values = [_cells(records.columns[name], name, separator, len(fields)) for name in fields]
        return joined(values, [*[separator] * (len(fields) - 1), "\n"])

    def _dialect(self, file: InputFile) -> Dialect:
        return self._sniff(file.name, file.bytes(0, _HEAD_BYTES), len(file) <= _HEAD_BYTES)

    def _sniff(self, name: str, head: bytes, is_whole_file: bool) -> Dialect:
        if self.layout is None:
            return sniff(CsvHead(name, head, is_whole_file, self.separator))
        separator = self.separator or self.layout.values[0].delimiter.strip("\r\n")[:1]
        return sniff(CsvHead(name, head, is_whole_file, separator, self.layout.header))


def _cells(column: Column, name: str, separator: str, width: int) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        cells = columns.as_text(column).fill_null(b"")
    except pa.ArrowNotImplementedError:
        raise InputError(f'the field "{name}" is a {column.type}, which CSV cannot hold') from None
    # An empty value alone on its line would read as a blank line.
    needs_quotes = pc.match_substring_regex(
        cells, f'["\r\n\\x{ord(separator):02x}]' + "|^$" * (width == 1)
    )
    if not pc.any(needs_quotes).as_py():
        return cells
    quote, empty = pa.scalar(b'"', pa.large_binary()), pa.scalar(b"", pa.large_binary())
    escaped = pc.replace_substring(cells, '"', '""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(quote, escaped, quote, empty), cells
    )


@kernel
def _value_end(data: Array, at: int, separator: int) -> int:
    """Where the separator or line feed after a value is, or a problem's code, negated."""
    if data[at] != QUOTE:
        while True:
            matches = simd.mask_equal(data, at, separator) | simd.mask_equal(data, at, NEWLINE)
            if matches:
                return at + simd.lowest_bit(matches)
            at += 64
    at += 1
    while at + 1 < len(data) and (data[at] != QUOTE or data[at + 1] == QUOTE):
        at += 2 if data[at] == QUOTE else 1
    if at + 1 >= len(data):
        return -_UNCLOSED
    at += 1
    while data[at] == CARRIAGE_RETURN or data[at] == SPACE:
        at += 1
    return at if data[at] == separator or data[at] == NEWLINE else -_AFTER_QUOTE


@kernel
def _scan(
    data: Array, at: int, stop: int, separator: int,
    slots: Array, starts: Array, sizes: Array, capacity: int, state: Array,
) -> int:  # fmt: skip
    """The file ends in a line feed, which stops every search."""
    count = 0
    while at < stop and count < capacity:
        state[NEXT] = starts[count] = end = at
        while data[end] == CARRIAGE_RETURN or data[end] == SPACE:
            end += 1
        if data[end] == NEWLINE:
            at = end + 1
            continue
        width, ended = 0, False
        while not ended:
            end = _value_end(data, at, separator)
            if end < 0:
                state[PROBLEM] = -end
                return count
            ended = data[end] == NEWLINE
            if width < len(slots) and slots[width]:
                last = end
                while last > at and (
                    data[last - 1] == CARRIAGE_RETURN
                    or (data[at] == QUOTE and data[last - 1] == SPACE)
                ):
                    last -= 1
                starts[slots[width] * capacity + count] = at
                sizes[slots[width] * capacity + count] = last - at
            at = end + 1
            width += 1
        if width != len(slots):
            state[PROBLEM], state[DETAIL] = _WRONG_WIDTH, width
            return count
        sizes[count] = at - starts[count]
        count += 1
    state[NEXT] = at
    return count
