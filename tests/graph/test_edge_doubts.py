"""An edge list that may be meant otherwise brings a warning, and the parameter in it ends that."""

import csv
import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from papar_flows import InputError
from support import parts, rows, run_here, write

pytestmark = pytest.mark.xdist_group("medusa")


def cut(content, parameters="", name="e.csv"):
    format = f"graph_edge:{parameters}" if parameters else None
    return run_here(
        "edge_cut", write(name, content), input_format=format, force=True, num_partitions=2
    )


def save_csv(name, table, **dialect):
    with open(name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n", **dialect).writerows(table)


@pytest.mark.parametrize(
    ("content", "start", "settled"),
    [
        ("source,target\n1,2.0\n2,3.0\n", 'e.csv:2: "2.0" is read as the name', "kind=edges"),
        ("source,target\n1,2\n3,NA\n", 'e.csv:3: "NA" is read as the name', "kind=edges"),
        ("1 -> 2\n", 'e.csv:1: "->" is read as the name', "kind=edges"),
        ("1 -> 2\n2 -> 3\n", "e.csv:1: the second column is read", "source=1,target=3"),
        ("a\tpp\tb\nb\tpd\tc\nc\tpp\td\n", "e.csv:1: the second column is", "source=1,target=3"),
        ("ann likes tea\nbob likes gin\n", "e.csv:1: the second column is", "kind=edges"),
        ("0 1 1\n1 0 0\n1 0 0\n", "e.csv:1: this may be a matrix", "kind=edges"),
        ("p edge 2 2\ne 1 2\ne 2 1\n", "e.csv:1: edges that are listed both", "symmetric=false"),
        ("1\t2\n2\t3,4\n", 'e.csv:2: "3,4" is read as the name', "kind=edges"),
        ("a b\n\ufeffb c\n", 'e.csv:2: "\\ufeffb" is read as the name', "kind=edges"),
        ("%%MatrixMarket sparse\n2 2 1\n1 2 5\n", "e.csv:1: this is not Matrix", "kind=edges"),
        ("4 3\n1 2\n2 3\n1 4\n", "e.csv:1: this is read as an edge", "skip=1"),
        ("person,friend\nann,bob\n", 'e.csv:1: "person,friend" is read as an edge', "header=true"),
        ("edge_id,x,y\n9,1,2\n", 'e.csv:1: the column "edge_id" is taken', "source=x,target=y"),
        (
            '"from" "to"\n"1" "a" "b"\n"2" "c" "d"\n',
            "e.csv:1: the header is one",
            "source=2,target=3",
        ),
        ("V1\tV2\n1\t10\t20\n2\t20\t30\n", "e.csv:1: the header is one", "source=2,target=3"),
        ('a b\n"c\\"x" d\n', 'e.csv:2: ""c\\"x" d" is read with its quotes', "kind=edges"),
        ('x,y\nc,"a\nb,z"\n', 'e.csv:2: "c,"a" is read with its quotes', "quote=none"),
        ("1 2\n2, 3\n", 'e.csv:2: "2," is read as the name', "kind=edges"),
        ('"a","b" # x\n"b","c"\n', 'e.csv:1: ""a","b" # x" is read with its', "kind=edges"),
        ("a,\tb\nb,\tc\n", "e.csv:1: each first name is read with", "separator=comma"),
        ("Id,Label\n1,Ann\n2,Bob\n", 'e.csv:1: "Id,Label" is read as an edge', "header=true"),
        ("day,x,y\n2020-01-01,a,b\n2020-01-02,b,c\n", 'e.csv:1: "day,x,y" is read', "header=true"),
        (
            "time,sender,receiver\n17,1,2\n",
            'e.csv:1: the column "time" is taken',
            "source=2,target=3",
        ),
        ("1\t[2, 3]\n2\t[3]\n", 'e.csv:1: "[2, 3]" is read as the name', "kind=edges"),
        ("a\tb\nb\ta,c\n", "e.csv:2: the target is read as one name", "kind=edges"),
        ("a\tb, c\nb\tc, d\n", "e.csv:1: the target is read as one name", "kind=edges"),
        ("msg_id,sender,receiver\n1,5,6\n", 'e.csv:1: the column "msg_id"', "source=2,target=3"),
        ("month,gene1,gene2\n1,5,6\n", 'e.csv:1: the column "month"', "source=2,target=3"),
        ("from to\n1 10.0.0.1 10.0.0.2\n", "e.csv:1: the header is one", "source=2,target=3"),
        ("from to\n1 a b\n2 b AC01.1\n", "e.csv:1: the header is one", "source=2,target=3"),
        ('a,b,"I \\"do\\"\nso,long,all"\n', 'e.csv:1: "a,b,"I \\"do\\"" is read', "kind=edges"),
        ('a,b,"I "do"\nso,long,all"\n', 'e.csv:1: "a,b,"I "do"" is read', "kind=edges"),
        ('a,b,"5\\" nail\nso,long,all"\n', 'e.csv:1: "a,b,"5\\" nail" is read', "kind=edges"),
        ('note,from,to\n"5" nail,zinc,big",a,b\n', 'e.csv:2: ""5" nail,', "kind=edges"),
        ("0 1 2 3 4 5 6 7 8\n1 2 3 4 5 6 7 8 0\n", "e.csv:1: two rows are read", "kind=edges"),
        ("% sym unweighted\n1 2\n", "e.csv:1: the graph is said to be", "symmetric=true"),
        ("Source,Target,Type\n1,2,Undirected\n", "e.csv:2: the graph is said", "symmetric=false"),
        ("from,to\n1,2\nfrom,to\n2,3\n", 'e.csv:3: "from,to" repeats the header', None),
        ("from to\n1 2\nsrc dst\n2 3\n", 'e.csv:3: "src" is read', "kind=edges"),
        ("1,2\n2,3\nNode_1,Node_2\n3,4\n", 'e.csv:3: "Node_1" is read', "kind=edges"),
    ],
)
def test_a_doubt_is_named_with_its_line(content, start, settled):
    (warning,) = cut(content)["warnings"]
    assert warning.startswith(start)
    if settled:
        assert cut(content, settled)["warnings"] == []


@pytest.mark.parametrize(
    "content",
    ["1,apple\n2,pear\n", "NA,ZA\nZA,BW\n", "4 3\n1 2\n2 9\n1 4\n", "10.0.0.1 80\n10.0.0.2 80\n"],
)
def test_names_and_numbers_that_are_meant_bring_no_warning(content):
    made = cut(content)
    assert (made["records"], made["warnings"]) == (content.count("\n"), [])


@pytest.mark.parametrize("header", ["edge_id,u,v", ",u,v"])
def test_u_and_v_are_the_ends_beside_an_index(header):
    run_here("components", write("e.csv", f"{header}\n100,1,2\n101,2,3\n"))
    assert [row[0] for row in rows()] == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("content", "format", "start"),
    [
        ("1 2 {'km': 7}\n", None, 'e.txt:1: no edge has the attribute "weight"'),
        ("1 2 {'km': 7}\n", "graph_edge:weight=kn", 'e.txt:1: no edge has the attribute "kn"'),
        ("from,to,type,km\n1,2,road,7\n", None, "no column is taken for the weight"),
    ],
)
def test_hops_are_not_counted_for_distances_in_silence(content, format, start):
    (warning,) = run_here("sssp", write("e.txt", content), source=1, input_format=format)[
        "warnings"
    ]
    assert warning.startswith(start)
    made = run_here("sssp", "e.txt", "km", source=1, input_format="graph_edge:weight=km")
    assert (made["warnings"], parts("km")) == ([], [b"1\t0\n2\t7\n"])


