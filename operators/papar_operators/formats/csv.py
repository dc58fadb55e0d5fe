"""CSV as spreadsheets and RFC 4180 have it: a header row, and quotes around values with separators."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Fields,
    FileSplit,
    Format,
    InputData,
    InputError,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    Value,
    columns,
    logical,
    suggest,
    text,
)
from papar_flows.api.internal import count_lines
from papar_operators.formats import csv_scan, csv_union, csv_writing
from papar_operators.formats.appending import appended
from papar_operators.formats.csv_numbers import DTYPES, NumberColumn, sorts_unlike_numbers
from papar_operators.formats.delimited import (
    Delimited,
    Scan,
    unescape_quotes,
    warn_of_repeats,
)
from papar_operators.sniffing import Dialect, grammar, log_head, sniff
from papar_operators.sniffing.csv_head import CsvHead, column_cells, column_names, table_width
from papar_operators.sniffing.stated import NONE, Sniffed, Stated, spelled, stated_types

_HEAD_BYTES = 1 << 20
_LOOKED_AT = 1000
_OF_CELLS = ("decimal", "decimals", "codes", "empty", "has_no_rows")
_TITLE_BYTES = 1 << 10
# A split costs a call for each column, so that of a wide table has this much of each.
_WIDE, _COLUMN_BYTES = 100, 256


class Csv(Sniffed, Delimited):
    """The columns' names and types come from the file's beginning, or from ``layout``."""

    layout: InputData | None = None
    types: str = ""
    """``NAME:TYPE``, for some of the columns, between commas or semicolons."""
    trailing: bool | None = None
    values: tuple[Value, ...] = ()
    suffix: str = "csv"
    first_file: Mapping[str, Any] | None = None
    """What was guessed of the first file: the dialect, and what its columns' cells look like."""
    files_differ: bool = False
    """Whether ``values`` unites the columns of files that have others."""
    label: ClassVar[str] = "csv"
    open_fields: ClassVar[bool] = True

    def extension(self) -> str:
        return self.suffix

    def weight(self) -> str | None:
        return self.layout.weight if self.layout else None

    def recognises(self, sample: Sample) -> bool:
        return sample.suffix.lower() in ("csv", "tsv")

    def inspect(self, sample: Sample) -> Self:
        csv, header_end = self._guessed(sample)
        if csv._first["header"] and not csv.layout:
            later = replace(self, separator=csv.separator, has_header=True)
            if csv._first["has_no_rows"]:
                csv = csv._typed_like(later, sample.others())

            def columns_of(each: Sample) -> tuple[Sequence[Value], Sequence[str]]:
                own = csv if each is sample else later._guessed(each)[0]
                return own.values, [n for n in own._first["empty"] if n not in own._typed]

            if values := csv_union.united(sample, header_end, columns_of):
                csv = replace(csv, values=values, files_differ=True)
        names = list(csv.fields())
        # The names in a manifest need not be those of a layout.
        stated = self._stated_dtypes() if csv.layout else csv._stated_dtypes()
        for name in (name for name in stated if name not in names):
            raise ConfigError(f'csv:types: there is no column "{name}"{suggest(name, names)}')
        return csv

    def _typed_like(self, later: Self, others: Sequence[Sample]) -> Self:
        """For a file without rows: with what the first that has some shows of the same columns."""
        for other in others:
            with suppress(InputError):  # the reader will tell of it
                its = later._guessed(other.of_size(_HEAD_BYTES))[0]
                if [*its.fields()] == [*self.fields()] and not its._first["has_no_rows"]:
                    seen = {key: its._first[key] for key in _OF_CELLS}
                    return replace(self, values=its.values, first_file={**self._first, **seen})
        return self

    def files_are_alike(self) -> bool:
        return not self.files_differ

    def _guessed(self, sample: Sample) -> tuple[Self, int]:
        """From one file alone; and where its header ends."""
        csv = self.as_written(sample)
        dialect = sniff(CsvHead(str(sample.path), sample.head, sample.whole, csv.stated))
        if not (names := column_names(dialect)):
            raise InputError(f"{sample.path}: there are no records")
        cells, stated = column_cells(dialect), csv._stated_dtypes()
        comma = csv.decimal == "," or (not csv.decimal and dialect.separator == ";")
        dtypes = [
            stated.get(n) or grammar.column_dtype(c, comma)
            for n, c in zip(names, cells, strict=True)
        ]
        floats = {n: c for n, c, dtype in zip(names, cells, dtypes, strict=True) if dtype == "f8"}
        above = dialect.header.start if dialect.header else dialect.start
        first_file = {
            "header": dialect.header is not None,
            "skip": sample.head.count(b"\n", 0, above),
            "quote": dialect.quote,
            "trailing": table_width(dialect)[1],
            "decimal": csv.decimal or _usual_mark(floats, comma),
            "decimals": {name: _fewest_decimals(column) for name, column in floats.items()},
            "codes": tuple(
                n
                for n, column, dtype in zip(names, cells, dtypes, strict=True)
                if dtype == "S"
                and n not in stated
                and not re.search("[,;]", n)
                and any(map(grammar.is_quantity, column))
            ),
            "has_no_rows": sample.whole and not any(cells),
            "empty": tuple(
                n
                for n, column in zip(names, cells, strict=True)
                if all(cell.strip() in grammar.MISSING for cell in column)
            ),
        }
        return replace(
            csv,
            separator=dialect.separator,
            values=self.layout.values if self.layout else tuple(map(Value, names, dtypes)),
            suffix="tsv" if dialect.separator == "\t" else "csv",
            first_file=first_file,
        ), dialect.header_extent[1]

    def input_dialect(self) -> dict[str, Any]:
        first = self._first
        return {
            "separator": spelled(self.separator),
            "header": first["header"],
            "quote": spelled(first["quote"]),
            "comment": self.comment or NONE,
            "skip": first["skip"],
            "decimal": spelled(first["decimal"]),
            "trailing": bool(self._marks.trailing),
            **({"types": self.types.replace(",", ";")} if self.types else {}),
        }

    def output_dialect(self, verbatim: bool) -> dict[str, Any]:
        if not verbatim:
            marks = {"separator": spelled(self.separator or ","), "quote": "double", "skip": 0}
            decimal = {"decimal": "comma"} if self.decimal == "," else {}
            return {**marks, "header": self.has_header is not False, **decimal}
        # A partition may have only those codes that look like numbers.
        types = ";".join(filter(None, [self.types, *(f"{n}:string" for n in self._first["codes"])]))
        stated = {k: v for k, v in {"decimal": self.decimal, "types": types}.items() if v}
        guessed = {k: v for k, v in self.input_dialect().items() if k not in ("decimal", "comment")}
        return {**guessed, "skip": 0, **stated}

    def format_version(self, verbatim: bool, partitions: Sequence[Mapping[str, Any]]) -> int:
        first = self._first
        is_plain = (first["header"] or self.layout) and first["quote"] == '"'
        if not verbatim:
            return 2 if self.has_header is False or self.decimal == "," else 1
        return 2 if not is_plain or self._marks.trailing else 1

    def written_from(self, source: Format) -> Self:
        reading: dict[str, object] = {
            "quote": self.quote.strip('"'),
            "comment": self.stated.comment,
        }
        reading |= {"skip": self.skip, "types": self.types, "trailing": self.trailing}
        for name in (name for name, value in reading.items() if value):
            raise ConfigError(
                f"csv:{name} is for reading; an output takes separator, header, decimal"
            )
        return self

    def fields(self) -> Fields:
        return dict(self._fields)

    def is_text(self) -> bool:
        return True

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def header(self, file: InputFile) -> bytes:
        return file.bytes(*(self._header_extents.get(file) or self._dialect(file).header_extent))

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        if self.files_differ:
            if (own := self._as_in(file)).values != self.values:
                cause = "the files' columns differ, so all rows are written anew from their values"
                file.log.warn("columns", 0, cause)
            yield from own.splits(file, size)
            return
        dialect = self._dialect(file)
        start, names = dialect.start, column_names(dialect)
        if not self.layout and names and names != tuple(self.fields()):
            cause = f"the columns are {', '.join(names)}, but the first file has "
            cause += f"{', '.join(self.fields())}; if there is no header, give csv:header=false"
            raise file.line_error(dialect.header_extent[0], cause)
        log_head(file, dialect, start)
        for name, cells in zip(self.fields(), column_cells(dialect), strict=False):
            if name in file.log.sort_keys:
                self._warn_of_text_order(file, name, start, cells)
        yield from self._splits(file, size, range(start, len(file)), dialect.header_extent)

    def guess_splits(
        self, file: InputFile, size: int, first: FileSplit, share: range
    ) -> Iterable[FileSplit]:
        if type(self).splits is not Csv.splits:
            return ()  # a subclass has its own idea of where records begin
        if self.files_differ:
            return self._as_in(file).guess_splits(file, size, first, share)
        start, stop = (
            at
            if at == first.stop
            else csv_scan.likely_start(file, at, size, self._marks, len(self.values))
            for at in (share.start, share.stop)
        )
        try:
            return list(self._splits(file, size, range(start, stop), first.extra))
        except InputError:
            return ()

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        if not self.files_differ:
            return super().read(file, split, fields)
        wanted = [value for value in self.values if value.name in fields]
        batches = self._as_in(file).read(file, split, fields)
        return (csv_union.completed(batch, wanted) for batch in batches)

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        count = csv_scan.scan(
            file.data, at, stop, self._marks,
            into.slots, into.starts, into.sizes, into.capacity, into.state,
        )  # fmt: skip
        at, problem, width = into.state.tolist()
        if problem:
            as_text = "if quotes are text here, give csv:quote=none"
            cause = {
                csv_scan.WRONG_WIDTH: f"has {width} values, but the table has {len(into.slots)} columns",
                csv_scan.UNCLOSED: f"opens a quote that is never closed; {as_text}",
                csv_scan.AFTER_QUOTE: "has text after a closing quote; within quotes, write a quote "
                f"twice, or {as_text}",
            }[problem]
            line = file.bytes(at, min(file.find(b"\n", at), at + 200))
            if problem != csv_scan.WRONG_WIDTH and b'\\"' in line:
                cause += "; a backslash before a quote does not escape it"
            elif problem == csv_scan.WRONG_WIDTH and line.startswith(b"#"):
                cause += "; if it is a comment, give csv:comment=#"
            elif problem == csv_scan.WRONG_WIDTH and width > len(into.slots) and at < _TITLE_BYTES:
                above = file.bytes(0, at).count(b"\n")
                if above == 1 and width == len(into.slots) + 1:
                    cause += "; if the header lacks a name for the first, as R writes it, add one"
                cause += f"; if the table begins here, give csv:skip={above}"
            raise file.line_error(at, f"{text.shown(line)} {cause}")
        return count

    def account(self, file: InputFile, split: FileSplit, stretch: range, rows: Payload) -> None:
        lines = count_lines(file, stretch.start, stretch.stop, rows.starts, rows.sizes)
        extents, width = (file.data, rows.starts, rows.sizes), len(self.values)
        # With one comma, two lines are more likely an address than two records.
        is_telling = width > 2 or (width == 2 and self.separator == "\t")
        if lines > len(rows.starts) and is_telling and not self.quote:
            merged = csv_scan.first_merged(*extents, self._marks.separator, width)
            advice = "if its lines are records with stray quotes, give csv:quote=none"
            _warn_at(file, rows, merged, f"is read as one record; {advice}")
        if split.extra and (header := file.bytes(*split.extra)):
            warn_of_repeats(file, rows, header)

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        quoted = file.data.take(values.starts) == self._marks.quote
        inner = Payload(file.data, values.starts + quoted, values.sizes - 2 * quoted)
        if name in self._numbers:
            return self._numbers[name].read(file, inner)
        strings = text.strings(inner)
        if name in file.log.sort_keys and name in self._first["empty"]:
            self._warn_of_late_numbers(file, name, inner)
        return unescape_quotes(strings, quoted, self._first["quote"])

    def preamble(self, partition: Partition) -> bytes:
        if self.has_header is False:
            return b""
        return self.encode(*csv_writing.names_of(partition.fields)).tobytes()

    def encode(self, records: Records, fields: Fields) -> Array:
        return columns.joined_bytes(self.encode_each(records, fields))

    def encode_each(self, records: Records, fields: Fields) -> Column:
        return csv_writing.lines(records, fields, self.separator or ",", self.decimal)

    def can_append(self) -> bool:
        return self._first["quote"] == '"' and not self._marks.trailing

    def append_names(self, header: bytes, fields: Fields) -> bytes:
        if not header:
            return header
        stored = Payload(np.frombuffer(header, np.uint8), np.zeros(1, int), np.array([len(header)]))
        row = self.append_fields(stored, *csv_writing.names_of(fields))
        return columns.joined_bytes(row).tobytes()

    def append_fields(self, stored: Payload, records: Records, fields: Fields) -> Column:
        decimal = self._first["decimal"] if self._first["decimals"] else self.decimal
        return appended(stored, csv_writing.more_cells(records, fields, self.separator, decimal))

    @property
    def stated(self) -> Stated:
        stated = super().stated
        if self.layout:
            separator = stated.separator or self.layout.values[0].delimiter.strip("\r\n")[:1]
            stated = replace(stated, separator=separator or None, header=self.layout.header)
        return stated

    @cached_property
    def _fields(self) -> Fields:
        values = self.layout.values if self.layout else self.values
        if self.first_file and self.first_file.get("has_no_rows") and not self.files_differ:
            guessed = {v.name for v in self.values if not self.layout} - {*self._stated_dtypes()}
            untyped = logical.Untyped("string")
            return {v.name: untyped if v.name in guessed else v.type for v in values}
        return {value.name: value.type for value in values}

    @cached_property
    def _first(self) -> Mapping[str, Any]:
        quote = self.stated.quote_or_usual
        unseen = {"header": False, "skip": 0, "quote": quote, "trailing": False, "decimal": "."}
        return self.first_file or {**unseen, "decimals": {}, "codes": (), "empty": ()}

    @cached_property
    def _header_extents(self) -> WeakKeyDictionary[InputFile, tuple[int, int]]:
        """Kept in place of each file's dialect, whose sampled cells take many times their size."""
        return WeakKeyDictionary()

    @cached_property
    def _by_file(self) -> WeakKeyDictionary[InputFile, "Csv"]:
        return WeakKeyDictionary()

    @cached_property
    def _marks(self) -> csv_scan.Marks:
        quote, comment = self._first["quote"], self.stated.comment or ""
        return csv_scan.Marks(
            ord(self.separator),
            ord(quote) if quote else csv_scan.NO_QUOTE,
            np.frombuffer(comment.encode("latin-1"), np.uint8),
            int(self._first["trailing"] if self.trailing is None else self.trailing),
        )

    @cached_property
    def _typed(self) -> set[str]:
        """The fields whose types are no guess."""
        return set(self.fields() if self.layout else self._stated_dtypes())

    @cached_property
    def _numbers(self) -> dict[str, NumberColumn]:
        marks = self._first["decimal"], self.separator == ";" and not self.decimal
        decimals = self._first["decimals"]
        return {
            v.name: NumberColumn(
                v.name, v.dtype, v.name not in self._typed, *marks, decimals.get(v.name)
            )
            for v in self.values
            if v.type != "string"
        }

    def _splits(
        self, file: InputFile, size: int, span: range, header: tuple[int, ...]
    ) -> Iterator[FileSplit]:
        """From the start of a record up to the first such place at or after ``span.stop``."""
        start, quote, width = span.start, self._marks.quote, len(self.values)
        size = max(size, _COLUMN_BYTES * width) if width > _WIDE else size
        while start < span.stop:
            size = min(size, span.stop - start)
            split = next(text.split_after(file, start, size - 1))
            if quote > 0 and text.count_byte(file.data, start, split.stop, quote):
                split = self.split_by_scanning(file, start, size)  # a line may end within quotes
            yield replace(split, extra=header)
            start = split.stop

    def _stated_dtypes(self) -> dict[str, str]:
        return {n: DTYPES[kind] for n, kind in stated_types("csv", self.types, DTYPES).items()}

    def _as_in(self, file: InputFile) -> "Csv":
        """Of files that differ: the format of one, which has its own columns in its own order."""
        if file not in self._by_file:
            known = {value.name: value for value in self.values}
            names = column_names(self._dialect(file))
            values = tuple(known[n] for n in names) if {*names} <= {*known} else self.values
            self._by_file[file] = replace(self, values=values or self.values, files_differ=False)
        return self._by_file[file]

    def _dialect(self, file: InputFile) -> Dialect:
        """A later file has its own titles, but the first one's marks, and its header if it has one."""
        dialect = _sniff(file, self.stated)
        header = True if self._first["header"] else self.stated.header
        if dialect.quote != self._first["quote"] or (header and not dialect.header):
            dialect = _sniff(file, replace(self.stated, quote=self._first["quote"], header=header))
        self._header_extents[file] = dialect.header_extent
        return dialect

    def _warn_of_text_order(
        self, file: InputFile, name: str, at: int, cells: Sequence[str]
    ) -> None:
        if name not in self._numbers and name not in self._typed and sorts_unlike_numbers(cells):
            _warn_sorted_as_text(file, name, at)

    def _warn_of_late_numbers(self, file: InputFile, name: str, values: Payload) -> None:
        filled = np.flatnonzero(values.sizes)[:_LOOKED_AT].tolist()
        cells = (text.cell_at(values, index) for index in filled)
        at = next((at for at, cell in cells if grammar.is_quantity(cell.strip('" '))), None)
        if at is not None and name not in self._typed:
            _warn_sorted_as_text(file, name, at)


def _sniff(file: InputFile, stated: Stated) -> Dialect:
    return sniff(CsvHead(file.name, file.bytes(0, _HEAD_BYTES), len(file) <= _HEAD_BYTES, stated))


def _usual_mark(floats: Mapping[str, Sequence[str]], may_be_comma: bool) -> str:
    if not may_be_comma:
        return "."
    telling = (column for column in floats.values() if not all(map(grammar.may_be_grouped, column)))
    cells = "".join(cell for column in telling for cell in column)
    return "," if cells.count(",") >= cells.count(".") else "."


def _fewest_decimals(cells: Sequence[str]) -> int | None:
    return min(filter(None, map(grammar.decimals, cells)), default=None)


def _warn_at(file: InputFile, rows: Payload, index: int, cause: str) -> None:
    if index >= 0:
        at, row = text.cell_at(rows, index)
        file.log.warn(cause, at, f"{row} {cause}")


def _warn_sorted_as_text(file: InputFile, name: str, at: int) -> None:
    advice = (
        f"csv:types={name}:float sorts plain numbers by size, with decimal=comma if they have that, "
        "and string says that this is meant"
    )
    file.log.warn(
        f"order {name}", at, f"{name} looks like numbers, but is sorted as text; {advice}"
    )
