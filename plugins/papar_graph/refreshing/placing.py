"""Places the edges that are new, and spends a budget of movement on balance and then on replicas."""

import numpy as np

from papar_flows.api import Array, Engine, columns
from papar_graph.cuts import refinement
from papar_graph.cuts.expansion import Adjacency
from papar_graph.cuts.hdrf import Stream
from papar_graph.cuts.prng import shuffle
from papar_graph.numbering import tally
from papar_graph.refreshing.covering import cover
from papar_graph.refreshing.index import NEW, Edges


def place(
    engine: Engine, edges: Edges, degrees: Array, homes: Array, partitions: int, capacity: int, budget: int, seed: int
) -> Array:  # fmt: skip
    """Each edge's partition. At most ``budget`` differ from ``homes``."""
    places = engine.zeros(len(homes), np.int32)
    places[:] = homes
    if budget:
        _evict(edges, places, partitions, capacity, budget)
    stream = Stream.of(engine, degrees, partitions, capacity)
    stream.record(edges.sources, edges.targets, places)
    homeless = np.flatnonzero(places == NEW)
    places[homeless] = cover(stream, edges.sources[homeless], edges.targets[homeless])
    homeless = homeless[places[homeless] == NEW]
    shuffle(order := np.zeros(len(homeless), np.int32), seed)
    homeless = homeless[order]
    places[homeless] = stream.place(edges.sources[homeless], edges.targets[homeless])
    if budget and partitions > 1:
        graph = Adjacency.of([(edges.sources, edges.targets)], len(degrees))
        bounds = refinement.bounds_of(len(places), partitions, capacity)
        refinement.refine_within(engine, graph, places, partitions, bounds, seed, homes, budget)
    return places


def _evict(edges: Edges, places: Array, partitions: int, capacity: int, budget: int) -> None:
    """Take what is too much from the fullest partitions: the edges of vertices that have few there."""
    tally(places + 1, loads := np.zeros(partitions + 1, np.int64))
    limit, top = capacity, int(loads[1:].max())
    while limit < top:  # the lowest that the budget reaches
        middle = (limit + top) // 2
        is_reached = np.maximum(loads[1:] - middle, 0).sum() <= budget
        limit, top = (limit, middle) if is_reached else (middle + 1, top)
    if not len(full := np.flatnonzero(loads[1:] > limit)):
        return
    by_place, starts = (
        np.argsort(columns.narrow(places + 1), kind="stable"),
        columns.offsets_of(loads),
    )
    for partition in full.tolist():
        rows = by_place[starts[partition + 1] : starts[partition + 2]]
        ends = np.stack([edges.sources[rows], edges.targets[rows]]).astype(np.int64)
        ranks = (np.bincount(ends.ravel())[ends] << 32 | ends).min(axis=0)
        places[rows[np.argsort(ranks, kind="stable")[: len(rows) - limit]]] = NEW
