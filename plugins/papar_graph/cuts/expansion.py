"""Neighbour expansion (Zhang et al., KDD 2017): partitions grow one at a time from their boundaries."""

from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, Engine, columns, kernel
from papar_flows.api.simd import prefetch
from papar_graph.cuts.prng import shuffle

LOW_32 = 0xFFFFFFFF
MAX_EDGES = (1 << 31) - 1
_OUT_OF_HEAP = -1


class Adjacency(NamedTuple):
    """For each vertex, its edges in either direction: the edge's number, then 32 bits of neighbour."""

    offsets: Array
    links: Array

    @classmethod
    def of(cls, edges: list[tuple[Array, Array]], vertices: int) -> "Adjacency":
        """Edges are numbered through the batches. A loop is listed once."""
        degrees = np.zeros(vertices, np.int64)
        for sources, targets in edges:
            _count(sources, targets, degrees)
        offsets = columns.offsets_of(degrees)
        links, free, first = np.empty(offsets[-1], np.int64), offsets.copy(), 0
        for sources, targets in edges:
            _link(sources, targets, first, free, links)
            first += len(sources)
        return cls(offsets, links)


class _Growth(NamedTuple):
    ends: Array
    """Where each vertex's unplaced edges end; the placed ones are swapped behind them."""
    inside: Array
    members: Array
    heap: Array
    """The boundary, as a min-heap: a vertex's edges to the outside, then 32 bits of vertex."""
    slots: Array
    seeds: Array
    counters: Array


_MEMBERS, _BOUNDARY, _CAPACITY_LEFT, _SEED = range(4)


def expand(engine: Engine, graph: Adjacency, edges: int, partitions: int, seed: int) -> Array:
    """Each edge's partition. The partitions differ by one edge at most."""
    count = len(graph.offsets) - 1
    places: Array = np.full(edges, -1, np.int16 if partitions < 1 << 15 else np.int32)
    members, slots, seeds = np.zeros((3, count), np.int32)
    shuffle(seeds, seed)
    growth = _Growth(
        graph.offsets[1:].copy(), np.zeros(count, np.uint8), members,
        np.empty(count, np.int64), slots, seeds, np.zeros(4, np.int64),
    )  # fmt: skip
    for partition in range(partitions - 1):
        engine.advance("expanding", partition, partitions)
        growth.counters[_CAPACITY_LEFT] = (edges + partitions - 1 - partition) // partitions
        _grow(graph, growth, partition, places)
    places[places < 0] = partitions - 1
    return places


@kernel
def _count(sources: Array, targets: Array, degrees: Array) -> None:
    for i in range(len(sources)):
        degrees[sources[i]] += 1
        degrees[targets[i]] += sources[i] != targets[i]


@kernel
def _link(sources: Array, targets: Array, first: int, free: Array, links: Array) -> None:
    for i in range(len(sources)):
        ahead = min(i + 12, len(sources) - 1)
        prefetch(links, free[sources[ahead]])
        prefetch(links, free[targets[ahead]])
        source, target = np.int64(sources[i]), np.int64(targets[i])
        links[free[source]] = (first + i) << 32 | target
        free[source] += 1
        if source != target:
            links[free[target]] = (first + i) << 32 | source
            free[target] += 1


@kernel
def _grow(graph: Adjacency, growth: _Growth, partition: int, places: Array) -> None:
    offsets, links = graph
    ends, inside, members, _, _, seeds, counters = growth
    counters[_MEMBERS] = counters[_BOUNDARY] = 0
    while counters[_CAPACITY_LEFT]:
        if counters[_BOUNDARY]:
            vertex = _pop(growth)
            for at in range(offsets[vertex], ends[vertex]):
                if counters[_CAPACITY_LEFT] and not inside[links[at] & LOW_32]:
                    _admit(graph, growth, links[at] & LOW_32, partition, places)
        else:
            vertex = seeds[counters[_SEED]]
            if inside[vertex] or ends[vertex] == offsets[vertex]:
                counters[_SEED] = (counters[_SEED] + 1) % len(seeds)
            else:
                _admit(graph, growth, vertex, partition, places)
    for i in range(counters[_MEMBERS]):
        at, end = offsets[members[i]], ends[members[i]]
        while at < end:
            if inside[links[at] & LOW_32] and places[links[at] >> 32] >= 0:
                end -= 1
                links[at], links[end] = links[end], links[at]
            else:
                at += 1
        ends[members[i]] = end
    for i in range(counters[_MEMBERS]):
        inside[members[i]] = 0


@kernel
def _admit(graph: Adjacency, growth: _Growth, vertex: int, partition: int, places: Array) -> None:
    """Add a vertex to the partition, with its edges to those that are inside."""
    ends, inside, members, heap, slots, _, counters = growth
    inside[vertex], slots[vertex] = 1, _OUT_OF_HEAP
    members[counters[_MEMBERS]] = vertex
    counters[_MEMBERS] += 1
    outside = 0
    for at in range(graph.offsets[vertex], ends[vertex]):
        neighbour = graph.links[at] & LOW_32
        if not inside[neighbour]:
            outside += 1
        elif counters[_CAPACITY_LEFT]:
            places[graph.links[at] >> 32] = partition
            counters[_CAPACITY_LEFT] -= 1
            if slots[neighbour] != _OUT_OF_HEAP:
                _sift_up(heap, slots, slots[neighbour], heap[slots[neighbour]] - (1 << 32))
    if outside:
        _sift_up(heap, slots, counters[_BOUNDARY], outside << 32 | vertex)
        counters[_BOUNDARY] += 1


@kernel
def _sift_up(heap: Array, slots: Array, at: int, entry: int) -> None:
    while at and entry < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        slots[heap[at] & LOW_32] = at
        at = (at - 1) >> 1
    heap[at], slots[entry & LOW_32] = entry, at


@kernel
def _pop(growth: _Growth) -> int:
    heap, slots = growth.heap, growth.slots
    growth.counters[_BOUNDARY] -= 1
    size, at = growth.counters[_BOUNDARY], 0
    first: int = heap[0] & LOW_32
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        heap[at] = heap[child]
        slots[heap[at] & LOW_32] = at
        at = child
    _sift_up(heap, slots, at, heap[size])
    slots[first] = _OUT_OF_HEAP
    return first
