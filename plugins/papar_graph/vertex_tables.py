"""Files with a row of numbers for each vertex: NumPy's ``.npy``, or Parquet. Neither is loaded whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from papar_flows.api import Array, Column, Engine, InputError, columns, logical, suggest
from papar_graph.vertex_ids import UNKNOWN, Lookup, shown

_KEYS = ("vertex", "vertex_id", "node", "node_id", "id", "name")
_INDEX = "index"
_BATCH_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class VertexTable:
    """The row of the vertex number ``n`` is ``values[rows[n]]``."""

    values: Array
    rows: Array


def kind_of(path: str) -> str | None:
    """``npy`` or ``parquet``, if it is either. A folder is Parquet's."""
    if os.path.isdir(path):
        return "parquet"
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: this is a pipe or a device; save the data to a file first")
    with _named(path), open(path, "rb") as file:
        return {b"\x93NUM": "npy", b"PAR1": "parquet"}.get(file.read(4))


def require_table(path: str) -> None:
    """Raise unless it is either."""
    if not kind_of(path):
        raise InputError(f"{path}: this is neither NumPy's .npy nor Parquet")


def read_table(
    engine: Engine, path: str, key: str, ids: Column, wanted: Array, is_partial: bool = False
) -> VertexTable:
    """The rows of at least the ``wanted`` vertices. Those that Parquet lacks are zeros if ``is_partial``."""
    with _named(path):
        if kind_of(path) == "npy":
            table = _by_id(path, ids)
            if unknown := len(table.values) - len(ids):
                engine.warn(of_unknown(path, unknown))
            return table
        return _by_key(engine, path, key, ids, wanted, is_partial)


def mark_once(path: str, ids: Column, numbers: Array, seen: Array) -> None:
    """Note in ``seen`` that a file has these vertices. Raise if it has one twice."""
    ordered = np.sort(numbers)
    for twice in (*ordered[seen[ordered]][:1], *ordered[1:][ordered[1:] == ordered[:-1]][:1]):
        raise InputError(f"{path}: the vertex {shown(ids, twice)} is there twice")
    seen[ordered] = True


def of_unknown(path: str, count: int) -> str:
    """A warning of a file's vertices that no edge has."""
    return f"{path}: some of its vertices are not in the graph; left out: {count:,}"


@contextmanager
def _named(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError) as error:  # Arrow's are among these
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(f"{path}: {cause}") from None


def _by_id(path: str, ids: Column) -> VertexTable:
    values = np.load(path, mmap_mode="r")
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise InputError(f"{path}: this is no array of numbers, but of {values.dtype}")
    rule = "each vertex has the row of its id, counted from 0"
    if not isinstance(ids, np.ndarray) or ids[0] < 0:
        first = shown(ids, 0)
        raise InputError(f"{path}: {rule}, but one is {first}; give Parquet with a column of ids")
    if int(ids[-1]) >= len(values):
        raise InputError(
            f"{path}: {rule}, but there are {len(values):,} rows, and a vertex {ids[-1]}; "
            "if the ids begin at 1, as in Matrix Market, put a row before the first"
        )
    return VertexTable(np.asarray(values), np.asarray(ids, np.int64))


def _by_key(
    engine: Engine, path: str, key: str, ids: Column, wanted: Array, is_partial: bool
) -> VertexTable:
    rows = np.cumsum(wanted) - 1
    lookup, seen, unknown, values = Lookup(ids), np.zeros(len(ids), bool), 0, None
    with_gaps = 0
    for keys, block in _blocks(path, key):
        if values is None:
            shape = (int(wanted.sum()), block.shape[1])
            values = engine.zeros(shape[0] * shape[1], block.dtype).reshape(shape)
        if block.shape[1] != values.shape[1]:
            raise InputError(
                f"{path}: its rows have {values.shape[1]} and {block.shape[1]} numbers"
            )
        numbers = lookup.numbers(keys)
        known = np.flatnonzero(numbers != UNKNOWN)
        mark_once(path, ids, numbers[known], seen)
        unknown += len(numbers) - len(known)
        kept = known[wanted[numbers[known]]]
        values[rows[numbers[kept]]] = block[kept]
        if block.dtype.kind == "f":
            with_gaps += int(np.isnan(block[known]).any(axis=1).sum())
    if values is None or not (seen.any() if is_partial else seen.all()):
        lacking, first = len(ids) - int(seen.sum()), shown(ids, int(seen.argmin()))
        raise InputError(
            f"{path}: there is no row for the vertex {first}; without one: {lacking:,}"
        )
    if unknown:
        engine.warn(of_unknown(path, unknown))
    if with_gaps:
        engine.warn(f"{path}: a null or NaN is kept as NaN; vertices with one: {with_gaps:,}")
    return VertexTable(values, rows)


