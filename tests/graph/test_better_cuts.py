import json
import random
from collections import Counter

import networkx as nx
import pytest

import reference
import samples
from papar_flows import ConfigError, InputError
from papar_graph.surfer.machines import read_machines
from support import manifest, operator, papar, parts, run_all, run_here, workflow, write

# On two workers, one would wait while the other compiles the same kernels.
pytestmark = pytest.mark.xdist_group("cuts")

PODS = "a b 100\nc d 100\na c 10\na d 10\nb c 10\nb d 10\n"


def edge_list(edges, name="in.txt"):
    return write(name, b"".join(b"%s\t%s\n" % edge for edge in edges))


def placed(output="out"):
    return [[tuple(line.split()) for line in part.splitlines()] for part in parts(output)]


def figures(output="out"):
    """The replication factor and the balance, from the files."""
    sizes = [*map(len, placed(output))]
    return reference.replication(placed(output)), max(sizes) * len(sizes) / sum(sizes)


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "target"), [("wiki-Vote", 2.35), ("email-Enron", 1.34)])
def test_expansion_is_five_percent_below_its_authors_figures(data, graph, target):
    run_here("ne_cut", data / f"graphs/{graph}.txt.gz", num_partitions=30)
    factor, balance = figures()
    assert factor == manifest()["replication_factor"] <= 0.95 * target
    assert balance <= 1.05


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "published"), [("wiki-Vote", 3.90), ("email-Enron", 2.12)])
def test_hdrf_is_as_good_as_published(data, graph, published):
    run_here("hdrf_cut", data / f"graphs/{graph}.txt.gz", num_partitions=30)
    assert figures()[0] <= 1.01 * published


@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(3000, 5, seed=1),
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(70, 70)),
        nx.gnm_random_graph(2000, 16000, seed=1),
        nx.planted_partition_graph(40, 50, 0.3, 0.002, seed=1),
    ],
    ids=["power law", "grid", "random", "communities"],
)
@pytest.mark.slow
def test_each_step_makes_fewer_replicas_on_other_graphs(graph):
    edge_list((b"%d" % a, b"%d" % b) for a, b in graph.edges)
    factors = []
    for cut, more in [("dbh", {}), ("hdrf", {}), ("ne", {"effort": 0}), ("ne", {"effort": 0.1})]:
        factors.append(
            run_here(f"{cut}_cut", "in.txt", num_partitions=16, force=True, **more)[
                "replication_factor"
            ]
        )
    assert factors == sorted(set(factors), reverse=True)


