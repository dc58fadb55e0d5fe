"""Removes replicas by moving all the edges that a vertex has in a partition to other partitions.

Moves that gain nothing are made too, and early on a few that lose: they open the way to gains.
"""

from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, Engine, columns, kernel
from papar_flows.api.simd import prefetch
from papar_graph.cuts.expansion import LOW_32, Adjacency
from papar_graph.cuts.prng import random_bits

_MAX_MOVED = 64
# The work is counted in steps rather than seconds, so that the result is the same on any machine.
_SWEEPS, _STEPS, _STEPS_PER_EDGE = 1000, 800_000_000, 20
# Simulated annealing: how often a move may add a replica at first. It pays only with sweeps to cool in.
_TEMPERATURE, _SWEEPS_TO_COOL = 0.3, 100
# Within a budget, the price of moving an edge falls from one replica to this.
_LAST_PRICE, _BUDGET_SWEEPS, _BUDGET_TEMPERATURE = 0.03, 30, 0.2
# A move prefers a partition with both ends, then one with a tenth more room, then any.
_BOTH_ENDS, _ROOM = 100.0, 10.0


class _Replicas(NamedTuple):
    """For each vertex a list: its length, and then a partition and its edges there, for each replica."""

    starts: Array
    lists: Array
    loads: Array


class _Scratch(NamedTuple):
    holds_vertex: Array
    """Which partitions have the current vertex."""
    gathered: Array
    bundles: Array
    """For each partition, the links that the vertex has there, if they are few."""
    steps: Array


class _Budget(NamedTuple):
    """For edges that cost something to move."""

    homes: Array
    """Each edge's partition before, or a negative number. It is empty if all moves are free."""
    left: Array
    """How many more edges may be away from home."""
    price: float
    """In replicas, for each of those."""


