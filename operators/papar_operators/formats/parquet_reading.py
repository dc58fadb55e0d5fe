"""Reads Parquet's row groups in batches of a bounded size, however well they are compressed."""

import io
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from papar_flows.api import InputError, InputFile, Records, Sample, columns, footprint, logical
from papar_flows.api.internal import frozen
from papar_operators.formats import parquet_footer as footer
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_schema import INT96, Schema, from_int96

_BATCH_BYTES = 4 << 20
_LEAST_ROW_BYTES = 64
_TRIAL_ROWS = 64
# Arrow takes some 11 kB for each column that it has open.
_MOST_READERS = 1000
_SHORT_GROUP_BATCHES = 4
_BUFFERS_BYTES = 16 << 20
_PAGE_HEADER_BYTES = 64
_LONGEST_FOOTER_MIB = 64
# What an earlier release wrapped whole files in, for --compress.
_WRAPPERS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}


@dataclass(frozen=True, eq=False)
class Footer:
    """What a file says of itself."""

    metadata: Any
    schema: Schema
    encoded: bytes

    @cached_property
    def readable(self) -> Any:
        """The metadata by which Arrow reads INT96 as bytes."""
        leaves = [leaf for leaf, name in enumerate(self.schema.leaf_types) if name == INT96]
        if not leaves:
            return self.metadata
        edited = footer.framed(footer.int96_as_bytes(self.encoded, leaves))
        return pq.read_metadata(pa.BufferReader(footer.MAGIC + edited))

    def row_groups(self) -> list[Any]:
        """Their metadata."""
        return [self.metadata.row_group(i) for i in range(self.metadata.num_row_groups)]


@frozen
class Chunk:
    """A leaf's values in a row group."""

    is_coded: bool
    """Whether all are strings that are stored as codes into a dictionary."""
    bytes: int
    """About what they take when they are read, with those strings still as codes."""
    shares_prefixes: bool = False
    """Whether they may take any multiple of that."""


# A file's row groups are read one after another, and its footer grows with their number.
_latest: WeakKeyDictionary[InputFile, Footer] = WeakKeyDictionary()


def footer_of(file: InputFile) -> Footer:
    """An input file's footer."""
    if file not in _latest:
        with _checked(file.name), pq.ParquetFile(file.path) as opened:
            _latest.clear()
            _latest[file] = Footer(opened.metadata, Schema.of(opened), footer.split(file.data)[1])
    return _latest[file]


def forget_footers() -> None:
    """Free what ``footer_of`` keeps, which is much for a wide table."""
    _latest.clear()


def schema_of(sample: Sample) -> Schema:
    """The schema of the file that a sample is from."""
    with sample.open() as stored, _checked(str(sample.path)):
        wrapper = _WRAPPERS.get(stored.read(2))
        stored.seek(0)
        with pq.ParquetFile(_unpacked_end(stored, wrapper) if wrapper else stored) as opened:
            return Schema.of(opened)


def read(
    file: InputFile,
    group: int,
    leaves_of: Mapping[str, range],
    fields: Mapping[str, Any],
    size: int = 0,
) -> Iterator[Records]:
    """A row group's records, with the columns ``fields`` in those travelling types.

    A batch has about ``size`` bytes, if that is more than usual.
    """
    size = max(size, _BATCH_BYTES)
    leaves = sorted(leaf for name in fields for leaf in leaves_of[name])
    with _checked(file.name):
        metadata = footer_of(file).metadata.row_group(group)
        chunks = _chunks(file, group, leaves)
        coded = [leaf for leaf, chunk in zip(leaves, chunks, strict=True) if chunk.is_coded]
        rows = _rows(sum(chunk.bytes for chunk in chunks), metadata.num_rows, size)
        if any(chunk.shares_prefixes for chunk in chunks):
            trial = next(batches(file, group, leaves, _TRIAL_ROWS, coded), None)
            rows = min(rows, _rows(trial.nbytes, len(trial), size)) if trial else rows
        stream = batches(file, group, leaves, rows, coded)
        if len(fields) > _MOST_READERS and 0 < metadata.num_rows <= _SHORT_GROUP_BATCHES * rows:
            by_field = sorted(list(leaves_of[name]) for name in fields)
            stream = _in_strips(file, group, by_field, coded)
        for batch in stream:
            for start, stop in _cuts(batch, size):
                named = zip(batch.schema.names, batch.columns, strict=True)
                yield Records(
                    {n: _column(a, start, stop, fields[n], file, n) for n, a in named},
                    stop - start,
                )


