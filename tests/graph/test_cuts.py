import gzip
import json

import pytest

import reference
import samples
from papar_flows import InputError
from support import manifest, papar, parts, run_here, write
from variants import slow

CUTS = ["hybrid_cut", "powerlyra_cut", "edge_cut", "vertex_cut"]


def snap(data, name):
    path = data / f"graphs/{name}.txt.gz"
    lines = gzip.decompress(path.read_bytes()).splitlines(True)
    return path, [(*line.split(), line) for line in lines if not line.startswith(b"#")]


def files(partitions, header=b""):
    return [header + b"".join(edge[2] for edge in edges) for edges in partitions]


def test_the_reference_hash_is_powerlyras():
    assert [*map(reference.mix, (1, 2, 30))] == [3266786691, 3910079064, 3486108793]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "cut", "factor", "balance"),
    [
        ("wiki-Vote", "hybrid_cut", 6.350, 1.140),
        ("wiki-Vote", "powerlyra_cut", 6.148, 1.259),
        ("email-Enron", "hybrid_cut", 6.160, 1.060),
        ("email-Enron", "powerlyra_cut", 5.252, 1.144),
    ],
)
def test_the_hybrid_cuts_of_real_graphs(data, graph, cut, factor, balance):
    path, edges = snap(data, graph)
    papar("run", cut, path, "out", "--num-partitions", 30, "--ranks", 3, "--direct")
    assert parts() == files(reference.cut(cut, edges, 30))
    figures = json.loads(papar("graph", "stats", "out", "--json").stdout)
    assert (round(figures["replication_factor"], 3), round(figures["balance"], 3)) == (
        factor,
        balance,
    )


@pytest.mark.slow
@pytest.mark.parametrize("graph", ["wiki-Vote", "email-Enron"])
def test_the_papers_figure_10_runs_as_it_stands(data, graph):
    path, edges = snap(data, graph)
    words = ["--num-partitions", 16, "--threshold", 200, "--ranks", 2, "--direct"]
    papar("run", data / "paper/figure10.xml", path, "out", *words)
    expected = reference.cut("hybrid_cut", edges, 16)
    assert parts() == files(expected)
    assert manifest()["replication_factor"] == reference.replication(expected)


def test_stats_has_the_figures_of_the_files():
    edges = [(a, b, b"%s %s\n" % (a, b)) for a, b in samples.edges(1, 600)]
    run_here("edge_cut", write("in", files([edges])[0]), num_partitions=4)
    expected = reference.cut("edge_cut", edges, 4)
    sizes = [*map(len, expected)]
    assert json.loads(papar("graph", "stats", "out", "--json").stdout) == {
        "partitions": 4,
        "vertices": len({end for edge in edges for end in edge[:2]}),
        "edges": 600,
        "fewest_edges": min(sizes),
        "most_edges": max(sizes),
        "replication_factor": reference.replication(expected),
        "balance": max(sizes) / 150,
    }


NAMES = {
    "small": str,
    "64 bits": lambda n: str(2**64 - 1 - n * 10**17),
    "every length": lambda n: str(10 ** (n % 20) + n // 20),
    "words": lambda n: f"é{n}",
    "mixed": lambda n: {149: "007", 148: "-7"}.get(n, str(n)),
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("name", ["small", "mixed", *slow("64 bits", "every length", "words")])
@pytest.mark.parametrize("memory", ["1G", *slow("16K")])
def test_any_ids_equal_the_reference(cut, name, memory):
    edges = [(a, b, b"%s %s\n" % (a, b)) for a, b in samples.edges(1, 1500, NAMES[name])]
    tuning = {"threshold": 20} if cut in CUTS[:2] else {}
    done = run_here(
        cut, write("in", files([edges])[0]), num_partitions=300, memory=memory, **tuning
    )
    expected = reference.cut(cut, edges, 300, 20)
    assert parts() == files(expected)
    assert done["replication_factor"] == reference.replication(expected)


@pytest.mark.parametrize(
    ("top", "header", "line"),
    [
        (b"% sym\n# x y\n\n", b"", b"%s\t%s\n"),
        (b"\xef\xbb\xbf", b"source,target\r\n", b"%s,%s\r\n"),
        (b"My graph,\n", b"From,To\n", b"%s,%s\n"),
        (b"", b"user movie rating\n", b"%s %s 0.5\n"),
        (b"", b"", b"  %s   %s  \n"),
        (b"", b"", b"%s, %s, 3, a note\n"),
        (b"", b'"a";"b"\n', b'"%s";"%s"\n'),
        (b"%%MatrixMarket matrix\n150 150 300\n", b"", b"%s %s\n"),
    ],
)
def test_edge_lists_as_people_have_them(top, header, line):
    edges = [(a, b, line % (a, b)) for a, b in samples.edges(2, 300)]
    first, second = files([edges[:100], edges[100:]])
    write("in.gz", gzip.compress(top + header + first + b"\n# more\n" + second.rstrip(b"\r\n")))
    run_here("hybrid_cut", "in.gz", num_partitions=3, threshold=9)
    assert parts() == files(reference.cut("hybrid_cut", edges, 3, 9), header)


def test_one_untidy_line_late_in_a_plain_file_keeps_its_bytes():
    content = b"1\t2\n" * 5000 + b"3\t4\t9\r\n"
    run_here("edge_cut", write("in", content), num_partitions=1)
    assert parts() == [content]


def test_names_may_hold_spaces_and_weights_reach_other_formats():
    write("in", "New York\tSan José\t1.5\nA, B\tC\t2\n")
    run_here("edge_cut", "in", num_partitions=1, output_format="csv")
    assert parts() == ['vertex_a,vertex_b,weight\nNew York,San José,1.5\n"A, B",C,2\n'.encode()]


@pytest.mark.parametrize("line", [b"17", b"this is not an edge", b"5\t", b"a\0\tb"])
def test_a_line_that_is_no_edge_is_named(line):
    with pytest.raises(InputError, match=r"^in:4002: .* is not an edge"):
        run_here(
            "edge_cut",
            write("in", b"# c\n" + b"1\t2\n" * 4000 + line + b"\n3\t4\n"),
            num_partitions=2,
        )


def test_a_second_header_row_is_refused():
    with pytest.raises(InputError, match=r"in:2: .* second header"):
        run_here("edge_cut", write("in", "from,to,w\nid,id,kg" + "\n1,2,3" * 5), num_partitions=2)
