"""Settles what every Parquet partition of an output has in common, from all the input's files."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from papar_flows.api import Fields, InputError, InputFile, logical
from papar_flows.api.internal import frozen
from papar_operators.formats import parquet_footer as footer
from papar_operators.formats import parquet_nesting as nesting
from papar_operators.formats.parquet_dictionaries import Categories
from papar_operators.formats.parquet_metadata import Metadata
from papar_operators.formats.parquet_reading import Footer, footer_of, forget_footers
from papar_operators.formats.parquet_schema import (
    INT96,
    UNORDERED,
    Schema,
    deserialised,
    flat,
    serialised,
)

_ARROW_SCHEMA = b"ARROW:schema"
_NEW_TYPES = {"integer": "int64", "unsigned": "uint64", "float": "float64", "string": "string"}
_USUAL_CODEC = "SNAPPY"
# The writer's names where they differ. Arrow reads Hadoop's LZ4, but has no name for it.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_HADOOP": "LZ4", "UNKNOWN": "LZ4"}


@frozen
class Leaf:
    """One of Parquet's columns in the output."""

    own_type: str = ""
    """See ``Schema.leaf_types``."""
    codec: str | None = None
    is_integer_decimal: bool = False
    categories: Categories | None = None
    is_item: bool = False
    """Whether it lies in a list whose elements have Arrow's old name for them."""


@frozen
class Column:
    """A field of the output."""

    travelling: Any
    """Its type in a batch."""
    declared: Any
    """The Arrow field that readers get."""
    stored: Any
    """The Arrow field that Arrow's writer is given."""
    leaves: Sequence[Leaf] = (Leaf(),)
    original: footer.Column | None = None
    """Its elements in the input's schema, until the options are chosen."""


@dataclass
class Layout:
    """The columns, the metadata and how Arrow is to write them."""

    columns: list[Column] = field(default_factory=list)
    metadata: dict[bytes, bytes] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    _elements: list[footer.Column] | None = None
    _int96: Sequence[int] = ()

    @classmethod
    def of(
        cls,
        fields: Fields,
        types: Mapping[str, str],
        schema: Schema | None,
        files: Sequence[InputFile],
        codec: str | None,
    ) -> "Layout":
        """For ``fields``, of which some may be those of Parquet ``files`` that have ``schema``.

        ``types`` names Arrow's for some of the others.
        """
        layout, known = cls(), schema.fields if schema else {}
        kept = [
            n for n, kind in fields.items() if known.get(n) == kind.replace("unsigned", "integer")
        ]
        if schema and kept:
            layout._inherit(fields, types, kept, schema, files)
            forget_footers()
        else:
            layout.columns = [_new_column(n, kind, types.get(n)) for n, kind in fields.items()]
            layout.metadata[_ARROW_SCHEMA] = serialised(layout._declared()).encode()
        layout._choose_options(codec)
        layout.columns = [replace(column, original=None) for column in layout.columns]
        return layout

    def stored_schema(self) -> Any:
        """The schema that Arrow's writer is given."""
        return pa.schema([column.stored for column in self.columns])

    def corrected(self, encoded: bytes) -> bytes:
        """The footer that Arrow has written, with the input's own types."""
        if self._elements:
            encoded = footer.with_columns(encoded, self._elements)
        return footer.bytes_as_int96(encoded, self._int96)

    @cached_property
    def leaf_paths(self) -> list[str]:
        """The names by which Arrow's writer takes an option for each leaf."""
        schema = pq.read_metadata(pa.BufferReader(self._empty_file)).schema
        return [schema.column(i).path for i in range(len(schema))]

    @cached_property
    def _empty_file(self) -> bytes:
        """A file without rows shows what Arrow makes of the schema."""
        sink = pa.BufferOutputStream()
        pq.ParquetWriter(sink, self.stored_schema(), **self.options).close()
        return bytes(sink.getvalue())

    def _warn(self, text: str) -> None:
        self.warnings[text] = None

    def _declared(self) -> Any:
        return pa.schema([column.declared for column in self.columns])

    def _inherit(
        self,
        fields: Fields,
        types: Mapping[str, str],
        kept: list[str],
        schema: Schema,
        files: Sequence[InputFile],
    ) -> None:
        survey = _Survey(schema, kept, self._warn)
        for file in files:
            survey.add(file)
        first = _blank_footer(schema) if survey.files_differ else footer_of(files[0])
        inherited = dict(zip(kept, survey.columns(first), strict=True))
        self.columns = [
            inherited.get(name) or _new_column(name, t, types.get(name))
            for name, t in fields.items()
        ]
        is_all, has_new = (
            len(kept) == len(schema.fields),
            len(kept) < len(fields) or survey.files_differ,
        )
        self.metadata = survey.metadata.of_columns(inherited, is_all, has_new)
        if _ARROW_SCHEMA in (first.metadata.metadata or {}):
            noted = first.schema.arrow.metadata or {}
            declared = self._declared().with_metadata(
                {k: v for k, v in self.metadata.items() if k in noted}
            )
            self.metadata[_ARROW_SCHEMA] = serialised(declared).encode()

    def _choose_options(self, codec: str | None) -> None:
        leaves = [leaf for column in self.columns for leaf in column.leaves]
        self.options["store_schema"] = False
        self.options["use_compliant_nested_type"] = not any(leaf.is_item for leaf in leaves)
        self.options["store_decimal_as_integer"] = any(leaf.is_integer_decimal for leaf in leaves)
        usual = next((leaf.codec for leaf in leaves if leaf.codec), _USUAL_CODEC)
        codecs = [codec or leaf.codec or usual for leaf in leaves]
        self.options["compression"] = codecs[0]
        originals = {i: c.original for i, c in enumerate(self.columns) if c.original}
        if not (originals or any(leaf.own_type for leaf in leaves)):
            return
        written = footer.columns(footer.split(self._empty_file)[1])
        elements = footer.annotated(written, originals)
        self._elements = None if elements == written else elements
        self._int96 = [i for i, leaf in enumerate(leaves) if leaf.own_type == INT96]
        paths = self.leaf_paths
        if len(set(codecs)) > 1:
            self.options["compression"] = dict(zip(paths, codecs, strict=True))
        self.options["write_statistics"] = [
            path
            for path, leaf in zip(paths, leaves, strict=True)
            if not leaf.own_type.startswith(UNORDERED)
        ]


