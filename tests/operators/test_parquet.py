"""Parquet comes out as it went in, as pyarrow sees it."""

import datetime
import gzip
import json
import random
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import ConfigError, InputError
from support import operator, parts, plugin, problems, run_all, run_here, workflow, write
from variants import slow

FIRST = "out/part-00000.parquet"
LEVELS = pa.array(["low", "mid", "unused", "high"])


def save(name, columns, metadata=None, **options):
    Path(name).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns).replace_schema_metadata(metadata), name, **options)
    return name


def sort(source, key="k", more="", **options):
    flow = workflow(operator("s", "Sort", key=key, more=more))
    return run_here(flow, source, force=True, **options).get("warnings", [])


def deal(source, **options):
    flow = workflow(operator("d", "Distribute", policy="cyclic"))
    return run_here(flow, source, force=True, **options).get("warnings", [])


def levels(codes, values=LEVELS):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), values, ordered=True)


def every_type(count):
    draw = random.Random(count)

    def column(kind, *values):
        return pa.array(draw.choices([*values, None], k=count), kind)

    def numbered(name, kind, id, nullable=True):
        return pa.field(name, kind, nullable, {"PARQUET:field_id": str(id)})

    point = pa.struct([numbered("x", pa.float32(), 7, False), numbered("tag", pa.string(), 8)])
    coded = levels(draw.choices([0, 1, 3, None], k=2 * count))
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(2.0 * count), 2)
    table = pa.table(
        {
            "k": draw.sample(range(count), count),
            "u8": column(pa.uint8(), 0, 255),
            "u64": column(pa.uint64(), 2**64 - 1, 1),
            "half": column(pa.float32(), 1.5, -2).cast(pa.float16()),
            "flag": column(pa.bool_(), True, False),
            "none": pa.nulls(count),
            "d32": column(pa.decimal32(5, 2), Decimal("-999.99"), Decimal("0.10")),
            "d256": column(pa.decimal256(60, 10), Decimal("1" * 50 + ".0000000001")),
            "zoned": column(pa.timestamp("ns", "Asia/Kolkata"), 1, -(2**62)),
            "seconds": column(pa.timestamp("s"), 253402300799, 0),
            "span": column(pa.duration("s"), -5, 10**9),
            "time": column(pa.time64("ns"), 1, 86399 * 10**9),
            "date": column(pa.date32(), -719162, 2932896),
            "uuid": column(pa.binary(16), b"\xff" * 16, bytes(range(16))).cast(pa.uuid()),
            "json": pa.ExtensionArray.from_storage(pa.json_(), column(pa.string(), "{}", "[1]")),
            "fixed": column(pa.binary(3), b"a\0\xff"),
            "bytes": column(pa.large_binary(), b"\xfe", b""),
            "view": column(pa.string_view(), "a text that is not stored inline", "é"),
            "level": coded[:count],
            "levels": pa.ListArray.from_arrays(np.arange(count + 1) * 2, coded),
            "map": column(pa.map_(pa.string(), pa.list_(pa.int8())), [("a", [1, None])], []),
            "points": column(pa.large_list(point), [{"x": 1, "tag": None}, None], []),
            "a": column(pa.struct([("b", pa.int8())]), {"b": 1}, {"b": None}),
            "a.b": column(pa.string(), "no member of a"),
            "tensor": pa.ExtensionArray.from_storage(
                pa.fixed_shape_tensor(pa.float64(), [1, 2]), vectors
            ),
        }
    )
    own = {"ARROW:extension:name": "our.unit", "ARROW:extension:metadata": "metres"}
    schema = table.schema.set(0, numbered("k", pa.int64(), 42, False))
    schema = schema.set(1, schema.field(1).with_metadata(own))
    return pa.table(table.columns, schema=schema.with_metadata({b"origin": b"\xff lab"}))


def parquet_schema(name):
    return str(pq.ParquetFile(name).schema).partition("\n")[2]


