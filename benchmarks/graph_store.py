"""``papar graph refresh`` beside a new ``ne_cut``. The fifty rounds need ``PAPAR_TEST_DATA``."""

import re
import shutil

import numpy as np

import inputs
import papar_flows
import papar_graph
from timing import PAPAR

_PARTITIONS, _ROUNDS, _ADDED, _REMOVED, _MOVED = 30, 50, 0.01, 0.005, 0.01
_OPTIONS = f"--num-partitions {_PARTITIONS} --ranks 2 --direct --quiet"


def run(bench):
    for part in (_once, _rounds):
        if re.search(bench.only or "", part.__name__):
            part(bench)


def _once(bench):
    before, after = inputs.edges(bench.folder), inputs.changed_edges(bench.folder, _ADDED, _REMOVED)
    bench.shell(f"rm -rf first; {PAPAR} graph refresh {before} first {_OPTIONS}")
    bench.run(cut := f"{PAPAR} run ne_cut {after} out {_OPTIONS}")
    anew = bench.manifest()["replication_factor"]

    def restore():
        bench.shell(f"rm -rf store; cp -a first store; {PAPAR} store status store >/dev/null")

    commands = {
        "`ne_cut`": cut,
        "`graph refresh`": f"{PAPAR} graph refresh {after} store {_OPTIONS}",
    }
    theirs, ours = bench.compare(commands, before=restore).values()
    made = bench.manifest("store/current")
    bench.at_most("One refresh: edges moved", made["moved"], 0)
    bench.at_most(
        "One refresh: replicas against a new cut", made["replication_factor"] / anew, 1.05, "x"
    )
    bench.at_most("One refresh: time against a new cut", ours / theirs, 0.2, "x")
    bench.shell("rm -r first store")


def _rounds(bench):
    rows = []
    for name, path in inputs.public_graphs().items():
        edges = np.loadtxt(path, np.int64)
        for growth in ("held back", "at random", "by vertex"):
            once, (without, within) = (
                _grown(bench, edges, growth, 1, 0),
                (_grown(bench, edges, growth, _ROUNDS, moved) for moved in (0, _MOVED)),
            )
            rows.append((f"{name}, {growth}", *(f"{each:.3f}" for each in (once, without, within))))
            bench.at_most(f"{name}, {growth}: after one round", once, 1.05, "x")
            bench.at_most(f"{name}, {growth}: after {_ROUNDS}", within, 1.10, "x")
    bench.table(("Replicas against a new cut", "One round", "Fifty", "Fifty, moving 1%"), rows)


def _grown(bench, edges, growth, rounds, max_moved):
    """The replicas after some rounds, over a new cut's."""
    random, folder = np.random.default_rng(0), bench.folder / "out"
    bench.clear()
    folder.mkdir()
    first = int(len(edges) / (1 + 1.15 * _ADDED * rounds))
    if growth == "at random":
        first, edges = (
            len(edges),
            np.concatenate([edges, random.choice(np.unique(edges), edges.shape)]),
        )
    else:
        edges = (
            edges[np.argsort(edges.max(axis=1), kind="stable")]
            if growth == "by vertex"
            else random.permutation(edges)
        )
    graph, waiting = np.split(edges, [first])
    source, options = folder / "edges.txt", {"direct": True, "engine": "in_process", "force": True}
    for turn in range(rounds + 1):
        if turn:
            new, waiting = np.split(waiting, [int(_ADDED * len(graph))])
            graph = np.concatenate([graph[random.random(len(graph)) >= _REMOVED], new])
        inputs.write_edges(source, [graph.T])
        made = papar_graph.refresh(
            source, folder / "store", _PARTITIONS, max_moved=max_moved, **options
        )
        assert made["moved"] <= max_moved * made["records"]
        assert made["imbalance"] <= 1.06
    anew = papar_flows.run(
        "ne_cut",
        input_path=source,
        output_path=folder / "cut",
        num_partitions=_PARTITIONS,
        **options,
    )
    shutil.rmtree(folder)
    return made["replication_factor"] / anew["replication_factor"]
