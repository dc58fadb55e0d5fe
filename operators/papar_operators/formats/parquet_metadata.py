"""The key-value metadata of Parquet inputs, made true of any partition of their rows."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from papar_flows.api import InputError, text

_PANDAS, _GEO, _SPARK_SCHEMA = b"pandas", b"geo", b"org.apache.spark.sql.parquet.row.metadata"
# These say which calendar the dates are in, whatever the columns are.
_SPARK, _SPARK_VERSION = b"org.apache.spark.", b"org.apache.spark.version"
_OF_THE_PAGES = (b"ARROW:schema", b"content_defined_chunking")
_NULLABLE = ("nullable", "containsNull", "valueContainsNull")
# What a document of another shape than its specification's raises. It is then just bytes.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Metadata:
    """What all the files that were added say. Whatever is lost is told to ``warn``."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._entries: dict[bytes, bytes] | None = None
        self._documents: dict[bytes, Any] = {}

    def add(self, name: str, metadata: Mapping[bytes, bytes]) -> None:
        """Take in the next file's."""
        entries = {key: value for key, value in metadata.items() if key not in _OF_THE_PAGES}
        for key, merge in (_PANDAS, self._pandas), (_GEO, self._geo), (_SPARK_SCHEMA, self._spark):
            with suppress(*_MALFORMED):
                self._documents[key] = merge(name, json.loads(entries[key]))
        if self._entries is None:
            self._entries = entries
        for key, value in {**entries, **self._entries}.items():
            if key in self._documents or key == _SPARK_VERSION:
                self._entries[key] = value
            elif entries.get(key) != self._entries.get(key):
                self._entries.pop(key, None)
                self._warn(f"the metadata {text.shown(key)} is dropped: the files disagree on it")

    def of_columns(self, kept: Collection[str], is_all: bool, has_new: bool) -> dict[bytes, bytes]:
        """For an output that has ``kept`` of the input's columns, and perhaps new ones."""
        result = {}
        for key, value in (self._entries or {}).items():
            document = self._documents.get(key)
            if document is not None and (has_new or not is_all):
                document = _narrowed(key, document, kept, has_new)
            if document is not None:
                is_same = document == json.loads(value)
                result[key] = value if is_same else json.dumps(document).encode()
            elif (is_all and not has_new) or (key.startswith(_SPARK) and key != _SPARK_SCHEMA):
                result[key] = value
            else:
                self._warn(f"the metadata {text.shown(key)} is dropped: the columns have changed")
        return result

    def _pandas(self, name: str, document: Any) -> Any:
        # A RangeIndex labels rows by their places, which other rows now have.
        indexes = document["index_columns"]
        for index in (index for index in indexes if isinstance(index, dict)):
            if (index["name"], index["start"], index["step"]) != (None, 0, 1):
                self._warn(
                    "pandas' RangeIndex is dropped, as it labels rows by their places; "
                    "to keep the labels, write the input with index=True"
                )
        stored = [index for index in indexes if not isinstance(index, dict)]
        return self._documents.get(_PANDAS, {**document, "index_columns": stored})

    def _geo(self, name: str, document: Any) -> Any:
        merged = self._documents.get(_GEO, document)
        for column, described in document["columns"].items():
            if described.pop("bbox", None):
                self._warn(
                    f'the bbox of the column "{column}" is dropped: it is that of other rows'
                )
            earlier = merged["columns"].setdefault(column, described)
            for key in sorted({*earlier, *described} - {"geometry_types"}):
                if earlier.get(key, ...) != described.get(key, ...):
                    raise InputError(
                        f'{name}: the column "{column}" has another {key} than in the first file'
                    )
            # An empty list allows any type.
            ours, theirs = described.get("geometry_types"), earlier.get("geometry_types")
            if ours != theirs:
                earlier["geometry_types"] = sorted({*ours, *theirs}) if ours and theirs else []
        return merged

    def _spark(self, name: str, document: Any) -> Any:
        return _either_nullable(self._documents.get(_SPARK_SCHEMA, document), document)


def _either_nullable(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return {
            key: (value or other.get(key, value))
            if key in _NULLABLE
            else _either_nullable(value, other.get(key))
            for key, value in one.items()
        }
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_either_nullable, one, other))
    return one


def _narrowed(key: bytes, document: Any, kept: Collection[str], has_new: bool) -> Any:
    """A document about the ``kept`` columns alone, or None if it cannot be."""
    with suppress(*_MALFORMED):
        if key == _PANDAS:
            return document | {
                "columns": [
                    c for c in document["columns"] if c.get("field_name", c["name"]) in kept
                ],
                "index_columns": [name for name in document["index_columns"] if name in kept],
            }
        if key == _SPARK_SCHEMA and not has_new:
            return document | {"fields": [f for f in document["fields"] if f["name"] in kept]}
        if key == _GEO and document["primary_column"] in kept:
            described = {name: dict(c) for name, c in document["columns"].items() if name in kept}
            for column in described.values():
                boxes = column.get("covering", {}).get("bbox", {})
                if any(path[0] not in kept for path in boxes.values()):
                    del column["covering"]
            return document | {"columns": described}
    return None
