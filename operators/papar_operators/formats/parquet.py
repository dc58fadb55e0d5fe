"""Apache Parquet. A row has no bytes of its own, so all of its columns travel with it.

The modules beside this one import Arrow, so they are imported only once a file is Parquet.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from papar_flows.api import (
    Fields,
    FileSplit,
    Format,
    InputError,
    InputFile,
    Partition,
    Records,
    Sample,
    columns,
    logical,
)
from papar_flows.api.internal import in_parallel, locate

if TYPE_CHECKING:
    from papar_operators.formats.parquet_schema import Schema


class Parquet(Format):
    """Partitions keep the input's values, types and codec, and the metadata that is still true."""

    schema: str = field(default="", repr=False)
    """The first file's Arrow schema, serialised."""
    leaf_types: tuple[str, ...] = field(default=(), repr=False)
    """What its Parquet schema says beyond that."""
    group_rows: int = 1 << 18
    """The most rows in a row group of the output."""
    files_differ: bool = False
    """Whether ``schema`` unites those of files that have others."""
    label: ClassVar[str] = "parquet"
    has_signature: ClassVar[bool] = True
    copies_bytes: ClassVar[bool] = False
    compresses_itself: ClassVar[bool] = True
    open_fields: ClassVar[bool] = True

    def extension(self) -> str:
        return "parquet"

    def recognises(self, sample: Sample) -> bool:
        return sample.head.startswith(b"PAR1\x15")

    def inspect(self, sample: Sample) -> Self:
        from papar_operators.formats.parquet_reading import schema_of
        from papar_operators.formats.parquet_schema import serialised
        from papar_operators.formats.parquet_union import united

        samples = {each.location or locate(each.path): each for each in (sample, *sample.others())}
        schemas = in_parallel(lambda location: schema_of(samples[location]), [*samples])
        files = [(str(each.path), own) for each, own in zip(samples.values(), schemas, strict=True)]
        for name, names in ((name, own.arrow.names) for name, own in files):
            if len(set(names)) < len(names) or any(each.startswith("#") for each in names):
                raise InputError(f"{name}: columns need distinct names that do not start with #")
        differ = not all(map(schemas[0].is_like, schemas[1:]))
        schema = united(files) if differ else schemas[0]
        return replace(
            self, schema=serialised(schema.arrow), leaf_types=schema.leaf_types, files_differ=differ
        )

    def files_are_alike(self) -> bool:
        return not self.files_differ

    def arrow_types(self) -> dict[str, str]:
        from papar_operators.formats.parquet_schema import flat

        kinds = {f.name: f.type for f in self._schema.arrow}
        kinds |= {name: member.type for name, member in logical.members(kinds).items()}
        return {
            n: str(flat(t)).removeprefix("large_") for n, t in kinds.items() if not t.num_fields
        }

    def members(self) -> Fields:
        within = self._schema.members if self.schema else {}
        return {name: columns.field_type(member.type) for name, member in within.items()}

    def fields(self) -> Fields:
        return dict(self._schema.fields) if self.schema else {}

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        from papar_operators.formats.parquet_reading import footer_of

        footer = footer_of(file)
        if not (self.files_differ or footer.schema.is_like(self._schema)):
            raise InputError(f"{file.name}: its columns are not those of the first file")
        for number, group in enumerate(footer.row_groups()):
            yield FileSplit(number, number + 1, group.total_byte_size, (size,))

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        within = {n: self._schema.members[n] for n in fields if n not in self._schema.leaves}
        whole = dict.fromkeys(within[n].column if n in within else n for n in fields)
        for batch in self._read_columns(file, split, whole):
            for name, member in within.items():
                batch = batch.add(name, columns.from_arrow(member.of(batch.columns[member.column])))
            yield batch

    def _read_columns(
        self, file: InputFile, split: FileSplit, fields: Collection[str]
    ) -> Iterator[Records]:
        from papar_operators.formats.parquet_reading import footer_of, read

        schema = self._schema
        if not self.files_differ:
            return read(
                file,
                split.start,
                schema.leaves,
                {n: schema.travelling[n] for n in fields},
                *split.extra,
            )
        from papar_operators.formats.parquet_union import conformed

        own = footer_of(file).schema
        kinds = {
            name: (schema if own.identity(name) == schema.identity(name) else own).travelling[name]
            for name in fields
            if name in own.leaves
        }
        batches = read(file, split.start, own.leaves, kinds, *split.extra)
        return (conformed(batch, [*fields], schema, file.name) for batch in batches)

    def write(self, partition: Partition) -> None:
        from papar_operators.formats.parquet_layout import Layout
        from papar_operators.formats.parquet_strings import NotUtf8Error, located
        from papar_operators.formats.parquet_writing import write

        if "layout" not in partition.state:
            source = partition.source
            schema = source._schema if isinstance(source, Parquet) else None
            partition.state["layout"] = Layout.of(
                partition.fields,
                partition.arrow_types,
                schema,
                partition.inputs,
                partition.compress,
            )
        layout = partition.state["layout"]
        if layout.warnings and partition.number == 0:
            partition.notes["warnings"] = list(layout.warnings)
        try:
            write(partition.create(self.extension()), partition.batches(), layout, self.group_rows)
        except NotUtf8Error as error:
            raise located(error, partition.source, partition.inputs) from None

    def finish(
        self, partitions: Sequence[Mapping[str, Any]]
    ) -> tuple[dict[str, bytes], dict[str, Any]]:
        warnings = partitions[0].get("warnings")
        return {}, {"warnings": warnings} if warnings else {}

    @cached_property
    def _schema(self) -> "Schema":
        from papar_operators.formats.parquet_schema import Schema, deserialised

        return Schema(deserialised(self.schema), self.leaf_types)
