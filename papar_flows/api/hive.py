"""Hive's folders, ``key=value/``: their names, and the columns that they stand for.

A type is one of Arrow's by its name, such as ``int64``. Like ``api.internal``, this promises nothing.
"""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from urllib.parse import unquote

import numpy as np

from papar_flows.api import columns, logical
from papar_flows.api.columns import Column

NULL = "__HIVE_DEFAULT_PARTITION__"
"""Stands for a missing value, and for an empty one."""

_ESCAPED = re.compile(rb"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def folder_name(key: str, value: bytes) -> str:
    """As Hive and Spark write it."""
    return f"{_escaped(os.fsencode(key))}={_escaped(value) or NULL}"


def values_in(folders: Iterable[str]) -> dict[str, str | None]:
    """Each key's value among some folders' names."""
    pairs = ([unquote(p, errors="surrogateescape") for p in f.split("=", 1)] for f in folders)
    named = (pair for pair in pairs if len(pair) == 2 and pair[0][:1] not in ("", "#"))
    return {key: None if value == NULL else value for key, value in named}


def type_of(values: Collection[str], likely: str | None = None) -> str:
    """The ``likely`` type if it holds the values; else integers, dates or strings, if they are written so."""
    integers = all(_INTEGER.fullmatch(v) and -(1 << 63) <= int(v) < 1 << 63 for v in values)
    if values and integers and likely in (None, "int64"):
        return "int64"
    dates = "date32" if values and all(map(_DATE.fullmatch, values)) else "string"
    for kind in (likely, dates):
        if kind == "string":
            break
        with suppress(ValueError, NotImplementedError):
            if kind:
                _converted(values, kind)
                return kind
    return "string"


def field_type(kind: str) -> str:
    """The type as a format's ``fields`` would give it."""
    if kind in ("string", "int64"):
        return "string" if kind == "string" else "integer"
    return columns.field_type(logical.named(kind))


def column(value: str | None, kind: str, count: int) -> Column:
    """A value for each of ``count`` records."""
    if value is not None and kind == "int64":
        return np.full(count, int(value))
    if value is not None:
        return columns.repeat(columns.from_arrow(_converted([value], kind)), np.array([count]))
    import pyarrow as pa

    return pa.nulls(count, _converted([], kind).type)


def _converted(values: Iterable[str], kind: str) -> Column:
    encoded = list(map(os.fsencode, values))
    offsets = columns.offsets_of(np.array(list(map(len, encoded)), np.int64))
    strings = columns.text_column(offsets, np.frombuffer(b"".join(encoded), np.uint8))
    if kind == "string":
        return strings
    return strings.cast("large_string").cast(logical.named(kind))


def _escaped(text: bytes) -> str:
    return os.fsdecode(_ESCAPED.sub(lambda match: b"%%%02X" % match[0][0], text))
