"""The paper's experiment with real blastp: the slowest shard under each policy.

It needs the public proteins in ``PAPAR_TEST_DATA``, and leaves a plot in the benchmark's folder.
"""

import gzip
import os
import re
import sys
from pathlib import Path

import papar_blast
import papar_flows
from timing import require

POLICIES = {
    "block": ("blast_block", False),
    "block, sorted by length": ("blast_block", True),
    "cyclic": ("blast_partition", False),
    "balanced": ("blast_balanced", False),
}
BATCHES = ("100", "500", "mixed")
SHARDS = (8, 16)
_COLOURS = ("#999999", "#d55e00", "#56b4e9", "#0072b2")


def run(bench):
    if not (data := os.environ.get("PAPAR_TEST_DATA")):
        print("The shards suite needs PAPAR_TEST_DATA", file=sys.stderr)
        return
    require("blastp", "ncbi-blast+")
    proteins, folder = Path(data, "protein"), bench.folder
    records = re.findall(
        rb"(?ms)^>.*?(?=^>|\Z)", gzip.decompress((proteins / "uniprot20k.fasta.gz").read_bytes())
    )
    (folder / "by-length.fasta").write_bytes(
        b"".join(sorted(records, key=lambda r: len(r.partition(b"\n")[2])))
    )
    slowest = {}
    for count in SHARDS:
        for policy, (workflow, by_length) in POLICIES.items():
            source = folder / "by-length.fasta" if by_length else proteins / "uniprot20k.fasta.gz"
            bench.clear()
            paths = {"input_path": source, "output_path": folder / "out"}
            papar_flows.run(
                workflow, **paths, num_partitions=count, output_format="blastdb", direct=True
            )
            for batch in BATCHES:
                query = proteins / f"batch_{batch}.fasta"
                timings = papar_blast.search(
                    folder / "out", query, folder / "hits", None, "-num_threads 1", direct=True
                )
                slowest[count, batch, policy] = max(timing["seconds"] for timing in timings)
    rows = [
        (f"{count} shards, batch {batch}", *(f"{slowest[count, batch, p]:.2f}" for p in POLICIES))
        for count in SHARDS
        for batch in BATCHES
    ]
    bench.table(("Slowest shard, seconds", *POLICIES), rows)
    _plot(slowest, folder / "shards.png")


def _plot(slowest, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 3), layout="constrained")
    for axes, count in zip(figure.subplots(1, len(SHARDS), sharey=True), SHARDS, strict=True):
        for i, policy in enumerate(POLICIES):
            places = [n + (i - 1.5) / 5 for n in range(len(BATCHES))]
            axes.bar(
                places,
                [slowest[count, b, policy] for b in BATCHES],
                0.19,
                label=policy,
                color=_COLOURS[i],
            )
        axes.set_xticks(range(len(BATCHES)), [f"batch {batch}" for batch in BATCHES])
        axes.set_title(f"{count} shards")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Slowest shard (seconds)")
    figure.axes[-1].legend(frameon=False)
    figure.savefig(path, dpi=110)
