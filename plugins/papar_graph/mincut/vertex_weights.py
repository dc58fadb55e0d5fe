"""Reads the weights that a user gives the vertices."""

import numpy as np

from papar_flows.api import Array, Column, Engine, InputError
from papar_graph import vertex_lists, vertex_tables
from papar_graph.mincut.simple_graph import HEAVIEST
from papar_graph.vertex_ids import shown


def read_weights(engine: Engine, path: str, key: str, ids: Column) -> Array:
    """One for each of ``ids``. It is 0 for those that the file does not list."""
    if vertex_tables.kind_of(path):
        table = vertex_tables.read_table(engine, path, key, ids, np.ones(len(ids), bool), True)
        if (width := int(np.prod(table.values.shape[1:]))) != 1:
            raise InputError(f"{path}: it has {width} numbers for a vertex, but a weight is one")
        weights = table.values[table.rows].reshape(-1).astype(np.float64)
    else:
        weights = vertex_lists.read_weights(engine, path, ids)
    for wrong in np.flatnonzero(~((weights >= 0) & (weights <= HEAVIEST)))[:1]:
        raise InputError(
            f"{path}: the vertex {shown(ids, wrong)} weighs {weights[wrong]:g}, "
            f"but a weight must be a number from 0 to {HEAVIEST:g}"
        )
    if not weights.any():
        raise InputError(f"{path}: it gives no vertex of the graph a weight above 0")
    return weights
