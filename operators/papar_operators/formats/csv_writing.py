"""Makes CSV from fields."""

from typing import Any

import numpy as np

from papar_flows.api import Column, Fields, InputError, Records, columns
from papar_operators.formats.delimited import joined_each


def lines(records: Records, fields: Fields, separator: str, decimal: str) -> Column:
    """Each record's bytes."""
    values = _values(records, fields, separator, decimal, len(fields))
    return joined_each(values, [*[separator] * (len(fields) - 1), "\n"])


def more_cells(records: Records, fields: Fields, separator: str, decimal: str) -> Column:
    """What goes on a row that has others."""
    values = _values(records, fields, separator, decimal, len(fields) + 1)
    return joined_each(values, [*[separator] * (len(fields) - 1), ""], before=separator)


def names_of(fields: Fields) -> tuple[Records, Fields]:
    """A header, as a record of strings."""

    def cell(name: bytes) -> Column:
        return columns.text_column(np.array([0, len(name)]), np.frombuffer(name, np.uint8))

    names = Records.of({name: cell(name.encode(errors="surrogateescape")) for name in fields})
    return names, dict.fromkeys(fields, "string")


def _values(
    records: Records, fields: Fields, separator: str, decimal: str, width: int
) -> list[Any]:
    return [
        _cells(records.columns[name], name, separator, width, decimal * (kind == "float"))
        for name, kind in fields.items()
    ]


def _cells(column: Column, name: str, separator: str, width: int, decimal: str) -> Any:
    """A column as text, in quotes where a row of ``width`` values needs them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        cells = columns.as_text(column).fill_null(b"")
    except pa.ArrowNotImplementedError:
        raise InputError(f'the field "{name}" is a {column.type}, which CSV cannot hold') from None
    if decimal == ",":
        cells = pc.replace_substring(cells, ".", decimal)
    # An empty value alone on its line would read as a blank line.
    needs_quotes = pc.match_substring_regex(
        cells, f'["\r\n\\x{ord(separator):02x}]' + "|^$" * (width == 1)
    )
    if not pc.any(needs_quotes).as_py():
        return cells
    quote, empty = pa.scalar(b'"', pa.large_binary()), pa.scalar(b"", pa.large_binary())
    escaped = pc.replace_substring(cells, '"', '""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(quote, escaped, quote, empty), cells
    )
