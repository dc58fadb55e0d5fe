"""A table into 16 files by DuckDB: ``peer_tables.py hash|sort TABLE OUTPUT``, by ``user_id``.

It may use its own hash, need not keep the rows' order within a key, and cuts the sorted rows by size.
"""

import sys
from pathlib import Path

import duckdb

PARTITIONS = 16


def main(how, source, output):
    path, database = Path(source), duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    if how == "hash":
        database.execute("SET preserve_insertion_order = false")
        query = f"SELECT *, hash(user_id) % {PARTITIONS} AS part FROM '{path}'"
        cut = "PARTITION_BY (part)"
    else:
        query = f"FROM '{path}' ORDER BY user_id"
        cut = f"FILE_SIZE_BYTES {path.stat().st_size // PARTITIONS}"
    format = path.suffix[1:].replace("jsonl", "json")
    database.execute(f"COPY ({query}) TO ? (FORMAT {format}, {cut})", [output])


if __name__ == "__main__":
    main(*sys.argv[1:])
