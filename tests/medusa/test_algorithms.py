import math
import os
import random
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import samples
from papar_flows import ConfigError, InputError
from support import PAPAR, manifest, operator, papar, rows, run_all, run_here, workflow, write
from variants import slow

# On two workers, one would wait while the other compiles the same kernels.
pytestmark = pytest.mark.xdist_group("medusa")

PODS = "host1 host2 100\nhost3 host4 100\n" + "".join(
    f"host{a} host{b} 10\n" for a in "12" for b in "34"
)
RUNS = {
    "pagerank": ("pagerank", {"iterations": 7, "damping": 0.8}),
    "undirected pagerank": ("pagerank", {"iterations": 7, "damping": 0.8, "undirected": True}),
    "bfs": ("bfs", {}),
    "undirected bfs": ("bfs", {"queue": False, "undirected": True}),
    "sssp": ("sssp", {}),
    "sssp of all": ("sssp", {"queue": False}),
    "components": ("components", {}),
    "matching": ("bipartite_matching", {}),
    "two hops": ("two_hop_friends", {}),
}
WITHOUT_A_QUEUE = ["undirected bfs", "sssp of all"]


def values(output="out"):
    return {vertex.decode(): value.decode() for vertex, value in rows(output)}


def in_order(ids):
    return sorted(ids, key=lambda id: (len(id.encode()), id))


def check(run, graph, source, output):
    """Compare with NetworkX, or for PageRank with powers of SciPy's matrix."""
    actual, (name, settings) = values(output), RUNS[run]
    assert [*actual] == in_order(graph)
    if settings.get("undirected"):
        graph = nx.MultiDiGraph([*graph.edges(), *((b, a) for a, b in graph.edges() if a != b)])
    if name == "pagerank":
        matrix = nx.to_scipy_sparse_array(graph, [*actual], weight=None, dtype=float)
        degrees, ranks = matrix.sum(axis=1), np.full(len(actual), 1 / len(actual))
        for _ in range(7):
            spread = matrix.T @ (ranks / np.maximum(degrees, 1)) + ranks[degrees == 0].sum() / len(
                actual
            )
            ranks = 0.2 / len(actual) + 0.8 * spread
        assert [*map(float, actual.values())] == pytest.approx(ranks, rel=1e-9)
    elif name in ("bfs", "sssp"):
        lengths = nx.shortest_path_length(
            graph, source, weight="weight" if name == "sssp" else None
        )
        assert {v: float(d) for v, d in actual.items()} == pytest.approx(
            {v: lengths.get(v, math.inf) for v in graph}
        )
    elif name == "components":
        groups = map(in_order, nx.weakly_connected_components(graph))
        assert actual == {vertex: group[0] for group in groups for vertex in group}
    elif name == "bipartite_matching":
        pairs = {vertex: partner for vertex, partner in actual.items() if partner != "-1"}
        assert all(pairs[partner] == vertex for vertex, partner in pairs.items())
        assert nx.is_maximal_matching(
            nx.Graph(graph.edges()), {pair for pair in pairs.items() if pair[0] < pair[1]}
        )
    else:
        assert actual == {
            v: ",".join(in_order({c for b in graph[v] for c in graph[b]} - {v})) for v in graph
        }


def random_graph(seed, name=str, vertices=120, count=260):
    """With loops, repeated edges, dead ends, several components and a hub."""
    draw = random.Random(seed)
    ends = [(draw.randrange(vertices), int(vertices * draw.random() ** 2)) for _ in range(count)]
    ends += [(draw.randrange(vertices), 0) for _ in range(count * 3 * (seed % 2))] + [
        (999, 998),
        (997, 997),
    ]
    edges = [(name(a), name(b), draw.randrange(40) / 8) for a, b in ends]
    write("in.txt", "".join(f"{a} {b} {weight}\n" for a, b, weight in edges))
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(edges)
    return graph, max(graph, key=graph.out_degree)


