"""``peer_pagerank.py SciPy|igraph EDGES``: prints the seconds that PageRank takes, loading aside."""

import sys
import time

import numpy as np
import polars as pl
from scipy import sparse


def with_scipy(sources, targets, count):
    """100 iterations."""
    degrees = np.bincount(sources, minlength=count)
    matrix = sparse.csr_array((1 / degrees[sources], (targets, sources)), (count, count))
    dead_ends, ranks = np.flatnonzero(degrees == 0), np.full(count, 1 / count)
    started = time.perf_counter()
    for _ in range(100):
        spread = (0.15 + 0.85 * ranks[dead_ends].sum()) / count
        ranks = matrix @ ranks
        ranks *= 0.85
        ranks += spread
    return time.perf_counter() - started


def with_igraph(sources, targets, count):
    """It has no number of iterations, and solves until it converges."""
    import igraph

    graph = igraph.Graph(count, np.column_stack([sources, targets]), directed=True)
    started = time.perf_counter()
    graph.pagerank()
    return time.perf_counter() - started


if __name__ == "__main__":
    ends = pl.read_csv(sys.argv[2], separator="\t", has_header=False).to_numpy().T
    numbers = np.cumsum(np.bincount(ends.ravel()) > 0, dtype=np.int32) - 1
    peer = {"SciPy": with_scipy, "igraph": with_igraph}[sys.argv[1]]
    print(peer(*numbers[ends], int(numbers[-1]) + 1))
