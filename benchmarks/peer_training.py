"""Mt-KaHyPar and the export as one would write them with NumPy: ``peer_training.py EDGES FEATURES OUTPUT``."""

import os
import sys
from pathlib import Path

import mtkahypar
import numpy as np

PARTITIONS = 8


def partition(edges, count):
    low, high = edges.min(axis=1), edges.max(axis=1)
    pairs, weights = np.unique((low * count + high)[low != high], return_counts=True)
    library = mtkahypar.initialize(len(os.sched_getaffinity(0)), False)
    context = library.context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
    context.set_partitioning_parameters(PARTITIONS, 0.03, mtkahypar.Objective.CUT)
    ends = list(zip((pairs // count).tolist(), (pairs % count).tolist(), strict=True))
    graph = library.create_graph(context, count, len(ends), ends, [1] * count, weights.tolist())
    return np.array(graph.partition(context).get_partition())


def main(source, features, output):
    ids, edges = np.unique(np.loadtxt(source, np.int64), return_inverse=True)
    owners, features = partition(edges, len(ids)), np.load(features, mmap_mode="r")
    homes, local = owners[edges[:, 1]], np.empty(len(ids), np.int64)
    Path(output).mkdir()
    for part in range(PARTITIONS):
        own, its = np.flatnonzero(owners == part), edges[homes == part]
        members = np.concatenate([own, np.setdiff1d(its[:, 0], own)])
        local[members] = np.arange(len(members))
        np.savez(
            f"{output}/part-{part:05d}.npz", global_ids=ids[members], owned=len(own),
            edge_index=local[its.T], features=features[ids[members]],
        )  # fmt: skip


if __name__ == "__main__":
    main(*sys.argv[1:])