def test_a_banner_may_have_a_no_break_space():
    made = cut("%%MatrixMarket\xa0matrix coordinate pattern symmetric\n2 2 1\n2 1\n")
    assert (made["records"], made["warnings"]) == (2, [])


def test_a_vertex_file_that_is_not_read_is_named():
    write("g.v", "1\n2\n3\n")
    assert cut(gzip.compress(b"1 2\n"), name="g.e.gz")["warnings"][0].startswith("g.e.gz:1: g.v is")


def test_a_null_end_is_named_with_its_column():
    pq.write_table(pa.table({"src": [1, 2], "dst": [2, None]}), "edges")
    with pytest.raises(InputError, match=r'^edges: row group 1: "dst" has a null'):
        run_here("components", "edges")
    assert not Path("out").exists()


@pytest.mark.parametrize("size", [4, 30, 250])
@pytest.mark.parametrize("way", ["savetxt", "weights", "frame", "labels", "no index"])
def test_a_matrix_is_not_taken_for_edges(way, size):
    random = np.random.default_rng(size)
    matrix = random.integers(2, size=(size, size))
    if way == "savetxt":
        np.savetxt("e.csv", matrix)
    elif way == "weights":
        np.savetxt("e.csv", np.triu(matrix, 1) * random.random(matrix.shape), "%.2f", ",")
    else:  # as pandas saves a frame
        names = [f"v{i}x" if way == "labels" else i for i in range(size)]
        table = [["", *names], *([name, *row] for name, row in zip(names, matrix, strict=True))]
        save_csv("e.csv", (row[way == "no index" :] for row in table))
    with pytest.raises(InputError, match=r"e\.csv:[12]: this looks like a matrix"):
        run_here("edge_cut", "e.csv", num_partitions=2)


