"""Graphs in the formats that people have, as SciPy and NetworkX write them."""

import math
import random
import re
from contextlib import chdir
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import io as scipy_io

from papar_flows import ConfigError, InputError
from support import manifest, operator, parts, rows, run_all, run_here, workflow, write
from variants import slow

pytestmark = pytest.mark.xdist_group("medusa")


def random_graph(seed, directed, weighted):
    """Of the vertices 1 to n, some without edges."""
    draw = random.Random(seed)
    count = draw.randint(8, 60)
    graph = nx.gnm_random_graph(count - 2, draw.randint(6, 2 * count), seed, directed)
    graph.add_nodes_from([count - 2, count - 1])
    graph = nx.relabel_nodes(graph, dict(enumerate(draw.sample(range(1, count + 1), count))))
    for _, _, attributes in graph.edges(data=True) if weighted else ():
        attributes["weight"] = draw.randint(1, 9)
    return graph


def as_matrix_market(graph, field):
    matrix = nx.to_scipy_sparse_array(graph, sorted(graph))
    symmetry = "general" if graph.is_directed() else "symmetric"
    scipy_io.mmwrite("g.mtx", matrix, field=field, symmetry=symmetry, comment="made up")
    return "g.mtx"


def as_unsigned_matrix(graph):
    matrix = nx.to_scipy_sparse_array(graph, sorted(graph), dtype="uint32")
    scipy_io.mmwrite("g.mtx", matrix, symmetry="symmetric")
    return "g.mtx"


def as_metis(graph, flags, name="g.graph"):
    leading = ["7"] * (flags[:1] == "1") + ["3", "4"] * (flags[1:2] == "1")
    lines = [f"% made up\n{len(graph)} {graph.size()} {flags}{' 2' * (flags[1:2] == '1')}"]
    for vertex in sorted(graph):
        listed = ((b, *data.values()) for b, data in graph[vertex].items())
        lines.append(" ".join([*leading, *(str(value) for pair in listed for value in pair)]))
    return write(name, "\n".join(lines) + "\n")


def as_dimacs(graph):
    problem, tag = ("sp", "a") if graph.is_directed() else ("edge", "e")
    edges = (" ".join(map(str, (tag, a, b, *d.values()))) for a, b, d in graph.edges(data=True))
    return write("g", f"c made up\np {problem} {len(graph)} {graph.size()}\nc\n" + "\n".join(edges))


def as_adjacency(graph):
    nx.write_adjlist(graph, "g.txt")
    return "g.txt"


def as_graphalytics(graph):
    nx.write_edgelist(graph, write("ldbc/g.e", ""), data=["weight"])
    write("ldbc/g.v", "".join(f"{vertex}\n" for vertex in sorted(graph)))
    write("ldbc/g.properties", f"graph.g.directed = {str(graph.is_directed()).lower()}\n")
    return "ldbc/g.e" if graph.is_directed() else "ldbc"


def as_attributes(graph):
    graph.remove_nodes_from([*nx.isolates(graph)])
    for number, (_, _, data) in enumerate(graph.edges(data=True)):
        weight = data.pop("weight")
        data.update({"note": "its 'weight': 0, {", "more": {"weight": 0}})
        data.update({"weight": weight / 4} if number % 5 else {})
    nx.write_edgelist(graph, "g.txt")
    return "g.txt"


# Each way to save, with whether the graph is directed and whether it is weighted.
WAYS = {
    "mtx pattern": (lambda g: as_matrix_market(g, "pattern"), True, False),
    "mtx real": (lambda g: as_matrix_market(g, "real"), True, True),
    "mtx symmetric": (lambda g: as_matrix_market(g, "pattern"), False, False),
    "mtx symmetric integer": (lambda g: as_matrix_market(g, "integer"), False, True),
    "mtx unsigned": (as_unsigned_matrix, False, True),
    "metis": (lambda g: as_metis(g, ""), False, False),
    "metis by content": (lambda g: as_metis(g, "001", "g"), False, True),
    "metis with every flag": (lambda g: as_metis(g, "111"), False, True),
    "dimacs arcs": (as_dimacs, True, True),
    "dimacs edges": (as_dimacs, False, False),
    "adjacency": (as_adjacency, True, False),
    "graphalytics": (as_graphalytics, True, True),
    "graphalytics undirected": (as_graphalytics, False, True),
    "attributes": (as_attributes, True, True),
}


