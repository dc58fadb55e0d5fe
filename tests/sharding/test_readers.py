"""pandas, Polars, DuckDB, pyarrow and Spark read each kind of output whole, as the guide says."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from sharding import cases
from support import write

pytestmark = pytest.mark.slow
COUNTRIES = ["no", "a/b=c", None, "é ü"]
TABLE = pa.table({"id": range(40), "user": [i % 5 for i in range(40)], "country": COUNTRIES * 10})
ROWS = [tuple(row.values()) for row in TABLE.to_pylist()]
KINDS = {
    "flat": {"by": "user", "num_partitions": 3},
    "gaps": {"by": "user", "num_partitions": 7},
    "hive": {"hive": "user"},
    "nulls": {"hive": "country,user", "rows": 1},
}
OUTPUTS = [(format, kind) for format in cases.FORMATS for kind in KINDS]
SPARK = """
import json, sys
from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
read = {}
for folder in sys.argv[1:]:
    format = folder.partition("-")[0].replace("jsonl", "json")
    frame = spark.read.format(format).options(header=True, inferSchema=True).load(folder)
    read[folder] = sorted(frame.select("id", "user", "country").collect())
json.dump(read, open("read.json", "w"))
"""


def written(format, kind):
    cases.save(TABLE, source := f"in.{format}")
    cases.shard(source, output := f"{format}-{kind}", **KINDS[kind])
    return output


def rows(table):
    table = pa.table(table).select(["id", "user", "country"])
    return sorted((row["id"], row["user"], row["country"] or None) for row in table.to_pylist())


@pytest.mark.parametrize(("format", "kind"), OUTPUTS)
def test_pandas_polars_duckdb_and_pyarrow(package, format, kind):
    pd, pl, duckdb = map(package, ("pandas", "polars", "duckdb"))
    folder = written(format, kind)
    pattern = f"{folder}/**/*.{format}"
    if format == "parquet":
        # With its default, pandas reads no folder of nulls, not even pyarrow's own.
        discovery = {"partitioning": ds.HivePartitioning.discover()} if kind == "nulls" else {}
        assert rows(pd.read_parquet(folder, **discovery)) == ROWS
        assert rows(pl.scan_parquet(folder, hidden_file_prefix="_").collect()) == ROWS
        assert rows(pl.read_parquet(pattern, hive_partitioning=True)) == ROWS
        assert rows(duckdb.sql(f"FROM read_parquet('{folder}')").arrow()) == ROWS
        assert rows(pq.read_table(folder)) == ROWS
        return
    read = pd.read_csv if format == "csv" else lambda path: pd.read_json(path, lines=True)
    assert rows(pd.concat(map(read, Path().glob(pattern)))) == ROWS
    schema = pl.from_arrow(TABLE).schema if kind in ("gaps", "nulls") else None
    assert (
        rows((pl.read_csv if format == "csv" else pl.read_ndjson)(pattern, schema=schema)) == ROWS
    )
    assert rows(duckdb.sql(f"FROM '{pattern}'").arrow()) == ROWS
    # It takes an empty file for no JSON at all.
    skipping = {"exclude_invalid_files": True} if (format, kind) == ("jsonl", "gaps") else {}
    schema = TABLE.schema if kind == "nulls" else None
    assert rows(ds.dataset(folder, schema, format[:4], **skipping).to_table()) == ROWS


def test_spark(need):
    need("java", [sys.executable, "-c", "import pyspark"])
    folders = [written(*output) for output in OUTPUTS]
    subprocess.run([sys.executable, write("job.py", SPARK), *folders], check=True, timeout=300)
    assert json.loads(Path("read.json").read_text()) == {f: [*map(list, ROWS)] for f in folders}
