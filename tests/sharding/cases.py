"""Seeded tables with awkward keys, and choices that have a meaning."""

import csv
import datetime
import json
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import papar_flows
from papar_flows.orchestration.sharding import request_for, take_sharding
from papar_flows.runner.backends import in_process
from papar_flows.runner.options import Options
from papar_flows.runner.run import Run

FORMATS = ("parquet", "csv", "jsonl")
SCHEMA = pa.schema(
    {"id": "int64", "n": "int64", "x": "double", "s": "string", "w": "int64", "day": "date32"}
)
WORDS = [None, "", "a", "A", "7", "007", "é ü", "a/b=c%20:#", 'say "hi",\nall', "x" * 40]
FLOATS = [None, float("nan"), 0.0, -0.0, 0.5, -2.25, float("inf"), 1e300]


def table(seed, count=None):
    draw = random.Random(seed)
    count = draw.choice([0, 1, 7, 300, 300, 2500]) if count is None else count
    rows = [
        {
            "id": id,
            "n": draw.choice([None, -1, 1 << 40, *[int(draw.paretovariate(0.7)) % 50] * 9]),
            "x": draw.choice(FLOATS) if id else 0.5,
            "s": draw.choice(WORDS) if id else "a",
            "w": int(draw.paretovariate(1.5)) - 1,
            "day": datetime.date(2026, 1, draw.randint(1, 3)),
        }
        for id in range(count)
    ]
    return pa.Table.from_pylist(rows, SCHEMA)


def save(table, name):
    """Returns the options with which it is read."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, 100)
        return {}
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, table.column_names, lineterminator="\n")
            writer.writeheader()
            writer.writerows(table.to_pylist())
        else:
            file.writelines(f"{json.dumps(row, default=str)}\n" for row in table.to_pylist())
    types = "id:integer;n:integer;x:float;s:string;w:integer;day:string"
    return {"input_format": f"{path.suffix[1:]}:types={types}"} if len(table) < 9 else {}


def choices(seed):
    draw = random.Random(seed)

    def keys(*names):
        return draw.sample(names, draw.randint(1, 2))

    amounts = [{"num_partitions": draw.choice([1, 3, 8])}] * 3 + [{"rows": 900}, {"size": 60_000}]
    chosen = dict(draw.choice([*amounts, {}]))
    is_even = "num_partitions" in chosen
    if not chosen or draw.random() < 0.25:
        chosen["hive"] = keys("n", "s", "day")
    if draw.random() < 0.5 and (is_even or "hive" not in chosen):
        chosen["by"] = keys("n", "x", "s", "day") + ([] if is_even else ["w", "n", "x"])
    if draw.random() < 0.5:
        chosen["sort"] = [key + draw.choice(["", ":desc"]) for key in keys("n", "s", "w")]
    if is_even and draw.random() < 0.4:
        chosen["weight"] = "w"
    return chosen


def shard(source, output="out", **keywords):
    """On one rank in this process. Returns the manifest."""
    return papar_flows.shard(source, output, engine="in_process", force=True, **keywords)


def files(made, output="out"):
    return [Path(output, each["files"][0]["name"]) for each in made["partitions"]]


def shard_on(comm, source, output, keywords):
    def run(backend):
        sharding = take_sharding(keywords)
        request = request_for(sharding, [source], output, Options.split(keywords)[0])
        with Run(request.plan(), request.options, backend) as opened:
            return opened.carry_out()

    return in_process.lead(comm, run)


if __name__ == "__main__":
    from mpi4py import MPI

    for case in json.loads(Path(sys.argv[1]).read_text()):
        shard_on(MPI.COMM_WORLD, *case)
