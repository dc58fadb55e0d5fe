"""The better cuts, and PageRank beside SciPy and igraph."""

import json
import shlex
import statistics
import subprocess

import inputs
from timing import HERE, PAPAR, PYTHON

CUTS = ("edge_cut", "vertex_cut", "hybrid_cut", "powerlyra_cut", "dbh_cut", "hdrf_cut", "ne_cut")


def run(bench):
    edges = inputs.edges(bench.folder)
    _into_30(bench, edges)
    _under_each_cut(bench, edges)
    _beside_peers(bench, edges)


def _into_30(bench, edges):
    rows = []
    for cut in CUTS[3:]:
        seconds, peak = bench.run(f"{_run(cut, edges)} --num-partitions 30", watch_memory=True)
        made = bench.manifest()
        figures = f"{made['replication_factor']:.3f}", f"{made['imbalance']:.3f}"
        rows.append((f"`{cut}`", *figures, f"{seconds:.1f}", f"{peak / 1e6:,.0f} MB"))
    bench.table(("Into 30", "Replication", "Balance", "Seconds", "Peak memory"), rows)
    bench.at_most("`ne_cut`: time", seconds, 60, " s")
    bench.at_most("`ne_cut`: memory", peak / 1e6, 3000, " MB")


def _under_each_cut(bench, edges):
    rows = []
    for cut in CUTS:
        bench.shell(f"{_run(cut, edges, 'cut')} --num-partitions 2 --force")
        stages = [pagerank(bench, "cut") for _ in range(bench.repeats)]
        seconds = statistics.median(stage["superstep_seconds"] for stage in stages)
        factor, sent = bench.manifest("cut")["replication_factor"], stages[0]["superstep_bytes"]
        rows.append((f"`{cut}`", f"{factor:.3f}", f"{seconds:.2f}", f"{sent / 1e6:,.0f} MB"))
    bench.shell("rm -r cut")
    bench.table(("Into 2", "Replication", "Seconds for 100 iterations", "Sent"), rows)


def _beside_peers(bench, edges):
    seconds = {"`pagerank`, 2 ranks": [], "SciPy": [], "igraph": []}
    for turn in range(bench.repeats):
        seconds["`pagerank`, 2 ranks"].append(pagerank(bench, edges)["superstep_seconds"])
        for peer in ("SciPy", "igraph")[: 1 if turn else 2]:
            command = f"{PYTHON} {shlex.quote(str(HERE / 'peer_pagerank.py'))} {peer} {edges}"
            seconds[peer].append(
                json.loads(subprocess.check_output(command, shell=True, cwd=bench.folder))
            )
    ours, scipy, _ = medians = [*map(statistics.median, seconds.values())]
    rows = [(name, f"{median:.2f}") for name, median in zip(seconds, medians, strict=True)]
    bench.table(("PageRank, loading aside", "Seconds"), rows)
    bench.at_least("PageRank: speed against SciPy", scipy / ours, 1.5, "x")


def pagerank(bench, source, more=""):
    """The job's entry in the manifest. All 100 iterations must have run."""
    bench.run(f"{_run('pagerank', source)} {more}")
    stage = bench.manifest()["stages"][0]
    assert stage["supersteps"] == 100
    return stage


def _run(workflow, source, output="out"):
    return f"{PAPAR} run {workflow} {source} {output} --direct --ranks 2 --quiet"