def batches(
    file: InputFile, group: int, leaves: Sequence[int], rows: int, coded: Sequence[int] = ()
) -> Iterator[Any]:
    """Some leaves of a row group as Arrow reads them; the ``coded`` ones as dictionaries."""
    buffer_size = min(1 << 20, max(1 << 12, _BUFFERS_BYTES // max(1, len(leaves))))
    with (
        _checked(file.name),
        pq.ParquetFile(
            file.path, metadata=footer_of(file).readable, read_dictionary=coded,
            buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True,
        ) as opened,
    ):  # fmt: skip
        # By number: by name, the column "a.b" would also be the member b of a struct a.
        yield from opened.reader.iter_batches(rows, [group], leaves, use_threads=False)


def _in_strips(
    file: InputFile, group: int, by_field: Sequence[Sequence[int]], coded: Sequence[int]
) -> Iterator[Any]:
    """A short, wide row group as one batch, read some columns at a time."""
    tables = []
    with pq.ParquetFile(
        file.path, metadata=footer_of(file).readable, read_dictionary=coded,
        pre_buffer=False, page_checksum_verification=True,
    ) as opened:  # fmt: skip
        for first in range(0, len(by_field), _MOST_READERS):
            leaves = [leaf for field in by_field[first : first + _MOST_READERS] for leaf in field]
            tables.append(opened.reader.read_row_group(group, leaves, use_threads=False))
    arrays = [column for table in tables for column in table.columns]
    yield from pa.table(arrays, [n for table in tables for n in table.column_names]).to_batches()


def chunk_of(file: InputFile, row_group: Any, leaf: int) -> Chunk:
    """What the footer and the first page's header tell of a leaf in a row group.

    Arrow must have read some of it. Where its metadata is damaged, that raises, but this aborts.
    """
    chunk = row_group.column(leaf)
    values, size = chunk.num_values, chunk.total_uncompressed_size
    if chunk.physical_type != "BYTE_ARRAY":
        length = footer_of(file).metadata.schema.column(leaf).length
        return Chunk(False, values * max(8, length or 0))
    # Some writers give no offset for the dictionary, and point at it as the first data page.
    first = chunk.dictionary_page_offset or chunk.data_page_offset
    page_bytes, entries = footer.dictionary_page(file.bytes(first, first + _PAGE_HEADER_BYTES))
    shares_prefixes = "DELTA_BYTE_ARRAY" in chunk.encodings
    # A string that is written out takes four bytes for its length alone.
    if entries > 0 and size - page_bytes < 4 * values and not shares_prefixes:
        return Chunk(True, 8 * values)
    repeated = values * page_bytes // max(1, entries)
    return Chunk(False, 8 * values + max(size, repeated), shares_prefixes)


def _chunks(file: InputFile, group: int, leaves: Sequence[int]) -> list[Chunk]:
    metadata = footer_of(file).metadata
    row_group, described = metadata.row_group(group), map(metadata.schema.column, leaves)
    fixed = {
        leaf: Chunk(False, row_group.num_rows * max(8, column.length or 0))
        for leaf, column in zip(leaves, described, strict=True)
        if column.physical_type != "BYTE_ARRAY" and not column.max_repetition_level
    }
    if varying := [leaf for leaf in leaves if leaf not in fixed]:
        next(batches(file, group, varying, 1), None)
    return [fixed.get(leaf) or chunk_of(file, row_group, leaf) for leaf in leaves]


@contextmanager
def _checked(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:  # the last for a name or a footer
        raise InputError(
            f"{name}: this is not whole Parquet: {str(error).splitlines()[0]}"
        ) from None


def _unpacked_end(stored: BinaryIO, wrapper: str) -> BinaryIO:
    stream = pa.CompressedInputStream(pa.PythonFile(stored, mode="r"), wrapper)
    pieces = deque(iter(lambda: stream.read(1 << 20), b""), _LONGEST_FOOTER_MIB)
    return io.BytesIO(b"".join(pieces))


def _rows(size: int, count: int, most: int) -> int:
    """How many rows a batch of ``most`` bytes has, if ``count`` of them take ``size`` bytes."""
    return max(1, min(most // _LEAST_ROW_BYTES, most * count // max(1, size)))


def _cuts(batch: Any, most: int) -> Iterator[tuple[int, int]]:
    """Stretches of rows that have about ``most`` bytes once their dictionaries are undone."""
    coded = [a for a in batch.columns if any(map(pa.types.is_dictionary, nesting.leaves(a.type)))]
    cuts = []
    if sum(map(_most_bytes, coded)) > most:
        sizes = np.broadcast_to(sum(map(footprint.row_bytes, coded)), len(batch))
        cuts = (np.flatnonzero(np.diff(np.cumsum(sizes) // most)) + 1).tolist()
    return pairwise([0, *cuts, len(batch)])


def _most_bytes(coded: Any) -> int:
    if pa.types.is_dictionary(coded.type):
        return len(coded) * int(np.max(footprint.row_bytes(coded.dictionary), initial=0))
    return footprint.total_bytes(coded)


def _column(array: Any, start: int, stop: int, kind: Any, file: InputFile, name: str) -> Any:
    if stop - start < len(array):
        # A slice of a list would still have all its values.
        array = pa.concat_arrays([array[start:stop]]) if kind.num_fields else array[start:stop]
    return columns.from_arrow(
        array if array.type == kind else nesting.converted(array, kind, partial(_leaf, file, name))
    )


def _leaf(file: InputFile, name: str, array: Any, kind: Any) -> Any:
    is_timestamp = pa.types.is_timestamp(array.type)
    if logical.is_wide_timestamp(kind):
        return logical.widen_timestamps(array) if is_timestamp else from_int96(array)
    if pa.types.is_timestamp(kind) and not is_timestamp:
        try:
            return logical.narrow_timestamps(from_int96(array), name).cast(kind)
        except InputError:
            raise InputError(
                f'{file.name}: the column "{name}" has a time before 1677 or after 2262, which does '
                f"not fit the first file's {kind}; rename this file so that it comes first"
            ) from None
    if pa.types.is_dictionary(array.type):
        values, codes = array.dictionary.cast(kind), columns.from_arrow(array.indices)
        return values.take(codes) if array.null_count else columns.take(values, codes.astype(int))
    return array.cast(kind)
