"""Records of a fixed size, after a header that every partition repeats."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    Column,
    ConfigError,
    Fields,
    FileSplit,
    InputError,
    InputFile,
    Partition,
    Records,
    Value,
    columns,
)
from papar_operators.formats.described import Described


class Binary(Described):
    """Values follow each other without padding. A string is padded with NULs to its length."""

    suffix: str = "bin"

    def __post_init__(self) -> None:
        for value in self.layout.values:
            if value.dtype == "S":
                raise ConfigError(f'the string "{value.name}" needs a length, as in length="16"')
            if value.delimiter:
                raise ConfigError(f'binary records have no delimiters, but "{value.name}" has one')

    @cached_property
    def _record(self) -> np.dtype[Any]:
        order = ">" if self.layout.big_endian else "<"
        return np.dtype([(value.name, order + value.dtype) for value in self.layout.values])

    def header(self, file: InputFile) -> bytes:
        return file.bytes(0, self.layout.start_position)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        start, width = self.layout.start_position, self._record.itemsize
        if len(file) < start:
            raise InputError(
                f"{file.name}: byte {len(file)}: the file ends within its header of {start} bytes"
            )
        whole, extra = divmod(len(file) - start, width)
        if extra:
            raise InputError(
                f"{file.name}: byte {len(file) - extra}: the file ends in the middle of record "
                f"{whole + 1}, which has {extra} of its {width} bytes"
            )
        step = max(1, size // width) * width
        for at in range(start, len(file), step):
            yield FileSplit(at, min(at + step, len(file)), min(step, len(file) - at))

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int:
        return min(at + (first.start - at) % self._record.itemsize, len(file))

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        rows = file.data[split.start : split.stop].view(self._record)
        starts = np.arange(split.start, split.stop, self._record.itemsize)
        by_name = {START: starts, SIZE: np.full(len(rows), self._record.itemsize)}
        for name in set(fields) & set(self.fields()):
            values = rows[name]
            if values.dtype.kind == "S":
                by_name[name] = columns.fixed_as_text(values)
            else:
                by_name[name] = values.astype(values.dtype.newbyteorder("="))
        yield Records.of(by_name)

    def preamble(self, partition: Partition) -> bytes:
        size = self.layout.start_position
        inherited = isinstance(partition.source, Binary) and len(partition.header) == size
        return partition.header if inherited else bytes(size)

    def encode(self, records: Records, fields: Fields) -> Array:
        rows = np.empty(len(records), self._record)
        for value in self.layout.values:
            rows[value.name] = _lossless_cast(records.columns[value.name], value)
        return rows.view(np.uint8)


def _lossless_cast(column: Column, value: Value) -> Array:
    """The column in the value's type, if nothing is lost that way."""
    dtype = np.dtype(value.dtype)
    if dtype.kind == "S":
        longest = np.diff(columns.text_buffers(column)[0]).max()
        if longest > dtype.itemsize:
            raise InputError(f'a "{value.name}" has {longest} bytes, but {dtype.itemsize} fit')
        return columns.text_as_fixed(column, dtype.itemsize)
    numbers = columns.as_numbers(column, value.name)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = numbers.astype(dtype)
    if dtype.kind != "f" and (lost := np.flatnonzero(converted != numbers)).size:
        raise InputError(
            f'"{value.name}" is {numbers[lost[0]]} in a record, which is no {dtype.name}'
        )
    return converted
