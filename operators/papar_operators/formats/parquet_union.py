"""One schema for Parquet files whose columns differ, where it loses nothing."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import pyarrow as pa

from papar_flows.api import InputError, Records, columns, logical
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_schema import INT96, Schema, flat

File = tuple[str, Schema]
"""By its name."""


def united(files: Sequence[File]) -> Schema:
    """Every column, in the order in which they appear, with a type that holds all of its values."""
    names = dict.fromkeys(name for _, schema in files for name in schema.leaves)
    earlier: set[str] = set()
    for file, schema in files:
        if earlier and earlier.isdisjoint(schema.leaves):
            raise InputError(f"{file}: it has none of the columns of the files before it")
        earlier.update(schema.leaves)
    fields, leaf_types = zip(*(_column(name, files) for name in names), strict=True)
    arrow = pa.schema(fields, files[0][1].arrow.metadata)
    return Schema(arrow, tuple(kind for each in leaf_types for kind in each))


def conformed(batch: Records, names: Sequence[str], schema: Schema, file: str) -> Records:
    """A file's records with these columns of the united ``schema``."""

    def column(name: str) -> Any:
        kind = schema.travelling[name]
        array = columns.as_arrow(batch.columns[name]) if name in batch else pa.nulls(len(batch))
        if pa.types.is_null(array.type):
            return pa.nulls(len(batch), kind)
        if array.type != kind and logical.is_wide_timestamp(kind):
            return logical.widen_timestamps(array)
        try:
            return columns.from_arrow(array.cast(kind))
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
            cause = f'another file has the column "{name}" as {kind}, which does not hold this one'
            raise InputError(f"{file}: {cause}: {error}") from None

    return Records({name: column(name) for name in names}, len(batch))


def _column(name: str, files: Sequence[File]) -> tuple[Any, Sequence[str]]:
    having = [(file, schema) for file, schema in files if name in schema.leaves]
    typed = [f for f in having if not pa.types.is_null(f[1].arrow.field(name).type)] or having
    (first_file, first), *others = typed
    fields = [schema.arrow.field(name) for _, schema in typed]
    if all(schema.identity(name) == first.identity(name) for _, schema in others):
        field = reduce(nesting.united, fields)
        return field.with_nullable(field.nullable or len(typed) < len(files)), first.own_types(name)
    kind = _plain(fields[0].type)
    for (file, schema), field in zip(others, fields[1:], strict=True):
        if not (_can_change(first, name) and _can_change(schema, name)) or (
            (kind := _wider(kind, _plain(field.type))) is None
        ):
            raise InputError(
                f'{file}: the column "{name}" is {schema.described(name)}, '
                f"but in {first_file} it is {first.described(name)}"
            )
    is_int96 = any(INT96 in schema.own_types(name) for _, schema in typed)
    return pa.field(name, kind), [INT96 * is_int96] * len(nesting.leaves(kind))


def _can_change(schema: Schema, name: str) -> bool:
    """Whether Arrow's type says all about the column, so that Arrow can cast it."""
    kind, *marks = schema.identity(name)
    has_inner_int96 = logical.is_nested(kind) and INT96 in schema.own_types(name)
    return not (any(marks) or has_inner_int96 or isinstance(kind, pa.BaseExtensionType))


def _plain(kind: Any) -> Any:
    return nesting.nullable(nesting.with_leaves(kind, flat, plain=True))


def _wider(one: Any, other: Any) -> Any | None:
    try:
        schemas = [pa.schema([("column", kind)]) for kind in (one, other)]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None

    def decimals(each: Any) -> int:
        return sum(map(pa.types.is_decimal, nesting.leaves(each)))

    # A cast refuses to round an integer, but not a decimal.
    return kind if decimals(kind) >= max(decimals(one), decimals(other)) else None
