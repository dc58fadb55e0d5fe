"""The weekly job: version 5 databases with parsed ids and taxids, as their releases change."""

import shutil
import statistics

from databases import copy_store
from regression import earlier_papar
from releases import Releases
from sequences import partition
from timing import PAPAR, require

SEQUENCES = 2_000_000
_BUDGET_MB, _ALLOWANCE_MB = 256, 200


def run(bench):
    require("makeblastdb", "ncbi-blast+")
    for part in (_shards_and_a_week, _a_year, _ten_times):
        if not bench.only or bench.only in part.__name__:
            part(bench)
            bench.shell("rm -rf out store release.fasta taxids.txt week")


def _refresh(source, store, options=""):
    return f"{PAPAR} blast refresh {source} {store} --num-partitions 16 --direct --quiet {options}"


def _made_by_makeblastdb(bench, releases, name):
    if not (bench.folder / name).exists():
        releases.write(bench.folder / "release.fasta", bench.folder / "taxids.txt")
        options = "-dbtype prot -parse_seqids -taxid_map taxids.txt"
        bench.shell(f"makeblastdb -in release.fasta {options} -out draft/db >/dev/null")
        bench.shell(f"mv draft {name}")
    return f"{name}/db"


def _made_by_us(bench, releases):
    """makeblastdb would take most of an hour over a year's releases."""
    releases.write(bench.folder / "release.fasta", bench.folder / "taxids.txt")
    options = "--output-format blastdb --parse-seqids --taxid-map taxids.txt --direct --quiet"
    bench.shell(f"{PAPAR} run blast_block release.fasta week --num-partitions 2 --force {options}")
    return "week/all"


def _shards_and_a_week(bench):
    releases = Releases(SEQUENCES)
    first = _made_by_makeblastdb(bench, releases, "release-0")
    releases.next_week()
    second = _made_by_makeblastdb(bench, releases, "release-1")
    shards, copy, store = "The database to 16 shards", "`cp` of its files", "A new store"
    before = f"The same with {bench.against}"
    seconds = bench.compare(
        {
            shards: partition(first, "--direct"),
            before: partition(first, "--direct").replace(PAPAR, earlier_papar(bench)),
            copy: "cp -r --reflink=never release-0 out",
            store: _refresh(first, "out"),
        }
    )
    bench.shell("rm -rf store && mv out store")
    (week,) = bench.compare(
        {"A week's refresh": _refresh(second, "out")}, before=lambda: copy_store(bench, first)
    ).values()
    full, made = bench.manifest("store/current"), bench.manifest("out/current")
    faster = seconds[before] / seconds[shards]
    bench.at_least(f"To shards: speed against {bench.against}", faster, 2.5, "x")
    bench.at_most("To shards: time against `cp`", seconds[shards] / seconds[copy], 6, "x")
    bench.at_most("A week: sequences moved", made["moved"], 0)
    share = made["bytes_written"] / full["bytes_written"]
    bench.at_most("A week: bytes against a new store", 100 * share, 3, "%")
    bench.at_most("A week: time against a new store", week / seconds[store], 0.5, "x")


def _a_year(bench):
    releases, rows = Releases(SEQUENCES), []
    bench.shell(_refresh(_made_by_us(bench, releases), "store"))
    first = bench.manifest("store/current")
    for _ in range(52):
        releases.next_week()
        bench.shell(_refresh(_made_by_us(bench, releases), "store"))
        made = bench.manifest("store/current")
        live, dead = (
            sum(p.get(k, 0) for p in made["partitions"]) for k in ("weight", "dead_weight")
        )
        full = first["bytes_written"] * made["records"] / first["records"]
        volumes = sum(len(partition["volumes"]) for partition in made["partitions"])
        rows.append(
            (100 * made["bytes_written"] / full, 100 * dead / (live + dead), volumes, made["moved"])
        )
    written, dead, volumes, moved = zip(*rows, strict=True)
    bench.at_most(
        "52 weeks: a week's bytes against a new store, mean", statistics.mean(written), 8, "%"
    )
    bench.at_most("52 weeks: the most that was dead", max(dead), 25, "%")
    bench.at_most("52 weeks: sequences moved", sum(moved), 0)
    bench.table(
        ("The heaviest week", "The most volumes"), [(f"{max(written):.1f}%", str(max(volumes)))]
    )


def _ten_times(bench):
    def within_the_cap(name, command, before=None):
        bench.compare({name: command}, 1, before)
        bench.at_most(
            f"Memory: {name}", bench.peak(name) / 1e6, _BUDGET_MB + 2 * _ALLOWANCE_MB, " MB"
        )

    releases, capped = Releases(10 * SEQUENCES), f"--memory {_BUDGET_MB}M --ranks 2"
    source = _made_by_us(bench, releases)
    ids = "--output-format blastdb --parse-seqids --taxid-map taxids.txt"
    within_the_cap("20,000,000 from FASTA", partition("release.fasta", f"--direct {capped} {ids}"))
    within_the_cap("20,000,000 to a new store", _refresh(source, "out", capped))
    shutil.rmtree(bench.folder / "store", ignore_errors=True)
    bench.shell(f"mv out store && {_refresh(source, 'store')}")
    releases.next_week()
    within_the_cap("A week of those", _refresh(_made_by_us(bench, releases), "store", capped))
    releases.next_week(withdrawn=0.3)
    source = _made_by_us(bench, releases)
    within_the_cap("A week that withdraws 30%, and compacts", _refresh(source, "store", capped))