@pytest.mark.parametrize(
    "content",
    [
        "1 2 5 100\n2 3 1 101\n3 1 2 102\n1 4 7 103\n",
        "0 1 1\n1 0 1\n",
        "from to\n1 2 0.5\n2 3 2.5\n",
        "source,target,route\napi,db,GET {id}\nweb,api,PUT {id}\n",
        "Texas\tAustin, Texas\t1\nOhio\tKent\t2\n",
        'a\tb\t"Heroes" live\nb\tc\tx\n',
        "buyer,seller,item_id,item_name\n1,2,3,nail\n",
        "buyer,seller,item,name\n1,2,3,nail\n",
        "from,to,sender,receiver\n1,2,x,y\n",
        "Lee\tDoe, A.\t1\nDoe, A.\tLee, B.\t2\n",
        "from to\n1 2 0.5\n1 3 2.5\n",
        "ann tea 1\nbob tea 2\ncy tea 3\n",
        "u0,r0,2020-01-01\nu1,r0,2020-01-02\nu2,r0,2020-01-03\n",
        "1,B000X,3\n2,B000X,1\n3,B000X,5\n",
        "a b friend\nb c foe\nc a friend\n",
    ],
)
def test_more_columns_alone_are_no_doubt(content):
    assert cut(content)["warnings"] == []


@pytest.mark.parametrize(
    "line", ["({}, {})", "[{}, {}],", "('a{}', 'a{}', {{}})", "(0, {}) (0, {}) {{}}"]
)
def test_printed_tuples_are_refused(line):
    content = "".join(line.format(i, i + 1) + "\n" for i in range(3))
    with pytest.raises(InputError, match=r"e\.csv:1: the first name ends within brackets"):
        cut(content)
    assert cut(content, "kind=edges")["records"] == 3


@pytest.mark.parametrize("line", [1, 2])
def test_names_with_spaces_from_networkx_need_another_separator(line):
    graph = nx.DiGraph([("Rome", "Oslo"), ("New York", "Lima")][2 - line :])
    nx.write_edgelist(graph, "e.txt")
    with pytest.raises(InputError, match=rf"^e\.txt:{line}: "):
        run_here("components", "e.txt")
    for delimiter in ("\t", ", "):
        nx.write_edgelist(graph, "e.txt", delimiter=delimiter)
        assert run_here("components", "e.txt", force=True)["warnings"] == []
        assert {row[0].decode() for row in rows()} == set(graph)


@pytest.mark.parametrize("parameters", ["", "weight=none", "weight=3", "source=1,target=2"])
@pytest.mark.parametrize(
    "line",
    ["(1, 2, 0.5)", *(f"New York Lima {{{key}: 1}}" for key in ("'km'", '"km"', "u'km'", "7"))],
)
def test_columns_that_are_given_do_not_excuse_a_split_name(line, parameters):
    with pytest.raises(InputError, match=r"e\.csv:1: .* write only a tab between the names"):
        cut(f"{line}\n", parameters)


def test_a_note_after_two_ids_may_look_like_networkx():
    run_here("components", write("e.txt", "1 2 tags: a, b, {x}\n2 3 tags: c, d, {y}\n"))
    assert [row[0] for row in rows()] == [b"1", b"2", b"3"]


def test_a_long_note_that_begins_like_a_dict_is_read():
    made = cut("a b {" + "k: 1 " * 100_000 + "} x\n")
    assert (made["records"], made["warnings"]) == (1, [])


def test_names_may_have_brackets_of_their_own():
    assert cut("(0, 0)\t(0, 1)\n(0, 1)\t(1, 1)\n")["warnings"] == []


def test_pipes_are_named_as_the_likely_separator():
    with pytest.raises(InputError, match=r"e\.csv:1: .* give graph_edge:separator=pipe$"):
        cut("a|b\n")
    assert cut("a|b\n", "separator=pipe")["records"] == 1


def test_sif_is_read_only_by_its_own_columns():
    for parameters in ("", "kind=adjacency"):
        with pytest.raises(InputError, match=r"n\.sif:1: Cytoscape's SIF is read only if"):
            cut("a pp b\n", parameters, "n.sif")
    write("n.sif", "a pp b\nc pp b\n")
    run_here("components", "n.sif", input_format="graph_edge:source=1,target=3")
    assert sorted(row[0] for row in rows()) == [b"a", b"b", b"c"]
    assert len({row[1] for row in rows()}) == 1


