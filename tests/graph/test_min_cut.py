import gzip
import random
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graph import drawn
from papar_flows import ConfigError, InputError
from papar_graph.mincut import partitioners
from support import (
    manifest,
    operator,
    papar,
    parts,
    problems,
    rows,
    run_all,
    run_here,
    workflow,
    write,
)

pytestmark = pytest.mark.xdist_group("training")
BOTH = pytest.mark.parametrize("partitioner", ["mtkahypar", "metis"])


def owners(output="out"):
    with np.load(f"{output}/vertices.npz") as arrays:
        ids = (str(each).encode() for each in arrays["ids"].tolist())
        return dict(zip(ids, arrays["partitions"].tolist(), strict=True))


def cut(source="in.txt", partitions=4, **more):
    return run_here("min_cut", source, num_partitions=partitions, force=True, **more)


@BOTH
@pytest.mark.parametrize("seed", range(16))
def test_the_manifest_says_what_the_files_hold(partitioner, seed):
    edges = drawn.graph(seed, [*drawn.IDS][seed % 4], weighted=seed % 3 == 0)
    count = random.Random(seed).choice([1, 2, 5, 12])
    made, home = cut(drawn.save(edges), count, partitioner=partitioner), owners()
    assert home.keys() == {end for edge in edges for end in edge[:2]}
    assert drawn.placed() == [[e for e in edges if home[e[1]] == n] for n in range(count)]
    sizes, crossing = Counter(home.values()), [e for e in edges if home[e[0]] != home[e[1]]]
    assert max(sizes.values()) <= max(-(-len(home) // count), 1.03 * len(home) / count)
    assert [(each["vertices"], each["halo"]) for each in made["partitions"]] == [
        (sizes[n], len({e[0] for e in crossing if home[e[1]] == n})) for n in range(count)
    ]
    assert (made["edges_cut"], made["partitioner"]) == (len(crossing) / len(edges), partitioner)
    if seed % 3 == 0:
        weights = [sum(float(e[2]) for e in each) for each in (crossing, edges)]
        assert made["weight_cut"] == pytest.approx(weights[0] / weights[1])
    assert not problems()


@BOTH
@pytest.mark.parametrize("light", [1, 1e-12])
def test_weights_decide_where_a_ring_is_cut(partitioner, light):
    write(
        "in.txt",
        "".join(
            f"{i} {(i + 1) % 40} {light if i % 10 == 3 else 1e11 * light}\n" for i in range(40)
        ),
    )
    cut(partitioner=partitioner)
    home = owners()
    assert [i for i in range(40) if home[b"%d" % i] != home[b"%d" % ((i + 1) % 40)]] == [
        3,
        13,
        23,
        33,
    ]


@BOTH
def test_it_balances_edges_or_the_vertices_to_train_on(partitioner):
    graph = nx.barabasi_albert_graph(1500, 3, seed=1)
    write("in.txt", "".join(f"{a} {b}\n{b} {a}\n" for a, b in graph.edges))
    made = cut(balance_by="edges", partitioner=partitioner)
    assert made["imbalance"] == max(map(len, drawn.placed())) * 4 / made["records"] <= 1.03
    train = [*nx.bfs_tree(graph, 1400)][:200]
    made = cut(
        vertex_weights=write("train.txt", "\n".join(map(str, train))), partitioner=partitioner
    )
    home = owners()
    assert max(Counter(home[b"%d" % v] for v in train).values()) == 50 * made["imbalance"] <= 51
    assert max(Counter(home.values()).values()) < 1.35 * 1500 / 4
    assert made["edges_cut"] < 0.5


def test_vertex_weights_are_the_same_however_they_are_saved():
    drawn.save(drawn.graph(1, count=900))
    cut()
    weights = {int(v): int(v) % 3 + 0.5 for v in [*owners()][::2]}
    text = "".join(f"{v}\t{w}\n" for v, w in weights.items())
    np.save("w.npy", [weights.get(v, 0) for v in range(400)])
    np.savetxt("floats.txt", [*weights.items()])
    pq.write_table(pa.table({"w": [*weights.values()], "node": [*weights]}), "w.parquet")
    quoted = "".join(f'"{v}", {w}\r\n' for v, w in weights.items())
    saved = [
        write("sheet.csv", text.replace("\t", ";").replace("\n", ";\n") + ";;\n"),
        "floats.txt", "w.parquet", write("w.gz", gzip.compress(f"# to train on\n\n{text}".encode())),
        write("w.csv", f"\ufeffnode,weight\r\n{quoted}".encode()), write("w.txt", text.encode("utf-16")),
    ]  # fmt: skip
    made = cut(vertex_weights=write("w.tsv", text))
    assert sum(each["weight"] for each in made["partitions"]) == sum(weights.values())
    expected = parts()
    for name in saved:
        assert (cut(vertex_weights=name)["warnings"], parts()) == ([], expected), name
    assert (len(cut(vertex_weights="w.npy")["warnings"]), parts()) == (1, expected)
    made = cut(vertex_weights=write("mask.csv", "node,train\n0,True\n1,False\n2,True\n"))
    assert sum(each["weight"] for each in made["partitions"]) == 2
    (warning,) = cut(vertex_weights=write("w.tsv", f"{text}9999\n"))["warnings"]
    assert warning == "w.tsv: some of its vertices are not in the graph; left out: 1"


@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        (
            "1 2 1\n2 3 -1\n",
            None,
            r'in\.txt:2: the edge from "2" to "3" has the weight -1.*weight=none',
        ),
        ("1 2\n", "1\n2\n1\n", 'the vertex "1" is there twice'),
        ("1 2\n", "1 -3\n", 'the vertex "1" weighs -3'),
        ("1 2\n", "1 2\n2 nan\n", r'w\.txt:2: the weight "nan" is not a number'),
        ("1 2\n", "1 1e308\n2 1e308\n", "must be a number from 0 to"),
        ("1 2\n", "weight,node\n2,1\n", "the vertices must be in the first column"),
        ("1 2\n", "7\n", "it gives no vertex of the graph a weight"),
        ("1 2\n", "", "it gives no vertex of the graph a weight"),
        ("1 2\n", ",0\n0,1\n1,2\n", "the first column has no name"),
    ],
)
def test_bad_weights_are_named(edges, weights, message):
    more = {} if weights is None else {"vertex_weights": write("w.txt", weights)}
    with pytest.raises(InputError, match=message):
        cut(write("in.txt", edges), **more)
    assert not Path("out").exists()


