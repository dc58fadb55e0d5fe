"""``--keep-attributes``."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import ConfigError
from support import operator, papar, parts, run_here, workflow, write

ADDONS = '<addon operator="count" key="k" attr="n"/><addon operator="mean" key="k" value="v" attr="a,b"/>'


def grouping(more=ADDONS, key="k"):
    return workflow(operator("g", "Group", key=key, more=more))


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("in.csv", "k,v\nb,1.50\na,2\nb,3\n", 'k,v,n,"a,b"\na,2,1,2\nb,1.50,2,2.25\nb,3,2,2.25\n'),
        ("in.csv", "k;v\nb;1,5\n", "k;v;n;a,b\nb;1,5;1;1,5\n"),
        ("in.csv", "k,v\nb,1.50,\nb,2.5,\n", 'k,v,n,"a,b"\nb,1.5,2,2\nb,2.5,2,2\n'),
        (
            "in.jsonl",
            '{"k": "b", "v": 1, "x": [{}]}\n',
            '{"k": "b", "v": 1, "x": [{}],"n":1,"a,b":1.0}\n',
        ),
    ],
)
def test_text_gains_them_and_is_read_again(name, stored, expected):
    run_here(grouping(), write(name, stored), "plain")
    assert sorted(parts("plain")[0].splitlines()) == sorted(stored.encode().splitlines())
    run_here(grouping(), name, keep_attributes=True)
    assert parts() == [expected.encode()]
    assert [*run_here(grouping("", "n"), "out", "again")["fields"]][-2:] == ["n", "a,b"]


def test_parquet_gains_those_that_are_not_dropped():
    pq.write_table(pa.table({"k": ["b", "a", "b"], "v": [1, 2, 3]}), "in.parquet")
    flow = grouping(ADDONS + '<addon operator="drop" attr="n"/>')
    papar("run", flow, "in.parquet", "out", "--keep-attributes", "--direct")
    assert pq.read_table("out/part-00000.parquet").to_pydict() == {
        "k": ["a", "b", "b"],
        "v": [2, 1, 3],
        "a,b": [2.0, 2.0, 2.0],
    }


def test_a_format_without_a_place_for_them_says_which_have_one():
    edges = write("in.txt", "1\t2\n3\t2\n")
    with pytest.raises(ConfigError, match='no place for "indegree"; give --output-format csv'):
        run_here("hybrid_cut", edges, num_partitions=1, keep_attributes=True)
    run_here("hybrid_cut", edges, num_partitions=1, keep_attributes=True, output_format="csv")
    assert parts() == [b"vertex_a,vertex_b,indegree\n1,2,2\n3,2,2\n"]