def job(run, source, output, start, **more):
    name, settings = RUNS[run]
    if name == "two_hop_friends":
        more.pop("hops", None)
    return (
        name,
        source,
        output,
        {**settings, **more, **({"source": start} if name in ("bfs", "sssp") else {})},
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "answers", "settings"),
    [
        ("pagerank", "PR", {"iterations": 2}),
        ("bfs", "BFS", {"source": 1}),
        ("bfs", "BFS", {"source": 1, "queue": False}),
        ("sssp", "SSSP", {"source": 1}),
        ("sssp", "SSSP", {"source": 1, "queue": False}),
        ("components", "WCC", {}),
    ],
)
def test_the_answers_of_graphalytics(data, name, answers, settings):
    run_here(name, data / "graphs/graphalytics/example-directed.e", **settings)
    lines = (
        (data / f"graphs/graphalytics/example-directed-{answers}")
        .read_text()
        .replace(str(2**63 - 1), "inf")
    )
    expected = {vertex: float(value) for vertex, value in map(str.split, lines.splitlines())}
    assert {vertex: float(value) for vertex, value in values().items()} == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize(
    "run", [*(run for run in RUNS if run not in WITHOUT_A_QUEUE), *slow(*WITHOUT_A_QUEUE)]
)
@pytest.mark.parametrize(
    "name", [str, lambda n: str(n * 10**16), lambda n: f"é{n}" if n % 7 else str(n)]
)
def test_an_algorithm_equals_its_reference(run, name):
    for seed, memory in enumerate(["1G", "16K"]):
        graph, start = random_graph(seed, name)
        *described, settings = job(run, "in.txt", "out", start, memory=memory, force=True)
        run_here(*described, **settings)
        check(run, graph, start, "out")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_answers_are_the_same_for_any_cut_ranks_and_hops(ranks):
    graph, start = random_graph(ranks, lambda n: f"v{n}" if ranks == 3 else str(n))
    run_here("ne_cut", "in.txt", "ne", num_partitions=ranks + 1, effort=0.01)
    run_here("hybrid_cut", "in.txt", "hybrid", num_partitions=max(2, ranks - 1), threshold=9)
    run_here("surfer_cut", "in.txt", "surfer", num_partitions=6, machines=write("pods", PODS))
    ways = [("in.txt", 1), ("ne", 1), ("hybrid", 1), ("surfer", 1), ("in.txt", 2), ("surfer", 3)]
    runs = [*RUNS][ranks - 2 :: 1 if ranks == 2 else 2]  # ranks that share a core are slow
    jobs = [
        job(run, cut, f"{run} {cut} {hops}", start, hops=hops) for run in runs for cut, hops in ways
    ]
    run_all(ranks, jobs)
    for run in runs:
        for cut, hops in ways:
            check(run, graph, start, f"{run} {cut} {hops}")
        assert "pagerank" in run or len({str(values(f"{run} {c} {h}")) for c, h in ways}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wiki-Vote", "email-Enron"])
def test_real_graphs_give_scipys_answers_and_a_better_cut_sends_less(data, name):
    source = data / f"graphs/{name}.txt.gz"
    ids, ends = np.unique(np.loadtxt(source, int), return_inverse=True)
    matrix = sparse.csr_array((np.ones(len(ends)), ends.T), (len(ids), len(ids)))
    run_here("ne_cut", source, "ne", num_partitions=3, effort=0.01)
    run_here("hybrid_cut", source, "hybrid", num_partitions=3)
    jobs = [("pagerank", cut, f"{cut} ranks", {}) for cut in ("ne", "hybrid")]
    jobs.append(("pagerank", "ne", "again", {}))
    run_all(
        3, [*jobs, ("bfs", "ne", "levels", {"source": 30}), ("components", source, "groups", {})]
    )
    ranks = nx.pagerank(
        nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph), tol=1e-15, max_iter=500
    )
    for cut in ("ne", "hybrid"):
        assert np.array(rows(f"{cut} ranks"), float)[:, 1] == pytest.approx(
            [*ranks.values()], rel=1e-6
        )
    levels = csgraph.shortest_path(matrix, indices=np.searchsorted(ids, 30))
    assert np.array(rows("levels"), float).T.tolist() == [ids.tolist(), levels.tolist()]
    labels = csgraph.connected_components(matrix)[1]
    firsts = ids[np.unique(labels, return_index=True)[1]]
    assert np.array(rows("groups"), int)[:, 1].tolist() == firsts[labels].tolist()
    assert rows("again") == rows("ne ranks")
    ne, hybrid = (manifest(f"{cut} ranks")["stages"][0] for cut in ("ne", "hybrid"))
    assert ne["superstep_bytes"] < hybrid["superstep_bytes"] / 2
    assert ne["superstep_bytes"] <= 2 * 8 * ne["replicas"] * ne["supersteps"]
    assert ne["replicas"] == round((manifest("ne")["replication_factor"] - 1) * len(ids))


