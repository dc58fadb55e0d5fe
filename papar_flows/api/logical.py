"""Arrow's logical types, which a field has as ``other``: how their values compare, and their text.

Like ``api.internal``, this is for the engine and the bundled plugins, and promises nothing.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.kernels.kernel import Array

NANOSECONDS = 10**9
"""In a second."""
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": NANOSECONDS}


class Nested(str):
    """The field type ``other``, of values that are made of several. It is known while planning."""

    noun: str
    is_orderable: bool

    @classmethod
    def of(cls, arrow_type: Any) -> Self:
        """For a list, a map or a struct."""
        import pyarrow as pa

        kind, stored = cls("other"), storage_type(arrow_type)
        kind.is_orderable = _is_orderable(stored)
        kind.noun = "a map" if pa.types.is_map(stored) else "a list"
        if pa.types.is_struct(stored):
            kind.noun = "a struct" if kind.is_orderable else "a struct that holds a list or a map"
        return kind


class Counted(str):
    """The field type of values such as durations, whose text is a bare count."""

    unit: str

    @classmethod
    def of(cls, kind: str, unit: str) -> Self:
        """The type ``kind``, counted in ``unit``."""
        counted = cls(kind)
        counted.unit = unit
        return counted


class Member(NamedTuple):
    """A value within a column of structs."""

    column: str
    path: tuple[int, ...]
    type: Any

    def of(self, structs: Any) -> Any:
        """Its values in that column. It is null where any struct around it is."""
        for place in self.path:
            structs = structs.flatten()[place]
        return structs if structs.type == self.type else self.type.wrap_array(structs)


class Untyped(str):
    """The field type ``string``, where the input has no record to show another."""


def require_keys(keys: Iterable[str], fields: Mapping[str, str], ordered: bool = True) -> None:
    """Raise unless the keys' values have an order; or if not ``ordered``, a number or a text."""
    for key in keys:
        if isinstance(kind := fields.get(key), Nested) and not (ordered and kind.is_orderable):
            raise ConfigError(f'the field "{key}" is {kind.noun}, which cannot be a key here')


def named(name: str) -> Any:
    """The Arrow type of this name; a ``ValueError`` if there is none. Without nesting, that is its ``str``."""
    import pyarrow as pa

    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pa.timestamp(*zoned.groups())
    if decimal := re.fullmatch(r"(decimal\d+)\((\d+), (\d+)\)", name):
        return getattr(pa, decimal[1])(int(decimal[2]), int(decimal[3]))
    return pa.type_for_alias(name)


def storage_type(arrow_type: Any) -> Any:
    """What an extension type is stored as; any other type itself."""
    return getattr(arrow_type, "storage_type", arrow_type)


def storage(array: Any) -> Any:
    """The same for an array."""
    return getattr(array, "storage", array)


def is_nested(arrow_type: Any) -> bool:
    """Whether a value is made of several."""
    return bool(storage_type(arrow_type).num_fields) and not is_wide_timestamp(arrow_type)


def members(types: Mapping[str, Any]) -> dict[str, Member]:
    """What lies within the structs among some columns, at any depth, by names such as ``user.id``.

    A name that a column has, or that two members would have, is left out.
    """
    import pyarrow as pa

    def within(name: str, outer: Member) -> Iterator[tuple[str, Member]]:
        if is_nested(outer.type) and pa.types.is_struct(outer.type):
            for place, each in enumerate(outer.type):
                member = Member(outer.column, (*outer.path, place), each.type)
                yield (dotted := f"{name}.{each.name}"), member
                yield from within(dotted, member)

    found = [pair for name, kind in types.items() for pair in within(name, Member(name, (), kind))]
    counts = Counter(name for name, _ in found)
    return {name: member for name, member in found if counts[name] == 1 and name not in types}


@cache
def wide_timestamp() -> Any:
    """The type of timestamps with nanoseconds in any year. Arrow's own end in 1677 and 2262."""
    import pyarrow as pa

    return pa.struct([("#seconds", pa.int64()), ("#nanoseconds", pa.int64())])


def is_wide_timestamp(arrow_type: Any) -> bool:
    """Whether this is that type."""
    return bool(arrow_type.num_fields == 2 and arrow_type == wide_timestamp())