class _Survey:
    """Goes through the input's files for what the ``kept`` columns are in all of them."""

    def __init__(self, schema: Schema, kept: Sequence[str], warn: Callable[[str], None]) -> None:
        self._schema, self._kept, self._warn = schema, kept, warn
        self._united = schema.arrow
        self._codecs: dict[int, str] = {}
        self._originals: dict[str, footer.Column] = {}
        self.files_differ = False
        self.metadata = Metadata(self._warn)
        self._categories = {
            leaf: Categories(name, kind, self._warn)
            for name in kept
            for leaf, kind in self._leaves(name)
            if pa.types.is_dictionary(kind)
        }

    def add(self, file: InputFile) -> None:
        about = footer_of(file)
        entries = {**(about.schema.arrow.metadata or {}), **(about.metadata.metadata or {})}
        self.metadata.add(file.name, entries)
        own = self._alike(about) if about.schema.is_like(self._schema) else self._unlike(about)
        self._note_originals(about, own)
        for leaf, categories in self._categories.items():
            if leaf in own:
                categories.add(file, own[leaf])
        if group := next((group for group in about.row_groups() if group.num_rows), None):
            if group.sorting_columns:
                self._warn("the input's sorting columns are dropped: its rows are in a new order")
            for leaf in sorted(own.keys() - self._codecs.keys()):
                name = group.column(own[leaf]).compression
                self._codecs[leaf] = _CODECS.get(name, name)

    def _alike(self, about: Footer) -> dict[int, int]:
        """For each kept leaf that the file has in the same type, its number there."""
        if not about.schema.arrow.equals(self._united):
            self._united = pa.schema(list(map(nesting.united, self._united, about.schema.arrow)))
        if about.schema.leaf_types != self._schema.leaf_types:
            self._warn_of_types(about.schema)
        return self._same_leaves

    def _unlike(self, about: Footer) -> dict[int, int]:
        self.files_differ, schema, theirs = True, self._schema, about.schema
        names = [
            n for n in self._kept if n in theirs.leaves and theirs.identity(n) == schema.identity(n)
        ]
        return {
            ours: own
            for name in names
            for ours, own in zip(schema.leaves[name], theirs.leaves[name], strict=True)
        }

    def _note_originals(self, about: Footer, own: Collection[int]) -> None:
        """Of the first file that has a column as the output will."""
        schema, theirs = self._schema, about.schema
        if len(self._originals) < len(self._kept):
            elements = dict(zip(theirs.arrow.names, footer.columns(about.encoded), strict=True))
            for name in (name for name in self._kept if schema.leaves[name].start in own):
                if theirs.own_types(name) == schema.own_types(name):
                    self._originals.setdefault(name, elements[name])

    @cached_property
    def _same_leaves(self) -> dict[int, int]:
        return {leaf: leaf for name in self._kept for leaf in self._schema.leaves[name]}

    def columns(self, first: Footer) -> Iterator[Column]:
        schema = self._schema
        # Arrow's own note of the schema may say more than Arrow reads back, such as timestamp[s].
        noted = deserialised((first.metadata.metadata or {}).get(_ARROW_SCHEMA, b""))
        noted = noted if noted.names == schema.arrow.names else schema.arrow
        for name in self._kept:
            number = schema.arrow.get_field_index(name)
            united, leaves = self._united.field(number), self._leaves(name)
            declared = _with_leaves(united, [self._declared(*leaf) for leaf in leaves])
            yield Column(
                schema.travelling[name],
                noted.field(number) if declared == schema.arrow.field(number) else declared,
                _with_leaves(united, [self._stored(*leaf) for leaf in leaves], plain=True),
                [self._leaf(leaf, first.metadata.schema.column(leaf)) for leaf, _ in leaves],
                self._originals.get(name),
            )

    def _warn_of_types(self, other: Schema) -> None:
        for name in self._kept:
            for leaf, kind in self._leaves(name):
                if (first := self._schema.leaf_types[leaf]) != other.leaf_types[leaf]:
                    self._warn(
                        f'the files store the column "{name}" in different ways; '
                        f"it is written as in the first, as {first or kind}"
                    )

    def _leaves(self, name: str) -> list[tuple[int, Any]]:
        kinds = nesting.leaves(self._schema.arrow.field(name).type)
        return list(zip(self._schema.leaves[name], kinds, strict=True))

    def _declared(self, leaf: int, kind: Any) -> Any:
        return self._categories[leaf].settle() if leaf in self._categories else kind

    def _stored(self, leaf: int, kind: Any) -> Any:
        if leaf in self._categories:
            return pa.dictionary(pa.int32(), kind.value_type)
        is_int96 = self._schema.leaf_types[leaf] == INT96
        return pa.binary(footer.INT96_BYTES) if is_int96 else flat(logical.storage_type(kind))

    def _leaf(self, leaf: int, described: Any) -> Leaf:
        is_decimal = described.logical_type.type == "DECIMAL"
        return Leaf(
            self._schema.leaf_types[leaf],
            self._codecs.get(leaf),
            is_decimal and described.physical_type in ("INT32", "INT64"),
            self._categories.get(leaf),
            ".list.item" in described.path,
        )


def _with_leaves(arrow_field: Any, kinds: list[Any], plain: bool = False) -> Any:
    remaining = iter(kinds)
    return arrow_field.with_type(
        nesting.with_leaves(arrow_field.type, lambda _: next(remaining), plain)
    )


def _blank_footer(schema: Schema) -> Footer:
    """That of a file without rows."""
    pq.ParquetWriter(sink := pa.BufferOutputStream(), schema.arrow).close()
    content = sink.getvalue()
    return Footer(pq.read_metadata(pa.BufferReader(content)), schema, footer.split(content)[1])


def _new_column(name: str, kind: str, arrow_type: str | None) -> Column:
    if kind not in _NEW_TYPES and not arrow_type:
        raise InputError(
            f'the field "{name}" is new, but Parquet takes only new numbers and strings'
        )
    made = pa.field(name, logical.named(arrow_type or _NEW_TYPES[kind]))
    return Column(pa.large_binary() if kind == "string" else made.type, made, made)
