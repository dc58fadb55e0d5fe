"""Graphs that take hundreds of supersteps, with few vertices active in each."""

import random

import networkx as nx
import pytest

from support import manifest, operator, plugin, rows, run_all, run_here, workflow, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("medusa")]


def ladder(length):
    """With shuffled ids, so that a cut by ranges makes replicas of most vertices."""
    draw = random.Random(length)
    graph = nx.ladder_graph(length)
    ids = draw.sample(range(2 * length), 2 * length)
    graph = nx.relabel_nodes(graph, dict(enumerate(ids)))
    nx.set_edge_attributes(graph, {edge: draw.randint(1, 9) for edge in graph.edges}, "weight")
    nx.write_weighted_edgelist(graph, "in.txt")
    return graph, ids[0]


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_queue_gives_the_answers_and_the_supersteps_of_all_vertices(ranks):
    graph, source = ladder(200)
    run_here("vertex_cut", "in.txt", "cut", num_partitions=ranks)
    run_here("sssp", "in.txt", "all", source=source, undirected=True, queue=False)
    runs = [
        ("sssp", cut, f"far {cut}", {"source": source, "undirected": True})
        for cut in ("in.txt", "cut")
    ]
    run_all(ranks, [*runs, ("components", "cut", "parts", {})])
    expected = nx.shortest_path_length(graph, source, weight="weight")
    for _, _, output, _ in runs:
        assert {int(vertex): int(value) for vertex, value in rows(output)} == expected
        assert (
            manifest(output)["stages"][0]["supersteps"]
            == manifest("all")["stages"][0]["supersteps"]
        )
    assert {value for _, value in rows("parts")} == {b"0"}


@pytest.mark.parametrize("limit", [None, 100, 200])
def test_an_algorithm_sees_the_number_of_each_superstep_and_stops_at_its_limit(limit):
    body = f"""
    queue: bool = True
    def start(self, vertex): return vertex.number == 0
    def combine(self, one, other): return max(one, other)
    def vertex(self, vertex, value, combined): return self.superstep + 2
    def supersteps(self): return {limit}
    """
    folder = plugin("operator", "__import__('papar_medusa').Algorithm", body)
    write("in.txt", "".join(f"{i} {i + 1}\n" for i in range(150)))
    flow = workflow(operator("j", "mine"), format="graph_edge")
    made = run_here(flow, "in.txt", plugins=folder, output_format="rows")
    assert [int(value) for _, value in rows()] == [
        (i + 1) * (i <= (limit or i)) for i in range(151)
    ]
    assert made["stages"][0]["supersteps"] == (limit or 151)
