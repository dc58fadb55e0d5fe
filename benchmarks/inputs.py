"""Generates the benchmarks' inputs, once."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv

from papar_blast.synthetic import write_proteins

SEQUENCES = 6_000_000
EDGES = 30_622_564
_VERTEX_BITS = 21
_BATCH = 1 << 20


def proteins(folder, count=SEQUENCES):
    """The name of a FASTA file the size of env_nr."""
    return _once(folder, f"proteins-{count}.fasta", lambda path: write_proteins(path, count))


def edges(folder, count=EDGES):
    """The name of an R-MAT edge list the size of Pokec, with its vertices shuffled."""
    return _once(folder, f"edges-{count}.txt", lambda path: _write_edges(path, _rmat(count)))


def skewed_edges(folder, count=EDGES // 10):
    """The same, with every second edge's target one vertex."""

    def skewed():
        for sources, targets in _rmat(count):
            targets[::2] = 1 << (_VERTEX_BITS - 1)
            yield sources, targets

    return _once(folder, f"skewed-{count}.txt", lambda path: _write_edges(path, skewed()))


def _once(folder, name, write):
    if not (folder / name).exists():
        print(f"Generating {name}", file=sys.stderr)
        write(folder / "draft")
        (folder / "draft").rename(folder / name)
    return name


def _rmat(count):
    """Quadrant probabilities 0.57, 0.19, 0.19 and 0.05, as in Graph500."""
    random = np.random.default_rng(0)
    names = random.permutation(1 << _VERTEX_BITS)
    for start in range(0, count, _BATCH):
        sources, targets = np.zeros((2, min(_BATCH, count - start)), np.int32)
        for _ in range(_VERTEX_BITS):
            draw = random.random(len(sources), np.float32)
            sources = 2 * sources + (draw >= 0.76)
            targets = 2 * targets + ((draw >= 0.57) & (draw < 0.76) | (draw >= 0.95))
        yield names[sources], names[targets]


def _write_edges(path, batches):
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as file:
        for sources, targets in batches:
            pyarrow.csv.write_csv(pa.table({"a": sources, "b": targets}), file, options)
