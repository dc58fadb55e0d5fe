"""Gives each vertex of a cut of edges one of its partitions: that with most of its in-edges."""

from itertools import groupby

import numpy as np

from papar_flows.api import Array, Dataset, Engine, kernel
from papar_graph.numbering import ENDS

# A claim has a vertex's in-edges in a partition, then its out-edges, then a lot for ties.
_IN_BITS, _OUT_BITS, _LOT_BITS = 23, 20, 20


def elect_owners(engine: Engine, edges: Dataset, vertices: int, partitions: int) -> Array:
    """Collective. ``edges`` are between numbers, and in their partitions."""
    claims = engine.zeros(vertices, np.int64)
    counts = engine.zeros(2 * vertices, np.int64).reshape(vertices, 2)
    for partition, pieces in groupby(edges.by_partition(), lambda pair: pair[0]):
        ends = [[piece.columns[end] for end in ENDS] for _, piece in pieces]
        for sources, targets in ends:
            _count(sources, targets, counts)
        for numbers in (each for pair in ends for each in pair):
            _claim(numbers, counts, partition, partitions, claims)
    lots = engine.allreduce(claims, np.maximum) & (1 << _LOT_BITS) - 1
    return np.asarray((lots - np.arange(vertices)) % partitions, np.int32)


@kernel
def _count(sources: Array, targets: Array, counts: Array) -> None:
    for i in range(len(sources)):
        counts[targets[i], 0] += 1
        counts[sources[i], 1] += 1


@kernel
def _claim(numbers: Array, counts: Array, partition: int, partitions: int, claims: Array) -> None:
    """It clears the ``counts``."""
    for i in range(len(numbers)):
        vertex = np.int64(numbers[i])
        edges = min(counts[vertex, 0], (1 << _IN_BITS) - 1) << _OUT_BITS
        edges |= min(counts[vertex, 1], (1 << _OUT_BITS) - 1)
        if edges:
            lot = (vertex + partition) % partitions
            claims[vertex] = max(claims[vertex], edges << _LOT_BITS | lot)
            counts[vertex, 0] = counts[vertex, 1] = 0
