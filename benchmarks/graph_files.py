"""Reading Matrix Market and METIS, beside SciPy's reader on the same graph."""

import statistics
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import io, sparse

from papar_flows.api import columns
from timing import PAPAR

_VERTICES, _EDGES = 1_000_000, 10_000_000


def run(bench):
    _write_graphs(bench.folder)
    rows = []
    for name, source, workflow, matrix in (
        ("Matrix Market, pattern", "pattern.mtx", "bfs", "pattern.mtx"),
        ("Matrix Market, real", "real.mtx", "sssp", "real.mtx"),
        ("Matrix Market, symmetric", "symmetric.mtx", "bfs", "symmetric.mtx"),
        ("METIS", "symmetric.graph", "bfs", "symmetric.mtx"),
    ):
        pairs = [
            (_reading(bench, workflow, source), _mmread(bench.folder / matrix))
            for _ in range(bench.repeats + 1)
        ]
        ours, scipy = (statistics.median(side[1:]) for side in zip(*pairs, strict=True))
        rows.append((name, f"{ours:.2f}", f"{scipy:.2f}"))
        bench.at_least(f"{name}: speed against `mmread`", scipy / ours, 1, "x")
    bench.table(("10 million edges", "Seconds reading, 2 ranks", "`scipy.io.mmread`"), rows)


def _reading(bench, workflow, source):
    bench.run(f"{PAPAR} run {workflow} {source} out --source 1 --direct --ranks 2 --quiet")
    return bench.manifest()["stages"][0]["reading"]


def _mmread(path):
    started = time.perf_counter()
    io.mmread(path)
    return time.perf_counter() - started


def _write_graphs(folder):
    if (folder / "symmetric.graph").exists():
        return
    random = np.random.default_rng(0)
    ends = np.sort(random.integers(_VERTICES, size=(2, _EDGES)), axis=0)[::-1]
    lower = sparse.tril(sparse.csr_array((random.random(_EDGES), ends), (_VERTICES,) * 2), -1)
    both = (lower + lower.T).tocsr()
    io.mmwrite(folder / "pattern.mtx", lower, field="pattern", symmetry="general")
    io.mmwrite(folder / "real.mtx", lower, symmetry="general")
    io.mmwrite(folder / "symmetric.mtx", both, field="pattern", symmetry="symmetric")
    neighbours = pa.array(both.indices + 1).cast(pa.string())
    lines = pc.binary_join(pa.ListArray.from_arrays(both.indptr.astype(np.int32), neighbours), " ")
    offsets, data = columns.text_buffers(pc.binary_join_element_wise(lines, "", "\n"))
    sizes = f"{_VERTICES} {lower.nnz}\n".encode()
    (folder / "symmetric.graph").write_bytes(sizes + data[: offsets[-1]].tobytes())
