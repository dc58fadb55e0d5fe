"""Writes a Parquet partition, in row groups that do not depend on how the ranks batched."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from papar_flows.api import OutputFile, Records, columns, logical
from papar_operators.formats import parquet_footer as footer
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_layout import Column, Layout
from papar_operators.formats.parquet_schema import flat, to_int96
from papar_operators.formats.parquet_strings import as_strings

_GROUP_BYTES = 32 << 20


def write(file: OutputFile, batches: Iterable[Records], layout: Layout, group_rows: int) -> None:
    """A whole file. A row group ends at ``group_rows``, or with the row that fills 32 MiB."""
    sink, schema = _Sink(file), layout.stored_schema()
    typed = (Records.of({c.stored.name: _typed(b, c) for c in layout.columns}) for b in batches)
    with pq.ParquetWriter(pa.PythonFile(sink, mode="w"), schema, **layout.options) as writer:
        for pieces in _row_groups(typed, group_rows):
            arrays = [_stored(pieces, column) for column in layout.columns]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema), group_rows)
            del arrays, pieces  # before the next group is gathered
        if layout.metadata:
            writer.add_key_value_metadata(layout.metadata)
        sink.held = bytearray()
    before, encoded = footer.split(sink.held)
    file.write(before + footer.framed(layout.corrected(encoded)))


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
        sizes = sum(map(nesting.row_bytes, batch.columns.values()))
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