def by_group(name):
    """Arrow reads a dictionary within a list only from one row group at a time."""
    file = pq.ParquetFile(name)
    return pa.concat_tables(map(file.read_row_group, range(file.num_row_groups)))


@pytest.mark.parametrize("compliant", [True, *slow(False)])
def test_every_type_keeps_its_values_its_parquet_type_and_its_metadata(compliant):
    pq.write_table(every_type(60), "in", row_group_size=25, use_compliant_nested_type=compliant)
    assert sort("in") == []
    before, after = by_group("in"), by_group(FIRST)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert parquet_schema(FIRST) == parquet_schema("in")
    order = np.argsort(before["k"].to_numpy())
    for name in before.column_names:
        expected = pa.chunked_array([before[name].combine_chunks()[i : i + 1] for i in order])
        assert after[name].equals(expected), name


@pytest.mark.slow
def test_the_bytes_depend_on_neither_ranks_nor_memory():
    pq.write_table(every_type(3000), "types", row_group_size=700)
    draw = random.Random(2)
    texts = [draw.randbytes(draw.randrange(2000)).hex() for _ in range(50)]
    save("texts", {"k": draw.sample(range(40_000), 40_000), "text": draw.choices(texts, k=40_000)})
    flow = workflow(
        operator("s", "Sort", target="t", key="k"), operator("d", "Distribute", "t", policy="block")
    )
    run_all(3, [(flow, n, f"{n} 3", {"memory": m}) for n, m in (("types", "2M"), ("texts", "24M"))])
    for name in ("types", "texts"):
        run_here(flow, name, f"{name} 1")
        assert parts(f"{name} 1") == parts(f"{name} 3")
    assert pq.ParquetFile("texts 1/part-00000.parquet").num_row_groups == 2


def int96(name, unit):
    return pq.read_table(name, coerce_int96_timestamp_unit=unit)