def test_metis_edges_that_one_end_lists_are_noticed():
    (warning,) = cut("4 2\n2\n3\n4\n1\n", "kind=metis")["warnings"]
    assert warning.startswith("e.csv:1: METIS lists each edge from both ends")


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_quotes_within_names_keep_them_apart(separator):
    names = ['a"x', 'a"y', 'a "b", c', 'a "b"; d', '"e"', '"', 'f""g', 'a\t"h"', "a", "7"]
    edges = [("p", "q"), *zip(names[::2], names[1::2], strict=True)]
    save_csv("e.txt", [("source", "target"), *edges], delimiter=separator)
    run_here("edge_cut", "e.txt", "cut", num_partitions=2)
    for source in ("e.txt", "cut"):
        run_here("components", source, force=True)
        expected = sorted(name.replace("\t", "\\t").encode() for name in ["p", "q", *names])
        assert sorted(row[0] for row in rows()) == expected
        assert len({row[1] for row in rows()}) == len(edges)


def test_text_after_a_closing_quote_is_part_of_the_name():
    write("e.txt", 'source,target\n"Al" Roe,"b" \n"Al" Doe,"c""d"\nc""d,c"d\n')
    run_here("components", "e.txt")
    assert {row[0] for row in rows()} == {b'"Al" Roe', b'"Al" Doe', b"b", b'c"d', b'c""d'}
    assert len({row[1] for row in rows()}) == 2


@pytest.mark.parametrize("content", ['p q\n"d\\"" "e"\n', 'p,q\n"a\nb",c\n'])
def test_a_quote_that_spoils_an_edge_is_named(content):
    with pytest.raises(InputError, match=r"e\.csv:2: .* is not an edge: a quote encloses no value"):
        cut(content)


@pytest.mark.parametrize("name", ["{}", '"{}"'])
@pytest.mark.parametrize("between", [",\t", "\t,", " , "])
def test_blanks_beside_a_separator_are_padding(name, between):
    edges = [("source", "target"), "ab", "bc"]
    content = "".join(between.join(map(name.format, edge)) + "\n" for edge in edges)
    made = run_here(
        "components", write("e.txt", content), input_format="graph_edge:separator=comma"
    )
    assert made["warnings"] == []
    assert [row[0] for row in rows()] == [b"a", b"b", b"c"]


def test_attributes_may_be_quoted():
    save_csv("e.txt", [("a", "b", {"weight": 2, "km": 1}), ("b", "c", {"weight": 5})])
    run_here("components", "e.txt")
    assert [row[0] for row in rows()] == [b"a", b"b", b"c"]


def test_a_quote_within_a_name_hides_no_separator():
    made = run_here("components", write("e.txt", '2" pipe,6" pipe\n6" pipe,9" pipe\n'))
    assert sorted(row[0] for row in rows()) == [b'2" pipe', b'6" pipe', b'9" pipe']
    assert made["warnings"] == []


def test_a_column_is_chosen_by_a_name_with_quotes():
    save_csv("e.txt", [("n", 'the "a"', "b"), (9, 1, 2)])
    run_here("components", "e.txt", input_format='graph_edge:source=the "a",target=b')
    assert [row[0] for row in rows()] == [b"1", b"2"]


def test_adjacency_lists_have_quoted_names():
    write("g.adj", '"New York": Boston "Los Angeles"\n"#1" 5" "New York"\n"San Jose"\n')
    run_here("components", "g.adj")
    names = {b"New York", b"Boston", b"Los Angeles", b"#1", b'5"', b"San Jose"}
    assert {row[0] for row in rows()} == names
    assert len({row[1] for row in rows()}) == 2


def test_quoted_names_that_begin_alike_are_not_one_source():
    assert cut('"New York" 1 2\n"New Jersey" 2 3\n', name="g.adj")["records"] == 4


def test_a_quote_that_encloses_no_name_is_an_error_unless_it_is_text():
    content = 'a b\nb "c d\n'
    with pytest.raises(InputError, match=r"g\.adj:2: .* has a quote that encloses no name"):
        cut(content, name="g.adj")
    run_here("components", "g.adj", input_format="graph_edge:quote=none")
    assert sorted(row[0] for row in rows()) == [b'"c', b"a", b"b", b"d"]


def test_floats_for_ids_are_doubted_in_a_later_file_too():
    files = [write("a.csv", "src,dst\n0,1\n1,2\n"), write("b.csv", "src,dst\n0.0,2.0\n")]
    assert run_here("edge_cut", files, num_partitions=1)["warnings"][0].startswith("b.csv:2: ")
