"""BLAST databases and stores, beside makeblastdb and cp."""

import json
import shutil

import inputs
from papar_blast.synthetic import write_proteins
from sequences import partition
from timing import PAPAR, require


def run(bench):
    require("makeblastdb", "ncbi-blast+")
    folder, big = bench.folder, inputs.proteins(bench.folder)
    make = f"makeblastdb -in {big} -dbtype prot -out out/db >/dev/null"
    (theirs,) = bench.compare({"`makeblastdb`": f"mkdir out && {make}"}, 1).values()
    shutil.rmtree(folder / "db", ignore_errors=True)
    (folder / "out").rename(folder / "db")
    fasta, database, copy = "FASTA to 16 shards", "That database to 16 shards", "`cp` of its files"
    seconds = bench.compare(
        {
            fasta: partition(big, "--direct --output-format blastdb"),
            database: partition("db/db", "--direct"),
            copy: "cp -r --reflink=never db out",
        }
    )
    shutil.rmtree(folder / "db")
    bench.at_least("FASTA to shards: speed against makeblastdb", theirs / seconds[fasta], 15, "x")
    bench.at_most(
        "Database to shards: time against `cp`", seconds[database] / seconds[copy], 4, "x"
    )
    _refreshes(bench, big)


def copy_store(bench, source):
    """Make ``out`` the store as its last refresh left it.

    Linking moves each file's ctime, so the next refresh verifies them all: that one is not timed.
    """
    bench.shell(f"cp -al store out && {PAPAR} blast refresh {source} out --direct --quiet")


def _refreshes(bench, big):
    folder, grown = bench.folder, bench.folder / "grown.fasta"
    write_proteins(folder / "growth", inputs.SEQUENCES // 100, seed=1, first=inputs.SEQUENCES)
    bench.shell(f"cat {big} growth > {grown.name} && rm growth")

    def refresh(source, store):
        return f"{PAPAR} blast refresh {source} {store} --num-partitions 16 --direct --quiet"

    def manifest(store):
        return json.loads((folder / store / "current/manifest.json").read_text())

    (full,) = bench.compare({"A new store": refresh(big, "out")}).values()
    shutil.rmtree(folder / "store", ignore_errors=True)
    (folder / "out").rename(folder / "store")
    (unchanged,) = bench.compare({"A refresh with nothing changed": refresh(big, "store")}).values()
    (growth,) = bench.compare(
        {"A refresh after 1% growth": refresh(grown.name, "out")},
        before=lambda: copy_store(bench, big),
    ).values()
    first, second = manifest("store"), manifest("out")
    bench.at_most("1% growth: sequences moved", second["moved"], 0)
    bench.at_most(
        "1% growth: bytes written", 100 * second["bytes_written"] / first["bytes_written"], 3, "%"
    )
    bench.at_most("1% growth: time against a new store", growth / full, 0.5, "x")
    bench.at_most("1% growth: imbalance", second["imbalance"], 1.001)
    bench.at_most("Nothing changed", unchanged, 1, " s")
    shutil.rmtree(folder / "store")
    grown.unlink()
