"""Weights as integers, whose sums do not depend on the order of adding, and so not on the ranks."""

import math
from collections.abc import Iterable

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records, columns

WEIGHT = "#weight"
_ONE = np.ones(1, np.int64)


def weighed(engine: Engine, data: Dataset, field: str | None) -> Dataset:
    """Collective, drains. The records, flat; with ``WEIGHT`` in proportion to any ``field``, and never 0."""
    flat = engine.dataset(batch.unpack() for batch in data.drain())
    if field is None:
        return flat
    greatest = max(
        engine.allgather(max((_checked(engine, b, field).max() for b in flat.batches), default=0))
    )
    bits = 61 - engine.prefix_sum(len(flat))[1].bit_length() - math.frexp(greatest)[1]
    return engine.dataset(
        batch.add(WEIGHT, np.ldexp(_values(batch, field), bits).astype(np.int64) + 1)
        for batch in flat.drain()
    )


def weights_of(batch: Records) -> Array:
    """For a kernel, which reads record ``i``'s at ``i & mask_of(weights)``: one will do for all."""
    return np.ascontiguousarray(batch.columns.get(WEIGHT, _ONE), np.int64)


def mask_of(values: Array) -> int:
    """See ``weights_of``."""
    return -1 if len(values) > 1 else 0


def total(engine: Engine, batches: Iterable[Records]) -> int:
    """Collective. The weight of all."""
    sums = (int(b.columns[WEIGHT].sum(dtype=np.int64)) if WEIGHT in b else len(b) for b in batches)
    return engine.prefix_sum(sum(sums))[1]


def _values(batch: Records, field: str) -> Array:
    return columns.as_numbers(batch.columns[field], field).astype(np.float64)


def _checked(engine: Engine, batch: Records, field: str) -> Array:
    column = batch.columns[field]
    if getattr(column, "null_count", 0):
        at, found = column.is_null().index(True).as_py(), "empty"
    else:
        values = _values(batch, field)
        if (is_fit := (values >= 0) & (values < np.inf)).all():
            return values
        at, found = int(is_fit.argmin()), f"{values[is_fit.argmin()]:g}"
    raise engine.error(
        batch, at, f'the weight "{field}" is {found}, but must be a number from 0 up'
    )
