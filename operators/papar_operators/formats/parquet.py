"""Apache Parquet. A row has no bytes of its own, so all of its columns travel with it."""

import base64
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import field, replace
from typing import Any, ClassVar, Self

from papar_flows.api import (
    Fields,
    FileSplit,
    Format,
    InputError,
    InputFile,
    OutputFile,
    Partition,
    Records,
    Sample,
    columns,
)

_GROUP_BYTES = 32 << 20
_GROUP_ROWS = 1 << 18
_BATCH_BYTES = 4 << 20
_TYPES = {"integer": "int64", "unsigned": "uint64", "float": "float64", "string": "string"}


class Parquet(Format):
    """Partitions keep the input's schema. Their row groups do not depend on how ranks batched."""

    schema: str = field(default="", repr=False)
    """The input's Arrow schema, serialised."""
    group_rows: int = _GROUP_ROWS
    label: ClassVar[str] = "parquet"
    has_signature: ClassVar[bool] = True
    copies_bytes: ClassVar[bool] = False
    open_fields: ClassVar[bool] = True

    def extension(self) -> str:
        return "parquet"

    def recognises(self, sample: Sample) -> bool:
        return sample.head.startswith(b"PAR1\x15")

    def inspect(self, sample: Sample) -> Self:
        with sample.open() as stored, _opened(str(sample.path), stored) as file:
            schema, groups = file.schema_arrow, _row_groups(file)
        if len(set(schema.names)) < len(schema.names) or any(
            n.startswith("#") for n in schema.names
        ):
            raise InputError(f"{sample.path}: columns need distinct names that do not start with #")
        row_bytes = sum(g.total_byte_size for g in groups) // max(
            1, sum(g.num_rows for g in groups)
        )
        rows = max(1, min(_GROUP_ROWS, _GROUP_BYTES // max(1, row_bytes)))
        return replace(self, schema=base64.b64encode(schema.serialize()).decode(), group_rows=rows)

    def fields(self) -> Fields:
        import pyarrow as pa

        kinds = {
            f.name: columns.type_of(columns.from_arrow(pa.nulls(0, f.type))) for f in self._schema()
        }
        return {name: kind.replace("unsigned", "integer") for name, kind in kinds.items()}

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        with _opened(file.name, file.path) as opened:
            if not opened.schema_arrow.equals(self._schema()):
                raise InputError(f"{file.name}: its schema differs from that of the first file")
            for number, group in enumerate(_row_groups(opened)):
                yield FileSplit(number, number + 1, group.total_byte_size)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        rows = max(1, self.group_rows * _BATCH_BYTES // _GROUP_BYTES)
        with _opened(file.name, file.path) as opened:
            for batch in opened.iter_batches(rows, [split.start], list(fields), use_threads=False):
                by_name = {name: columns.from_arrow(batch[name]) for name in fields}
                yield Records(by_name, len(batch))

    def write(self, partition: Partition) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        schema = self._output_schema(partition)
        sink = pa.PythonFile(_Sink(partition.create(self.extension())), mode="w")
        pending = schema.empty_table()
        with pq.ParquetWriter(sink, schema) as writer:
            for records in partition.batches():
                arrays = [columns.cast(records.columns[f.name], f.type, f.name) for f in schema]
                pending = pa.concat_tables([pending, pa.table(arrays, schema=schema)])
                while len(pending) >= self.group_rows:
                    writer.write_table(
                        _canonical(pending.slice(0, self.group_rows)), self.group_rows
                    )
                    pending = pending.slice(self.group_rows)
            if len(pending):
                writer.write_table(_canonical(pending), self.group_rows)

    def _schema(self) -> Any:
        import pyarrow as pa

        serialised = pa.py_buffer(base64.b64decode(self.schema))
        return pa.ipc.read_schema(serialised) if self.schema else pa.schema([])

    def _output_schema(self, partition: Partition) -> Any:
        import pyarrow as pa

        input_schema, types = self._schema(), self.fields()
        fields = [
            input_schema.field(name)
            if types.get(name) == kind.replace("unsigned", "integer")
            else pa.field(name, _TYPES[kind])
            for name, kind in partition.fields.items()
        ]
        return pa.schema(fields, input_schema.metadata if fields == list(input_schema) else None)


class _Sink:
    """Adapts an output file to Arrow's file protocol."""

    closed = False

    def __init__(self, file: OutputFile) -> None:
        self.write = file.write

    def close(self) -> None:
        """The engine closes the file."""


@contextmanager
def _opened(name: str, path: object) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{name}: this is not whole Parquet: {str(error).splitlines()[0]}"
        ) from None


def _row_groups(file: Any) -> list[Any]:
    return [file.metadata.row_group(i) for i in range(file.num_row_groups)]


def _canonical(table: Any) -> Any:
    """One chunk for each column, and dictionaries in order of appearance."""
    import pyarrow as pa

    arrays = [
        column.cast(column.type.value_type).combine_chunks().cast(column.type)
        if pa.types.is_dictionary(column.type)
        else column.combine_chunks()
        for column in table.columns
    ]
    return pa.table(arrays, schema=table.schema)
