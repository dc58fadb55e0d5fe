"""The field ``weight`` as numbers."""

import numpy as np

from papar_flows.api import Array, Engine, Records, columns
from papar_graph.isolated import ISOLATED
from papar_graph.numbering import ENDS
from papar_graph.vertex_ids import shown

WEIGHT = "weight"


def weights_of(engine: Engine, batch: Records, least: float = -np.inf, advice: str = "") -> Array:
    """As floats. One that is missing or below ``least`` is an error, unless its record is no edge."""
    column = batch[WEIGHT]
    if getattr(column, "null_count", 0):
        column = columns.from_arrow(column.cast("float64").fill_null(np.nan))
    weights = columns.as_numbers(column, WEIGHT).astype(np.float64, copy=False)
    if ISOLATED in batch and batch.columns[ISOLATED].any():
        weights = np.where(batch.columns[ISOLATED], max(least, 0), weights)
    if len(wrong := np.flatnonzero(~(weights >= least))):
        source, target = (shown(batch.columns[end], wrong[0]) for end in ENDS)
        weight = weights[wrong[0]]
        cause = (
            "no weight"
            if np.isnan(weight)
            else f"the weight {weight:g}, but none may be below {least:g}"
        )
        said = f"the edge from {source} to {target} has {cause}{advice}"
        raise engine.error(batch, int(wrong[0]), said)
    return weights