@pytest.mark.slow
def test_several_hops_exchange_less_often():
    write("in.txt", "".join(f"{i} {i + 1}\n{i + 1} {i}\n" for i in range(400)))
    run_all(
        2, [("pagerank", "in.txt", str(hops), {"iterations": 12, "hops": hops}) for hops in (1, 4)]
    )
    one, four = (manifest(hops)["stages"][0] for hops in "14")
    assert (one["replicas"], four["replicas"]) == (2, 8)
    assert (one["superstep_bytes"] // 16, four["superstep_bytes"] // 64) == (12, 2)


@pytest.mark.slow
def test_a_cut_and_an_algorithm_chain_in_one_workflow():
    graph, start = random_graph(0)
    flow = workflow(
        operator("cut", "Distribute", target="cut", policy="hdrf"),
        operator("sssp", "Sssp", "cut", "far", more=f'<param name="source" value="{start}"/>'),
        operator("one", "Distribute", "far", policy="block"),
        format="graph_edge",
    )
    run_all(2, [(flow, "in.txt", "out", {"output_format": "rows"})])
    check("sssp", graph, start, "out")


def test_a_result_is_an_input_with_its_fields():
    random_graph(0)
    run_here("pagerank", "in.txt", "ranks", num_partitions=3)
    run_here(workflow(operator("top", "Sort", key="value", ascending="false")), "ranks")
    assert rows() == sorted(rows("ranks"), key=lambda row: -float(row[1]))


@pytest.mark.parametrize(
    ("content", "source", "cause"),
    [
        ("1 2 1\n", 3, 'the source "3" is not a vertex'),
        ("1 2 1\n", "01", 'the source "01" is not a vertex'),
        ("a b 1\nb c 2\n", "d", 'the source "d" is not a vertex'),
        ("1 2 1\n# c\n2 3 -0.5\n", 1, 'in.txt:3: the edge from "2" to "3" has the weight -0.5'),
        ("1 2 1\n2 3\n", 1, "in.txt:2: .* has no weight"),
        ("1 2 1\n2 3 nan\n", 1, "in.txt:2: .* has no weight"),
    ],
)
def test_a_wrong_source_or_weight_is_refused(content, source, cause):
    with pytest.raises((ConfigError, InputError), match=cause):
        run_here("sssp", write("in.txt", content), source=source)
    assert not Path("out").exists()


OWN = """
from papar_medusa import Algorithm

class Widest(Algorithm):
    weighted = True

    def start(self, vertex):
        return 1e9 if vertex.number == 0 else 0

    def edge(self, edge, message):
        return NARROWER

    def combine(self, one, other):
        return max(one, other)

    def vertex(self, vertex, value, combined):
        return max(value, combined)
"""


def own_algorithm(narrower):
    write("plugin/widest.py", OWN.replace("NARROWER", narrower))
    write(
        "plugin/widest.xml",
        '<prog id="Widest" type="operator"><import classpath="." package="widest" class="Widest"/></prog>',
    )
    write("in.txt", "0 1 5\n1 2 3\n0 2 2\n3 0 1\n")
    flow = workflow(operator("widest", "Widest"), format="graph_edge")
    return "run", flow, "in.txt", "out", "--plugin", "plugin", "--output-format", "rows", "--direct"


@pytest.mark.slow
def test_a_user_writes_an_algorithm():
    papar(*own_algorithm("min(message, edge.weight)"), "--ranks", 2)
    assert values() == {"0": "1000000000", "1": "5", "2": "3", "3": "0"}


@pytest.mark.slow
def test_a_function_that_cannot_be_compiled_is_named_by_its_line():
    (message,) = papar(*own_algorithm("edge.wieght"), status=2).stderr.splitlines()
    assert "/plugin/widest.py:11: numba cannot compile this: Unknown attribute 'wieght'" in message
    assert sorted(os.listdir()) == ["flow.xml", "in.txt", "plugin"]


@pytest.mark.parametrize(
    ("ranks", "hops"),
    [
        (1, {"pagerank": 1, "sssp": 1}),
        *slow(
            (
                2,
                {
                    "pagerank": 1,
                    "sssp": 1,
                    "sssp of all": 1,
                    "components": 1,
                    "matching": 1,
                    "bfs": 2,
                },
            )
        ),
    ],
)
def test_cuda_gives_the_cpus_answers(ranks, hops, cuda):
    if "NUMBA_ENABLE_CUDASIM" in cuda:
        graph, start = random_graph(0, vertices=12, count=20)
    else:  # thousands of threads meet at the hub
        graph, start = random_graph(1, vertices=20_000, count=40_000)
    run_here("hdrf_cut", "in.txt", "cut", num_partitions=2)
    run_all(
        ranks, [job(run, "cut", run, start, hops=hops[run], device="cuda") for run in hops], cuda
    )
    for run in hops:
        check(run, graph, start, run)
        assert all(name.startswith("cuda") for name in manifest(run)["stages"][0]["devices"])


@pytest.mark.slow
@pytest.mark.parametrize("run", ["pagerank", "sssp", "components", "matching"])
def test_the_kernels_compile_to_ptx(run, ptx):
    _, start = random_graph(0)
    *described, settings = job(run, "in.txt", "out", start, device="cpu")
    run_here(*described, **settings)
    assert {"start", "send", "update", "push" if run in ("sssp", "components") else "pull"} <= {
        k.__name__ for k in ptx
    }
    assert all(".entry" in code for code in ptx.values())
    assert any("atom" in code and "cas.b64" in code for code in ptx.values())


def test_cuda_without_a_gpu_is_a_clear_error():
    write("in.txt", "1 2\n")
    words = ["run", "pagerank", "in.txt", "out", "--direct", "--device", "cuda"]
    said = papar(*words, status=2, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    obstacle = "has no GPU.*|lacks numba-cuda.*"
    assert re.fullmatch(rf"papar: --device cuda: \S+ ({obstacle}); use --device cpu\n", said)
    assert os.listdir() == ["in.txt"]


def across(output):
    pod = {"host1": 0, "host2": 0, "host3": 1, "host4": 1}
    return sum(
        t["bytes"]
        for t in manifest(output)["stages"][0]["traffic"]
        if pod[t["from"]] != pod[t["to"]]
    )


@pytest.mark.slow
def test_surfer_halves_the_bytes_on_the_link_between_pods(data, network):
    hosts = network([2, 2])
    run_here(
        "surfer_cut",
        data / "graphs/wiki-Vote.txt.gz",
        "cut",
        num_partitions=16,
        machines=write("pods", PODS),
    )
    counted = {}
    for name, more in {
        "surfer": [],
        "random": ["--placement", "random", "--combining", "local"],
    }.items():
        before = hosts.bytes_across()
        hosts.run(PAPAR, "run", "pagerank", "cut", name, "--direct", "--quiet", *more)
        counted[name] = hosts.bytes_across() - before
        assert across(name) < counted[name]
        assert manifest(name)["warnings"] == []
    assert across("surfer") <= 0.51 * across("random")
    # The link also carries the loading and the result, which the tree makes smaller too.
    assert counted["surfer"] - across("surfer") < counted["random"] - across("random")
    stage = manifest("surfer")["stages"][0]
    assert [stage["sites"][rank]["host"] for rank in stage["readers"]] == [
        p["host"] for p in manifest("cut")["partitions"]
    ]
    assert np.array(rows("surfer"), float) == pytest.approx(
        np.array(rows("random"), float), rel=1e-9
    )


@pytest.mark.slow
def test_combining_along_the_tree_sends_less_than_local_combining():
    write("in.txt", b"".join(b"%s %s\n" % edge for edge in samples.edges(1, 3000)))
    run_here("surfer_cut", "in.txt", "cut", num_partitions=4, machines=write("pods", PODS))
    run_all(
        4,
        [
            ("pagerank", "cut", way, {"combining": way, "iterations": 3})
            for way in ("tree", "local")
        ],
    )
    assert across("tree") < 0.8 * across("local")
    assert 'no rank runs on "host1"' in manifest("tree")["warnings"][0]


def test_the_probe_finds_the_pods(network):
    from papar_graph.surfer.machines import read_machines

    network([2, 1], across="100mbit").run(PAPAR, "graph", "probe", "-o", "machines.tsv")
    assert [half.hosts for half in read_machines("machines.tsv").halves()] == [
        ("host1", "host2"),
        ("host3",),
    ]
