"""Finds each record's folder, ``key=value/...``."""

import os
import re
from collections.abc import Sequence

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Dataset,
    Engine,
    InputError,
    columns,
    hive,
    text,
)
from papar_flows.api.internal import MOST_PARTITIONS
from papar_operators.dictionary import Dictionary
from papar_operators.sharding.runs import FOLDER

_LONGEST_NAME = 255
_NULL, _VALUE = b"-", b"+"
_PADDED = re.compile(rb".0[0-9]+")
# As Java writes them, which Spark and DuckDB read.
_FLOATS = {b"nan": b"NaN", b"-nan": b"NaN", b"inf": b"Infinity", b"-inf": b"-Infinity"}


def with_folders(engine: Engine, data: Dataset, keys: Sequence[str]) -> tuple[Dataset, list[str]]:
    """Collective, drains. Flat records with the number of their ``FOLDER``; and the folders, in order."""
    values, combinations = [Dictionary() for _ in keys], Dictionary(4 * len(keys))
    numbered, types = Dataset([]), dict[str, str]()
    for batch in data.drain():
        codes = [
            each.number(*_marked(batch.columns[k])) for k, each in zip(keys, values, strict=True)
        ]
        numbers = combinations.number(np.stack(codes, 1).view(np.uint8).ravel())
        require_few(
            len(combinations), f"{', '.join(keys)} would make over {MOST_PARTITIONS:,} folders"
        )
        types = {key: columns.type_of(batch.columns[key]) for key in keys}
        numbered.batches.append(engine.hold_or_spill(batch.add(FOLDER, numbers)))
    names = [
        _names(engine, k, each, types.get(k, "")) for k, each in zip(keys, values, strict=True)
    ]
    rows = combinations.keys()[1].view(np.uint32).reshape(-1, len(keys)).tolist()
    local = ["/".join(map(list.__getitem__, names, row)) for row in rows]
    folders = sorted(set[str]().union(*engine.allgather(local)))
    number_of = {folder: number for number, folder in enumerate(folders)}
    renumbered = np.array([number_of[folder] for folder in local], np.int32)
    batches = (b.add(FOLDER, renumbered.take(b.columns[FOLDER])) for b in numbered.drain())
    # Without records, one empty partition still shows readers the columns.
    return engine.dataset(batches), folders or ["/".join(hive.folder_name(k, b"") for k in keys)]


def require_few(partitions: int, cause: str) -> None:
    """Raise if there are more than an output can have."""
    if partitions > MOST_PARTITIONS:
        raise ConfigError(f"{cause}, but an output has {MOST_PARTITIONS:,} partitions at most")


def _marked(column: Column) -> tuple[Array, Array]:
    """Each value's text after a byte that tells a null from an empty string."""
    import pyarrow.compute as pc

    cells = pc.binary_replace_slice(columns.as_text(column), 0, 0, _VALUE)
    offsets, data = columns.text_buffers(cells.fill_null(_NULL) if cells.null_count else cells)
    return data, offsets


def _names(engine: Engine, key: str, values: Dictionary, kind: str) -> list[str]:
    marked: list[bytes] = columns.text_column(*values.keys()).to_pylist()
    for value in (v[1:] for v in marked if v.decode(errors="replace").encode() != v):
        raise InputError(
            f'"{key}" is {text.shown(value)}, but readers need a folder\'s name in UTF-8'
        )
    if kind == "string" and any(map(_PADDED.fullmatch, marked)):
        engine.warn(
            f'"{key}" has leading zeros, which a reader drops if it takes the folders for numbers'
        )
    if {_VALUE, _VALUE + hive.NULL.encode()}.intersection(marked):
        engine.warn(
            f'an empty "{key}" has the folder of nulls, as in Hive; readers take it for one'
        )
    names = [
        hive.folder_name(key, _FLOATS.get(v[1:], v[1:]) if kind == "float" else v[1:])
        for v in marked
    ]
    if (
        len(os.fsencode(longest := max(names, key=lambda n: len(os.fsencode(n)), default="")))
        > _LONGEST_NAME
    ):
        raise InputError(f'the folder "{longest[:60]}..." has a name of over {_LONGEST_NAME} bytes')
    return names
