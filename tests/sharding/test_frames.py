"""``papar_flows.shard`` on tables in memory."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import ConfigError, InputError, shard
from sharding import cases
from support import write


@pytest.mark.parametrize("seed", [s for s in range(30) if "size" not in cases.choices(s)])
def test_the_shards_in_memory_are_those_that_are_written(seed):
    table, choices = cases.table(seed), cases.choices(seed)
    written = cases.files(cases.shard(table, **choices))
    shards = shard(table, **choices)
    assert [each["id"].to_pylist() for each in shards] == [
        pq.ParquetFile(file).read()["id"].to_pylist() for file in written
    ]
    assert {each.schema for each in shards} == {table.schema}
    assert sorted(path.name for path in Path().iterdir()) == ["out"]


def test_any_table_of_arrows_keeps_its_types():
    table = pa.table(
        {
            "k": pa.array(["b", "a", "b"], pa.string_view()),
            "tag": pa.array(["x", None, "x"]).dictionary_encode(),
            "list": [[1], None, [2, 3]],
            "pair": [{"a": 1}, {"a": 2}, {"a": 1}],
        }
    ).replace_schema_metadata({"source": "mine"})
    rows = table.to_pylist()
    for given, kind in (
        (table, pa.Table),
        (table.to_batches()[0], pa.RecordBatch),
        (table.to_reader(), pa.Table),
    ):
        shards = shard(given, by=["k", "tag", "pair"], num_partitions=2)
        assert [each.to_pylist() for each in shards] == [rows[::2], rows[1:2]]
        assert all(type(each) is kind and each.schema.equals(table.schema, True) for each in shards)
    with pytest.raises(ConfigError, match='--by: the field "list" is a list'):
        shard(table, by="list", num_partitions=2)


def test_a_size_in_memory_is_that_of_the_values():
    table = pa.table({"k": range(1000), "v": [0.5] * 1000})
    assert [len(each) for each in shard(table, size=6400)] == [400, 400, 200]


@pytest.mark.slow
def test_pandas_keeps_its_index_and_its_objects(package):
    pd = package("pandas")
    frame = pd.DataFrame(
        {
            "k": ["b", None, "b", "a"],
            7: [{1}, "x", 2.5, None],
            "n": pd.array([1, None, 3, 2], "Int8"),
        },
        pd.Index([10, 20, 30, 40], name="id"),
    )
    for each, labels in zip(
        shard(frame, by="k", sort="id:desc", num_partitions=2), ([30, 10], [40, 20]), strict=True
    ):
        pd.testing.assert_frame_equal(each, frame.loc[labels])
    bins = pd.DataFrame({0: pd.cut([9, 1, 5, 1], [0, 2, 6, 10], labels=["lo", "mid", "hi"])})
    bins[1] = pd.cut([9, 1, 5, 1], 3)
    assert [[*each.index] for each in shard(bins, sort=0, size="1K")] == [[1, 3, 2, 0]]
    assert [[*each.index] for each in shard(bins, by=bins.columns, rows=2)] == [[1, 3], [0, 2]]
    with pytest.raises(InputError, match='the column "7" is not of one type'):
        shard(frame, by="7", num_partitions=2)
    shard(plain := frame.drop(columns=7).rename(columns=str), "out", rows=3)
    pd.testing.assert_frame_equal(pd.read_parquet("out"), plain)


@pytest.mark.slow
def test_polars(package):
    pl = package("polars")
    frame = pl.DataFrame({"k": ["b", None, "b"], "*": [3, 2, 1], "v": [["x"], [], None]})
    frame = frame.with_columns(tag=pl.col("k").cast(pl.Categorical))
    first, second = shard(frame, by="k,tag", sort="*", num_partitions=2)
    assert (first.equals(frame[[2, 0]]), second.equals(frame[[1]]), first.schema) == (
        True,
        True,
        frame.schema,
    )
    assert shard(frame, "out", num_partitions=2)["records"] == 3
    assert pl.read_parquet("out/*.parquet").equals(frame)
    levels = pl.DataFrame({"k": ["hi", "lo"]}, {"k": pl.Enum(["lo", "hi"])})
    assert shard(levels, sort="k", rows=2)[0]["k"].to_list() == ["lo", "hi"]
    assert [len(each) for each in shard(frame, size="1K")] == [3]
    with pytest.raises(InputError, match="not a LazyFrame; collect it first"):
        shard(frame.lazy(), rows=1)


def test_mistakes_are_named():
    table = pa.table({"key": [1]})
    with pytest.raises(ConfigError, match='--by: there is no field "kye"; did you mean "key"'):
        shard(table, by="kye", num_partitions=2)
    with pytest.raises(ConfigError, match=r"choose from key$"):
        shard(table, by="other", num_partitions=2)
    sizes = pa.DictionaryArray.from_arrays([0, 1], ["low", "high"], ordered=True)
    with pytest.raises(InputError, match='"size" has ordered categories'):
        shard(pa.table({"size": sizes}), "out", sort="size", rows=1)
    with pytest.raises(ConfigError, match="the output is 4, but must be a path"):
        shard(table, 4, rows=1)
    with pytest.raises(ConfigError, match='"compress" is for shards that are written'):
        shard(table, rows=1, compress="gzip")
    with pytest.raises(ConfigError, match="the shards of a file are written"):
        shard("in.csv", rows=1)


def test_it_works_within_an_event_loop_and_imports_neither_prefect_nor_mpi():
    program = """
import asyncio, sys, papar_flows, pyarrow as pa
async def cell():
    table = pa.table({"k": [1, 2, 1]})
    print(len(papar_flows.shard(table, hive="k")), papar_flows.shard(table, "out", rows=2)["records"])
asyncio.run(cell())
print({"prefect", "mpi4py"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"2 3\nset()\n"


@pytest.mark.slow
def test_a_type_checker_knows_the_result(need):
    program = """
from papar_flows import shard
class Mine: ...
reveal_type(shard(Mine(), rows=1))
reveal_type(shard(Mine(), "out", by=["k"], num_partitions=2))
shard(Mine(), row=1)
"""
    root = Path(__file__).parents[2]
    command = [need("mypy"), write("use.py", program).absolute()]
    said = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout
    assert ('use.Mine]"' in said, "str, Any]" in said, "use.py:6: error" in said) == (True,) * 3, (
        said
    )
