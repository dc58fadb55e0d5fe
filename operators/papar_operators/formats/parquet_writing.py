"""Writes a Parquet partition, in row groups that do not depend on how the ranks batched."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from papar_flows.api import OutputFile, Records, columns, footprint, logical
from papar_operators.formats import parquet_footer as footer
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_layout import Column, Layout
from papar_operators.formats.parquet_schema import flat, to_int96
from papar_operators.formats.parquet_strings import as_strings

_GROUP_BYTES = 32 << 20
_TRIAL_ROWS = 1 << 14


def write(file: OutputFile, batches: Iterable[Records], layout: Layout, group_rows: int) -> None:
    """A whole file. A row group ends at ``group_rows``, or with the row that fills 32 MiB."""
    sink, schema = _Sink(file), layout.stored_schema()
    typed = (Records.of({c.stored.name: _typed(b, c) for c in layout.columns}) for b in batches)

    def stored(pieces: list[Records]) -> Any:
        return pa.Table.from_arrays([_stored(pieces, c) for c in layout.columns], schema=schema)

    tables = map(stored, _row_groups(typed, group_rows))
    table = next(tables, None)
    options = {**layout.options, "use_dictionary": _dictionary_coded(table, layout)}
    with pq.ParquetWriter(pa.PythonFile(sink, mode="w"), schema, **options) as writer:
        while table is not None:
            writer.write_table(table, group_rows)
            del table  # before the next group is gathered
            table = next(tables, None)
        if layout.metadata:
            writer.add_key_value_metadata(layout.metadata)
        sink.held = bytearray()
    before, encoded = footer.split(sink.held)
    file.write(before + footer.framed(layout.corrected(encoded)))


def _dictionary_coded(first: Any, layout: Layout) -> bool | list[str]:
    """The leaves for which Arrow is to try a dictionary, judging by the first row group.

    For numbers that seldom recur, the attempt takes twice as long as all else, and saves nothing.
    """
    if first is None or len(first) < _TRIAL_ROWS:
        return True
    plain = {i for i, column in enumerate(first.columns) if _seldom_recurs(column.chunk(0))}
    owners = (i for i, column in enumerate(layout.columns) for _ in column.leaves)
    return [path for i, path in zip(owners, layout.leaf_paths, strict=True) if i not in plain]


def _seldom_recurs(array: Any) -> bool:
    if not pa.types.is_primitive(array.type) or array.type.bit_width not in (32, 64):
        return False
    trial = array[:_TRIAL_ROWS]
    trial = trial.drop_null() if trial.null_count else trial
    values = np.sort(logical.values_of(trial, f"u{array.type.byte_width}"))
    differs = np.concatenate([[True], values[1:] != values[:-1], [True]])
    return bool(3 * np.count_nonzero(differs[1:] & differs[:-1]) > _TRIAL_ROWS)


class _Sink:
    """Adapts an output file to Arrow's file protocol, and can hold its end back."""

    closed = False

    def __init__(self, file: OutputFile) -> None:
        self._file = file
        self.held: bytearray | None = None

    def write(self, data: Any) -> None:
        if self.held is None:
            self._file.write(data)
        else:
            self.held += data

    def close(self) -> None:
        """The engine closes the file."""


def _typed(batch: Records, column: Column) -> Any:
    name, kind = column.stored.name, column.travelling
    array = columns.as_arrow(batch.columns[name])
    if array.type == kind:
        return array
    if logical.is_wide_timestamp(kind) and pa.types.is_timestamp(array.type):
        return logical.widen_timestamps(array)
    return columns.cast(array, kind, name)


def _row_groups(batches: Iterable[Records], group_rows: int) -> Iterator[list[Records]]:
    pieces: list[Records] = []
    rows_left, bytes_left = group_rows, _GROUP_BYTES
    for batch in batches:
        size = sum(map(footprint.total_bytes, batch.columns.values()))
        if 0 < len(batch) < rows_left and size < bytes_left:
            pieces.append(batch)
            rows_left, bytes_left = rows_left - len(batch), bytes_left - size
            continue
        sizes = sum(map(footprint.row_bytes, batch.columns.values()))
        ends, start = columns.offsets_of(np.broadcast_to(sizes, len(batch))), 0
        while start < len(batch):
            filled = int(np.searchsorted(ends, ends[start] + bytes_left))
            stop = min(filled, start + rows_left, len(batch))
            pieces.append(batch if stop - start == len(batch) else batch.slice(start, stop))
            rows_left, bytes_left = (
                rows_left - (stop - start),
                bytes_left - int(ends[stop] - ends[start]),
            )
            if not rows_left or bytes_left <= 0:
                yield pieces
                pieces, rows_left, bytes_left = [], group_rows, _GROUP_BYTES
            start = stop
    if pieces:
        yield pieces


def _stored(pieces: list[Records], column: Column) -> Any:
    """One array, since Arrow begins new pages by the chunks that it is given."""
    name, leaves = column.stored.name, iter(column.leaves)

    def leaf(array: Any, kind: Any) -> Any:
        categories = next(leaves).categories
        if logical.is_wide_timestamp(array.type):
            return to_int96(array)
        if array.type != kind:
            cast = as_strings if columns.is_text(array) else columns.cast
            array = cast(array, flat(kind), name)
        return categories.encoded(array) if categories else array

    joined = pa.concat_arrays([piece.columns[name] for piece in pieces])
    return nesting.converted(joined, column.stored.type, leaf)