@BOTH
def test_a_vertex_that_is_too_heavy_brings_a_warning(partitioner):
    write("in.txt", "".join(f"{i} 0\n{i} {i + 1}\n" for i in range(1, 30)))
    (warning,) = cut(balance_by="edges", partitioner=partitioner)["warnings"]
    assert warning.startswith("the heaviest partition has 2.000 times the mean")


def test_metis_stands_in_and_a_missing_library_is_named(monkeypatch):
    write("in.txt", "1 2\n")
    assert cut()["partitioner"] == "mtkahypar"
    monkeypatch.setitem(partitioners.PARTITIONERS, "mtkahypar", "not_installed")
    assert cut()["partitioner"] == "metis"
    with pytest.raises(ConfigError, match=r"with its extra, as \.\[mtkahypar\]$"):
        cut(partitioner="mtkahypar")


def test_a_plugins_own_workflow_of_this_name_still_wins():
    workflow(operator("d", "Distribute", policy="block"), name="mine/min_cut.xml")
    made = run_here("min_cut", write("in.txt", "1 2\n"), plugins="mine")
    assert made["stages"][0]["operator"] == "Distribute"


def test_vertices_without_edges_have_a_partition():
    write("in.mtx", "%%MatrixMarket matrix coordinate real general\n8 8 2\n1 2 0.5\n3 1 2\n")
    assert [each["vertices"] for each in cut("in.mtx")["partitions"]] == [2] * 4


@pytest.mark.slow
def test_ranks_and_memory_change_nothing_and_algorithms_and_the_report_take_the_cut():
    made = cut(drawn.save(drawn.graph(3, "names", weighted=True, count=5000)))
    run_all(3, [("min_cut", "in.txt", "three", {"num_partitions": 4, "memory": "300K"})])
    assert (parts("three"), owners("three")) == (parts(), owners())
    for source in ("in.txt", "out"):
        run_here("components", source, f"of-{source}")
    assert rows("of-out") == rows("of-in.txt")
    page = Path(papar("report", "out").stdout.strip()).read_text()
    assert f"<dt>edges cut</dt><dd>{made['edges_cut']:.3f}" in page
    assert f"<td>{made['partitions'][0]['halo']}</td></tr>" in page.partition("<th>halo</th>")[2]


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "target"), [("wiki-Vote", 0.35), ("email-Enron", 0.245)])
def test_the_public_graphs(data, graph, target):
    cut(data / f"graphs/{graph}.txt.gz", 8)
    home, edges = owners(), [edge for part in drawn.placed() for edge in part]
    assert sum(home[a] != home[b] for a, b in edges) / len(edges) <= target
    assert manifest()["imbalance"] <= 1.03


def test_fewer_vertices_than_partitions_bring_a_warning():
    made = run_here("min_cut", write("in.txt", "1 2\n"), num_partitions=3)
    assert made["warnings"] == ["there are 2 vertices, so some of the 3 partitions are empty"]