def _blocks(path: str, stated: str) -> Iterator[tuple[Column, Array]]:
    """Keys, with the other columns side by side."""
    import pyarrow.parquet as pq

    dataset = pq.ParquetDataset(path, partitioning=None)
    key, counted = _key_of(path, dataset.schema, stated), 0
    others = [n for n in dataset.schema.names if n != key and not n.startswith("__index_level_")]
    if not others:
        raise InputError(f'{path}: there is no column but "{key}"')
    dtype = np.result_type(*(_dtype(path, dataset.schema.field(name)) for name in others))
    for name in dataset.files:
        with pq.ParquetFile(name, pre_buffer=False, buffer_size=1 << 16) as file:
            if not file.schema_arrow.equals(dataset.schema):
                raise InputError(f"{name}: its columns are not those of the first file")
            if isinstance(key, range) and counted:
                raise InputError(
                    f"{path}: rows of several files need a column of vertices; give --key"
                )
            groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
            count = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
            rows = max(1, _BATCH_BYTES * file.metadata.num_rows // max(1, 8 * count))
            for batch in file.iter_batches(rows, use_threads=False):
                if isinstance(key, range):
                    keys = key.start + key.step * np.arange(
                        counted, counted := counted + len(batch)
                    )
                else:
                    keys = columns.from_arrow(batch[key])
                if getattr(keys, "null_count", 0) or columns.type_of(keys) in ("float", "other"):
                    raise InputError(f'{name}: "{key}" must have an integer or a name in every row')
                yield keys, np.hstack([_numbers(name, n, batch[n]) for n in others], dtype=dtype)


def _key_of(path: str, schema: Any, stated: str) -> str | range:
    """A column's name; or the rows' ids, which go on beyond the range's end."""
    import pyarrow as pa

    names, indexes = schema.names, (schema.pandas_metadata or {}).get("index_columns", ())
    about: Any = indexes[0] if len(indexes) == 1 else {"start": 0, "step": 1, "name": None}
    is_named = not about.startswith("__") if isinstance(about, str) else bool(about["name"])
    index = about if isinstance(about, str) else range(about["start"], 0, about["step"])
    if stated:
        if stated not in (*names, _INDEX):
            raise InputError(f'{path}: there is no column "{stated}"{suggest(stated, names)}')
        return stated if stated in names else index
    by_case = {name.lower(): name for name in names}
    for usual in () if is_named else (by_case[name] for name in _KEYS if name in by_case):
        return str(usual)
    plain = (
        f
        for f in schema
        if not (is_named or f.name == index or logical.storage_type(f.type).num_fields)
    )
    able = [f for f in plain if not (pa.types.is_floating(f.type) or pa.types.is_boolean(f.type))]
    if len(texts := [f.name for f in able if "string" in str(f.type)]) == 1:
        return str(texts[0])
    if able:
        raise InputError(
            f'{path}: "{able[0].name}" may have the vertices, or numbers for them; give --key with '
            f"the vertices' column, or --key {_INDEX} for pandas' index or the row's number"
        )
    return index


def _dtype(path: str, field: Any) -> Any:
    import pyarrow as pa

    kind = logical.storage_type(field.type)
    kind = kind.value_type if "list" in str(kind).partition("<")[0] else kind
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InputError(
            f'{path}: the column "{field.name}" is {field.type}, which is no number or list of them; '
            "if it has the vertices, name it with --key"
        )
    return pa.array([], kind).to_numpy(False).dtype


def _numbers(path: str, name: str, column: Any) -> Array:
    """With a row for each value. A null among floats is NaN."""
    import pyarrow as pa

    values = column = logical.storage(column)
    if column.type.num_fields:
        lengths, values = column.value_lengths(), column.flatten()
        if lengths.null_count or len(lengths.unique()) > 1:
            raise InputError(f'{path}: the lists in "{name}" must all be there, and of one length')
    if values.null_count and not pa.types.is_floating(values.type):
        raise InputError(f'{path}: the column "{name}" has a null, which only floats may have')
    return np.asarray(values.to_numpy(False)).reshape(len(column), -1)
