"""An input of over 4 GiB, checked by seqkit; and from its stages a model of nr on 16 hosts."""

import subprocess

import inputs
from sequences import partition
from timing import PAPAR, require

NR_RECORDS, NR_BYTES = 85e6, 53e9
CORES, LINK = 16, 10e9 / 8


def run(bench):
    require("seqkit", "seqkit")
    big = inputs.proteins(bench.folder, 16_000_000)
    bench.compare({"`blast_partition`": partition(big, "--direct --ranks 2")})
    _, runs, _ = bench.timings[-1]
    made, seconds = bench.manifest(), runs[-1]  # the model's start and stages are of one run
    bench.at_least("The input's size", made["input_bytes"] / 2**30, 4, " GiB")
    bench.shell(f"{PAPAR} verify out >&2")
    digests = {
        subprocess.check_output(f"cat {files} | seqkit sum", shell=True, cwd=bench.folder)
        for files in (big, "out/*.fasta")
    }
    bench.at_most("Digests by `seqkit sum` that differ", len(digests) - 1, 0)
    (bench.folder / big).unlink()
    _model(bench, made, start=seconds - sum(stage["seconds"] for stage in made["stages"]))


def _model(bench, made, start):
    def total(*figures):
        """Over both ranks, for times; for bytes, what would be sent if none stayed on its rank."""
        return 2 * sum(stage[figure] for stage in made["stages"] for figure in figures)

    records, size = NR_RECORDS / made["records"], NR_BYTES / made["input_bytes"]

    def index(hosts):
        sent = total("bytes_sent") * records * (1 - 1 / hosts) / hosts
        return start + total("computing", "exchanging") * records / CORES / hosts + sent / LINK

    def cached(hosts):
        return index(hosts) + total("reading", "writing") * size / CORES / hosts

    def shared(hosts):
        return cached(hosts) + NR_BYTES * (3 - 1 / hosts) / hosts / LINK

    models = {
        "Without reading and writing": index,
        "From and to memory": cached,
        "On a shared file system": shared,
    }
    rows = [
        (name, f"{f(1):.1f}", f"{f(16):.1f}", f"{f(1) / f(16):.1f}x") for name, f in models.items()
    ]
    bench.table(("Modelled seconds for nr", "1 host", "16 hosts", "Speed-up"), rows)
