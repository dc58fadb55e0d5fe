"""Inputs of an awkward shape: their memory under a cap, and how their time grows."""

import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import inputs
from timing import PAPAR, require

_BUDGET_MB, _ALLOWANCE_MB = 64, 200
_CAPPED = f"--memory {_BUDGET_MB}M --ranks 1 --direct --quiet"
_DEAL = """<workflow id="deal">
  <arguments>
    <param name="input_path" type="path"/>
    <param name="output_path" type="path"/>
  </arguments>
  <operators>
    <operator id="deal" operator="Distribute">
      <param name="inputPath" value="$input_path"/>
      <param name="outputPath" value="$output_path"/>
      <param name="policy" value="cyclic"/>
      <param name="numPartitions" value="2"/>
    </operator>
  </operators>
</workflow>
"""


def run(bench):
    require("makeblastdb", "ncbi-blast+")
    (bench.folder / "deal.xml").write_text(_DEAL)
    _memory(bench)
    _parsed_ids(bench)
    _columns(bench)
    _supersteps(bench)


def _deal(source):
    return f"{PAPAR} run deal.xml {source} out --output-format parquet {_CAPPED}"


def _within_the_cap(bench, name, command):
    """On first use, when the rank also compiles its kernels, and afterwards."""
    with tempfile.TemporaryDirectory() as cache:
        for when in ("first use", "later"):
            peak = bench.run(f"PAPAR_CACHE_DIR={cache} {command}", watch_memory=True)[1]
            bench.at_most(f"Memory, {when}: {name}", peak / 1e6, _BUDGET_MB + _ALLOWANCE_MB, " MB")


def _memory(bench):
    random = np.random.default_rng(0)
    texts = [random.bytes(2048).hex() for _ in range(100)]
    table = pa.table(
        {"text": pa.DictionaryArray.from_arrays(random.integers(100, size=1 << 18), texts)}
    )
    pq.write_table(table, bench.folder / "categories.parquet")
    pq.write_table(table, bench.folder / "repeats.parquet", store_schema=False)
    with (bench.folder / "long-rows.csv").open("w") as file:
        file.write("id,text\n")
        file.writelines(f"{i},x{random.bytes(500).hex()}\n" for i in range(300_000))
    commands = {
        "262,144 Parquet rows over 100 categories of 4 kB": _deal("categories.parquet"),
        "The same as plain strings": _deal("repeats.parquet"),
        "300,000 CSV rows of 1 kB, to Parquet": _deal("long-rows.csv"),
    }
    for name in bench.compare(commands):
        _within_the_cap(bench, name, commands[name])


def _parsed_ids(bench):
    proteins = inputs.proteins(bench.folder, 600_000)
    options = "-dbtype prot -parse_seqids -blastdb_version 5"
    bench.shell(f"makeblastdb -in {proteins} {options} -out parsed/db >/dev/null")
    command = f"{PAPAR} run blast_partition parsed/db out --num-partitions 1 {_CAPPED}"
    _within_the_cap(bench, "A version 5 database of 600,000 parsed ids", command)


def write_wide_tables(folder, count):
    """100 rows of ``count`` columns, as ``wide-COUNT.csv`` and ``.parquet``."""
    values = np.random.default_rng(0).integers(1000, size=(count, 100))
    names, stem = [f"c{i}" for i in range(count)], folder / f"wide-{count}"
    pq.write_table(pa.table(list(values), names), f"{stem}.parquet")
    np.savetxt(f"{stem}.csv", values.T, "%d", ",", header=",".join(names), comments="")


def _columns(bench):
    for count in (1000, 10_000):
        write_wide_tables(bench.folder, count)
    for format in ("parquet", "csv"):
        commands = {
            f"100 `{format}` rows of {count:,} columns, to Parquet": _deal(f"wide-{count}.{format}")
            for count in (1000, 10_000)
        }
        few, many = bench.compare(commands).values()
        bench.at_most(f"Ten times the `{format}` columns", many / few, 11, "x")
        _within_the_cap(bench, *commands.popitem())


def _supersteps(bench):
    rows = []
    for workflow, ranks, lengths in (
        ("bfs --source 0", 1, (10_000, 100_000)),
        ("sssp --source 0", 1, (10_000, 100_000)),
        ("bfs --source 0", 2, (2000, 20_000)),
        ("components", 1, (1000, 10_000)),
    ):
        commands = {
            f"`{workflow} --ranks {ranks}`, a path of {length:,}": f"{PAPAR} run {workflow} "
            f"{_path(bench.folder, length)} out --ranks {ranks} --direct --quiet"
            for length in lengths
        }
        short, long = bench.compare(commands).values()
        bench.at_most(f"Ten times the path, `{workflow} --ranks {ranks}`", long / short, 11, "x")
        job = bench.manifest()["stages"][0]
        each = 1e6 * job["superstep_seconds"] / job["supersteps"]
        rows.append(([*commands][-1], f"{job['supersteps']:,}", f"{each:.1f}"))
    bench.table(("Command", "Supersteps", "Microseconds for each"), rows)


def _path(folder, length):
    """From vertex 0 through the others at random, so that two ranks share most of them."""
    ids = np.append(0, 1 + np.random.default_rng(0).permutation(length - 1))
    np.savetxt(folder / f"path-{length}.txt", np.column_stack([ids[:-1], ids[1:]]), "%d")
    return f"path-{length}.txt"