@pytest.mark.parametrize("name", [str, lambda n: str(n * 10**17), lambda n: f"é{n}"])
def test_dbh_hashes_the_end_with_the_lower_degree(name):
    edges = samples.edges(1, 2000, name)
    degrees = Counter(end for edge in edges for end in edge)
    expected = [[] for _ in range(7)]
    for a, b in edges:
        expected[reference.mix(a if degrees[a] < degrees[b] else b) % 7].append((a, b))
    run_here("dbh_cut", edge_list(edges), num_partitions=7, memory="32K")
    assert placed() == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_any_graph_keeps_its_edges_their_order_and_the_balance(seed, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    draw = random.Random(seed)
    vertices, count = draw.choice([1, 2, 9, 60]), draw.choice([1, 2, 50, 700])
    edges = [
        (b"%d" % draw.randrange(vertices), b"%d" % draw.randrange(vertices)) for _ in range(count)
    ]
    write("in.txt", b"".join(b"%s %s %d\n" % (*edge, i) for i, edge in enumerate(edges)))
    partitions, more = (
        draw.choice([1, 2, 7, 70]),
        {"effort": 0.02, "stream_above": draw.choice([-1, -1, 0, 20])},
    )
    for cut, tuning in (("hdrf_cut", {}), ("ne_cut", more)):
        run_here(cut, "in.txt", cut, num_partitions=partitions, seed=seed, **tuning)
        numbers = [[int(edge[2]) for edge in part] for part in placed(cut)]
        assert sorted(n for part in numbers for n in part) == [*range(count)]
        assert all(part == sorted(part) for part in numbers)
        assert max(map(len, numbers)) <= max(-(-count // partitions), 1.05 * count / partitions)


@pytest.mark.slow
def test_the_cuts_depend_on_the_seed_but_not_on_the_ranks():
    edge_list(samples.edges(2, 6000, lambda n: f"v{n}"))
    write("pods.txt", PODS)
    cuts = {
        "dbh": ("dbh_cut", {}),
        "hdrf": ("hdrf_cut", {}),
        "ne": ("ne_cut", {"effort": 0.05}),
        "hep": ("ne_cut", {"effort": 0.05, "memory": "256K"}),
        "surfer": ("surfer_cut", {"machines": "pods.txt"}),
    }
    run_all(
        3,
        [
            (cut, "in.txt", name, {"num_partitions": 6, **tuning})
            for name, (cut, tuning) in cuts.items()
        ],
    )
    for name, (cut, tuning) in cuts.items():
        run_here(cut, "in.txt", num_partitions=6, force=True, **tuning)
        assert parts() == parts(name)
    run_here("ne_cut", "in.txt", num_partitions=6, force=True, effort=0.05, seed=1)
    assert parts() != parts("ne")


@pytest.mark.slow
def test_several_inputs_are_cut_as_one_graph():
    edges = sorted(samples.edges(2, 3000), key=lambda edge: int(edge[0]) >= 50)
    flow = workflow(
        operator("split", "Split", target="low,high", key="vertex_a", policy="{&lt;, 50},{else}"),
        operator("cut", "Distribute", "low,high", policy="hdrf"),
        format="graph_edge",
    )
    run_all(2, [(flow, edge_list(edges), "split", {"num_partitions": 5})])
    run_here("hdrf_cut", "in.txt", num_partitions=5)
    assert parts() == parts("split")


@pytest.mark.slow
def test_past_the_memory_high_degrees_are_streamed_and_that_can_be_repeated(data):
    source, settings = data / "graphs/wiki-Vote.txt.gz", {"num_partitions": 30, "effort": 0.05}
    made = run_here("ne_cut", source, memory="6M", **settings)
    assert "too large for --memory" in made["warnings"][0]
    assert 2.35 < figures()[0] < 3.6
    run_here("ne_cut", source, "again", stream_above=made["stages"][0]["stream_above"], **settings)
    assert parts("again") == parts()


def test_compare_shows_every_cut_and_leaves_nothing(tmp_path):
    edge_list(edges := samples.edges(1, 500))
    shown = json.loads(papar("graph", "compare", "in.txt", "--num-partitions", 4, "--json").stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]
    assert min(shown, key=lambda row: row["replication_factor"])["cut"] == "ne_cut"
    factors = {row["cut"]: row["replication_factor"] for row in shown}
    hashed = ["edge_cut", "vertex_cut", "hybrid_cut", "powerlyra_cut"]
    assert [*factors] == [*hashed, "dbh_cut", "hdrf_cut", "ne_cut"]
    for cut in hashed:
        assert factors[cut] == reference.replication(reference.cut(cut, edges, 4))


def test_surfer_gives_each_community_a_pod_and_each_host_its_share():
    graph = nx.planted_partition_graph(2, 400, 0.05, 0.001, seed=1)
    edge_list((b"%d" % a, b"%d" % b) for a, b in graph.to_directed().edges)
    write("pods.txt", "a c 100\nb d 100\na b 10\na d 10\nb c 10\nc d 10\n")
    made = run_here("surfer_cut", "in.txt", num_partitions=8, machines="pods.txt")
    assert [(p["host"], p["branch"]) for p in made["partitions"][::2]] == [
        ("a", "00"), ("c", "01"), ("b", "10"), ("d", "11"),
    ]  # fmt: skip
    for pod in (placed()[:4], placed()[4:]):
        sides = Counter(int(target) // 400 for part in pod for _, target in part)
        assert max(sides.values()) > 0.97 * sides.total()
    assert made["imbalance"] < 1.1


@pytest.mark.parametrize("sizes", [(2, 2), (3, 1), (5, 2), (4, 4, 4)])
def test_noisy_machines_are_cut_between_pods(sizes):
    draw = random.Random(1)
    hosts = draw.sample(
        [f"{pod}-{i}" for pod, size in enumerate(sizes) for i in range(size)], sum(sizes)
    )
    links = (
        f"{a} {b} {(100 if a[0] == b[0] else 10) * draw.uniform(0.85, 1.15)}\n"
        for a in hosts
        for b in hosts
        if a < b
    )
    one, other = (
        {host[0] for host in half.hosts}
        for half in read_machines(write("m", "".join(links))).halves()
    )
    assert one and other and not one & other


@pytest.mark.parametrize(
    "saved",
    [
        ("From,To,Bandwidth\r\n" + PODS.replace(" ", ",").replace("\n", "\r\n")).encode(
            "utf-8-sig"
        ),
        ("sep=;\nMachines\n" + PODS.replace(" ", ";").replace("\n", ",0\n")).encode(),
        ("# measured\n\n" + PODS.replace(" ", "\t")).encode("utf-16"),
        PODS.replace("\n", "\r").replace("a b 100", "a b 90\rb a 110").encode(),
    ],
)
def test_a_machine_graph_is_read_however_it_is_saved(saved):
    measured, clean = read_machines(write("m", saved)), read_machines(write("clean", PODS))
    assert (measured.hosts, measured.bandwidths.tolist()) == (
        clean.hosts,
        clean.bandwidths.tolist(),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PODS.replace("a d 10\n", ""), 'between "a" and "d" is missing'),
        (PODS.replace("c d 100", "c d 10G"), "m:2: .* without a unit"),
        (PODS.replace("c d 100", "c d 0"), "m:2: .* above zero"),
        ("", "no host"),
        (PODS, "has 4 hosts"),
    ],
)
def test_a_wrong_machine_graph_is_refused(content, cause):
    with pytest.raises((InputError, ConfigError), match=cause):
        run_here(
            "surfer_cut",
            edge_list(samples.edges(1, 9)),
            num_partitions=3,
            machines=write("m", content),
        )
