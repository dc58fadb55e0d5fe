"""A sharded search beside blastp's own threads; its last pass; and an update.

It needs the public proteins in ``PAPAR_TEST_DATA``. They are too few for a search of a minute in
which, as in nr, a query hits only a small share, so shuffled copies of them fill the database.
"""

import gzip
import os
import shlex
import sys
from pathlib import Path

import numpy as np

from timing import PAPAR, require

_COPIES, _QUERIES, _SHARDS = 17, 50, 4
_REAL_QUERIES = 200


def run(bench):
    if not (data := os.environ.get("PAPAR_TEST_DATA")):
        print("The search suite needs PAPAR_TEST_DATA", file=sys.stderr)
        return
    require("blastp", "ncbi-blast+")
    proteins, queries = (
        _records(Path(data, "protein", f"{name}.fasta.gz")) for name in ("uniprot20k", "queries500")
    )
    _large(bench, proteins, queries[:_QUERIES])
    _real(bench, proteins, queries[:_REAL_QUERIES])
    bench.shell("rm -rf searched")


def _large(bench, proteins, queries):
    draw = np.random.default_rng(0)
    records = proteins + [
        (
            b"shuffled%d_%s" % (copy, title),
            draw.permutation(np.frombuffer(residues, np.uint8)).tobytes(),
        )
        for copy in range(_COPIES)
        for title, residues in proteins
    ]
    records = [records[i] for i in draw.permutation(len(records))]
    _prepare(bench, queries, records[: len(records) * 100 // 101], records)
    bench.shell(_search("searched/earlier", "--generation 1"))
    # Every command finds the earlier result, which only the update reads.
    earlier = (
        "mkdir out && for end in '' .papar.subjects; do cp searched/earlier$end out/hits$end; done"
    )
    names = (
        "`blastp -num_threads 2`",
        "A table, 2 ranks",
        "XML, 2 ranks",
        "`--update` of the table",
    )
    commands = (_blastp(), _search(), _search(form=5), _search(more="--update"))
    seconds = bench.compare(
        dict(zip(names, commands, strict=True)), before=lambda: bench.shell(earlier)
    )
    peer, table, report, update = seconds.values()
    bench.at_most("2 ranks: time against `blastp -num_threads 2`", table / peer, 1.1, "x")
    bench.at_most("The last pass: time added", 100 * (report / table - 1), 15, "%")
    bench.at_least(
        "`--update` after 1% growth: speed against a new search", table / update, 10, "x"
    )
    updated, new, whole = (_lines(bench, command) for command in ("true", _search(), _blastp()))
    bench.at_most("Lines in which the update and a new search differ", len(updated ^ new), 0)
    bench.at_most("Lines of blastp that the shards lack", len(whole - new), 0)
    bench.table(
        ("Lines of blastp", "More from the shards"), [(f"{len(whole):,}", f"{len(new - whole):,}")]
    )


def _lines(bench, command):
    bench.shell(command)
    return set((bench.folder / "out/hits").read_bytes().splitlines())


def _real(bench, proteins, queries):
    """Many queries on a small database, which is the worst case for a last pass."""
    _prepare(bench, queries, proteins)
    names = ("`blastp -num_threads 2`", "a table, 2 ranks", "XML, 2 ranks")
    commands = zip(names, (_blastp(), _search(), _search(form=5)), strict=True)
    timed = {f"The real proteins alone: {name}": command for name, command in commands}
    peer, table, _ = bench.compare(timed, before=lambda: bench.shell("mkdir out")).values()
    bench.at_most("The real proteins alone: time against `blastp`", table / peer, 1.1, "x")


def _prepare(bench, queries, *releases):
    """A store with a generation for each release, and makeblastdb's build of the last."""
    bench.shell("rm -rf searched && mkdir searched")
    _write(bench.folder / "searched/queries", queries)
    for records in releases:
        _write(bench.folder / "searched/db", records)
        words = f"searched/db searched/store --num-partitions {_SHARDS} --force --direct --quiet"
        bench.shell(f"{PAPAR} blast refresh {words}")
    bench.shell("makeblastdb -in searched/db -dbtype prot -out searched/whole >/dev/null")


def _search(out="out/hits", more="", form=6):
    words = f"searched/store --query searched/queries --out {shlex.quote(out)} {more}"
    return f"{PAPAR} blast search {words} --ranks 2 --direct --quiet -- -outfmt {form}"


def _blastp():
    return (
        "blastp -db searched/whole -query searched/queries -num_threads 2 -outfmt 6 -out out/hits"
    )


def _records(path):
    records = (
        record.partition(b"\n") for record in gzip.decompress(path.read_bytes())[1:].split(b"\n>")
    )
    return [(title, residues.replace(b"\n", b"")) for title, _, residues in records]


def _write(path, records):
    path.write_bytes(b"".join(b">%s\n%s\n" % record for record in records))
