"""The communication plan: which ranks exchange which vertices.

A vertex's replicas form a tree with its master at the root. In each group of ranks one replica
relays for the others, so a value crosses the link out of a host or a pod once.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from papar_flows.api import Array, Engine, Records, columns


@dataclass(frozen=True, eq=False)
class RankSlots:
    """Vertices' slots, in a run for each rank."""

    slots: Array
    starts: Array

    def runs(self, width: int = 1) -> dict[int, slice]:
        """Those that are not empty, in a buffer with ``width`` entries for each slot."""
        runs = enumerate(pairwise((self.starts * width).tolist()))
        return {rank: slice(first, stop) for rank, (first, stop) in runs if stop > first}


@dataclass(frozen=True, eq=False)
class Route:
    """One level of the trees: the slots whose parent is elsewhere, and those with children."""

    up: RankSlots
    down: RankSlots


def priority(numbers: Array, rank: int) -> Array:
    """A rank's claim to vertices, in 31 bits. The ranks win equally often."""
    word = (numbers.astype(np.uint64) << np.uint64(16) | np.uint64(rank)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    word = (word ^ word >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray((word >> np.uint64(33)).view(np.int64))


def holders(engine: Engine, held: Array) -> list[Array]:
    """Collective. For each rank, a bit for each vertex."""
    return engine.allgather(np.packbits(held, bitorder="little"))


def plan(
    engine: Engine,
    held: Array,
    holders: list[Array],
    masters: Array,
    slots: Array,
    levels: list[Array],
) -> list[Route]:
    """Collective. From the innermost level up, for the vertices that are ``held`` on each rank.

    Without ``levels`` it needs no ``holders``.
    """
    waiting = np.flatnonzero(held & (masters != engine.rank))
    routes = []
    for labels in [*levels, np.zeros(engine.ranks, int)]:
        parents, best = masters[waiting], np.full(len(waiting), -1)
        outside = labels[parents] != labels[engine.rank]
        for rank in np.flatnonzero(labels == labels[engine.rank]).tolist() if outside.any() else ():
            claim = priority(waiting, rank)
            wins = outside & (holders[rank][waiting >> 3] >> (waiting & 7) & 1 > 0) & (claim > best)
            parents[wins], best[wins] = rank, claim[wins]
        leaving = parents != engine.rank
        routes.append(_route(engine, waiting[leaving], parents[leaving], slots))
        waiting = waiting[~leaving]
    return routes


def add_up(engine: Engine, routes: list[Route], counts: Array) -> None:
    """Collective. Add each replica's entry of ``counts`` to its parent's, up to the masters."""
    for route in routes:
        sent, received = counts[route.up.slots], np.empty(len(route.down.slots), counts.dtype)
        engine.isendrecv(
            {rank: sent[run] for rank, run in route.up.runs().items()},
            {rank: received[run] for rank, run in route.down.runs().items()},
        ).wait()
        np.add.at(counts, route.down.slots, received)


def _route(engine: Engine, numbers: Array, parents: Array, slots: Array) -> Route:
    order = np.lexsort((slots[numbers], parents))
    numbers, parents = numbers[order].astype(np.uint32), parents[order]
    counts = np.bincount(parents, minlength=engine.ranks)
    outgoing = [(Records.of({"number": numbers}), parents)] if len(numbers) else []
    # A partition keeps the order of the ranks that sent to it.
    incoming = engine.distribute([outgoing], engine.ranks, final=False)
    children = np.concatenate(
        [numbers[:0], *(batch.columns["number"] for batch in incoming.batches)]
    )
    sizes = np.array([row[engine.rank] for row in engine.allgather(counts)])
    return Route(
        RankSlots(slots[numbers], columns.offsets_of(counts)),
        RankSlots(slots[children], columns.offsets_of(sizes)),
    )