def saved(way, seed):
    save, *kind = WAYS[way]
    graph = random_graph(seed, *kind)
    return graph, save(graph), max(graph, key=lambda vertex: len(graph[vertex]))


def values(output):
    return {int(vertex): float(value) for vertex, value in rows(output)}


def check(graph, start, distances, components):
    lengths = nx.single_source_dijkstra_path_length(graph, start)
    assert values(distances) == {vertex: lengths.get(vertex, math.inf) for vertex in graph}
    groups = nx.connected_components(graph.to_undirected())
    assert values(components) == {vertex: min(group) for group in groups for vertex in group}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", [0, *slow(1, 2, 3)])
def test_a_graph_and_its_cut_have_the_librarys_distances_and_components(way, seed):
    graph, source, start = saved(way, seed)
    made = run_here("edge_cut", source, "cut", num_partitions=(3, 70)[seed % 2])
    assert made["vertices"] == len(graph)
    assert made["records"] == graph.to_directed().size() + nx.number_of_isolates(graph)
    assert bool(made["warnings"]) == (way == "metis with every flag")
    for name in (source, "cut"):
        run_here("sssp", name, "distances", source=start, force=True)
        run_here("components", name, "components", force=True)
        check(graph, start, "distances", "components")


@pytest.mark.slow
def test_two_ranks_give_the_same():
    graphs, runs = {}, []
    for way in WAYS:
        Path(way).mkdir()
        with chdir(way):
            graph, source, start = graphs[way] = saved(way, 9)
            run_here("hdrf_cut", source, "expected", num_partitions=4)
        runs += [
            ("hdrf_cut", f"{way}/{source}", f"{way}/cut", {"num_partitions": 4, "memory": "32K"}),
            ("sssp", f"{way}/cut", f"{way}/distances", {"source": start}),
            ("components", f"{way}/{source}", f"{way}/components", {}),
        ]
    run_all(2, runs)
    for way, (graph, _, start) in graphs.items():
        with chdir(way):
            assert parts("cut") == parts("expected")
            assert manifest("cut")["input_lines"] == manifest("expected")["input_lines"]
            check(graph, start, "distances", "components")


def edges(content, name="in", settings="", **options):
    """The fields of each edge, as they reach CSV."""
    options |= {"input_format": f"graph_edge:{settings}"} if settings else {}
    source = write(name, content)
    run_here("edge_cut", source, num_partitions=1, output_format="csv", force=True, **options)
    lines = manifest()["input_lines"]
    assert sum(lines.values()) == len(content.splitlines())
    return parts()[0].decode().split()


