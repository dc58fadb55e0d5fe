"""Reads the weights that a user gives the vertices."""

from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, Column, Engine, InputError, columns, text
from papar_flows.api.internal import read_lines
from papar_graph import vertex_tables
from papar_graph.vertex_ids import UNKNOWN, Lookup, written

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WEIGHTED = rf"^(?P<id>.*?)\s*[\s,;]\s*(?P<weight>{_NUMBER})$"
_PLAIN = r'^\s*(?:"([^"]*)"|(.*?))\s*$'


def read_weights(engine: Engine, path: str, key: str, ids: Column) -> Array:
    """One for each of ``ids``. It is 0 for those that the file does not list."""
    if vertex_tables.kind_of(path):
        table = vertex_tables.read_table(engine, path, key, ids, np.ones(len(ids), bool), True)
        if (width := int(np.prod(table.values.shape[1:]))) != 1:
            raise InputError(f"{path}: it has {width} numbers for a vertex, but a weight is one")
        weights = table.values[table.rows].reshape(-1).astype(np.float64)
    else:
        weights = _listed(engine, path, ids)
    for wrong in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        raise InputError(
            f"{path}: the vertex {text.shown(written(ids, wrong))} weighs {weights[wrong]:g}, "
            "but a weight must be a number from 0 up"
        )
    if not weights.any():
        raise InputError(f"{path}: it gives no vertex of the graph a weight above 0")
    return weights


def _listed(engine: Engine, path: str, ids: Column) -> Array:
    """A line has an id, and perhaps a weight. The first may be a header."""
    import pyarrow as pa
    import pyarrow.compute as pc

    content, lookup = pa.array([read_lines(Path(path))], pa.large_binary()), Lookup(ids)
    lines = _plain(pc.split_pattern(content, "\n").flatten())
    if lines[0].as_py()[:1] in (b",", b"\t", b";"):
        raise InputError(
            f"{path}:1: the first column has no name, like an index; save it without one"
        )
    numbers, pairs = lookup.numbers(lines), pc.extract_regex(lines, _WEIGHTED)
    is_weighted = (numbers == UNKNOWN) & pairs.is_valid().to_numpy(False)
    names, values = pairs.filter(is_weighted).flatten()
    numbers[is_weighted] = lookup.numbers(_plain(names))
    given = np.ones(len(lines))
    given[is_weighted] = columns.from_arrow(values.cast("large_string").cast("float64"))
    is_known = numbers != UNKNOWN
    is_row = ~pc.match_substring_regex(lines, "^(#|%|$)").to_numpy(False)
    is_row[is_row.argmax()] &= (
        is_weighted[is_row.argmax()]
        | pc.match_substring_regex(lines[int(is_row.argmax())], f"^{_NUMBER}$").as_py()
    )
    vertex_tables.mark_once(path, ids, numbers[is_known], np.zeros(len(ids), bool))
    if is_known.any():
        vertex_tables.warn_of_unknown(engine, path, int((is_row & ~is_known).sum()))
    return np.bincount(numbers[is_known], given[is_known], len(ids))


def _plain(cells: Any) -> Any:
    """Without blanks or quotes around them."""
    import pyarrow.compute as pc

    return pc.replace_substring_regex(cells, _PLAIN, r"\1\2")