def wide_timestamps(seconds: Array, nanoseconds: Array, nulls_of: Any) -> Any:
    """Seconds since 1970 and their nanoseconds as an array, with the nulls of another."""
    import pyarrow as pa

    parts = [from_values(pa.int64(), part) for part in (seconds, nanoseconds)]
    mask = nulls_of.is_null() if nulls_of.null_count else None
    return pa.StructArray.from_arrays(parts, fields=list(wide_timestamp()), mask=mask)


def timestamp_parts(array: Any) -> tuple[Array, Array]:
    """The seconds and nanoseconds of timestamps, wide or Arrow's. A null's are arbitrary."""
    if is_wide_timestamp(array.type):
        return values_of(array.field(0), np.int64), values_of(array.field(1), np.int64)
    per_second = _PER_SECOND[array.type.unit]
    seconds, rest = np.divmod(values_of(array, np.int64), per_second)
    return seconds, rest * (NANOSECONDS // per_second)


def widen_timestamps(array: Any) -> Any:
    """Arrow's timestamps as wide ones."""
    return wide_timestamps(*timestamp_parts(array), array)


def narrow_timestamps(array: Any, field: str) -> Any:
    """Wide timestamps as Arrow's ``timestamp[ns]``, if they fit."""
    import pyarrow as pa

    seconds, nanoseconds = timestamp_parts(array.drop_null())
    if ((seconds * NANOSECONDS + nanoseconds) // NANOSECONDS != seconds).any():
        raise InputError(
            f'the field "{field}" has a time before 1677 or after 2262, which does not fit '
            "timestamp[ns]; Records.column has its seconds and nanoseconds"
        )
    seconds, nanoseconds = timestamp_parts(array)
    return from_values(pa.timestamp("ns"), seconds * NANOSECONDS + nanoseconds, array)


def values_of(array: Any, dtype: Any) -> Array:
    """The values of an array of fixed width, without a copy. A null's is arbitrary."""
    first = array.offset * np.dtype(dtype).itemsize if len(array) else 0
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), first)


def from_values(arrow_type: Any, values: Array, nulls_of: Any = None) -> Any:
    """The reverse, with the nulls of another array."""
    import pyarrow as pa

    validity = nulls_of.is_valid().buffers()[1] if nulls_of and nulls_of.null_count else None
    data = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    return pa.Array.from_buffers(arrow_type, len(values), [validity, data])


def comparable(array: Any) -> Iterator[Any]:
    """Arrays that Arrow can sort and compare, and that order the values one after another."""
    import pyarrow as pa

    array = storage(array)
    if pa.types.is_struct(array.type):
        for member in array.flatten():
            yield from comparable(member)
    elif pa.types.is_float16(array.type):
        yield array.cast(pa.float32())
    elif pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        yield array.cast(pa.decimal128(array.type.precision, array.type.scale))
    else:
        yield array


def as_text(array: Any) -> Any:
    """Values that are no strings as Arrow's strings, or as its bytes."""
    import pyarrow as pa

    if is_wide_timestamp(array.type):
        return _timestamp_text(array)
    if getattr(array.type, "extension_name", None) == "arrow.uuid":
        return _uuid_text(array.storage)
    array = storage(array)
    if "binary" in str(array.type) and not array.type.num_fields:
        return array
    return array.cast(pa.large_string())


def _timestamp_text(array: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    seconds, nanoseconds = timestamp_parts(array)
    whole = from_values(pa.timestamp("s"), seconds, array).cast(pa.string())
    fraction = pc.ascii_lpad(from_values(pa.int64(), nanoseconds).cast(pa.string()), 9, "0")
    return pc.binary_join_element_wise(whole, fraction, ".")


def _uuid_text(array: Any) -> Any:
    import pyarrow as pa

    digits = np.frombuffer(values_of(array, "V16").tobytes().hex().encode(), np.uint8)
    spelled = np.insert(digits.reshape(-1, 32), [8, 12, 16, 20], ord("-"), axis=1)
    return from_values(pa.binary(36), spelled, array)


def _is_orderable(arrow_type: Any) -> bool:
    import pyarrow as pa

    stored = storage_type(arrow_type)
    if pa.types.is_struct(stored):
        return all(_is_orderable(member.type) for member in stored)
    return not stored.num_fields


def float_words(values: Array) -> Array:
    """The bits of each as a double. The two zeros have the same, and so have all NaNs."""
    return np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
