"""Walks Arrow's nested types and arrays down to their leaves, which are Parquet's columns."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from papar_flows.api import columns, logical

_LISTS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}
_VIEWS = (pa.ListViewType, pa.LargeListViewType)


def members(kind: Any) -> list[Any]:
    """The fields that a type is made of; a leaf has none."""
    stored = logical.storage_type(kind)
    return [stored.field(i) for i in range(stored.num_fields)] if logical.is_nested(kind) else []


def with_members(kind: Any, fields: list[Any]) -> Any:
    """The same kind of nested type, of other fields. Of an extension type, that is its storage."""
    kind = logical.storage_type(kind)
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        key, item = fields[0].type
        return pa.map_(key.with_nullable(False), item, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return _LISTS[type(kind)](fields[0])


def leaves(kind: Any) -> list[Any]:
    """A type's leaves, in the order of Parquet's columns."""
    return [leaf for member in members(kind) for leaf in leaves(member.type)] or [kind]


def with_leaves(kind: Any, leaf: Callable[[Any], Any], plain: bool = False) -> Any:
    """The type with each leaf replaced, in order; if ``plain``, without list views and extensions."""
    if not (before := members(kind)):
        return leaf(logical.storage_type(kind) if plain else kind)
    after = [member.with_type(with_leaves(member.type, leaf, plain)) for member in before]
    if plain and isinstance(logical.storage_type(kind), _VIEWS):
        return pa.large_list(after[0])
    return kind if after == before and not plain else with_members(kind, after)


def nullable(kind: Any) -> Any:
    """The type in which whatever may be null can be."""
    before = members(kind)
    after = [pa.field(member.name, nullable(member.type)) for member in before]
    return kind if after == before else with_members(kind, after)


def united(one: Any, other: Any) -> Any:
    """A field that is nullable wherever either of two is."""
    before = members(one.type)
    after = [united(*pair) for pair in zip(before, members(other.type), strict=True)]
    kind = one.type if after == before else with_members(one.type, after)
    return one.with_type(kind).with_nullable(one.nullable or other.nullable)


def converted(array: Any, kind: Any, leaf: Callable[[Any, Any], Any]) -> Any:
    """The array as a type of the same shape. ``leaf(array, type)`` converts each leaf, in order."""
    array = logical.storage(array)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, converted(array, kind.storage_type, leaf))
    if not (fields := members(kind)):
        return leaf(array, kind)
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_struct(kind):
        parts = [converted(array.field(i), field.type, leaf) for i, field in enumerate(fields)]
        return pa.StructArray.from_arrays(parts, fields=fields, mask=nulls)
    if isinstance(array.type, _VIEWS):
        offsets = columns.offsets_of(columns.from_arrow(array.value_lengths().fill_null(0)))
        array = pa.LargeListArray.from_arrays(offsets, array.flatten(), mask=nulls)
    values = converted(array.values, fields[0].type, leaf)
    buffers = array.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(
        kind, len(array), buffers, array.null_count, array.offset, [values]
    )