def test_int96_keeps_far_dates_and_nanoseconds_and_sorts_by_them():
    days = [datetime.datetime(year, 12, 31, 23, 59, 59, 999_999) for year in (9999, 1, 1969)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    for name, unit, times in (("far", "us", [*days, None]), ("fine", "ns", [1002, 1001])):
        at = pa.array(times, pa.timestamp(unit))
        nested = pa.ListArray.from_arrays(range(len(at) + 1), at)
        save(f"in/{name}", {"at": at, "nested": nested}, **options)
    assert sort("in", "at") == []
    assert parquet_schema(FIRST) == parquet_schema("in/far")
    coarse = int96(FIRST, "us")
    just_after_1970 = datetime.datetime(1970, 1, 1, microsecond=1)
    assert coarse["at"].to_pylist() == [days[1], days[2], *[just_after_1970] * 2, days[0], None]
    assert coarse["nested"].to_pylist() == [[at] for at in coarse["at"].to_pylist()]
    assert int96(FIRST, "ns")["at"][2:4].cast("int64").to_pylist() == [1001, 1002]
    sort("in", "at", '<addon operator="drop" attr="nested"/>', output_format="csv")
    assert parts()[0].decode().split("\n")[1:-1] == [
        "0001-12-31 23:59:59.999999000",
        "1969-12-31 23:59:59.999999000",
        "1970-01-01 00:00:00.000001001",
        "1970-01-01 00:00:00.000001002",
        "9999-12-31 23:59:59.999999000",
        '""',
    ]


@pytest.mark.parametrize("old", ["a", "b"])
def test_int96_and_int64_timestamps_are_read_together(old):
    def table(times):
        at = pa.array(times, pa.timestamp("ns"))
        return pa.table({"at": at, "nested": pa.ListArray.from_arrays(range(len(at) + 1), at)})

    for name, times in (("a", [2**62, -1, None]), ("b", [1001, -(2**62)])):
        save(f"in/{name}", table(times), use_deprecated_int96_timestamps=name == old)
    warnings = sort("in", "at")
    assert pq.read_table(FIRST).equals(table([-(2**62), -1, 1001, 2**62, None]))
    assert parquet_schema(FIRST) == parquet_schema("in/a")
    assert warnings[0] == (
        'the files store the column "at" in different ways; it is written as in the first, as '
        + ("INT96" if old == "a" else "timestamp[ns]")
    )


def test_int96_that_does_not_fit_the_first_files_int64_is_an_error():
    save("in/a", {"at": pa.array([0], pa.timestamp("ns"))})
    save("in/b", {"at": [datetime.datetime(9999, 12, 31)]}, use_deprecated_int96_timestamps=True)
    with pytest.raises(InputError, match=r'^in/b: the column "at" has a time before 1677 or after'):
        deal("in")


def test_times_of_day_are_read_together_whether_or_not_they_are_marked_as_utc():
    for name, time in (("a", 2), ("b", 1)):
        times = pa.array([time], pa.time64("us"))
        save(f"in/{name}", {"k": times}, write_time_adjusted_to_utc=name == "a")
    (warning,) = sort("in")
    assert "as Time(isAdjustedToUTC=true" in warning
    assert pq.read_table(FIRST)["k"].cast("int64").to_pylist() == [1, 2]


def test_a_plugin_gets_int96_as_arrows_timestamps_or_an_error():
    body = """
    attr: str = "n"
    type = "integer"
    def reads(self): return ("at",)
    def compute(self, records): return -columns.from_arrow(records["at"].cast("int64"))
    """
    options = {"more": '<addon operator="mine"/>', "plugins": plugin("addon", "AddOn", body)}
    old = {"use_deprecated_int96_timestamps": True}
    sort(save("in", {"at": pa.array([-1, 5], pa.timestamp("ns"))}, **old), "n", **options)
    assert pq.read_table(FIRST)["at"].cast("int64").to_pylist() == [5, -1]
    with pytest.raises(InputError, match='"at" has a time before 1677 or after 2262'):
        sort(save("in", {"at": [datetime.datetime(2263, 1, 1)]}, **old), "n", **options)


def test_every_partition_has_all_categories_in_their_order():
    save("in/a", {"level": levels([1, 0], pa.array(["low", "high"]))})
    save("in/b", {"level": levels([3, 1, 0])})
    assert deal("in") == []
    for name, values in (
        (FIRST, ["high", "high", "low"]),
        ("out/part-00001.parquet", ["low", "mid"]),
    ):
        column = pq.read_table(name)["level"].chunk(0)
        assert column.type == levels([]).type
        assert (column.dictionary, column.to_pylist()) == (LEVELS, values)


def test_an_order_on_which_files_disagree_is_dropped_with_a_warning():
    save("in/a", {"level": levels([0, 3])})
    save("in/b", {"level": levels([0], LEVELS[::-1])})
    (warning,) = sort("in", "level")
    assert '"level" is no longer ordered' in warning
    column = pq.read_table(FIRST)["level"]
    assert (column.type.ordered, column.to_pylist()) == (False, ["high", "high", "low"])


def test_codes_widen_where_the_files_categories_together_need_it():
    names = [f"{i:03}" for i in range(200)]
    for name, some in (("a", names[:100]), ("b", names[100:])):
        save(f"in/{name}", {"k": levels(range(100), pa.array(some))})
    sort("in")
    assert pq.read_table(FIRST)["k"].to_pylist() == names


def test_unsigned_codes_stay_as_long_as_they_suffice():
    values = pa.array([f"{i:03}" for i in range(256)])
    coded = pa.DictionaryArray.from_arrays(pa.array([255, 0], pa.uint8()), values)
    sort(save("in", {"k": coded}))
    column = pq.read_table(FIRST)["k"]
    assert (column.type, column.to_pylist()) == (coded.type, ["000", "255"])


def test_a_large_dictionary_keeps_its_values_and_says_what_is_lost():
    values = pa.array([f"{i:01000}" for i in range(1100)])
    (warning,) = sort(save("in", {"k": pa.DictionaryArray.from_arrays([7, 3], values)}))
    assert warning == 'the dictionary of "k" is too large to keep its unused values'
    assert pq.read_table(FIRST)["k"].to_pylist() == [f"{i:01000}" for i in (3, 7)]


def geo(types, crs="a", **more):
    column = {"encoding": "WKB", "geometry_types": types, "crs": crs, **more}
    return {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}


def metadata(key):
    stored = pq.read_metadata(FIRST).metadata.get(key)
    assert stored == pq.read_schema(FIRST).metadata.get(key)
    return stored


def test_metadata_that_a_new_order_makes_untrue_is_dropped_with_a_warning():
    table = {"k": [1, 2], "shape": [b"1", b"2"]}
    for name, kind in (("a", "Point"), ("b", "Polygon")):
        about = {"geo": json.dumps(geo([kind], bbox=[0, 0, 1, 1])), "day": name, "unit": "m"}
        save(f"in/{name}", table, about, sorting_columns=[pq.SortingColumn(0)])
    bbox, sorting, day = deal("in")
    assert ('bbox of the column "shape"' in bbox, "sorting" in sorting, '"day"' in day) == (
        True,
    ) * 3
    assert json.loads(metadata(b"geo")) == geo(["Point", "Polygon"])
    assert (metadata(b"day"), metadata(b"unit")) == (None, b"m")
    assert not pq.read_metadata(FIRST).row_group(0).sorting_columns
    save("in/c", table, {"geo": json.dumps(geo([], crs="b"))})
    with pytest.raises(InputError, match='in/c: the column "shape" has another crs'):
        deal("in")


def test_metadata_follows_a_dropped_column():
    spark, calendar = b"org.apache.spark.sql.parquet.row.metadata", b"org.apache.spark.legacyINT96"
    about = {
        "geo": json.dumps(geo([], covering={"bbox": {"xmin": ["box", "xmin"]}})),
        spark: json.dumps({"fields": [{"name": "k"}, {"name": "box"}]}),
        calendar: "",
        "pandas": "no JSON",
    }
    save("in", {"k": [1], "shape": [b""], "box": [{"xmin": 0.0}]}, about)
    (warning,) = sort("in", more='<addon operator="drop" attr="box"/>')
    assert warning == 'the metadata "pandas" is dropped: the columns have changed'
    assert json.loads(metadata(b"geo")) == geo([])
    assert (json.loads(metadata(spark)), metadata(calendar)) == ({"fields": [{"name": "k"}]}, b"")


def codecs(name=FIRST):
    group = pq.read_metadata(name).row_group(0)
    return [group.column(i).compression for i in range(group.num_columns)]


@pytest.mark.parametrize(
    "codec", ["none", "brotli", "lz4", {"k": "zstd", "v.list.element": "gzip"}]
)
def test_the_codec_is_the_inputs_unless_one_is_asked_for(codec):
    save("in", {"k": [2, 1], "v": [[1], []]}, compression=codec)
    sort("in")
    assert codecs() == codecs("in")
    sort("in", compress="gzip")
    assert (codecs(), problems()) == (["GZIP", "GZIP"], [])


def test_text_that_is_not_utf8_is_an_error_at_its_first_line():
    write("in/a.csv", "k,name\n1,Zoë\n")
    write("in/b.csv", 'k,name\n3,"A\nB"\n4,Zoë\n2,René\n'.encode("latin-1"))
    with pytest.raises(InputError, match=r'^in/b.csv:4: the field "name" is not UTF-8'):
        sort("in", output_format="parquet")


def test_a_parquet_string_that_is_not_utf8_is_an_error_at_its_row():
    names = pa.array([b"a", None, b"b", b"\xe9", b"c"]).view(pa.string())
    with pytest.raises(InputError, match=r'^in: row 4: the field "k" is not UTF-8'):
        sort(save("in", {"k": names}, row_group_size=2))


@pytest.mark.parametrize(("weight", "shown"), [(None, "empty"), (float("nan"), "nan")])
def test_a_weight_that_is_no_number_is_an_error_at_its_record(weight, shown):
    flow = workflow(operator("d", "Distribute", policy="balanced", weight="w"))
    with pytest.raises(InputError, match=f'"w" is {shown} in record 2 of the input to "d", but'):
        run_here(flow, save("in", {"w": [1.5, weight, 2.0]}))
    with pytest.raises(InputError, match=f'^in.csv:3: the weight "w" is {shown}, but'):
        run_here(flow, write("in.csv", f"k,w\n1,1.5\n2,{weight or ''}\n3,2.0\n"))


def test_an_output_is_partitioned_into_itself_only_with_all_its_columns():
    deal(save("in", {"k": [3, 1, 2], "v": [[1], [], None]}))
    for addon in ('operator="drop" attr="v"', 'operator="count" key="k" attr="k"'):
        with pytest.raises(ConfigError, match="the run reads this"):
            sort("out", more=f"<addon {addon}/>")
    with pytest.raises(ConfigError, match="the run reads this"):
        sort(FIRST)
    sort("out")
    assert pq.read_table(FIRST).to_pydict() == {"k": [1, 2, 3], "v": [[], None, [1]]}


def test_a_table_from_text_is_compressed_within_parquet():
    sort(write("in.csv", "k\n2\n1\n"), output_format="parquet", compress="zstd")
    assert (codecs(), pq.read_table(FIRST)["k"].to_pylist()) == (["ZSTD"], [1, 2])


@pytest.mark.parametrize("pack", [gzip.compress, lambda b: pa.compress(b, "zstd", asbytes=True)])
def test_a_file_that_was_compressed_as_a_whole_is_read(pack):
    content = Path(save("plain", {"k": [2, 1]})).read_bytes()
    sort(write("in.parquet.gz", pack(content[:50]) + pack(content[50:])))
    assert pq.read_table(FIRST)["k"].to_pylist() == [1, 2]


@pytest.mark.slow
def test_a_damaged_byte_in_the_footer_is_harmless_or_an_input_error():
    table = every_type(8).select(["k", "levels", "map", "a.b", "seconds"])
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    whole, draw = Path(save("in", table, **old)).read_bytes(), random.Random(0)
    refused = 0
    for at in draw.sample(range(pq.read_metadata("in").serialized_size), 200):
        damaged = bytearray(whole)
        damaged[-9 - at] = draw.randrange(256)
        write("in", bytes(damaged))
        try:
            deal("in")
        except InputError as error:
            refused += str(error).startswith("in: ")
    assert refused > 50


def test_files_that_differ_in_nullability_are_united():
    def schema(outer, inner):
        member = pa.list_(pa.field("element", pa.struct([pa.field("x", pa.int8(), inner)]), False))
        return pa.schema([pa.field("k", pa.int64(), False), pa.field("v", member, outer)])

    rows = [{"k": 1, "v": [{"x": 1}]}, {"k": 2, "v": None}, {"k": 3, "v": [{"x": None}]}]
    for row, nullable in zip(rows, [(False, False), (True, False), (False, True)], strict=True):
        save(f"in/{row['k']}", pa.Table.from_pylist([row], schema(*nullable)))
    assert sort("in") == []
    assert pq.read_table(FIRST) == pa.Table.from_pylist(rows, schema(True, True))


@pytest.mark.parametrize("int96", [False, True])
def test_files_with_other_columns_are_united_where_nothing_is_lost(int96):
    first = {
        "k": pa.array([1], "int32"),
        "at": pa.array([5], pa.timestamp("ns")),
        "x": pa.array([0.5], "float32"),
        "none": [None],
        "pair": [{"a": 1}],
        "tag": pa.array(["t"]).dictionary_encode(),
    }
    second = {
        "kind": pa.array(["new"]).dictionary_encode(),
        "pair": [{"b": "x", "a": 2}],
        "none": [["a list"]],
        "x": [7],
        "tag": ["plain"],
        "at": pa.array([1], pa.timestamp("us")),
        "k": [1 << 40],
    }
    save("in/a", first, use_deprecated_int96_timestamps=int96)
    save("in/b", second, compression="zstd")
    save("in/c", {"k": pa.array([2], "int8")})
    assert sort("in") == []
    table = pq.read_table(FIRST)
    assert table.drop("at").to_pydict() == {
        "k": [1, 2, 1 << 40],
        "x": [0.5, None, 7],
        "none": [None, None, ["a list"]],
        "pair": [{"a": 1, "b": None}, None, {"a": 2, "b": "x"}],
        "tag": ["t", None, "plain"],
        "kind": [None, None, "new"],
    }
    assert table["at"].cast("int64").to_pylist() == [5, None, 1000]
    assert pa.types.is_dictionary(table["kind"].type)
    assert (pq.read_metadata(FIRST).schema.column(1).physical_type == "INT96") == int96


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"other": [1]}, "b: it has none of the columns of the files before it"),
        ({"k": ["1"]}, 'b: the column "k" is string, but in in/a it is int64'),
        (
            {"k": [0.5]},
            'a: another file has the column "k" as double, which does not hold this one',
        ),
        ({"k": [1], "sum": [0.5]}, 'b: the column "sum" is double, but in in/a it is decimal'),
        (
            {"k": [1], "at": pa.array([0], pa.timestamp("ns", "UTC"))},
            r'b: the column "at" is timestamp\[ns, tz=UTC\], but',
        ),
    ],
)
def test_a_difference_that_would_lose_something_names_the_column(second, message):
    at, sum = pa.array([0], pa.timestamp("ns")), pa.array([1], pa.decimal128(5, 2))
    save("in/a", {"k": [2**53 + 1], "at": at, "sum": sum})
    save("in/b", second)
    with pytest.raises(InputError, match=f"^in/{message}"):
        sort("in")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (operator("j", "Sort", key="k,list"), '"list" is a list'),
        (operator("j", "Group", key="map"), '"map" is a map'),
        (operator("j", "Sort", key="deep"), '"deep" is a struct that holds a list'),
        (operator("j", "Distribute", policy="hash", key="pair"), '"pair" is a struct'),
        (operator("j", "Split", key="list", policy="{else}"), '"list" is a list'),
        (
            operator("j", "Sort", key="n", more='<addon operator="count" key="list" attr="n"/>'),
            '"list" is a list',
        ),
    ],
)
def test_a_nested_key_is_refused_while_planning(job, message):
    mapped = pa.array([[]], pa.map_(pa.int8(), pa.int8()))
    save("in", {"k": [1], "list": [[1]], "map": mapped, "pair": [{"a": 1}], "deep": [{"a": [1]}]})
    with pytest.raises(ConfigError, match=f"^flow.xml:4: the field {message}.* cannot be a key"):
        run_here(workflow(job), "in")


