"""Our own commands from every suite, in pairs: today's code against an earlier commit's."""

import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import inputs
import tables
from databases import copy_store
from mapreduce import BUDGET, job
from papar_blast.synthetic import write_proteins
from papar_flows.orchestration.prefect.server import Server
from sequences import partition
from timing import HERE, PAPAR, require

_LIMIT = 1.05
# Short commands are the noisiest, so each gets as many pairs as fit in this time.
_SECONDS_FOR_EACH = 30
_SIDE = "<side>"  # in a path that the two must not share


def run(bench):
    require("makeblastdb", "ncbi-blast+")
    # Each in a plain install, since every package in an environment slows the start a little.
    earlier = earlier_papar(bench)
    current, rows = _install(HERE.parent, bench.folder / "current-env"), []
    for name, command, *before in _commands(bench):
        if bench.only and not re.search(bench.only, name):
            continue
        sides = {"earlier": earlier, "current": current}.items()
        both = (command.replace(PAPAR, papar).replace(_SIDE, side) for side, papar in sides)
        pairs = _pairs(bench, *both, *before)
        ratios = sorted(now / then for then, now in pairs)
        medians = (f"{statistics.median(side):.2f}" for side in zip(*pairs, strict=True))
        rows.append((name, *medians, str(len(pairs)), f"{ratios[0]:.2f} to {ratios[-1]:.2f}"))
        bench.at_most(
            f"{name}: time against {bench.against}", statistics.median(ratios), _LIMIT, "x"
        )
        print(*rows[-1], bench.verdicts[-1][2], sep="  ", file=sys.stderr)
    bench.table(("Command", f"Seconds at {bench.against}", "Now", "Pairs", "Ratios"), rows)


def earlier_papar(bench):
    """The ``papar`` of the commit that is compared against."""
    return _install(_checkout(bench.folder, bench.against), bench.folder / "earlier-env")


def _checkout(folder, commit):
    shutil.rmtree(tree := folder / "earlier", ignore_errors=True)
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE.parent, tree], check=True)
    subprocess.run(["git", "-C", tree, "checkout", "--quiet", commit], check=True)
    return tree


def _install(tree, environment):
    """The ``papar`` of a new environment with that source in it."""
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, environment], check=True)
    options = ["--python", environment, "--compile-bytecode", "-c", tree / "constraints.txt"]
    subprocess.run([*uv, "pip", "install", *options, "-e", tree], check=True)
    return shlex.quote(str(environment / "bin/papar"))


def _pairs(bench, then, now, before=None):
    """The seconds of both, after a pair to warm up. They take turns at going first."""
    warm_up = min(bench.run(command, before=before)[0] for command in (then, now))
    # A short command uses few pages, and touching many would take the time of its pairs.
    settings = {"before": before, "touched": 1 << 29} if warm_up < 1.5 else {"before": before}
    pairs, deadline = [], time.monotonic() + _SECONDS_FOR_EACH
    while len(pairs) < bench.repeats or time.monotonic() < deadline:
        step = -1 if len(pairs) % 2 else 1
        pairs.append([bench.run(c, **settings)[0] for c in (then, now)[::step]][::step])
    return pairs


