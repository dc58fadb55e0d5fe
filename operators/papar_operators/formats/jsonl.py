"""JSON Lines: an object on each line. A value within objects is a field, such as ``user.id``."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Fields,
    FileSplit,
    Format,
    InputFile,
    Payload,
    Records,
    Sample,
    columns,
    text,
)
from papar_flows.api.internal import count_lines
from papar_operators.formats import jsonl_scan
from papar_operators.formats.appending import appended
from papar_operators.formats.csv_numbers import DTYPES, NumberColumn, sorts_unlike_numbers
from papar_operators.formats.delimited import Delimited, Scan
from papar_operators.sniffing import json_head
from papar_operators.sniffing.stated import stated_types

_SUFFIXES = ("jsonl", "ndjson", "json")
_FIELD_TYPES = {"boolean": "other", "unsigned": "integer"}
_TRUE, _FALSE, _NULL = b"tfn"
_LOOKED_AT = 200
_KEY = re.compile(rb'"(?:[^"\\]|\\.)*"')


class JsonLines(Delimited):
    """A key that a line lacks is null. An array is its text."""

    types: str = ""
    """``NAME:TYPE``, for some fields, or for more than the first lines have."""
    guessed: Mapping[str, str] = field(default_factory=dict)
    suffix: str = "jsonl"
    is_strict: bool = False
    """Whether a value that is no field is an error."""
    label: ClassVar[str] = "jsonl"
    open_fields: ClassVar[bool] = True
    more_fields: ClassVar[str] = (
        " (for a key that the first lines lack, give --input-format jsonl:types=KEY:TYPE)"
    )

    def extension(self) -> str:
        return self.suffix

    def is_text(self) -> bool:
        return True

    def recognises(self, sample: Sample) -> bool:
        return sample.suffix.lower() in _SUFFIXES[:2] or json_head.looks_like_json(sample)

    def inspect(self, sample: Sample) -> Self:
        manifest = sample.manifest or {}
        dialect = manifest.get("dialect", {}) if manifest.get("format") == self.label else {}
        return replace(
            self,
            types=self.types or dialect.get("types", ""),
            guessed=json_head.field_types(sample),
            suffix=sample.suffix if sample.suffix.lower() in _SUFFIXES else self.suffix,
        )

    def fields(self) -> Fields:
        return {name: _FIELD_TYPES.get(kind, kind) for name, kind in self._types.items()}

    def arrow_types(self) -> dict[str, str]:
        return {name: "bool" for name, kind in self._types.items() if kind == "boolean"}

    def for_rewriting(self) -> Self:
        return replace(self, is_strict=True)

    def written_from(self, source: Format) -> Self:
        if self.types:
            raise ConfigError("jsonl:types is for reading")
        return source if isinstance(source, type(self)) else self

    def input_dialect(self) -> dict[str, Any]:
        return {"types": self.types.replace(",", ";")} if self.types else {}

    def output_dialect(self, verbatim: bool) -> dict[str, Any]:
        return self.input_dialect() if verbatim else {}

    def missing_end(self, data: Array) -> bytes:
        return text.missing_line_end(data)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        start = text.text_start(file.name, file.bytes(0, 4))
        for name in (n for n in self._types if n in file.log.sort_keys and n not in self._stated):
            if self._types[name] == "string":
                self._warn_of_quoted_numbers(file, start, name)
        return text.split_after(file, start, size)

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int:
        return text.start_after(file, at)

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        if (selection := into.slots.tobytes()) not in self._paths:
            parents = json_head.parents_of(self._types)
            slots = zip(self._types, into.slots.tolist(), strict=True)
            codes = {name: 2 * slot + (name not in parents) for name, slot in slots}
            self._paths[selection] = jsonl_scan.Paths.of(codes)
        words, closers = (np.zeros(jsonl_scan.MAX_DEPTH, kind) for kind in (np.uint64, np.uint8))
        count = jsonl_scan.scan(
            file.data, at, stop, self._paths[selection], int(into.slots.max(initial=0)),
            int(self.is_strict), words, closers, np.empty(4, np.uint8),
            into.starts, into.sizes, into.capacity, into.state,
        )  # fmt: skip
        start, problem, place = into.state.tolist()
        if problem:
            raise file.line_error(start, _cause(file, start, problem, place))
        return count

    def account(self, file: InputFile, split: FileSplit, stretch: range, rows: Payload) -> None:
        lines = len(rows.starts) if rows.sizes.sum() == len(stretch) else None
        count_lines(file, stretch.start, stretch.stop, rows.starts, rows.sizes, lines)

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        kind, is_guessed = self._types[name], name not in self._stated
        if kind == "boolean":
            return _booleans(file, name, values)
        if kind != "string":
            if not is_guessed:  # a number may then stand in quotes
                quoted = (file.data.take(values.starts) == text.QUOTE) & (values.sizes > 0)
                values = Payload(file.data, values.starts + quoted, values.sizes - 2 * quoted)
            return NumberColumn(name, DTYPES[kind], is_guessed, label=self.label).read(file, values)
        ends, valid = np.zeros(len(values.starts) + 1, np.int64), np.empty_like(values.starts, "u1")
        plain = np.empty(values.sizes.sum(), np.uint8)
        other = jsonl_scan.strings(file.data, values.starts, values.sizes, ends, plain, valid)
        if other >= 0 and is_guessed and name in file.log.sort_keys:
            _warn_sorted_as_text(file, name, values, other)
        return _with_nulls(columns.text_column(ends, plain), valid)

    def encode(self, records: Records, fields: Fields) -> Array:
        return columns.joined_bytes(self.encode_each(records, fields))

    def encode_each(self, records: Records, fields: Fields) -> Column:
        from papar_operators.formats.jsonl_writing import members

        return members({name: records.columns[name] for name in fields}, "{", "}\n")

    def can_append(self) -> bool:
        return True

    def append_fields(self, stored: Payload, records: Records, fields: Fields) -> Column:
        from papar_operators.formats.jsonl_writing import members

        return appended(stored, members({n: records.columns[n] for n in fields}, ",", ""), True)

    def _warn_of_quoted_numbers(self, file: InputFile, start: int, name: str) -> None:
        for count, scan in islice(self.scans(file, start, len(file), [name], _LOOKED_AT), 1):
            values = Payload(file.data, *scan.row(1, count))
            cells = [text.cell_at(values, index)[1].strip('"') for index in range(count)]
            if sorts_unlike_numbers(cells):
                first = next(
                    i for i, cell in enumerate(cells) if re.search("[0-9]", cell) or i == count - 1
                )
                _warn_sorted_as_text(file, name, values, first)

    @cached_property
    def _stated(self) -> dict[str, str]:
        stated = stated_types(self.label, self.types, [*DTYPES, "boolean"])
        for name in (name for name in stated if not json_head.is_field_name(name)):
            raise ConfigError(f'jsonl:types: "{name}" cannot name a field')
        return stated

    @cached_property
    def _types(self) -> dict[str, str]:
        within = tuple(f"{name}." for name in self._stated)
        return {n: t for n, t in self.guessed.items() if not n.startswith(within)} | self._stated

    @cached_property
    def _paths(self) -> dict[bytes, jsonl_scan.Paths]:
        return {}


def _cause(file: InputFile, start: int, problem: int, place: int) -> str:
    end = file.find(b"\n", start)
    line, rest = (file.bytes(at, min(end, at + 200)) for at in (start, place))
    key = text.shown(match[0][1:-1] if (match := _KEY.match(rest)) else rest)
    if problem == jsonl_scan.REPEATED_KEY:
        return f"the key {key} gives a field its second value, so that the first would be lost"
    if problem == jsonl_scan.UNKNOWN_KEY:
        return (
            f"the key {key} is in none of the first lines, and would be lost; "
            "give its path and type, in the form jsonl:types=user.name:string"
        )
    if problem == jsonl_scan.TOO_DEEP:
        return f"this line nests deeper than {jsonl_scan.MAX_DEPTH - 1} levels"
    if problem == jsonl_scan.NO_OBJECT:
        return json_head.no_object(line)
    if not rest.strip():
        return f"{text.shown(line)} ends before its object does"
    return f"this is not JSON from byte {place - start + 1:,} of the line on: {text.shown(rest)}"


def _warn_sorted_as_text(file: InputFile, name: str, values: Payload, index: int) -> None:
    at, cell = text.cell_at(values, index)
    advice = f"jsonl:types={name}:float sorts numbers by size, and string says that this is meant"
    file.log.warn(f"order {name}", at, f"{name} is {cell}, but is sorted as text; {advice}")


def _booleans(file: InputFile, name: str, values: Payload) -> Column:
    first = np.where(values.sizes > 0, file.data.take(values.starts), _NULL)
    if len(others := np.flatnonzero(~np.isin(first, (_TRUE, _FALSE, _NULL)))):
        at, cell = text.cell_at(values, int(others[0]))
        advice = f"jsonl:types={name}:string reads the field as text"
        raise file.line_error(at, f"{name} is {cell}, which is neither true nor false; {advice}")
    flags = columns.as_arrow((first == _TRUE).view(np.uint8)).cast("bool")
    return _with_nulls(flags, first != _NULL)


def _with_nulls(array: Any, valid: Array) -> Column:
    import pyarrow as pa

    if valid.all():
        return array
    bits = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [bits, *array.buffers()[1:]])