@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        (
            "%%MatrixMarket matrix coordinate real skew-symmetric\n2 2 1\n2 1 1.5\n",
            "",
            "2,1,1.5 1,2,-1.5",
        ),
        (
            "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n",
            "",
            "1,1 2,1 1,2",
        ),
        (
            "%MatrixMarket matrix coordinate integer general\n% 3 3 2\n2 1 9\n3 1 9\n",
            "",
            "2,1,9 3,1,9",
        ),
        ("4 4\n2 4\n1 3\n2 4\n3 1\n", "", "1,2 1,4 2,1 2,3 3,2 3,4 4,3 4,1"),
        ("1: 2, 3\n2: 3\n", "kind=adjacency", "1,2 1,3 2,3"),
        ("a b c d\nb c\n", "kind=adjacency", "a,b a,c a,d b,c"),
        ("Id,Target,Source,Weight\n7,b,a,2\n", "", "a,b,7,2"),
        ("Source,Target,Type,Weight\na,b,Directed,2\n", "", "a,b,Directed,2"),
        ("who,whom,km\na,b,2\nc,d,3\n", "weight=km", "a,b,2 c,d,3"),
        ("t,film,user\n5,b,a\n", "source=user,target=film,weight=1", "a,b,5"),
        ("a;b;0,25\nb;c;2\n", "", "a,b,0.25 b,c,2"),
        ("1 2 0,25\n2 3 2\n", "", "1,2,0.25 2,3,2"),
        ("a\tb\t\nb\tc\t2\nc\ta\t\n", "", "a,b, b,c,2 c,a,"),
        ("a\tb\t\t7\nb\tc\t2\t8\n", "", "a,b,,7 b,c,2,8"),
        (
            "1 2 {'weight': np.float64(0.5)}\n2 3 {}\n",
            "weight=none",
            "1,2,{'weight': np.float64(0.5)} 2,3,{}",
        ),
        ("1 2 5 {}\n", "", "1,2,5,{}"),
        ("#x\n# GMT now\n# \n1 2 0.5\n2 3 0.7\n", "", "1,2,0.5 2,3,0.7"),
        ("1 2 3 # a hub\n", "kind=adjacency", "1,2 1,3"),
        (
            "%%MatrixMarket matrix coordinate real general\n% 2020 01 05\n2 2 1\n1 2 3\n",
            "",
            "1,2,3",
        ),
        ("#a b\n%c d\n", "comment=none", "#a,b %c,d"),
        ("from to\nto fro\n", "header=false", "from,to to,fro"),
        ("3 2\n1|2\n2|3\n", "skip=1,separator=pipe", "1,2 2,3"),
        ("a b\nb b\n", "symmetric=true", "a,b b,a b,b"),
    ],
)
def test_edges_are_read_as_what_they_are(content, settings, expected):
    assert edges(content, settings=settings)[1:] == expected.split()
    assert manifest()["warnings"] == []


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("ann #tea\n#tea bob\n", 'in:2: "#tea bob" is left out as a comment; .*comment=none'),
        ("#tea bob\nann #tea\n", 'in:1: "#tea bob" is left out as a comment'),
        ("1 2\n1 3\n" * 300 + "2 3 4 5\n", 'in:601: "2 3 4 5" is read as one edge.*kind=adjacency'),
        ("1 2 3 4\n2 3\n3 1 4\n", "in:1: the lines are read as adjacency lists"),
        ("1 2 4\n2 1 3\n3 2 4\n4 3 1\n", "in:1: the lines are read as adjacency lists"),
        ("source,target,year\n1,2,1999\n", 'in:1: the column "year" is taken for the weight'),
        ("ann bob None\ncy di 3\n", 'in:1: "ann bob None" is taken for the header'),
        ("1\t2\t1,000\n2\t3\t12\n", 'in:1: weight is "1,000", whose mark is taken to be decimal'),
        ("1;2;2,5\n2;3;1.000\n", 'in:2: weight is "1.000", whose mark'),
        ("p sp 3 1\na 1 2 5\n", ".* vertices without edges; left out: 1$"),
    ],
)
def test_a_doubt_is_a_warning(content, warning):
    edges(content)
    assert sum(bool(re.match(warning, text)) for text in manifest()["warnings"]) == 1


