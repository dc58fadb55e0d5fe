"""Members of structs are keys, in Parquet and in memory, as they are in JSON Lines."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import papar_flows
from papar_flows import ConfigError, InputError
from sharding.cases import files, save, shard

USER = pa.struct({"id": pa.int64(), "home": pa.struct({"city": pa.string()}), "cost": pa.int16()})
CHOICES = [
    {"by": "user.id", "num_partitions": 3},
    {"by": "user.home.city", "sort": "user.id:desc", "num_partitions": 2},
    {"sort": "user.home.city,user.id", "rows": 70},
    {"hive": "user.home.city"},
]


def table(seed):
    draw = random.Random(seed)

    def user():
        home = draw.choice([None, *({"city": city} for city in (None, "Oslo", "Bø", "007"))])
        return {"id": draw.choice([None, *range(9)]), "home": home, "cost": draw.randint(0, 9)}

    first = {"id": 1, "home": {"city": "Oslo"}, "cost": 1}
    users = [first, *(draw.choice([None, user(), user(), user()]) for _ in range(249))]
    return pa.table({"row": range(250), "user": pa.array(users, USER)})


@pytest.mark.parametrize(("seed", "choices"), list(enumerate(CHOICES)))
def test_they_place_rows_as_columns_of_the_same_values_do(seed, choices):
    nested = table(seed)
    expected = papar_flows.shard(nested.flatten().flatten(), **choices)
    expected = [nested.take(each["row"]) for each in expected]
    assert papar_flows.shard(nested, **choices) == expected
    save(nested, "in.parquet")
    written = [pq.ParquetFile(path).read() for path in files(shard("in.parquet", **choices))]
    assert written == expected
    (again,) = files(shard("out", "again", sort="row", num_partitions=1), "again")
    assert pq.read_table(again) == nested


def test_a_column_wins_over_a_member_of_its_name_and_a_mistake_is_named():
    both = pa.table({"a": [{"b": 1, "cost": 9}, {"b": 2, "cost": 1}], "a.b": [2, 1]})
    save(both, "in.parquet")
    (path,) = files(shard("in.parquet", sort="a.b", weight="a.cost", num_partitions=1))
    assert pq.ParquetFile(path).read() == both.take([1, 0])
    assert papar_flows.shard(both, sort="a.b", num_partitions=1) == [both.take([1, 0])]
    with pytest.raises(ConfigError, match=r'did you mean "a\.cost"'):
        shard("in.parquet", by="a.cots", rows=1)
    with pytest.raises(ConfigError, match=r'did you mean "a\.cost"'):
        papar_flows.shard(both, by="a.cots", rows=1)


@pytest.mark.slow
def test_dataframes_have_them_too(package):
    nested, choices = table(0), CHOICES[1]
    expected = [each["row"].to_pylist() for each in papar_flows.shard(nested, **choices)]
    for frame in (
        package("polars").from_arrow(nested),
        package("pandas").DataFrame(nested.to_pydict()),
    ):
        assert [list(each["row"]) for each in papar_flows.shard(frame, **choices)] == expected
    assert [*map(len, papar_flows.shard(frame.iloc[:0], **choices))] == [0, 0]


def test_members_keep_their_types_and_no_folders_value_is_lost():
    ids = pa.array([b"a" * 16], pa.binary(16)).cast(pa.uuid())
    save(
        pa.table({"u": pa.StructArray.from_arrays([ids], ["k"]), "other": [0]}),
        "lake/u.k=1/a.parquet",
    )
    (path,) = files(shard("lake", hive="u.k"))
    assert path.parent.name == "u.k=61616161-6161-6161-6161-616161616161"
    save(pa.table({"other": [1]}), "lake/u.k=2/a.parquet")
    with pytest.raises(InputError, match="is in its folder's name alone"):
        shard("lake", rows=1)
    kind = pa.struct({"id": pa.string_view(), "tags": pa.list_(pa.string_view())})
    views = pa.table({"u": pa.array([{"id": "b", "tags": ["x"]}, None, {"id": "a"}], kind)})
    (result,) = papar_flows.shard(views, sort="u.id", rows=3)
    assert (result.schema, result.to_pylist()) == (
        views.schema,
        [views.to_pylist()[i] for i in (2, 0, 1)],
    )
