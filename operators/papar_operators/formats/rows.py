"""Results as other tools expect them: values between tabs, without a header or quotes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    FileSplit,
    Format,
    InputFile,
    Partition,
    Payload,
    Records,
    Sample,
    columns,
    kernel,
    logical,
    text,
)
from papar_flows.api.text import NEWLINE, SPACE, TAB
from papar_operators.formats.delimited import NEXT, PROBLEM, Delimited, Scan, joined
from papar_operators.sniffing import sniff
from papar_operators.sniffing.declared_head import TabbedHead

_DTYPES = {"integer": np.dtype(np.int64), "float": np.dtype(np.float64)}
_BACKSLASH, _LETTER_N, _LETTER_T = b"\\nt"
_ESCAPES, _DOUBLED = "escapes", "doubled_backslashes"


class Rows(Delimited):
    """The fields are those in the manifest beside the file, or else strings: ``column1`` and so on.

    A line feed in a value is written as ``\\n``, and a tab as ``\\t`` except in the last value.
    """

    names: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    escapes: bool = False
    """Whether a backslash that would read as an escape is doubled, so that escapes can be undone.

    That is so in an output that needs an escape anywhere. In any other, values stand as they are.
    """
    doubles_backslashes: bool = False
    """Whether the input has any that are doubled."""
    label: ClassVar[str] = "rows"
    has_signature: ClassVar[bool] = True
    open_fields: ClassVar[bool] = True

    def extension(self) -> str:
        return "tsv"

    def recognises(self, sample: Sample) -> bool:
        return bool(_manifest_fields(sample))

    def inspect(self, sample: Sample) -> Self:
        width = len(sniff(TabbedHead(sample.head)).first_record)
        fields = _manifest_fields(sample) or {f"column{i + 1}": "string" for i in range(width)}
        manifest = sample.manifest if sample.manifest and self.recognises(sample) else {}
        notes: Mapping[str, Any] = next(iter(manifest.get("partitions", ())), {})
        return replace(
            self,
            names=tuple(fields),
            types=tuple(fields.values()),
            escapes=_ESCAPES in notes,
            doubles_backslashes=bool(notes.get(_DOUBLED)),
        )

    def fields(self) -> Fields:
        return dict(zip(self.names, self.types, strict=True))

    def missing_end(self, data: Array) -> bytes:
        return b"\n" if len(data) and data[-1] != NEWLINE else b""

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        return text.split_after(file, 0, size)

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int:
        return text.start_after(file, at)

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        outputs = (into.slots, into.starts, into.sizes, into.capacity, into.state)
        count = _scan(file.data, at, stop, *outputs)
        if into.state[PROBLEM]:
            at = int(into.state[NEXT])
            line = text.shown(file.bytes(at, file.find(b"\n", at)))
            raise file.line_error(at, f"{line} has fewer than {len(self.names)} values")
        return count

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        if dtype := _DTYPES.get(self._types[name]):
            return text.numbers(file, name, values, dtype, missing=[""])
        strings = text.strings(values)
        if isinstance(strings, np.ndarray):
            return np.asarray(strings) if self._types[name] == "id" else strings
        return _unescaped(strings) if self.escapes else strings

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        for name, kind in fields.items():
            if isinstance(kind, logical.Nested):
                raise ConfigError(f'the field "{name}" is {kind.noun}, which {self} cannot hold')
        return super().needs(source, fields, verbatim)

    def encode(self, records: Records, fields: Fields) -> Array:
        values = [
            _cells(records.columns[name], tabs, self.escapes)
            for name, tabs in _escapes_tabs(fields).items()
        ]
        return joined(values, [*"\t" * (len(fields) - 1), "\n"])

    def survey(
        self, engine: Engine, data: Dataset, fields: Fields, verbatim: bool
    ) -> dict[str, Any]:
        if verbatim:
            escapes, doubled = self.escapes, self.doubles_backslashes
        else:
            found = np.zeros(2, np.uint8)
            for batch, (name, tabs) in product(data.batches, _escapes_tabs(fields).items()):
                if not isinstance(column := batch.columns[name], np.ndarray):
                    _find_marks(*columns.text_buffers(_text(column)), tabs, found)
            escapes, doubled = engine.allreduce(found, np.maximum).astype(bool).tolist()
        return {_ESCAPES: True, _DOUBLED: doubled} if escapes else {}

    def surveys_records(self, verbatim: bool) -> bool:
        return not verbatim or type(self).survey is not Rows.survey

    def write(self, partition: Partition) -> None:
        super(Rows, replace(self, escapes=_ESCAPES in partition.notes)).write(partition)

    def reads_payload_once(self, source: Format) -> bool:
        return type(self) is Rows  # a subclass may write in its own way

    def format_version(self, verbatim: bool, partitions: Sequence[Mapping[str, Any]]) -> int:
        return 2 if any(partition.get(_DOUBLED) for partition in partitions) else 1

    @cached_property
    def _types(self) -> Fields:
        return self.fields()


def _manifest_fields(sample: Sample) -> dict[str, str]:
    manifest = sample.manifest or {}
    return dict(manifest["fields"]) if manifest.get("format") == "rows" else {}


def _escapes_tabs(fields: Fields) -> dict[str, bool]:
    return {name: place < len(fields) for place, name in enumerate(fields, 1)}


def _text(column: Column) -> Any:
    cells = columns.as_text(column)
    return cells.fill_null(b"") if cells.null_count else cells


def _cells(column: Column, tabs: bool, backslashes: bool) -> Any:
    cells = _text(column)
    if isinstance(column, np.ndarray):
        return cells
    offsets, data = columns.text_buffers(cells)
    used = data[offsets[0] : offsets[-1]]
    if used.min(initial=SPACE) > NEWLINE and not (backslashes and _BACKSLASH in used):
        return cells
    ends, escaped = np.zeros(len(offsets), np.int64), np.empty(2 * len(used), np.uint8)
    _escape(offsets, data, tabs, backslashes, ends, escaped)
    return columns.text_column(ends, escaped)


def _unescaped(strings: Column) -> Column:
    offsets, data = columns.text_buffers(strings)
    if _BACKSLASH not in data[offsets[0] : offsets[-1]]:
        return strings
    ends, plain = np.zeros(len(offsets), np.int64), np.empty(len(data), np.uint8)
    _unescape(offsets, data, ends, plain)
    return columns.text_column(ends, plain)


@kernel
def _find_marks(offsets: Array, data: Array, tabs: int, found: Array) -> None:
    """Set ``found[0]`` if a byte needs an escape, and ``found[1]`` if a backslash looks like one."""
    control, has_control, has_backslash = TAB if tabs else NEWLINE, False, False
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[len(offsets) - 1])):
        has_control |= (data[at] == NEWLINE) | (data[at] == control)
        has_backslash |= data[at] == _BACKSLASH
    found[0] |= has_control
    for i in range(1, len(offsets) * has_backslash):
        for at in range(offsets[i - 1] + 1, offsets[i]):
            if data[at - 1] == _BACKSLASH and _completes_escape(data[at], tabs):
                found[1] = 1


@kernel
def _completes_escape(byte: int, tabs: int) -> bool:
    """Whether a backslash before this byte, as it is written, would read as an escape."""
    is_control = byte == NEWLINE or (byte == TAB and tabs != 0)
    return is_control or byte == _LETTER_N or byte == _LETTER_T or byte == _BACKSLASH


@kernel
def _escape(
    offsets: Array, data: Array, tabs: int, backslashes: int, ends: Array, escaped: Array
) -> None:
    size = 0
    for i in range(1, len(offsets)):
        is_after_backslash = False
        for at in range(offsets[i - 1], offsets[i]):
            byte = data[at]
            is_control = byte == NEWLINE or (byte == TAB and tabs != 0)
            if is_after_backslash and _completes_escape(byte, tabs):
                escaped[size] = _BACKSLASH
                size += 1
            if is_control:
                escaped[size] = _BACKSLASH
                size += 1
                escaped[size] = _LETTER_N if byte == NEWLINE else _LETTER_T
            else:
                escaped[size] = byte
            size += 1
            is_after_backslash = byte == _BACKSLASH and backslashes != 0
        ends[i] = size


@kernel
def _unescape(offsets: Array, data: Array, ends: Array, plain: Array) -> None:
    size = 0
    for i in range(1, len(offsets)):
        at = offsets[i - 1]
        while at < offsets[i]:
            plain[size] = data[at]
            at += 1
            if plain[size] == _BACKSLASH and at < offsets[i]:
                if data[at] == _LETTER_N or data[at] == _LETTER_T:
                    plain[size] = NEWLINE if data[at] == _LETTER_N else TAB
                    at += 1
                elif data[at] == _BACKSLASH:
                    at += 1
            size += 1
        ends[i] = size


@kernel
def _scan(
    data: Array, at: int, stop: int,
    slots: Array, starts: Array, sizes: Array, capacity: int, state: Array,
) -> int:  # fmt: skip
    count = 0
    while at < stop and count < capacity:
        line_end = text.find_byte(data, at, len(data), NEWLINE)
        state[NEXT] = starts[count] = at
        sizes[count] = line_end + 1 - at
        for value in range(len(slots)):
            if at > line_end:
                state[PROBLEM] = 1
                return count
            end = text.find_byte(data, at, line_end, TAB) if value < len(slots) - 1 else line_end
            if slots[value]:
                starts[slots[value] * capacity + count] = at
                sizes[slots[value] * capacity + count] = end - at
            at = end + 1
        count += 1
    state[NEXT] = at
    return count
