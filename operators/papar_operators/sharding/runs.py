"""Cuts records into contiguous runs, within each folder. Each rank goes on where the last has ended."""

from collections.abc import Callable

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records, columns, kernel
from papar_operators.sharding.weights import mask_of, weights_of

FOLDER = "#folder"
_FIRST_FOLDER = np.zeros(1, np.int32)


def folders_of(batch: Records) -> Array:
    """For a kernel, like ``weights_of``."""
    return np.ascontiguousarray(batch.columns.get(FOLDER, _FIRST_FOLDER))


def even(engine: Engine, data: Dataset, folders: int, count: int) -> list[Array]:
    """Collective. For each batch, its records' runs: ``count`` of equal weight.

    A record lies in the run that has its middle.
    """
    totals = _totals(engine, data, folders)
    return _in_turn(engine, data, np.zeros(folders, np.int64), _even, totals, count)[0]


def filled(engine: Engine, data: Dataset, folders: int, limit: int) -> tuple[list[Array], Array]:
    """Collective. The same for runs that each take as many records as keep to ``limit``, or else one.

    Also returns how many runs each folder has.
    """
    chosen, state = _in_turn(engine, data, np.zeros(2 * folders, np.int64), _fill, limit)
    return chosen, state[1::2]


def places(engine: Engine, data: Dataset, folders: int) -> tuple[list[Array], Array]:
    """Collective. The weight before each record, folder after folder; and before each folder, then of all."""
    bounds = columns.offsets_of(_totals(engine, data, folders))
    return _in_turn(engine, data, bounds[:-1].copy(), _place, dtype=np.int64)[0], bounds


def _totals(engine: Engine, data: Dataset, folders: int) -> Array:
    totals = np.zeros(folders, np.int64)
    for batch in data.batches:
        _add(totals, len(batch), *_inputs(batch))
    return engine.allreduce(totals, np.add)


def _inputs(batch: Records) -> tuple[Array, int, Array, int]:
    folders, weights = folders_of(batch), weights_of(batch)
    return folders, mask_of(folders), weights, mask_of(weights)


def _in_turn(
    engine: Engine,
    data: Dataset,
    state: Array,
    step: Callable[..., None],
    *more: object,
    dtype: type = np.int32,
) -> tuple[list[Array], Array]:
    chosen = [engine.zeros(len(batch), dtype) for batch in data.batches]
    for turn in range(engine.ranks):
        for batch, runs in zip(data.batches, chosen, strict=True) if turn == engine.rank else ():
            step(*_inputs(batch), state, runs, *more)
        engine.bcast(state, turn)
    return chosen, state


@kernel
def _add(
    totals: Array, count: int, folders: Array, folder_mask: int, weights: Array, weight_mask: int
) -> None:
    for i in range(count):
        totals[folders[i & folder_mask]] += weights[i & weight_mask]


@kernel
def _place(
    folders: Array, folder_mask: int, weights: Array, weight_mask: int, done: Array, found: Array
) -> None:
    for i in range(len(found)):
        found[i] = done[folders[i & folder_mask]]
        done[folders[i & folder_mask]] += weights[i & weight_mask]


@kernel
def _even(
    folders: Array, folder_mask: int, weights: Array, weight_mask: int,
    done: Array, runs: Array, totals: Array, count: int,
) -> None:  # fmt: skip
    for i in range(len(runs)):
        folder, weight = folders[i & folder_mask], weights[i & weight_mask]
        runs[i] = min(int((done[folder] + weight / 2) * count / totals[folder]), count - 1)
        done[folder] += weight


@kernel
def _fill(
    folders: Array, folder_mask: int, weights: Array, weight_mask: int,
    state: Array, runs: Array, limit: int,
) -> None:  # fmt: skip
    """For each folder, ``state`` has the room in its last run and the number of its runs."""
    for i in range(len(runs)):
        at = np.uint64(2 * folders[np.uint64(i & folder_mask)])
        weight, count = weights[np.uint64(i & weight_mask)], at + np.uint64(1)
        if weight > state[at]:
            state[at] = limit
            state[count] += 1
        state[at] -= weight
        runs[i] = state[count] - 1
