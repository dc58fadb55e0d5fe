"""Edits a Parquet file's footer, for what Arrow cannot say.

Arrow reads INT96 into 64 bits, and has no type for ENUM, BSON, INTERVAL, GEOMETRY and others. So it
is given such values as plain bytes, and the footer that it writes gets the input's types back.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from papar_operators.formats import parquet_thrift as thrift
from papar_operators.formats.parquet_thrift import I32, LIST, STRUCT, Struct, Value

MAGIC = b"PAR1"
INT96_BYTES = 12

# The ids of parquet.thrift.
_SCHEMA, _ROW_GROUPS = 2, 4
_COLUMNS, _META_DATA = 1, 3
_TYPE, _TYPE_LENGTH, _REPETITION, _NAME, _NUM_CHILDREN = range(1, 6)
_ANNOTATIONS = range(6, 11)  # converted_type, scale, precision, field_id, logicalType
_UNCOMPRESSED_PAGE_SIZE, _DICTIONARY_PAGE_HEADER, _NUM_VALUES = 2, 7, 1
_INT96, _FIXED_LEN_BYTE_ARRAY = Value(I32, 3), Value(I32, 7)
_REPEATED = Value(I32, 2)
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError)

Column = list[Struct]
"""A top-level column's schema elements, depth first."""


def split(tail: Any) -> tuple[Any, bytes]:
    """The end of a file as what precedes the footer, and the footer."""
    start = len(tail) - 8 - int.from_bytes(bytes(tail[-8:-4]), "little")
    return tail[:start], bytes(tail[start:-8])


def framed(footer: bytes) -> bytes:
    """A footer with what follows it in a file."""
    return footer + len(footer).to_bytes(4, "little") + MAGIC


def columns(footer: bytes) -> list[Column]:
    """The schema, column by column."""
    found: list[Column] = []
    awaited = 0
    for element in thrift.items(thrift.decode(footer, _SCHEMA)[0], _SCHEMA)[1:]:
        if not awaited:
            found.append([])
            awaited = 1
        found[-1].append(element)
        awaited += _children(element) - 1
    return found


def int96_as_bytes(footer: bytes, leaves: Collection[int]) -> bytes:
    """The footer with these INT96 leaves as bytes of that length, which are encoded alike.

    Raises ``ValueError`` at damage that Arrow's own parser has let pass.
    """
    try:
        return _retyped(footer, leaves, _FIXED_LEN_BYTE_ARRAY, Value(I32, INT96_BYTES))
    except _DAMAGE:
        raise ValueError("its footer is damaged") from None


def bytes_as_int96(footer: bytes, leaves: Collection[int]) -> bytes:
    """The reverse."""
    return _retyped(footer, leaves, _INT96, None)


def annotated(written: list[Column], originals: Mapping[int, Column]) -> list[Column]:
    """The columns with the logical types and field ids of their originals, where they have one."""
    result = [[dict(element) for element in column] for column in written]
    for number, original in originals.items():
        for element, model in _counterparts(result[number], original):
            if _storage(element) == _storage(model):
                for id in _ANNOTATIONS:
                    element.pop(id, None)
                element.update({id: model[id] for id in _ANNOTATIONS if id in model})
    return result


def with_columns(footer: bytes, replacements: list[Column]) -> bytes:
    """A footer of Arrow's with other schema elements."""
    head, size = thrift.decode(footer, _SCHEMA)
    elements = [thrift.items(head, _SCHEMA)[0], *(e for column in replacements for e in column)]
    head[_SCHEMA] = Value(LIST, (STRUCT, elements))
    return thrift.encode(head)[:-1] + footer[size:]


def dictionary_page(header: bytes) -> tuple[int, int]:
    """The bytes and entries of the page that has this header; zeros unless it is a dictionary."""
    try:
        page = thrift.decode(header)[0]
        entries = page[_DICTIONARY_PAGE_HEADER].content[_NUM_VALUES].content
        return int(page[_UNCOMPRESSED_PAGE_SIZE].content), int(entries)
    except _DAMAGE:
        return 0, 0  # if that is damage, Arrow says so


def _retyped(footer: bytes, leaves: Collection[int], kind: Value, length: Value | None) -> bytes:
    if not leaves:
        return footer
    file = thrift.decode(footer)[0]
    elements = _leaves(thrift.items(file, _SCHEMA)[1:])
    for leaf in leaves:
        elements[leaf].pop(_TYPE_LENGTH, None)
        elements[leaf].update({_TYPE: kind, **({_TYPE_LENGTH: length} if length else {})})
        for group in thrift.items(file, _ROW_GROUPS):
            thrift.items(group, _COLUMNS)[leaf][_META_DATA].content[_TYPE] = kind
    return thrift.encode(file)


def _counterparts(column: Column, original: Column) -> Iterator[tuple[Struct, Struct]]:
    # A list in an older layout is written in today's, and then only the leaves correspond.
    if _shape(column) != _shape(original):
        column, original = _leaves(column), _leaves(original)
    return zip(column, original, strict=True)


def _shape(column: Column) -> list[tuple[int, bool]]:
    return [(_children(element), element.get(_REPETITION) == _REPEATED) for element in column]


def _storage(element: Struct) -> tuple[Value | None, Value | None]:
    kind = None if _children(element) else element.get(_TYPE)
    return kind, element.get(_TYPE_LENGTH) if kind == _FIXED_LEN_BYTE_ARRAY else None


def _leaves(elements: list[Struct]) -> list[Struct]:
    return [element for element in elements if not _children(element) and _TYPE in element]


def _children(element: Struct) -> int:
    return int(element[_NUM_CHILDREN].content) if _NUM_CHILDREN in element else 0
