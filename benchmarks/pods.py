"""Surfer on two pods of hosts in network namespaces, which needs root."""

import shlex
import sys

import inputs
from timing import HERE, PAPAR

sys.path.append(str(HERE.parent / "tests"))
from namespaces import Network

WAYS = {
    "At random, local combining": "--placement random --combining local",
    "On their hosts, local combining": "--combining local",
    "On their hosts, combining along the tree": "",
}


def run(bench):
    for hosts in (2, 4):
        _two_pods(bench, hosts)


def _two_pods(bench, hosts):
    edges, rows, sent = inputs.edges(bench.folder, inputs.EDGES // 30), [], []
    with Network(bench.folder, [hosts, hosts], within="1gbit", across="100mbit") as network:
        papar = f"{shlex.join(network.command())} {PAPAR}"
        bench.shell(f"{papar} graph probe -o machines.tsv")
        cut = "--machines machines.tsv --num-partitions 16 --force --direct --quiet"
        bench.shell(f"{PAPAR} run surfer_cut {edges} cut {cut}")
        for way, options in WAYS.items():
            before = network.bytes_across()
            bench.run(f"{papar} run pagerank cut out --direct --quiet {options}")
            sent.append(network.bytes_across() - before)
            stage = bench.manifest()["stages"][0]
            seconds, pod = stage["superstep_seconds"], set(network.hosts[:hosts])
            in_pod = sum(
                t["bytes"] for t in stage["traffic"] if (t["from"] in pod) != (t["to"] in pod)
            )
            rows.append(
                (way, f"{sent[-1] / 1e6:,.1f} MB", f"{in_pod / 1e6:,.1f} MB", f"{seconds:.1f}")
            )
    bench.shell("rm -r cut")
    bench.table(
        (
            f"Partitions, on two pods of {hosts}",
            "On the link",
            "In supersteps",
            "Seconds for 100 iterations",
        ),
        rows,
    )
    bench.at_least(f"Bytes saved between pods of {hosts}", 100 * (1 - sent[-1] / sent[0]), 49, "%")