@pytest.mark.parametrize(
    "ascending",
    [
        pa.array([b"\0" * 16, b"\x80" * 16, None], pa.binary(16)).cast(pa.uuid()),
        pa.array([-1, 0.5, None], pa.float32()).cast(pa.float16()),
        pa.array([Decimal(-2), Decimal(1), None], pa.decimal32(3, 0)),
        pa.array([b"\x7f", b"\xff", None], pa.binary(1)),
        pa.array([False, True, None]),
        pa.array([{"a": 1, "b": "ab"}, {"a": 1, "b": "b"}, {"a": 2, "b": None}]),
    ],
    ids=lambda array: str(array.type),
)
def test_any_other_type_is_a_key(ascending):
    save("in", {"k": ascending.take([2, 1, 0, 1, 2, 0]), "n": range(6)})
    group = operator("g", "Group", target="t", shape="pack", key="k")
    run_here(workflow(group, operator("d", "Distribute", "t", policy="cyclic")), "in")
    assert pq.read_table(FIRST)["n"].to_pylist() == [2, 5, 0, 4]
    if not ascending.type.num_fields:
        flow = workflow(operator("d", "Distribute", policy="hash", key="k"))
        run_here(flow, "in", "hashed", num_partitions=5)
        found = [{*pq.read_table(p)["n"].to_pylist()} for p in Path("hashed").glob("part-*")]
        assert all(any(pair <= some for some in found) for pair in ({0, 4}, {1, 3}, {2, 5}))


