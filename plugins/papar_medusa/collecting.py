"""Puts the masters' values in the order of their vertices."""

from collections.abc import Iterator

import numpy as np

from papar_flows.api import Array, Engine, Records, SortKey
from papar_flows.api.internal import slices
from papar_graph.gathering import gathered
from papar_medusa.loading import Graph

NUMBER = "number"

_BATCH = 1 << 17


def in_order(engine: Engine, graph: Graph, values: dict[str, Array]) -> Iterator[Records]:
    """Collective. Batches of ``values``, with each one's vertex as ``NUMBER``."""
    own = Records.of({NUMBER: graph.numbers[: graph.masters], **values})
    if graph.owners is None:
        return engine.sort(engine.dataset(slices(own, _BATCH)), [SortKey(NUMBER)]).drain()
    # The root knows whose vertex each is, so the values alone cross a slow link, and only once.
    whole = gathered(engine, slices(own.take(np.argsort(own[NUMBER])).drop(NUMBER), _BATCH))
    if not whole:
        return iter(())
    places = np.empty(len(graph.owners), np.int64)
    places[np.argsort(graph.owners, kind="stable")] = np.arange(len(places))
    named = {name: column[places] for name, column in whole.items()}
    return slices(Records.of({NUMBER: np.arange(len(places), dtype=np.uint32), **named}), _BATCH)