MATRIX = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "g",
            f"{MATRIX}3 3 2\n1 2 1\n",
            "g:2: 2 entries are declared, but the file has 1; it may be",
        ),
        ("g", f"{MATRIX}3 3 1\n1 4 1\n", "g:3: the vertices are 1 to 3"),
        ("g", f"{MATRIX}3 3 1\n0 1 1\n", "g:3: the vertices are 1 to 3"),
        ("g", f"{MATRIX}3 3 2\n1 2 1\n2 3\n", 'g:4: "2 3" is not an edge'),
        ("g", MATRIX.replace("real", "complex"), "g:1: .* complex is not read"),
        ("g", MATRIX.replace("coordinate", "array"), "g:1: .* array is not read"),
        ("g", "p sp 3 2\na 1 2 5\nx 2 3 5\n", 'g:3: .* does not begin with "a"'),
        ("g", "p cnf 3 2\n1 -3 0\n", "g:1: the DIMACS problem cnf"),
        ("g.graph", "3 2\n2\n1 3\n", "g.graph:1: 4 neighbours, .* the file has 3"),
        ("g.graph", "3 2 1\n2 5\n1 5 3\n2 5\n", "g.graph:3: .* lacks a weight"),
        ("g.graph", "3 2\n2\n1 4\n2\n", "g.graph:3: the vertices are 1 to 3"),
        ("g", "1 2\n2 1\n3\n", "g:3: .*graph_edge:isolated=true"),
        ("g", '<?xml version="1.0"?>\n<graphml>\n', "g:1: this is GraphML"),
        ("g", 'Creator "x"\ngraph\n[\n node [\n', "g:1: this is GML"),
        ("g", '*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n', "g:1: this is Pajek"),
        ("g", "digraph G {\na -> b\n", "g:1: this is Graphviz"),
    ],
)
def test_a_damaged_or_foreign_graph_is_refused(name, content, message):
    with pytest.raises(InputError, match=f"^{message}"):
        edges(content, name)


@pytest.mark.parametrize(
    "settings", ["kind=gml", "source=nobody", "target=9", "source=2", "weight=1"]
)
def test_a_wrong_parameter_is_refused(settings):
    with pytest.raises(ConfigError):
        edges("a,b,c\n1,2,3\n", settings=settings)


@pytest.mark.slow
def test_a_parquet_table_is_cut_as_it_is_and_searched_by_its_own_columns():
    table = pa.table({"km": [5.0, 2.0, 9.0], "dst": [2, 3, 3], "src": pa.array([1, 2, 1], "int16")})
    pq.write_table(table, "roads")
    run_here("sssp", "roads", "hops", source=1)
    assert values("hops") == {1: 0, 2: 1, 3: 1}
    run_here("edge_cut", "roads", "cut", num_partitions=1, input_format="graph_edge:weight=km")
    assert pq.read_table("cut/part-00000.parquet") == table
    run_here("sssp", "cut", source=1)
    assert values("out") == {1: 0, 2: 5, 3: 7}
    pq.write_table(pa.table({"who": ["ann"], "whom": ["bob"]}), "names")
    with pytest.raises(
        InputError, match="names: of the columns who, whom, name the edges' two ends"
    ):
        run_here("components", "names", "parts")
    run_here("components", "names", "parts", input_format="graph_edge:source=who,target=2")
    assert rows("parts") == [[b"ann", b"ann"], [b"bob", b"ann"]]


@pytest.mark.parametrize("kind", ["int16", *slow("uint64", "string", "timestamp[ms]")])
def test_a_symmetric_parquet_table_has_each_row_both_ways_once(kind):
    def table(sources, targets, notes):
        ends = [pa.array(end).cast(kind) for end in (sources, targets)]
        return pa.table({"src": ends[0], "dst": ends[1], "note": notes})

    pq.write_table(table([1, 2, 3], [2, 3, 3], ["a", None, "loop"]), "roads")
    both = {"input_format": "graph_edge:symmetric=true"}
    flow = workflow(operator("d", "Distribute", policy="block", numPartitions=1))
    run_here(flow, "roads", "cut", **both)
    run_here(flow, "cut", input_format="graph_edge")
    expected = table([1, 2, 2, 3, 3], [2, 1, 3, 2, 3], ["a", "a", None, None, "loop"])
    assert pq.read_table("out/part-00000.parquet") == expected
    pq.write_table(pa.table({"src": [1], "dst": ["b"]}), "mixed")
    with pytest.raises(InputError, match='mixed: the columns "src" and "dst" differ in type'):
        run_here(flow, "mixed", "other", **both)


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int8(), pa.string())])
def test_a_parquet_table_that_calls_its_edges_undirected_brings_a_warning(kind):
    for word, settings, count in [
        ("Undirected", "", 1),
        ("Undirected", ":symmetric=false", 0),
        ("Directed", "", 0),
    ]:
        pq.write_table(
            pa.table({"Source": [1], "Target": [2], "Type": pa.array([word], kind)}), "g"
        )
        made = run_here("components", "g", input_format=f"graph_edge{settings}", force=True)
        assert [text[:32] for text in made["warnings"]] == [
            "g: the graph is said to be undir"
        ] * count


