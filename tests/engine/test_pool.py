"""What a rank's budget is charged for Arrow's columns."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from papar_flows.api import columns
from papar_flows.engine.memory.spill import ColumnPool
from papar_flows.engine.meter import Meter

KINDS = {
    "text": lambda: pa.array([b"%d" % i for i in range(5000)], pa.large_binary()),
    "times": lambda: pa.array([None, *range(5000)], pa.timestamp("ms")),
    "lists": lambda: pa.array([[i, None] for i in range(5000)]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_is_charged_once_and_for_as_long_as_a_slice_of_it_lives(kind):
    pool, column = ColumnPool(1 << 30, Path(), Meter()), KINDS[kind]()
    held = pool.hold_or_spill(column)
    assert held.equals(column) and column.nbytes <= pool.held < column.nbytes + 1000
    charged, piece = pool.held, pool.hold_or_spill(held[10:20])
    del held
    assert pool.held == charged and piece.equals(column[10:20])
    del piece
    assert pool.held == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_slice_of_a_column_that_is_not_held_does_not_keep_the_rest(kind):
    pool, column = ColumnPool(1 << 30, Path(), Meter()), KINDS[kind]()
    piece = pool.hold_or_spill(column[:10])
    assert piece.equals(column[:10]) and 0 < pool.held < column.nbytes / 10


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_is_spilled_once(kind):
    pool, column = ColumnPool(1000, Path(), meter := Meter()), KINDS[kind]()
    held = pool.hold_or_spill(column)
    spilled = meter.counts["bytes_spilled"]
    assert pool.hold_or_spill(held[1:]).equals(column[1:]) and pool.held == 0
    assert meter.counts["bytes_spilled"] == spilled >= column.nbytes
    pool.close()


def test_a_column_on_a_buffer_that_is_used_again_keeps_its_values():
    pool, room, held = ColumnPool(1 << 30, Path(), Meter()), np.empty(1 << 20, np.uint8), []
    for letter in b"abc":
        room[:3] = letter
        held.append(pool.hold_or_spill(columns.text_column(np.array([0, 3]), room[:3])))
    assert [column[0].as_py() for column in held] == [b"aaa", b"bbb", b"ccc"]
