"""``papar shard`` on the events: whole keys beside DuckDB's hash, a size beside ``split``, and folders."""

import json
import re

import duckdb

import inputs
from timing import HERE, PAPAR, PYTHON

_TARGETS = {"parquet": ("Parquet", 1), "csv": ("CSV", 0.5), "jsonl": ("JSON Lines", 0.5)}
_BY_USER = "--by user_id --num-partitions 16"


def shard(source, options):
    return f"{PAPAR} shard {source} out {options} --direct --quiet 2>warnings.log"


def run(bench):
    for part in (_by_key, _balance, _size, _hive):
        if re.search(bench.only or "", part.__name__):
            part(bench)


def _by_hash(source):
    return f"{PYTHON} {HERE}/peer_tables.py hash {source} out"


def _by_key(bench):
    for format, (title, target) in _TARGETS.items():
        events = inputs.events(bench.folder, format)
        commands = {
            f"{title}, `--by`": shard(events, _BY_USER),
            f"DuckDB, {title}": _by_hash(events),
        }
        ours, peer = bench.compare(commands).values()
        bench.at_most(f"{title}, `--by`: time against DuckDB", ours / peer, target, "x")


def _balance(bench):
    """Counted in the files. No shard can be lighter than the heaviest key."""
    rows = []
    for name, first_rank in (("The events", 1), ("With a lighter head", 2)):
        events = inputs.events(bench.folder, "parquet", first_rank=first_rank)
        key = _heaviest(bench.folder / events, "user_id")
        figures = []
        for command in (shard(events, _BY_USER), _by_hash(events)):
            bench.run(command)
            figures.append(
                _heaviest(
                    bench.folder / "out/**/*.parquet",
                    "parse_dirpath(filename)" if figures else "filename",
                )
            )
        rows.append((name, *(f"{each:.5f}" for each in (key, *figures))))
        what = "the mean" if key < 1 else "the heaviest key"
        bench.at_most(f"{name}: heaviest shard over {what}", figures[0] / max(key, 1), 1.001)
    bench.table(
        ("Over a sixteenth of the rows", "Heaviest key", "Our heaviest shard", "DuckDB's"), rows
    )


def _heaviest(files, unit):
    counts = f"SELECT count(*) AS n FROM read_parquet(?, filename = true) GROUP BY {unit}"
    return duckdb.execute(f"SELECT 16 * max(n) / sum(n) FROM ({counts})", [str(files)]).fetchone()[
        0
    ]


def _size(bench):
    events = inputs.events(bench.folder, "jsonl")
    commands = {
        "JSON Lines, `--size 256M`": shard(events, "--size 256M"),
        "`split -C 256M`": f"mkdir out && split -C 256M {events} out/",
    }
    ours, peer = bench.compare(commands).values()
    bench.at_most("`--size`: time against `split -C`", ours / peer, 1.5, "x")
    bench.compare(
        {"Parquet, `--size 16M`": shard(inputs.events(bench.folder, "parquet"), "--size 16M")}
    )
    partitions = json.loads((bench.folder / "out/_manifest.json").read_text())["partitions"]
    error = max(abs(each["files"][0]["bytes"] / (16 << 20) - 1) for each in partitions[:-1])
    bench.at_most("Parquet's shards but the last, off the size by", 100 * error, 10, "%")


def _hive(bench):
    for format in ("parquet", "jsonl"):
        events = inputs.events(bench.folder, format, users=10_000)
        name = f"{_TARGETS[format][0]}, `--hive` of 10,000 values, 1 rank with `--memory 256M`"
        command = shard(events, "--hive user_id --ranks 1 --memory 256M")
        bench.compare({name: f"ulimit -n 256 && {command}"}, 1)
        if len(list((bench.folder / "out").glob("user_id=*/part-*"))) != 10_000:
            raise SystemExit("--hive has not made a folder for each value")
        bench.at_most(f"{name}: memory", bench.peak(name) / 1e6, 256 + 200, " MB")