@pytest.mark.parametrize(
    ("content", "is_doubted"),
    [("0,1\na,b\nb,c\n", True), ("0,1,2\n5,6,1.5\n6,7,2.5\n", True), ("0,1,2\n5,6,7\n", False)],
)
def test_the_numbers_that_pandas_calls_columns_may_be_a_header(content, is_doubted):
    run_here("edge_cut", write("in", content), num_partitions=1)
    warnings = manifest()["warnings"]
    assert ["if it is the header" in warning for warning in warnings] == [True] * is_doubted


@pytest.mark.parametrize("weight", ["2.5", "{'weight': 2.5}"])
def test_a_cut_whose_first_partition_has_no_edge_keeps_its_names_and_weights(weight):
    flow = workflow(operator("d", "Distribute", policy="cyclic"))
    source = write("in", f"San José\nAyr\tEly\t{weight}\n")
    run_here(flow, source, "cut", input_format="graph_edge:isolated=true,separator=tab")
    assert parts("cut")[0] == "San José\n".encode()
    run_here("sssp", "cut", source="Ayr")
    assert parts() == ["Ayr\t0\nEly\t2.5\nSan José\tinf\n".encode()]


def test_a_long_line_and_a_short_one_do_not_cancel():
    source = write("in", "1 2 3\n" * 900 + "1 4 5 6\n2 7\n" + "1 2 3\n" * 900)
    assert run_here("edge_cut", source, num_partitions=1)["warnings"][0].startswith("in:901: ")


def test_names_with_quotes_are_read_back_from_a_cut():
    run_here("edge_cut", write("g.adj", 'a"x b\na"y c\n'), "cut", num_partitions=1)
    run_here("components", "cut")
    assert [row[0] for row in rows()] == [b"b", b"c", b'a"x', b'a"y']


def test_an_edge_list_that_is_only_named_like_metis_stays_one():
    assert edges("5 1\n1 2\n2 3\n3 4\n4 5\n\n", "g.graph")[1:] == [
        "5,1",
        "1,2",
        "2,3",
        "3,4",
        "4,5",
    ]


@pytest.mark.slow
def test_vertices_without_edges_have_their_share_of_the_rank():
    source = write("in", "New York\tAyr\nAyr\tNew York\nSan José\nEly\nAyr\n")
    run_here("dbh_cut", source, "cut", num_partitions=5, input_format="graph_edge:isolated=true")
    assert b"Ayr" not in b"".join(parts("cut")).splitlines()
    graph = nx.DiGraph([("New York", "Ayr"), ("Ayr", "New York")])
    graph.add_nodes_from(["San José", "Ely"])
    run_here("pagerank", "cut")
    ranks = {vertex.decode(): float(rank) for vertex, rank in rows()}
    assert ranks == pytest.approx(nx.pagerank(graph), abs=1e-4)
    run_here("two_hop_friends", "cut", force=True)
    assert len(rows()) == 4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pagerank", "components", "two_hop_friends"])
def test_a_graph_may_have_no_edge_at_all(name):
    run_here(name, write("g", "p sp 3 0\n"))
    assert [row[0] for row in rows()] == [b"1", b"2", b"3"]


def test_files_of_two_formats_are_no_graph():
    write("in/a.csv", "1,2\n")
    write("in/b.jsonl", '{"a": 1, "b": 2}\n')
    with pytest.raises(InputError, match=r"b\.jsonl: this is JSON Lines, but in/a\.csv is CSV"):
        run_here("edge_cut", "in", num_partitions=1)
