"""Moves vertices out of parts that are too heavy: first those that cut the least for their weight."""

import numpy as np

from papar_flows.api import Array, kernel
from papar_graph.mincut.simple_graph import SimpleGraph


def rebalance(graph: SimpleGraph, weights: Array, parts: int, limit: int, owners: Array) -> None:
    """Change ``owners`` until no part weighs over ``limit``, or no more of its vertices fit elsewhere."""
    loads = np.bincount(owners, weights, parts).astype(np.int64)
    movable = np.flatnonzero((loads[owners] > limit) & (weights > 0))
    if len(movable):
        pulls, losses = np.zeros(parts, np.int64), np.empty(len(movable))
        _visit(graph, weights, limit, movable, 0, owners, loads, pulls, losses)
        order = movable[np.argsort(losses / weights[movable], kind="stable")]
        _visit(graph, weights, limit, order, 1, owners, loads, pulls, losses)


@kernel
def _visit(
    graph: SimpleGraph, weights: Array, limit: int, vertices: Array, moves: int,
    owners: Array, loads: Array, pulls: Array, losses: Array,
) -> None:  # fmt: skip
    """Find what the best move of each would add to the cut, and make it if it ``moves``."""
    lightest = 0
    for i in range(len(vertices)):
        vertex = vertices[i]
        old, room = owners[vertex], limit - weights[vertex]
        if loads[old] <= limit:
            continue
        if not i or loads[lightest] > room:
            for part in range(len(loads)):
                lightest = part if loads[part] < loads[lightest] else lightest
        first, stop = graph.offsets[vertex], graph.offsets[vertex + 1]
        for link in range(first, stop):
            pulls[owners[graph.neighbours[link]]] += graph.weights[link]
        best = lightest
        for link in range(first, stop):
            part = owners[graph.neighbours[link]]
            best = part if loads[part] <= room and pulls[part] > pulls[best] else best
        losses[i] = pulls[old] - pulls[best]
        for link in range(first, stop):
            pulls[owners[graph.neighbours[link]]] = 0
        if moves and loads[best] <= room:
            owners[vertex] = best
            loads[old] -= weights[vertex]
            loads[best] += weights[vertex]