@pytest.mark.slow
def test_durations_and_periods_in_text_have_their_unit_named():
    import pandas as pd

    waits = pd.to_timedelta([90, 2], "s").astype("timedelta64[ms]")
    months = pd.period_range("1970-03", periods=2, freq="M")
    pd.DataFrame({"k": [1, 2], "wait": waits, "month": months}).to_parquet("in")
    warnings = sort("in", output_format="csv")
    assert parts() == [b"k,wait,month\n1,90000,2\n2,2000,3\n"]
    assert [warning.partition(";")[0] for warning in warnings] == [
        'in text, the field "wait" is a bare count of ms',
        'in text, the field "month" is a bare count of pandas\' periods since 1970',
    ]
    assert not sort("in")


def test_a_uuid_is_written_to_text_as_people_write_it():
    ids = [uuid.UUID(int=2**127 + 10), uuid.UUID(int=255)]
    save("in", {"k": pa.array([id.bytes for id in ids], pa.binary(16)).cast(pa.uuid())})
    sort("in", output_format="rows")
    assert parts() == [f"{ids[1]}\n{ids[0]}\n".encode()]
    with pytest.raises(ConfigError, match='"v" is a list, which rows cannot hold'):
        sort(save("in", {"k": [1], "v": [[1]]}), output_format="rows")


