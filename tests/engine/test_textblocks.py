"""Columns of strings that lie in one block."""

import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from papar_flows.api import columns
from papar_flows.engine import serialization
from papar_flows.engine.memory.spill import ColumnPool
from papar_flows.engine.meter import Meter


def strings(seed, count=5000):
    draw = random.Random(seed)
    longest = draw.choice([1, 9, 49, 300])
    return [draw.randbytes(draw.randrange(longest)) for _ in range(count)]


def column(values):
    return pa.array(values, pa.large_binary())


@pytest.mark.parametrize("seed", range(8))
def test_taking_joining_and_sending_give_what_lists_give(seed):
    values, draw = strings(seed), np.random.default_rng(seed)
    first = int(draw.integers(3))
    indices = draw.integers(len(values) - first, size=6000)
    taken, expected = (
        columns.take(column(values)[first:], indices),
        [values[first + i] for i in indices],
    )
    joined = columns.concatenate([taken[7:], column(values), taken])
    for array, wanted in [
        (taken, expected),
        (taken[:10], expected[:10]),
        (taken[10:], expected[10:]),
        (joined, expected[7:] + values + expected),
    ]:
        kind, buffer = serialization.encode_column(array)
        for each in (array, serialization.decode_column(kind, buffer.copy())):
            each.validate(full=True)
            assert each.to_pylist() == wanted


def test_missing_values_and_bad_indices_are_left_to_arrow():
    assert (
        columns.take(column([None, b"a"]), np.arange(5000) % 2).to_pylist() == [None, b"a"] * 2500
    )
    for last in (2, -1):
        with pytest.raises(IndexError):
            columns.take(column([b"a", b"b"]), np.array([0] * 5000 + [last]))


def test_arrows_own_indices_and_chunks_are_taken_at_any_size():
    values = strings(0)
    backwards = pa.array(range(len(values))[::-1], pa.uint64())
    assert columns.take(column(values), backwards).to_pylist() == values[::-1]
    chunked = pa.chunked_array([column(values[:9]), column(values[9:])])
    assert columns.take(chunked, np.arange(len(values))).to_pylist() == values


def test_a_block_is_held_without_a_copy_until_its_last_slice_is_gone():
    pool = ColumnPool(1 << 30, Path(), Meter())
    taken = columns.take(column([b"abc"]), np.zeros(5000, np.int64))
    held = pool.hold_or_spill(taken)
    assert held.buffers()[2].address == taken.buffers()[2].address
    part, size = pool.hold_or_spill(held[5:9]), pool.held
    del taken, held
    assert pool.held == size >= 5000 * (8 + 3) and part.to_pylist() == [b"abc"] * 4
    del part
    assert pool.held == 0
