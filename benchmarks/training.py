"""``min_cut`` and the export, beside the library called by hand. The public graphs need ``PAPAR_TEST_DATA``."""

import inputs
from timing import HERE, PAPAR, PYTHON

_TARGETS = {"wiki-Vote": 0.35, "email-Enron": 0.245}
_EDGES, _FEATURES = 3_000_000, 64
_IN_ONE = """
import sys, papar_flows, papar_graph
here = {"direct": True, "engine": "in_process"}
papar_flows.run("min_cut", input_path=sys.argv[1], output_path="out/cut", num_partitions=8, **here)
papar_graph.export("out/cut", "out/arrays", features=sys.argv[2], **here)
"""


def run(bench):
    graphs, rows = inputs.public_graphs(), []
    for name, path in graphs.items():
        shares = []
        for partitioner in ("mtkahypar", "metis"):
            bench.run(f"{_min_cut(path, 'out')} --partitioner {partitioner}")
            made = bench.manifest()
            assert made["imbalance"] <= 1.03
            shares.append(made["edges_cut"])
        rows.append((name, *(f"{share:.3f}" for share in shares)))
        bench.at_most(f"{name}: edges cut", shares[0], _TARGETS[name])
    bench.table(("Edges cut, into 8", "Mt-KaHyPar", "METIS"), rows)
    timed = {"R-MAT": inputs.edges(bench.folder, _EDGES), **graphs}
    features = inputs.features(bench.folder, _FEATURES)
    for name, path in timed.items():
        export = f"{PAPAR} graph export out/cut out/arrays --features {features} --direct --quiet"
        ours, _, peer = bench.compare(
            {
                f"{name}: `min_cut` and export": f"mkdir out; {_min_cut(path, 'out/cut')} && {export}",
                f"{name}: both from one Python": f"mkdir out; {PYTHON} -c '{_IN_ONE}' {path} {features}",
                f"{name}: by hand": f"{PYTHON} {HERE}/peer_training.py {path} {features} out",
            }
        ).values()
        bench.at_most(f"{name}: time against the library by hand", ours / peer, 1.2, "x")


def _min_cut(source, output):
    return f"{PAPAR} run min_cut {source} {output} --num-partitions 8 --direct --quiet"