@pytest.mark.parametrize(
    "way", ["strings", *slow("dictionary", "late", "lists", "prefixes", "outgrown")]
)
def test_long_values_that_take_no_room_in_the_file_come_in_small_batches(way):
    short = [str(i) for i in range(3000)] * (way == "late")
    rare = [f"{i:04000}" for i in range(400)] * (way == "outgrown")
    texts = pa.array([*short, *["x" * 4000] * 6000, *rare])
    column = texts.dictionary_encode() if way == "dictionary" else texts
    column = pa.ListArray.from_arrays(range(len(texts) + 1), texts) if way == "lists" else column
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    save("in", {"text": column}, write_batch_size=16, **(delta if way == "prefixes" else {}))
    body = """
    def reads(self): return ("text",)
    def run(self, engine, data):
        engine.record(largest=max(batch.nbytes for batch in data.batches))
        return data
    """
    flow, folder = workflow(operator("j", "mine")), plugin("operator", "Operator", body)
    assert run_here(flow, "in", plugins=folder)["stages"][0]["largest"] < 5 << 20
    assert pq.read_table(FIRST)["text"].to_pylist() == column.to_pylist()


@pytest.mark.slow
def test_a_row_group_from_text_ends_with_the_row_that_fills_32_mib():
    write("in.csv", "k,text\n" + "".join(f"{i},{'x' * 1008}\n" for i in range(40_000)))
    sort("in.csv", output_format="parquet")
    file = pq.read_metadata(FIRST)
    assert [file.row_group(i).num_rows for i in range(file.num_row_groups)] == [32_768, 7232]


def test_only_numbers_that_recur_get_a_dictionary():
    draw, rows = np.random.default_rng(0), 40_000
    rare = draw.integers(1 << 40, size=rows)
    table = pa.table(
        {
            "pair": pa.StructArray.from_arrays([rare % 3, rare % 5], ["a", "b"]),
            "rare": rare,
            "few": rare % 1000,
            "time": pa.array(rare, pa.timestamp("ms"), mask=rare % 4 == 0),
            "none": pa.nulls(rows, pa.float64()),
            "name": pa.array(rare % 9).cast(pa.string()),
        }
    )
    pq.write_table(table, "in.parquet")
    run_here(workflow(operator("d", "Distribute", policy="block")), "in.parquet", num_partitions=1)
    made = pq.ParquetFile("out/part-00000.parquet")
    assert made.read().equals(table)
    chunks = map(made.metadata.row_group(0).column, range(made.metadata.num_columns))
    assert [c.path_in_schema for c in chunks if not c.has_dictionary_page] == ["rare", "time"]
