"""What a Parquet file's columns are, and the types in which they travel between the ranks."""

import base64
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from papar_flows.api import Fields, columns, logical
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_footer import INT96_BYTES

INT96 = "INT96"
UNORDERED = (INT96, "Interval", "Geo", "Undefined")
"""How the names of the types begin for which Parquet defines no least and greatest value."""
_UNKNOWN_TO_ARROW = (*UNORDERED, "Enum", "BSON", "Time(")
# Writers, and releases of one writer, differ in these over the very same values.
_INTERCHANGEABLE = (INT96, "Enum", "Time(")
_EXTENSION_KEYS = (b"ARROW:extension:name", b"ARROW:extension:metadata")
_PERIODS = "pandas' periods since 1970"

_INT96 = np.dtype([("nanoseconds", "<i8"), ("day", "<i4")])
_DAY_SECONDS = 86_400
_JULIAN_1970 = 2_440_588


@dataclass(frozen=True, eq=False)
class Schema:
    """Arrow's schema, and for each leaf the Parquet type that Arrow's does not tell, if any."""

    arrow: Any
    leaf_types: tuple[str, ...]

    @classmethod
    def of(cls, file: Any) -> Self:
        """That of a ``ParquetFile``."""
        leaves = map(file.schema.column, range(file.metadata.num_columns))
        names = (INT96 if c.physical_type == INT96 else str(c.logical_type) for c in leaves)
        return cls(file.schema_arrow, tuple(n * n.startswith(_UNKNOWN_TO_ARROW) for n in names))

    @cached_property
    def leaves(self) -> dict[str, range]:
        """The numbers of each column's leaves."""
        ends = accumulate((len(nesting.leaves(field.type)) for field in self.arrow), initial=0)
        return {n: range(*pair) for n, pair in zip(self.arrow.names, pairwise(ends), strict=True)}

    @cached_property
    def travelling(self) -> dict[str, Any]:
        """Each column's type in a batch. It is the same for files that differ in nullability."""
        known: dict[Any, Any] = {}  # a wide table has few types
        kinds = {}
        for field, leaves in zip(self.arrow, self.leaves.values(), strict=True):
            # Arrow's equality overlooks the names of a list's items, so only flat types are shared.
            is_flat = pa.types.is_primitive(kind := field.type)
            key = (kind, self.leaf_types[leaves.start]) if is_flat else field.name
            if key not in known:
                known[key] = self._travelling(field)
            kinds[field.name] = known[key]
        return kinds

    @cached_property
    def fields(self) -> Fields:
        """The columns as a format's fields."""
        kinds = {kind: columns.field_type(kind) for kind in set(self.travelling.values())}
        fields = {name: kinds[kind] for name, kind in self.travelling.items()}
        periods = (field.name for field in self.arrow if _is_period(field))
        return fields | {name: logical.Counted.of(fields[name], _PERIODS) for name in periods}

    @cached_property
    def members(self) -> dict[str, logical.Member]:
        """What lies within its structs."""
        stored = logical.members({field.name: field.type for field in self.arrow})
        members = logical.members(self.travelling)
        for name in members.keys() & stored.keys():  # within a column, an extension is plain
            if getattr(stored[name].type, "storage_type", None) == members[name].type:
                members[name] = members[name]._replace(type=stored[name].type)
        return members

    def is_like(self, other: "Schema") -> bool:
        """Whether two files differ in no more than nullability and storage."""
        if self.leaf_types == other.leaf_types and self.arrow.equals(other.arrow, True):
            return True
        names = self.arrow.names
        return names == other.arrow.names and all(
            self.identity(n) == other.identity(n) for n in names
        )

    def own_types(self, name: str) -> tuple[str, ...]:
        """A column's ``leaf_types``."""
        return self.leaf_types[self.leaves[name].start : self.leaves[name].stop]

    def described(self, name: str) -> str:
        """A column's type, for a message."""
        return " ".join(filter(None, map(str, self.identity(name))))

    def identity(self, name: str) -> tuple[Any, ...]:
        """A column's Arrow type, and then any texts that say more."""
        field = self.arrow.field(name)
        metadata = field.metadata or {}
        extension = (metadata.get(key, b"").decode(errors="replace") for key in _EXTENSION_KEYS)
        binding = ("" if own.startswith(_INTERCHANGEABLE) else own for own in self.own_types(name))
        return nesting.nullable(field.type), *binding, *extension

    def _travelling(self, field: Any) -> Any:
        numbers = iter(self.leaves[field.name])

        def leaf(kind: Any) -> Any:
            return (
                logical.wide_timestamp() if self.leaf_types[next(numbers)] == INT96 else flat(kind)
            )

        kind = nesting.nullable(nesting.with_leaves(field.type, leaf, plain=True))
        if isinstance(field.type, pa.BaseExtensionType) and kind == field.type.storage_type:
            return field.type
        return pa.large_binary() if str(kind).endswith(("string", "binary")) else kind


def flat(leaf: Any) -> Any:
    """The type of a leaf's values, without a dictionary or views."""
    leaf = leaf.value_type if pa.types.is_dictionary(leaf) else leaf
    return {"string_view": pa.string(), "binary_view": pa.binary()}.get(str(leaf), leaf)


def serialised(arrow_schema: Any) -> str:
    """As a footer and a plan hold it."""
    return base64.b64encode(arrow_schema.serialize()).decode()


def deserialised(text: str | bytes) -> Any:
    """The reverse."""
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text))) if text else pa.schema([])


def from_int96(array: Any) -> Any:
    """Wide timestamps from INT96's bytes: nanoseconds into a day, and its Julian number."""
    stored = logical.values_of(array, _INT96)
    seconds, nanoseconds = np.divmod(stored["nanoseconds"], logical.NANOSECONDS)
    seconds += (stored["day"].astype(np.int64) - _JULIAN_1970) * _DAY_SECONDS
    return logical.wide_timestamps(seconds, nanoseconds, array)


def to_int96(array: Any) -> Any:
    """The reverse."""
    seconds, nanoseconds = logical.timestamp_parts(array)
    days, seconds = np.divmod(seconds, _DAY_SECONDS)
    stored = np.empty(len(array), _INT96)
    stored["nanoseconds"] = seconds * logical.NANOSECONDS + nanoseconds
    stored["day"] = days + _JULIAN_1970
    return logical.from_values(pa.binary(INT96_BYTES), stored, array)


def _is_period(field: Any) -> bool:
    """Arrow knows the type only in a process where pandas has registered it."""
    name = (field.metadata or {}).get(_EXTENSION_KEYS[0], b"").decode(errors="replace")
    return str(getattr(field.type, "extension_name", name)) == "pandas.period"