def bounds_of(edges: int, partitions: int, capacity: int) -> range:
    """The loads that are as near to the mean as ``capacity``."""
    return range(max(0, 2 * (edges // partitions) - capacity), capacity + 1)


def refine(
    engine: Engine,
    graph: Adjacency,
    places: Array,
    loads: Array,
    bounds: range,
    seed: int,
    effort: float,
) -> None:
    """Improve ``places``, keeping each partition's edges, added to its ``loads``, within ``bounds``."""
    replicas, scratch = _prepared(graph, places, loads)
    free = _Budget(np.zeros(0, np.int32), np.zeros(1, np.int64), 0.0)
    done, sweep = 0.0, 0
    while done < effort:
        engine.advance("refining", done, effort)
        slowness = min(1.0, sweep * effort / done / _SWEEPS_TO_COOL) if sweep else 0.0
        temperature = _TEMPERATURE * slowness**2 * max(0.0, 1 - 1.25 * done / effort)
        salt = _salt(seed, sweep)
        _sweep(
            graph, places, replicas, scratch, bounds.start, bounds.stop - 1, temperature, salt, free
        )
        sweep += 1
        done = max(sweep / _SWEEPS, scratch.steps[0] / _steps_for(places))


def refine_within(
    engine: Engine, graph: Adjacency, places: Array, partitions: int, bounds: range, seed: int,
    homes: Array, most_moved: int,
) -> None:  # fmt: skip
    """The same, with at most ``most_moved`` edges away from their ``homes``.

    A move must gain its price for each of those. The price falls while the budget lasts.
    """
    replicas, scratch = _prepared(graph, places, np.zeros(partitions, np.int64))
    left = np.array([most_moved - np.count_nonzero((places != homes) & (homes >= 0))])
    done, sweep, loads = 0.0, 0, (bounds.start, bounds.stop - 1)
    while done < 1:
        engine.advance("refining", done, 1)
        budget, temperature = (
            _Budget(homes, left, _LAST_PRICE**done),
            _BUDGET_TEMPERATURE * max(0.0, 1 - 1.25 * done),
        )
        _sweep(graph, places, replicas, scratch, *loads, temperature, _salt(seed, sweep), budget)
        sweep += 1
        done = max(sweep / _BUDGET_SWEEPS, scratch.steps[0] / _steps_for(places))


def _salt(seed: int, sweep: int) -> int:
    return random_bits((seed << 20) + sweep) << 31


def _steps_for(places: Array) -> int:
    return max(_STEPS, _STEPS_PER_EDGE * len(places))


def _prepared(graph: Adjacency, places: Array, loads: Array) -> tuple[_Replicas, _Scratch]:
    partitions = len(loads)
    starts = columns.offsets_of(1 + 2 * np.minimum(np.diff(graph.offsets), partitions))
    replicas = _Replicas(starts, np.zeros(starts[-1], np.int32), loads)
    _count_replicas(graph, places, replicas)
    scratch = _Scratch(
        np.zeros(partitions, np.uint8), np.zeros(partitions, np.int32),
        np.empty((partitions, _MAX_MOVED), np.int64), np.zeros(1, np.int64),
    )  # fmt: skip
    return replicas, scratch


@kernel
def _count_replicas(graph: Adjacency, places: Array, replicas: _Replicas) -> None:
    for edge in range(len(places)):
        replicas.loads[places[edge]] += 1
    for vertex in range(len(graph.offsets) - 1):
        for at in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
            prefetch(places, graph.links[min(at + 24, len(graph.links) - 1)] >> 32)
            _add(replicas, vertex, places[graph.links[at] >> 32])


@kernel
def _add(replicas: _Replicas, vertex: int, partition: int) -> int:
    """Count one more edge; return whether that makes a replica."""
    lists, start = replicas.lists, replicas.starts[vertex]
    at, end = start + 1, start + 1 + 2 * lists[start]
    while at < end and lists[at] != partition:
        at += 2
    if at < end:
        lists[at + 1] += 1
        return 0
    lists[start] += 1
    lists[at], lists[at + 1] = partition, 1
    return 1


@kernel
def _remove(replicas: _Replicas, vertex: int, partition: int) -> int:
    """Count one edge less; return whether that removes a replica."""
    lists, start = replicas.lists, replicas.starts[vertex]
    at, last = start + 1, start - 1 + 2 * lists[start]
    while lists[at] != partition:
        at += 2
    lists[at + 1] -= 1
    if lists[at + 1]:
        return 0
    lists[start] -= 1
    lists[at], lists[at + 1] = lists[last], lists[last + 1]
    return 1


@kernel
def _move(replicas: _Replicas, places: Array, vertex: int, link: int, to: int) -> int:
    """Move an edge; return the change in the number of replicas."""
    neighbour, old = link & LOW_32, places[link >> 32]
    places[link >> 32] = to
    replicas.loads[old] -= 1
    replicas.loads[to] += 1
    change = -_remove(replicas, vertex, old) + _add(replicas, vertex, to)
    if neighbour != vertex:
        change += -_remove(replicas, neighbour, old) + _add(replicas, neighbour, to)
    return change


@kernel
def _mark_partitions(replicas: _Replicas, vertex: int, holds_vertex: Array, value: int) -> None:
    start = replicas.starts[vertex]
    for i in range(replicas.lists[start]):
        holds_vertex[replicas.lists[start + 1 + 2 * i]] = value


@kernel
def _destination(
    replicas: _Replicas, scratch: _Scratch, vertex: int, neighbour: int, old: int, max_load: int, salt: int
) -> int:  # fmt: skip
    """Another partition with room: one that has both ends, if possible, and else either."""
    lists, best, best_score = replicas.lists, -1, -1.0
    for end in range(2):
        start = replicas.starts[vertex if end else neighbour]
        scratch.steps[0] += lists[start] + 8
        for i in range(lists[start]):
            to = lists[start + 1 + 2 * i]
            if to != old and replicas.loads[to] < max_load:
                score = (
                    _BOTH_ENDS * (not end and scratch.holds_vertex[to])
                    + random_bits(salt + to) / 2.0**31
                )
                score += _ROOM * (max_load - replicas.loads[to]) / max_load
                if score > best_score:
                    best, best_score = to, score
        if best_score >= _BOTH_ENDS:
            break
    return best


@kernel
def _sweep(
    graph: Adjacency, places: Array, replicas: _Replicas, scratch: _Scratch,
    min_load: int, max_load: int, temperature: float, salt: int, budget: _Budget,
) -> None:  # fmt: skip
    offsets, links = graph
    holds_vertex, gathered, bundles, steps = scratch
    for vertex in range(len(offsets) - 1):
        first, stop = offsets[vertex], offsets[vertex + 1]
        steps[0] += stop - first + 1
        for at in range(first, stop):
            prefetch(places, links[min(at + 24, len(links) - 1)] >> 32)
            partition = places[links[at] >> 32]
            bundles[partition, min(gathered[partition], _MAX_MOVED - 1)] = links[at]
            gathered[partition] += 1
        _mark_partitions(replicas, vertex, holds_vertex, 1)
        for at in range(first, stop):
            old = places[links[at] >> 32]
            count, gathered[old] = gathered[old], 0
            if not 0 < count <= _MAX_MOVED or replicas.loads[old] - count < min_load:
                continue
            salt += 1 << 17
            allowed = int(random_bits(salt) < temperature * 2.0**31)
            change = moved = spent = 0
            while moved < count and change <= allowed + 1:
                link = bundles[old, moved]
                to = _destination(replicas, scratch, vertex, link & LOW_32, old, max_load, salt)
                if to < 0:
                    break
                change += _move(replicas, places, vertex, link, to)
                if len(budget.homes):
                    home = budget.homes[link >> 32]
                    spent += int(old == home) - int(to == home)
                holds_vertex[to] = 1
                moved += 1
            _mark_partitions(replicas, vertex, holds_vertex, 0)
            holds_vertex[old] = 0
            if change + budget.price * spent > allowed or spent > budget.left[0]:
                for i in range(moved):
                    _move(replicas, places, vertex, bundles[old, i], old)
            else:
                budget.left[0] -= spent
            _mark_partitions(replicas, vertex, holds_vertex, 1)
        _mark_partitions(replicas, vertex, holds_vertex, 0)
