"""Filters and counts a dataset of sequences."""

from collections.abc import Callable

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records


def where(engine: Engine, data: Dataset, chosen: Callable[[Records], Array]) -> Dataset:
    """The records for which ``chosen`` is true. ``data`` stays."""
    pairs = ((batch, chosen(batch)) for batch in data.batches)
    return engine.dataset(b if flags.all() else b.take(np.flatnonzero(flags)) for b, flags in pairs)


def tally(engine: Engine, data: Dataset, column: str, count: int) -> Array:
    """Collective. The records and the residues for each value of ``column``, from -1 on."""
    totals = np.zeros((2, count + 1), np.int64)
    for batch in data.batches:
        slots = batch[column] + 1
        totals[0] += np.bincount(slots, minlength=count + 1)
        totals[1] += np.bincount(slots, batch.columns["seq_size"], count + 1).astype(np.int64)
    return engine.allreduce(totals, np.add)
