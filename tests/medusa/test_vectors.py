"""Values and messages of several numbers, and what else an algorithm may see."""

import random
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from networkx.algorithms import node_classification

from medusa.test_algorithms import PODS, in_order, random_graph
from papar_flows import ConfigError, InputError
from papar_graph import vertex_lists
from support import manifest, operator, papar, plugin, rows, run_all, run_here, workflow, write

pytestmark = pytest.mark.xdist_group("vectors")
ALGORITHM = '__import__("papar_medusa").Algorithm'
NEAREST = """
from typing import NamedTuple
from papar_medusa import Algorithm

class Way(NamedTuple):
    distance: float
    origin: int

class Nearest(Algorithm):
    "The nearest vertex whose id is a multiple of 25; of several, the least."
    value_type, nothing, weighted = Way, Way(float("inf"), 0), True

    def start(self, vertex):
        return Way(0.0, vertex.id) if vertex.id % 25 == 0 else Way(float("inf"), 0)

    def edge(self, edge, message):
        return message.distance + edge.weight, message.origin

    def combine(self, one, other):
        return one if (one.distance, one.origin) < (other.distance, other.origin) else other

    def vertex(self, vertex, value, combined):
        return value if (value.distance, value.origin) < (combined.distance, combined.origin) else combined
""".replace('float("inf")', "1e300")
DESCRIPTOR = """<prog id="Nearest" type="operator">
<import classpath="." package="{}" class="Nearest"/>
<arguments><param name="queue" type="boolean"/><param name="hops" type="integer"/></arguments></prog>"""


def table(output):
    return {row[0].decode(): [cell.decode() for cell in row[1:]] for row in rows(output)}


def personalised(graph, source, output, **more):
    sources = [*list(graph)[:3], min(graph, key=graph.out_degree)]

    def check():
        actual = table(output)
        assert [*actual] == in_order(graph)
        for i, start in enumerate(sources):
            ranks = nx.pagerank(graph, 0.5, {start: 1}, 1000, 1e-15, weight=None)
            assert {v: float(row[i]) for v, row in actual.items()} == pytest.approx(
                ranks, abs=1e-10
            )

    settings = {"sources": sources, "damping": 0.5, "iterations": 40}
    return ("personalised_pagerank", source, output, settings | more), check


def labelled(graph, source, output, **more):
    draw, whole = random.Random(0), nx.MultiGraph()
    whole.add_weighted_edges_from(graph.edges(data="weight"))
    labels = {v: draw.choice(["red", "sky blue", "7"]) for v in draw.sample(sorted(graph), 8)}
    nx.set_node_attributes(whole, labels, "label")
    write("labels.csv", "node,colour\r\n" + "".join(f"{v},{c}\r\n" for v, c in labels.items()))

    def check():
        actual, matrix = table(output), nx.to_scipy_sparse_array(whole).toarray()
        fixed = np.array([[labels.get(v) == c for c in {*labels.values()}] for v in whole], float)
        scores, sums = fixed, matrix.sum(axis=1, keepdims=True)
        for _ in range(6):
            scores = np.where(
                fixed.any(axis=1, keepdims=True), fixed, matrix @ scores / (sums + (sums == 0))
            )
        assert [float(actual[v][1]) for v in whole] == pytest.approx(scores.max(axis=1))
        whole.remove_edges_from([e for e in whole.edges(keys=True, data="weight") if not e[3]])
        theirs = node_classification.harmonic_function(whole, max_iter=7)
        for vertex, label, (*_, second, best) in zip(whole, theirs, np.sort(scores), strict=True):
            assert actual[vertex][0] == (label if best else "") or np.isclose(best, second)
            assert best or not actual[vertex][0]

    return (
        "label_propagation",
        source,
        output,
        {"labels": "labels.csv", "iterations": 6, **more},
    ), check


def nearest(graph, source, output, queue=False, hops=1, **more):
    module = f"nearest_{Path.cwd().name}"  # a process has one module of a name
    write(f"ways/{module}.py", NEAREST)
    write("ways/nearest.xml", DESCRIPTOR.format(module))
    job = operator("n", "Nearest", queue=queue, hops=hops)
    flow = workflow(job, format="graph_edge", name=f"{output}.xml")

    def check():
        expected = dict.fromkeys(graph, (1e300, 0))
        for origin in (v for v in graph if int(v) % 25 == 0):
            for v, far in nx.shortest_path_length(graph, origin, weight="weight").items():
                expected[v] = min(expected[v], (far, int(origin)))
        assert {
            v: (float(far), int(origin)) for v, (far, origin) in table(output).items()
        } == expected
        assert [*manifest(output)["fields"]] == ["vertex", "distance", "origin"]

    return (flow, source, output, {"plugins": "ways", "output_format": "rows", **more}), check


CASES = (personalised, labelled, nearest)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", [0, 1])
def test_against_networkx(case, seed):
    graph, _ = random_graph(seed, str if case is nearest or seed else "v{}".format)
    (*described, settings), check = case(graph, "in.txt", "out")
    run_here(*described, **settings)
    check()


