"""A graph as partitioners want it: undirected, without loops or parallel edges, with small integer weights."""

from typing import NamedTuple, Self

import numpy as np

from papar_flows.api import Array, InputError
from papar_graph.cuts.expansion import LOW_32, Adjacency

HEAVIEST = 1e290
"""Any number of such weights have a finite sum."""
# The libraries add weights in 32 bits, and count each edge at both its ends.
_MOST_WEIGHT = 1 << 29


class SimpleGraph(NamedTuple):
    """Each vertex's neighbours are in order, and each pair is listed at both its ends."""

    offsets: Array
    neighbours: Array
    weights: Array

    @classmethod
    def of(cls, sources: Array, targets: Array, weights: Array | None, vertices: int) -> Self:
        """A pair weighs as much as all the edges between its ends."""
        is_edge = sources != targets if weights is None else (sources != targets) & (weights > 0)
        pairs = np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets)
        if weights is None:
            pairs, sums = np.unique(pairs[is_edge], return_counts=True)
        else:
            pairs, places = np.unique(pairs[is_edge], return_inverse=True)
            sums = np.bincount(places, weights[is_edge], len(pairs))
        if len(pairs) > _MOST_WEIGHT // 2:
            raise InputError(
                f"the graph has {len(pairs):,} pairs of neighbours, over {_MOST_WEIGHT // 2:,}"
            )
        ends = (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)
        offsets, links = Adjacency.of([ends], vertices)
        return cls(offsets, (links & LOW_32).astype(np.int32), as_integers(sums)[links >> 32])


def as_integers(weights: Array) -> Array:
    """In proportion, as far as a sum that the libraries can hold allows. None becomes 0."""
    if weights.sum(dtype=np.float64) <= _MOST_WEIGHT and (weights == np.floor(weights)).all():
        return weights.astype(np.int32)
    shares = weights / weights.max()
    return np.asarray(np.ceil(shares * (_MOST_WEIGHT // 2 / shares.sum())), np.int32)
