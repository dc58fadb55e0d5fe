"""Results as other tools expect them: values between tabs, without a header or quotes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    Fields,
    FileSplit,
    InputFile,
    Payload,
    Records,
    Sample,
    columns,
    kernel,
    text,
)
from papar_flows.api.text import NEWLINE, SPACE, TAB
from papar_operators.formats.delimited import NEXT, PROBLEM, Delimited, Scan, joined
from papar_operators.sniffing import sniff
from papar_operators.sniffing.declared_head import TabbedHead

_DTYPES = {"integer": np.dtype(np.int64), "float": np.dtype(np.float64)}


class Rows(Delimited):
    """The fields are those in the manifest beside the file, or else strings: ``column1`` and so on.

    A line feed in a value is written as ``\\n``, and a tab as ``\\t`` except in the last value.
    """

    names: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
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
        return replace(self, names=tuple(fields), types=tuple(fields.values()))

    def fields(self) -> Fields:
        return dict(zip(self.names, self.types, strict=True))

    def missing_end(self, data: Array) -> bytes:
        return b"\n" if len(data) and data[-1] != NEWLINE else b""

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        return text.split_after(file, 0, size)

    def scan(self, file: InputFile, at: int, stop: int, into: Scan) -> int:
        outputs = (into.slots, into.starts, into.sizes, into.capacity, into.state)
        count = _scan(file.data, at, stop, *outputs)
        if into.state[PROBLEM]:
            at = int(into.state[NEXT])
            line = text.shown(file.bytes(at, file.find(b"\n", at)))
            raise file.line_error(at, f"{line} has fewer than {len(self.names)} values")
        return count

    def convert(self, file: InputFile, name: str, values: Payload) -> Column:
        if dtype := _DTYPES.get(self.fields()[name]):
            return text.numbers(file, name, values, dtype, missing=[""])
        strings = text.strings(values)
        is_number = self.fields()[name] == "id" and isinstance(strings, np.ndarray)
        return np.asarray(strings) if is_number else strings

    def encode(self, records: Records, fields: Fields) -> Array:
        last = len(fields) - 1
        values = [_cells(records.columns[name], i == last) for i, name in enumerate(fields)]
        return joined(values, [*"\t" * last, "\n"])


def _manifest_fields(sample: Sample) -> dict[str, str]:
    manifest = sample.manifest or {}
    return dict(manifest["fields"]) if manifest.get("format") == "rows" else {}


def _cells(column: Column, last: bool) -> Any:
    cells = columns.as_text(column)
    if isinstance(column, np.ndarray):
        return cells
    import pyarrow.compute as pc

    cells = cells.fill_null(b"") if cells.null_count else cells
    offsets, data = columns.text_buffers(cells)
    if data[offsets[0] : offsets[-1]].min(initial=SPACE) <= NEWLINE:
        for mark, escape in [("\n", "\\n"), ("\t", "\\t")][: 2 - last]:
            cells = pc.replace_substring(cells, mark, escape)
    return cells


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