@pytest.mark.slow
def test_on_several_ranks_under_a_cut_with_hops_and_the_queue():
    graph, _ = random_graph(3)
    run_here("hdrf_cut", "in.txt", "cut", num_partitions=5)
    run_here("surfer_cut", "in.txt", "tree", num_partitions=4, machines=write("pods", PODS))
    ways = [("in.txt", {}), ("cut", {}), ("cut", {"hops": 2}), ("tree", {})]
    jobs = [
        c(graph, s, f"{c.__name__}{i}", **more) for c in CASES for i, (s, more) in enumerate(ways)
    ]
    jobs.append(nearest(graph, "cut", "queued", queue=True))
    run_all(4, [job for job, _ in jobs])
    for _, check in jobs:
        check()


@pytest.mark.slow
def test_cuda_gives_the_same_answers(cuda):
    is_simulated = "NUMBA_ENABLE_CUDASIM" in cuda
    graph, _ = (
        random_graph(0, vertices=14, count=16)
        if is_simulated
        else random_graph(1, vertices=2000, count=4000)
    )
    run_here("hdrf_cut", "in.txt", "cut", num_partitions=3)
    jobs = [case(graph, "cut", case.__name__, device="cuda") for case in CASES]
    run_all(3, [job for job, _ in jobs], cuda)
    for _, check in jobs:
        check()


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_kernels_compile_to_ptx(case, ptx):
    (*described, settings), _ = case(random_graph(0)[0], "in.txt", "out", device="cpu")
    run_here(*described, **settings)
    assert {"start", "send", "update", "pull"} <= {each.__name__ for each in ptx}


def mine(body):
    folder = plugin("operator", ALGORITHM, f"{body}\ndef combine(self, one, other): return one")
    flow = workflow(operator("m", "mine"), format="graph_edge")
    return run_here(flow, "in.txt", plugins=folder, output_format="rows", force=True)


def test_the_other_functions_of_vectors_and_a_narrow_value_with_hops():
    write("in.txt", "5 6\n")
    mine("""
from papar_medusa import Vector, vectors
globals().update(vectors=vectors)
value_type = Vector(3, int)
def supersteps(self): return 1
def start(self, vertex): return vertex.id, 9, -1
def vertex(self, vertex, value, combined):
    return vectors.maximum(vectors.minimum(value, (7, 7, 7)), vectors.zeros())""")
    assert table("out") == {"5": ["5", "7", "0"], "6": ["6", "7", "0"]}
    mine("""
value_type, message_type = np.int8, int
hops: int = 2
def start(self, vertex): return -3
def vertex(self, vertex, value, combined): return value""")
    assert table("out") == {"5": ["-3"], "6": ["-3"]}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("1 a\n2\n", r'labels:2: "2" is not a vertex and a label'),
        ("1,a\n2,b,c\n", r'labels:2: "2,b,c" is not a vertex and a label'),
        ("", "it has no labels"),
        ("1 a\n1 b\n", 'the vertex "1" is there twice'),
        ("node_id,label\n" + "".join(f"{i},c{i}\n" for i in range(64)), "it has 64 labels"),
        ("8 a\n", "it gives no vertex of the graph a label"),
        ("".join(f"{i} c{i}\n" for i in range(64)), "it has 64 labels, but 63 is the most"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        run_here("label_propagation", write("in.txt", "1 2\n"), labels=write("labels", labels))


def test_other_mistakes_are_named():
    write("in.txt", "ann bo\n")
    with pytest.raises(ConfigError, match='the source "cy" is not a vertex'):
        run_here("personalised_pagerank", "in.txt", sources="ann,cy")
    (*described, settings), _ = nearest(None, "in.txt", "out")
    with pytest.raises(InputError, match=r"vertex\.id needs ids that are integers"):
        run_here(*described, **settings)


def test_a_header_is_none_of_the_labels_and_the_row_below_it_is_no_header(caplog):
    rows = "9,c0\n" + "".join(f"{i + 10},c{i}\n" for i in range(63))
    labels = vertex_lists.read_labels(str(write("labels", f"node_id,label\n{rows}")))
    assert len(labels.names) == 63
    assert labels.of(np.arange(10, 73)).tolist() == list(range(63))
    assert "left out: 1" in caplog.text


@pytest.mark.parametrize("kind", ["int", "NamedTuple('Pair', [('a', float), ('b', float)])"])
def test_a_total_is_floats(kind):
    write("in.txt", "5 6\n")
    with pytest.raises(ConfigError, match=r"has the total_type \w+; use float, or a Vector of"):
        mine(f"""
from typing import NamedTuple
total_type = {kind}
del NamedTuple
def start(self, vertex): return 0
def vertex(self, vertex, value, combined): return value""")


def test_a_list_that_is_given_twice_brings_a_warning():
    words = ["run", "personalised_pagerank", write("in.txt", "a b\n"), "out", "--dry-run"]
    assert "only the last --sources counts" in papar(*words, "--sources=a", "--sources", "b").stderr
    assert not papar(*words, "--sources=a,b").stderr
