"""No value changes on its way: floats in groups, escapes in rows, and weights."""

import itertools
import json
import math
import struct
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import InputError
from support import input_data, manifest, operator, parts, run_here, workflow, write


def bits(value):
    return None if value is None else struct.pack("d", value)


@pytest.mark.parametrize("memory", ["1G", "16K"])
@pytest.mark.parametrize("missing", [[], [None]], ids=["whole", "with nulls"])
def test_the_zeros_are_one_group_as_are_the_nans_and_each_keeps_its_bits(memory, missing):
    keys = [0.0, math.nan, -0.0, 1.5, -math.nan, *missing] * 40
    pq.write_table(pa.table({"k": keys, "n": range(len(keys))}), "in")
    group = operator("g", "Group", target="t", shape="pack", key="k")
    flow = workflow(group, operator("d", "Distribute", "t", policy="cyclic"))
    run_here(flow, "in", memory=memory, num_partitions=4)
    tables = [pq.read_table(pa.BufferReader(part)).to_pydict() for part in parts()]
    assert [len(table["k"]) for table in tables] == [80, 40, 80, 40 * len(missing)]
    for table in tables:
        assert [*map(bits, table["k"])] == [bits(keys[n]) for n in table["n"]]


def test_nans_beside_nulls_are_counted_together():
    pq.write_table(pa.table({"k": [math.nan, None, 1.0, math.nan, math.nan, None]}), "in")
    count = '<addon operator="count" key="k" attr="n"/>'
    run_here(workflow(operator("s", "Sort", key="n", more=count)), "in")
    keys = pq.read_table("out/part-00000.parquet")["k"].to_pylist()
    assert str(keys) == "[1.0, None, None, nan, nan, nan]"


def convert(source, output, format=None):
    flow = workflow(operator("d", "Distribute", policy="block"))
    run_here(flow, source, output, num_partitions=1, output_format=format)
    return parts(output)[0]


def test_any_string_comes_back_from_rows():
    strings = ["".join(s) for n in range(5) for s in itertools.product("\\nt\n\tx", repeat=n)]
    table = pa.table({"first": strings, "last": strings[::-1]})
    pq.write_table(table, "in")
    assert convert("in", "rows", "rows").count(b"\n") == len(strings)
    assert convert("rows", "copy") == parts("rows")[0]
    assert pq.read_table(pa.BufferReader(convert("copy", "back", "parquet"))) == table


def test_a_backslash_is_doubled_only_where_it_would_read_as_an_escape():
    pq.write_table(pa.table({"v": ["a\nb", r"a\nb", "C:\\dir\\"]}), "in")
    assert convert("in", "rows", "rows").split() == [rb"a\nb", rb"a\\nb", b"C:\\dir\\"]
    convert("rows", "copy")
    assert manifest("rows")["format_version"] == manifest("copy")["format_version"] == 2


def test_backslashes_stay_single_unless_some_partition_has_an_escape():
    flow = workflow(operator("d", "Distribute", policy="cyclic"))
    for other, expected in (("a", [b"a\\nb\n", b"a\n"]), ("a\nb", [b"a\\\\nb\n", b"a\\nb\n"])):
        pq.write_table(pa.table({"v": [r"a\nb", other]}), "in")
        run_here(flow, "in", output_format="rows", force=True)
        assert parts() == expected


def test_rows_whose_manifest_promises_no_escapes_are_read_as_they_stand():
    pq.write_table(pa.table({"v": ["a\nb"]}), "in")
    convert("in", "old", "rows")
    assert manifest("old")["format_version"] == 1
    released = manifest("old")
    del released["partitions"][0]["escapes"]
    write("old/manifest.json", json.dumps(released))
    convert("old", "copy")
    assert convert("copy", "back", "csv") == b"v\na\\nb\n"


def balance(source, more="", **options):
    flow = workflow(operator("d", "Distribute", policy="balanced", weight="w", more=more))
    return run_here(flow, source, **options)


@pytest.mark.parametrize("more", ["", '<addon operator="drop" attr="w"/>'], ids=["kept", "dropped"])
def test_the_imbalance_is_that_of_the_weight_that_was_balanced(more):
    made = balance(write("in.csv", "w,v\n" + "1,a\n" * 6 + "6,b\n"), more)
    assert [(p["records"], p["weight"]) for p in made["partitions"]] == [(1, 6), (6, 6)]
    assert (made["weight_field"], made["imbalance"]) == ("w", 1.0)


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
def test_loads_beyond_63_bits_do_not_wrap_around(kind):
    weight = 2**62 if kind == pa.int64() else 2**63 + 1
    pq.write_table(pa.table({"w": pa.array([weight] * 8, kind)}), "in")
    assert [p["weight"] for p in balance("in")["partitions"]] == [4 * weight] * 2


@pytest.mark.parametrize("weight", ["nan", "inf", "-inf"])
def test_a_weight_that_is_not_finite_is_an_error_at_its_place(weight):
    input_data("loads", "text", [("w", "double", "\\n")], "<weight>w</weight>")
    write("in.txt", f"1\n2\n{weight}\n4\n")
    with pytest.raises(InputError, match=f'^in.txt:3: the weight "w" is {weight}'):
        balance("in.txt", input_format="loads")
    with pytest.raises(InputError, match=f'^in.txt:3: the weight "w" is {weight}'):
        run_here(workflow(operator("d", "Distribute", policy="cyclic"), format="loads"), "in.txt")
    pq.write_table(pa.table({"w": [1, float(weight)]}), "in")
    with pytest.raises(InputError, match=f'^in: the weight "w" is {weight} in record 2'):
        balance("in")
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_wide_table_comes_back_from_parquet():
    kinds = ([1, None, 3], ["a", "b", "a"], [{"x": 1.5, "y": "z"}, None, None], [[1], [], None])
    table = pa.table({f"c{i}": kinds[i % 4] for i in range(2100)})
    pq.write_table(table, "in")
    assert pq.read_table(pa.BufferReader(convert("in", "out"))) == pq.read_table("in")
