"""Exclusive prefix sums on a device: add up runs of rows, sum those totals, and count on from them."""

from typing import Any

import numpy as np

from papar_flows.api import Array, kernel
from papar_mars.buffers import Buffers

_GPU_RUN = 32


def prefix_sums(buffers: Buffers, name: str, sizes: Any) -> Any:
    """For each column of int64 ``sizes``: the sum of the rows before each row, and then of all."""
    (count, width), each = sizes.shape, buffers.device.each
    length = _GPU_RUN if buffers.is_gpu else max(count, 1)
    if (runs := max(1, -(-count // length))) > 1:
        totals = buffers.reserve(f"{name} totals", (runs, width), np.int64)
        each(_add_up, 0, runs, sizes, length, totals)
        bases = prefix_sums(buffers, f"{name} of runs", totals)
    else:
        bases = buffers.put(f"{name} base", np.zeros((1, width), np.int64))
    starts = buffers.reserve(name, (count + 1, width), np.int64)
    each(_count_on, 0, runs, sizes, length, bases, starts)
    return starts


@kernel
def _add_up(run: int, sizes: Array, length: int, totals: Array) -> None:
    for j in range(sizes.shape[1]):
        total = 0
        for i in range(run * length, min((run + 1) * length, len(sizes))):
            total += sizes[i, j]
        totals[run, j] = total


@kernel
def _count_on(run: int, sizes: Array, length: int, bases: Array, starts: Array) -> None:
    stop = min((run + 1) * length, len(sizes))
    for j in range(sizes.shape[1]):
        total = bases[run, j]
        for i in range(run * length, stop):
            starts[i, j] = total
            total += sizes[i, j]
        if stop == len(sizes):
            starts[stop, j] = total
