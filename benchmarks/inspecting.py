"""``papar inspect`` on large files of each kind."""

import inputs
from awkward import write_wide_tables
from timing import PAPAR


def run(bench):
    folder, table = bench.folder, inputs.table(bench.folder, "csv")
    if not (folder / f"{table}.gz").exists():
        bench.shell(f"gzip -1 -c {table} > draft && mv draft {table}.gz")
    write_wide_tables(folder, 10_000)
    sources = {
        "6,000,000 proteins": inputs.proteins(folder),
        "30,622,564 edges": inputs.edges(folder),
        "10,000,000 CSV rows": table,
        "The same in gzip": f"{table}.gz",
        "The same in Parquet": inputs.table(folder, "parquet"),
        "10,000 CSV columns": "wide-10000.csv",
        "10,000 Parquet columns": "wide-10000.parquet",
    }
    commands = {name: f"{PAPAR} inspect {source} >/dev/null" for name, source in sources.items()}
    bench.at_most("The slowest `papar inspect`", max(bench.compare(commands).values()), 1, " s")
