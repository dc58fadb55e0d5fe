"""Arranges a rank's edges as compressed sparse rows (CSR), for the kernels."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records, columns, kernel
from papar_flows.api.simd import prefetch
from papar_graph import looked_up, tally
from papar_medusa.loading import SOURCE, TARGET, WEIGHT, Graph
from papar_medusa.superstep_kernels import Links

# A longer row is cut, so that no thread of a GPU keeps the others waiting.
_LONGEST_ROW = 512
_NEIGHBOURHOOD = 1 << 13


def by_target(
    engine: Engine, graph: Graph, weighted: bool, may_cut: bool
) -> tuple[Links, list[range]]:
    """Drains. Rows of in-edges, in three runs: among masters, to masters from replicas, to replicas."""
    count, masters = len(graph.numbers), graph.masters

    def keyed(batch: Records) -> tuple[Array, Array]:
        sources, targets = (looked_up(graph.slots, batch.columns[end]) for end in (SOURCE, TARGET))
        return targets + np.uint32(masters) * (np.maximum(sources, targets) >= masters), sources

    sizes = _sizes(graph.edges, keyed, masters + count)
    keys = np.flatnonzero(sizes)
    runs = np.searchsorted(keys, [0, masters, 2 * masters, masters + count])
    for first, stop in pairwise(runs):
        # Rows of one length in succession avoid a branch misprediction at the end of each.
        run = keys[first:stop]
        keys[first:stop] = run[np.lexsort((sizes[run], run // _NEIGHBOURHOOD))]
    starts, free = columns.offsets_of(sizes[keys]), np.zeros_like(sizes)
    free[keys] = starts[:-1]
    others, weights = _filled(engine, graph.edges, keyed, free, weighted)
    pieces = -(-sizes[keys] // _LONGEST_ROW) if may_cut else np.ones_like(keys)
    offsets = starts[:-1].repeat(pieces) + _LONGEST_ROW * columns.ranges(0 * pieces, pieces)
    rows = (keys - masters * (keys >= masters)).repeat(pieces).astype(np.uint32)
    runs = columns.offsets_of(pieces)[runs]
    links = Links(rows, np.append(offsets, starts[-1]), others, weights)
    return links, [range(first, stop) for first, stop in pairwise(runs)]


def by_vertex(
    engine: Engine,
    edges: Dataset,
    keyed: Callable[[Records], tuple[Array, Array]],
    count: int,
    weighted: bool,
) -> Links:
    """Drains. A row for each of ``count`` vertices; ``keyed`` gives edges' rows and other ends."""
    offsets = columns.offsets_of(_sizes(edges, keyed, count))
    others, weights = _filled(engine, edges, keyed, offsets.copy(), weighted)
    return Links(others[:0], offsets, others, weights)


def by_source(engine: Engine, graph: Graph, weighted: bool) -> Links:
    """Drains. A row of out-edges for each slot."""

    def keyed(batch: Records) -> tuple[Array, Array]:
        return looked_up(graph.slots, batch.columns[SOURCE]), looked_up(
            graph.slots, batch.columns[TARGET]
        )

    return by_vertex(engine, graph.edges, keyed, len(graph.numbers), weighted)


def _sizes(edges: Dataset, keyed: Callable[[Records], tuple[Array, Array]], count: int) -> Array:
    sizes = np.zeros(count, np.int64)
    for batch in edges.batches:
        tally(keyed(batch)[0], sizes)
    return sizes


def _filled(
    engine: Engine,
    edges: Dataset,
    keyed: Callable[[Records], tuple[Array, Array]],
    free: Array,
    weighted: bool,
) -> tuple[Array, Array]:
    others, weights = (
        engine.zeros(len(edges), np.uint32),
        engine.zeros(len(edges) * weighted, np.float64),
    )
    for batch in edges.drain():
        _fill(*keyed(batch), batch.columns[WEIGHT] if weighted else weights, free, others, weights)
    return others, weights


@kernel
def _fill(
    keys: Array, ends: Array, batch_weights: Array, free: Array, others: Array, weights: Array
) -> None:
    for i in range(len(keys)):
        prefetch(others, free[keys[min(i + 12, len(keys) - 1)]])
        others[free[keys[i]]] = ends[i]
        if len(weights):
            weights[free[keys[i]]] = batch_weights[i]
        free[keys[i]] += 1
