"""DuckDB reads the input and the shards, and says what the rows, the keys and the order are."""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from sharding import cases
from support import mpi, problems, write

COLUMNS = "{id: 'BIGINT', n: 'BIGINT', x: 'DOUBLE', s: 'VARCHAR', w: 'BIGINT', day: 'DATE'}"
READERS = {
    "parquet": "read_parquet($1, filename = true, hive_partitioning = $2)",
    "csv": f"read_csv($1, columns = {COLUMNS}, auto_detect = false, header = true, filename = true, "
    "hive_partitioning = $2)",
    "jsonl": f"read_json($1, columns = {COLUMNS}, format = 'nd', filename = true, hive_partitioning = $2)",
}


@pytest.fixture
def ask(package):
    database = package("duckdb").connect()
    database.execute("SET threads = 1")
    return lambda query, *values: database.execute(query, values).fetchall()


@pytest.mark.parametrize("format", cases.FORMATS)
@pytest.mark.parametrize("seed", range(60))
def test_the_same_rows_in_whole_keys_and_in_order(ask, seed, format):
    source, choices = f"in.{format}", cases.choices(seed)
    made = cases.shard(source, **cases.save(cases.table(seed), source), **choices)
    names, hive = list(map(str, cases.files(made))), choices.get("hive", [])
    in_folders = bool(hive) and format == "parquet"
    ask(f"CREATE TABLE given AS FROM {READERS[format]}", [source], False)
    ask(f"CREATE TABLE shards AS FROM {READERS[format]}", names, in_folders)
    word = "nullif(s::VARCHAR, '')" if "s" in hive else "s"
    row = f"id, n::BIGINT, x::VARCHAR, {word}, w, day::DATE"
    if not (in_folders and "s" in hive):  # or DuckDB takes "007" for a number where it is alone
        assert ask(f"SELECT {row} FROM shards ORDER BY id") == ask(
            f"SELECT {row} FROM given ORDER BY id"
        )
    ids = defaultdict(list)
    for name, id in ask("SELECT filename, id FROM shards"):
        ids[name].append(id)
    assert sorted(id for each in ids.values() for id in each) == [*range(made["records"])]
    assert ([len(ids[name]) for name in names], problems()) == (
        [each["records"] for each in made["partitions"]],
        [],
    )

    # In CSV an empty string is one, and comes first; DuckDB reads it as null.
    ask("UPDATE given SET s = '' WHERE s IS NULL" if format == "csv" else "SELECT 1")
    order = "".join(f"{key.replace(':', ' ')} NULLS LAST, " for key in choices.get("sort", []))
    place = {id: at for at, (id,) in enumerate(ask(f"SELECT id FROM given ORDER BY {order} id"))}
    folder_key = ", ".join(["0 + 0", *(key.replace("s", "nullif(s, '')") for key in hive)])
    folders = groups(ask, folder_key)
    by_folder = defaultdict(list)
    for name in filter(ids.get, names):
        assert len({folders[id] for id in ids[name]}) == 1
        by_folder[Path(name).parent].append([place[id] for id in ids[name]])
    assert len(by_folder) == len({*folders.values()})
    weights = dict(ask(f"SELECT id, {choices.get('weight', 1)} FROM given"))
    is_dealt = "by" in choices or ("weight" in choices and not {"sort", "hive"} & {*choices})
    for shards in by_folder.values():
        for places in shards if is_dealt else [[at for each in shards for at in each]]:
            assert places == sorted(places)
    if "by" in choices:
        keys = groups(ask, ", ".join(choices["by"]))
        homes = Counter(key for name in names for key in {keys[id] for id in ids[name]})
        most = Counter(key for key, _ in {(keys[id], folders[id]) for id in place})
        assert homes == most
    if (count := choices.get("num_partitions")) and not hive:
        loads = [sum(map(weights.get, ids[name])) for name in names]
        units = Counter()
        for id, weight in weights.items():
            units[keys[id] if "by" in choices else id] += weight
        assert len(loads) == count
        if is_dealt:
            assert max(loads) <= heaviest_first(units.values(), count)
        elif "weight" in choices:
            assert max(loads) <= sum(loads) / count + max(units.values(), default=0)
        else:
            assert max(loads) - min(loads) <= 1
    if limit := choices.get("rows"):
        assert max(map(len, ids.values())) <= limit
        for shards in by_folder.values() if "by" not in choices else ():
            assert all(len(each) == limit for each in shards[:-1])
    if limit := choices.get("size"):
        sizes = {name: Path(name).stat().st_size for name in names}
        assert max(sizes.values()) <= limit
        for one, next in pairwise(names) if "by" not in choices else ():
            assert sizes[one] >= 0.9 * limit or Path(one).parent != Path(next).parent


def groups(ask, key):
    return dict(ask(f"SELECT id, min(id) OVER (PARTITION BY {key}) FROM given"))


def heaviest_first(weights, count):
    loads = [0] * count
    for weight in sorted(weights, reverse=True):
        loads[loads.index(min(loads))] += weight
    return max(loads)


def test_the_bytes_depend_on_neither_the_ranks_nor_the_memory():
    runs, expected = [], []
    for seed in range(45):
        source = f"{seed}.{cases.FORMATS[seed % 3]}"
        keywords = cases.save(
            cases.table(seed, [2500, 2500, 2, 0][seed % 4]), source
        ) | cases.choices(seed)
        keywords |= {"size": 9000} if "size" in keywords and "by" not in keywords else {}
        expected.append(cases.shard(source, f"one-{seed}", **keywords))
        runs.append([source, f"three-{seed}", {**keywords, "memory": "600K"}])
    mpi(3, "-m", "sharding.cases", write("runs.json", json.dumps(runs)))
    for (_, output, _), one in zip(runs, expected, strict=True):
        three = json.loads(Path(output, "_manifest.json").read_text())
        assert (three["partitions"], three["warnings"]) == (one["partitions"], one["warnings"]), (
            output
        )
