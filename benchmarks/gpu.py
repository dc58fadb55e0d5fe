"""``make bench-gpu``: each CUDA workflow on a GPU, on one core and on all, with the results compared."""

import os
import re
import statistics

import numpy as np

import inputs
from papar_flows.api import ConfigError, open_device
from timing import PAPAR

_RANKS_ON_A_GPU = 4


def _edges_and_source(folder):
    with (folder / (edges := inputs.edges(folder))).open() as file:
        return f"{edges} --source {file.readline().split()[0]}"


_JOBS = {
    "pagerank": inputs.edges,
    "bfs": _edges_and_source,
    "bfs --queue false": _edges_and_source,
    "components": inputs.edges,
    "bipartite_matching": inputs.edges,
    "word_count": inputs.words,
    "inverted_index": lambda folder: inputs.pages(folder, 512 << 20),
    "kmeans": lambda folder: f"{inputs.points(folder)} --clusters 16",
}


def run(bench):
    try:
        open_device("cuda")
    except ConfigError as error:
        raise SystemExit(str(error)) from None
    cores = len(os.sched_getaffinity(0))
    sharing = min(cores, _RANKS_ON_A_GPU)
    ways = {
        "One core": "--device cpu --ranks 1",
        "The GPU, one rank": "--device gpu --ranks 1",
        f"The GPU, {sharing} ranks": f"--device gpu --ranks {sharing}",
        f"{cores} cores": f"--device cpu --ranks {cores}",
    }
    names = [name for name in _JOBS if re.search(bench.only or "", name)]
    if not names:
        raise SystemExit(f"no command has {bench.only} in its name")
    wholes, steps = [], []
    for name in names:
        command = f"{PAPAR} run {name} {_JOBS[name](bench.folder)} out --direct --quiet"
        whole, computing = _compare(bench, name, [f"{command} {way}" for way in ways.values()])
        wholes.append((f"`{name}`", *whole))
        steps.append((f"`{name}`", *computing))
    bench.table(("Median seconds", *ways), wholes)
    bench.table(("In supersteps, or in map, combine and reduce", *ways), steps)


def _compare(bench, name, commands):
    """Each command's seconds, whole and computing. The first runs compile, and give the results."""
    results = []
    for command in commands:
        bench.run(command, touched=1 << 30)
        path = bench.folder / "out/part-00000.tsv"
        results.append(np.loadtxt(path) if name in ("pagerank", "kmeans") else path.read_bytes())
    differing = sum(not _same(results[0], result) for result in results[1:])
    bench.at_most(f"`{name}`: results that differ", differing, 0)
    whole, computing = [[] for _ in commands], [[] for _ in commands]
    for _ in range(bench.repeats):
        for i, command in enumerate(commands):
            whole[i].append(bench.run(command, touched=1 << 30)[0])
            stage = bench.manifest()["stages"][0]
            steps = ("superstep", "map", "combine", "reduce")
            computing[i].append(sum(stage.get(f"{step}_seconds", 0) for step in steps))
    return ([f"{statistics.median(runs):.2f}" for runs in kind] for kind in (whole, computing))


def _same(one, other):
    return one == other if isinstance(one, bytes) else np.allclose(one, other, 1e-9, 0)
