"""What keys and values can be, and how they go between records and a kernel's arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from papar_flows.api import Array, Column, ConfigError, InputError, Records, columns
from papar_flows.api.internal import frozen

Bytes: TypeAlias = Annotated[Array, bytes]
"""Annotates a parameter of ``map`` as a string, which is an array of bytes."""
Integers: TypeAlias = Annotated[Array, int]
"""Annotates one as a vector of integers."""
Floats: TypeAlias = Annotated[Array, float]
"""Annotates one as a vector of floats."""

DTYPES = {int: "i8", float: "f8", bytes: "S"}
TYPE_NAMES = {"i8": "integer", "f8": "float", "S": "string"}

Allocate = Callable[[int, Any], Array]


@frozen
class Vector:
    """A fixed number of ``int`` or ``float``. In records it is the fields ``NAME.0``, ``NAME.1`` and so on."""

    item: type
    width: int


Kinds: TypeAlias = Mapping[str, "type | Vector"]


class Strings(NamedTuple):
    """Byte strings that lie in ``data``."""

    starts: Array
    ends: Array
    data: Array

    @classmethod
    def at(cls, offsets: Array, data: Array) -> "Strings":
        """Strings that follow each other."""
        return cls(offsets[:-1], offsets[1:], data)

    def offsets(self) -> Array:
        """Where each starts and the last ends, for strings that follow each other."""
        return np.concatenate([self.starts[:1] if len(self.starts) else [0], self.ends])


Values: TypeAlias = "Array | Strings"


@frozen
class Slot:
    """A key, a value or a parameter of ``map``, and the fields that hold it."""

    name: str
    dtype: str
    fields: tuple[str, ...]
    is_vector: bool = False

    @classmethod
    def each_of(cls, kinds: Kinds) -> tuple["Slot", ...]:
        """The slots that a program declares."""
        slots = []
        for name, kind in kinds.items():
            if isinstance(kind, Vector) and kind.item in (int, float) and kind.width > 0:
                fields = tuple(f"{name}.{i}" for i in range(kind.width))
                slots.append(cls(name, DTYPES[kind.item], fields, True))
            elif isinstance(kind, type) and kind in DTYPES:
                slots.append(cls(name, DTYPES[kind], (name,)))
            else:
                raise ConfigError(
                    f'"{name}" is {kind}, but must be int, float, bytes or a Vector of numbers'
                )
        if not slots:
            raise ConfigError("a pair needs a key at least")
        return tuple(slots)

    @property
    def is_bytes(self) -> bool:
        """Whether it is a string of any length."""
        return self.dtype == "S"

    def shape(self, count: int) -> tuple[int, ...]:
        """The shape of an array of ``count`` values."""
        return (count, len(self.fields)) if self.is_vector else (count,)

    def zeros(self, count: int) -> Values:
        """Zeros, or empty strings."""
        if self.is_bytes:
            return Strings.at(np.zeros(count + 1, np.int64), np.zeros(0, np.uint8))
        return np.zeros(self.shape(count), self.dtype)

    def values(self, pieces: Sequence[Records], allocate: Allocate = np.empty) -> Values:
        """This slot's values in flat batches, concatenated."""
        count, at = sum(map(len, pieces)), 0
        if self.is_bytes:
            return _joined(
                [self._text(piece.columns[self.fields[0]]) for piece in pieces], allocate
            )
        joined = allocate(count * len(self.fields), self.dtype).reshape(count, len(self.fields))
        for piece in pieces:
            numbers = [self._numbers(piece.columns[field], field) for field in self.fields]
            # In strips, so that the rows being filled stay in the cache.
            for first in range(0, len(piece), strip := max(1024, (1 << 14) // len(numbers))):
                rows = joined[at : at + len(piece)][first : first + strip]
                for i, column in enumerate(numbers):
                    rows[:, i] = column[first : first + strip]
            at += len(piece)
        return joined.reshape(self.shape(count))

    def from_bytes(self, offsets: Array, data: Array) -> Values:
        """The values whose bytes follow each other in ``data``."""
        if self.is_bytes:
            return Strings.at(offsets, data)
        return data.view(self.dtype).reshape(self.shape(len(offsets) - 1))

    def as_columns(self, values: Values) -> dict[str, Column]:
        """A copy of ``values``, for records."""
        if isinstance(values, Strings):
            return {self.name: columns.text_column(values.offsets(), values.data.copy())}
        matrix = values.reshape(len(values), len(self.fields))
        return {field: matrix[:, i].astype(self.dtype) for i, field in enumerate(self.fields)}

    def _text(self, column: Column) -> tuple[Array, Array]:
        strings = columns.as_text(column)
        return columns.text_buffers(strings.fill_null(b"") if strings.null_count else strings)

    def _numbers(self, column: Column, field: str) -> Array:
        numbers = columns.as_numbers(column, field)
        if self.dtype == "i8" and not np.can_cast(numbers.dtype, np.int64):
            with np.errstate(invalid="ignore"):
                wrong = numbers[numbers != numbers.astype(np.int64)]
            if len(wrong):
                raise InputError(f'the field "{field}" has {wrong[0]}, which is no 64-bit integer')
        return numbers


def records_of(slots: Sequence[Slot], values: Sequence[Values]) -> Records:
    """The pairs, copied into records."""
    named = (slot.as_columns(array) for slot, array in zip(slots, values, strict=True))
    return Records.of(
        {field: column for slot_columns in named for field, column in slot_columns.items()}
    )


def _joined(parts: list[tuple[Array, Array]], allocate: Allocate) -> Strings:
    offsets = allocate(sum(len(part_offsets) - 1 for part_offsets, _ in parts) + 1, np.int64)
    data = allocate(
        sum(int(part_offsets[-1] - part_offsets[0]) for part_offsets, _ in parts), np.uint8
    )
    offsets[0] = at = 0
    for part_offsets, text in parts:
        data[offsets[at] : offsets[at] + part_offsets[-1] - part_offsets[0]] = text[
            part_offsets[0] : part_offsets[-1]
        ]
        offsets[at : at + len(part_offsets)] = part_offsets - part_offsets[0] + offsets[at]
        at += len(part_offsets) - 1
    return Strings.at(offsets, data)
