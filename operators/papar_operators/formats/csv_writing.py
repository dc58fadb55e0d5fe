"""Makes CSV from fields."""

from typing import Any

from papar_flows.api import Array, Column, Fields, InputError, Records, columns
from papar_operators.formats.delimited import joined


def lines(records: Records, fields: Fields, separator: str, decimal: str) -> Array:
    """The records' bytes."""
    values = [
        _cells(records.columns[name], name, separator, len(fields), decimal * (kind == "float"))
        for name, kind in fields.items()
    ]
    return joined(values, [*[separator] * (len(fields) - 1), "\n"])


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
