"""Gives each partition the paths of some length that end at its vertices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Placed, Records, columns
from papar_graph.numbering import ENDS, looked_up, mark

SOURCE, TARGET = ENDS
_VERTEX, _ASKER = "#vertex", "#asker"
_BATCH = 1 << 18


@dataclass(eq=False)
class Neighbourhood:
    """One partition."""

    rings: list[Array]
    """The numbers of its own vertices, and then of those that each hop adds, in order."""
    edges: list[Records]
    """The in-edges of all rings but the last, ring after ring."""


def neighbourhoods(
    engine: Engine, edges: Dataset, owners: Array, partitions: int, hops: int
) -> dict[int, Neighbourhood]:
    """Collective, drains. Those of this rank's partitions."""
    to_owners = ((batch, looked_up(owners, batch.columns[TARGET])) for batch in edges.drain())
    own = fetched = engine.distribute([to_owners], partitions, final=False)
    order = np.argsort(columns.narrow(owners), kind="stable")
    starts = columns.offsets_of(np.bincount(owners, minlength=partitions))
    found = {n: Neighbourhood([order[starts[n] : starts[n + 1]]], []) for n in own.partitions or ()}
    for hop in range(1, hops + 1):
        engine.advance("finding halos", hop - 1, hops)
        _grow(found, fetched, len(owners))
        if hop == hops or not engine.prefix_sum(sum(len(n.rings[-1]) for n in found.values()))[1]:
            break
        requests = engine.distribute([_requests(found, owners)], partitions, final=False)
        fetched = engine.distribute([_answers(own, requests)], partitions, final=False)
    return found


def _grow(found: dict[int, Neighbourhood], fetched: Dataset, vertices: int) -> None:
    seen = np.zeros(vertices, bool)
    for number, pieces in fetched.pieces().items():
        for piece in pieces:
            mark(piece.columns[SOURCE], seen.view(np.uint8))
        for ring in found[number].rings:
            seen[ring] = False
        found[number].rings.append(ring := np.flatnonzero(seen))
        found[number].edges += pieces
        seen[ring] = False


def _requests(found: dict[int, Neighbourhood], owners: Array) -> Placed:
    for number, each in found.items():
        if len(ring := each.rings[-1]):
            yield (
                Records.of({_VERTEX: ring, _ASKER: np.full(len(ring), number, np.int32)}),
                owners[ring],
            )


def _answers(own: Dataset, requests: Dataset) -> Iterator[tuple[Records, Array]]:
    """The in-edges of each vertex that is asked for, in an order that the ranks' number does not change."""
    asked = requests.pieces()
    for number, pieces in own.pieces().items():
        if not (pieces and asked[number]):
            continue
        edges = Records.concatenate(pieces)
        order = np.argsort(edges.columns[TARGET], kind="stable")
        targets = edges.columns[TARGET][order]
        for wanted in asked[number]:
            keys = wanted.columns[_VERTEX].astype(targets.dtype)
            firsts, stops = (np.searchsorted(targets, keys, side) for side in ("left", "right"))
            counts = stops - firsts
            cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH)) + 1
            for rows in np.split(np.arange(len(keys)), cuts):
                if len(chosen := order[columns.ranges(firsts[rows], counts[rows])]):
                    yield edges.take(chosen), np.repeat(wanted.columns[_ASKER][rows], counts[rows])
