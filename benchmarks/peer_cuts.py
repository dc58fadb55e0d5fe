"""PowerLyra's cut as one would write it for DuckDB or Polars: ``peer_cuts.py TOOL EDGES OUTPUT``.

Each may use its own hash, and neither has to keep the edges' order or count the replicas.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PARTITIONS = 16
THRESHOLD = 200


def with_duckdb(source, output):
    import duckdb

    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(
        "CREATE TABLE edges AS FROM read_csv(?, delim='\t', header=false, auto_detect=false,"
        " quote='', columns={'a': 'UINTEGER', 'b': 'UINTEGER'})",
        [source],
    )
    database.execute(
        f"""COPY (
            SELECT a, b, hash(CASE WHEN high.b IS NULL THEN b ELSE a END) % {PARTITIONS} AS part
            FROM edges LEFT JOIN
                (SELECT b FROM edges GROUP BY b HAVING count(*) > {THRESHOLD}) AS high USING (b)
        ) TO ? (FORMAT csv, DELIMITER '\t', HEADER false, PARTITION_BY (part))""",
        [output],
    )


def with_polars(source, output):
    import polars as pl

    schema = {"a": pl.UInt32, "b": pl.UInt32}
    edges = pl.read_csv(source, separator="\t", has_header=False, schema=schema, quote_char=None)
    high = edges.lazy().group_by("b").len().filter(pl.col("len") > THRESHOLD).collect()["b"]
    vertex = pl.when(pl.col("b").is_in(high.implode())).then("a").otherwise("b")
    edges = edges.with_columns(part=(vertex.hash() % PARTITIONS).cast(pl.UInt8))
    parts = edges.partition_by("part", include_key=False, maintain_order=False)
    Path(output).mkdir()

    def write(number):
        parts[number].write_csv(f"{output}/{number}.txt", separator="\t", include_header=False)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(len(parts))))


if __name__ == "__main__":
    {"duckdb": with_duckdb, "polars": with_polars}[sys.argv[1]](*sys.argv[2:])