def _commands(bench):
    """Each one's name, its text, and perhaps what to do before each run."""
    yield from _sequences(bench)
    yield from _prefect(bench)
    yield from _databases(bench)
    edges, tenth = inputs.edges(bench.folder), inputs.edges(bench.folder, inputs.EDGES // 10)
    for cut in ("powerlyra_cut", "hybrid_cut"):
        yield f"`{cut}`", partition(edges, "--direct --ranks 2", cut)
        yield f"`{cut} --memory 256M`", partition(edges, "--direct --ranks 2 --memory 256M", cut)
        yield f"`{cut}`, a tenth", partition(tenth, "--direct --ranks 2", cut)
    for cut in ("dbh_cut", "hdrf_cut", "ne_cut"):
        yield f"`{cut}` into 30", job(cut, edges, "--num-partitions 30")
    yield "`pagerank`", job("pagerank", edges)
    by_amount = tables.workflow(bench.folder, "sort", "amount")
    for format in ("csv", "parquet"):
        table = inputs.table(bench.folder, format)
        yield f"A `{format}` table, sorted into 16", job(by_amount, table)
    yield "`word_count`", job("word_count", inputs.words(bench.folder))
    yield "`kmeans`", job("kmeans", inputs.points(bench.folder), "--clusters 16 --iterations 20")
    pages = inputs.pages(bench.folder, 4 * BUDGET << 20)
    yield "`inverted_index`", job("inverted_index", pages, f"--memory {BUDGET}M")


def _sequences(bench):
    big, tenth, tiny = (inputs.proteins(bench.folder, n) for n in (inputs.SEQUENCES, 600_000, 100))
    two = "--direct --ranks 2"
    yield "`papar --help`", f"{PAPAR} --help >/dev/null"
    yield "100 sequences", partition(tiny, "--direct")
    yield "`blast_partition`, 2 ranks", partition(big, two)
    yield "`blast_partition`, 1 rank", partition(big, "--direct --ranks 1")
    yield "`blast_partition --memory 256M`", partition(big, f"{two} --memory 256M")
    yield "`blast_partition`, a tenth", partition(tenth, two)
    yield "`blast_partition`, 4 GiB", partition(inputs.proteins(bench.folder, 16_000_000), two)
    in_order = f"PAPAR_PAYLOAD=stream {partition(big, f'{two} --memory 256M')}"
    yield "`blast_partition`, in file order", in_order
    yield "`blast_balanced`", partition(big, two, "blast_balanced")


def _prefect(bench):
    big, home = inputs.proteins(bench.folder), bench.folder / "prefect"
    private = f"env -u PREFECT_API_URL PREFECT_HOME={shlex.quote(str(home))}"
    yield "Prefect, embedded server", f"{private} {partition(big)}"
    with Server(home, {"PREFECT_HOME": str(home)}) as server:
        server.wait_until_ready()
        address = f"PREFECT_API_URL={server.address.url}"
        secret = f"PREFECT_API_AUTH_STRING={server.address.secret}"
        yield "Prefect, running server", f"{private} {address} {secret} {partition(big)}"


def _databases(bench):
    def refresh(source, store):
        return f"{PAPAR} blast refresh {source} {store} --num-partitions 16 --direct --quiet"

    folder, big = bench.folder, inputs.proteins(bench.folder)
    yield "FASTA to 16 shards", partition(big, "--direct --output-format blastdb")
    if not (folder / "whole").exists():
        bench.shell(
            f"makeblastdb -in {big} -dbtype prot -out draft/db >/dev/null && mv draft whole"
        )
    yield "A database to 16 shards", partition("whole/db", "--direct")
    yield "A new store", refresh(big, "out")
    bench.shell("rm -rf store store-*")
    yield "A refresh with nothing changed", refresh(big, f"store-{_SIDE}")
    bench.shell(f"rm -rf store-* && {refresh(big, 'store')}")
    write_proteins(folder / "growth", inputs.SEQUENCES // 100, seed=1, first=inputs.SEQUENCES)
    bench.shell(f"cat {big} growth > grown.fasta && rm growth")
    growth = refresh("grown.fasta", "out")
    yield "A refresh after 1% growth", growth, lambda: copy_store(bench, big)
    bench.shell("rm -r store grown.fasta")
    if data := os.environ.get("PAPAR_TEST_DATA"):
        source, queries = (
            shlex.quote(str(Path(data, "protein", name)))
            for name in ("uniprot20k.fasta.gz", "batch_100.fasta")
        )
        bench.clear()
        bench.shell(partition(source, "--direct --output-format blastdb"))
        bench.shell("rm -rf shards && mv out shards")
        search = f"{PAPAR} blast search shards --query {queries} --out hits --direct --quiet"
        yield "A search of 16 shards", search
