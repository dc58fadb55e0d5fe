import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import papar_graph
from graph import drawn
from papar_flows import ConfigError, InputError
from support import manifest, operator, papar, problems, run_here, workflow, write

pytestmark = pytest.mark.xdist_group("training")
CUTS = ("min_cut", "edge_cut", "vertex_cut", "hybrid_cut", "dbh_cut", "hdrf_cut")


def export(cut="cut", **more):
    papar_graph.export(cut, "out", direct=True, engine="in_process", force=True, **more)
    return arrays()


def arrays(output="out"):
    return [dict(np.load(path)) for path in sorted(Path(output).glob("part-*.npz"))]


def names(part):
    return [str(each).encode() for each in part["global_ids"].tolist()]


def edges_in(part):
    ids, weights = names(part), part.get("edge_weight")
    ends = [[ids[i] for i in row] for row in part["edge_index"].tolist()]
    return [*zip(*ends, *([] if weights is None else [[b"%g" % w for w in weights]]), strict=True)]


def averaged(values, edges, rounds):
    """Each vertex takes the mean of itself and of what its in-edges bring."""
    sources = defaultdict(list)
    for source, target, *_ in edges:
        sources[target].append(source)
    for _ in range(rounds):
        values = {v: np.mean([values[u] for u in (v, *sources[v])], axis=0) for v in values}
    return values


def save_features(edges, draw):
    ids = sorted({end for edge in edges for end in edge[:2]})
    draw.shuffle(ids)
    values = {id: np.array([draw.random() for _ in range(3)]) for id in ids}
    keys = pa.array([id.decode() for id in ids])
    keys = keys.cast("uint64") if ids[0].isdigit() and draw.random() < 0.7 else keys
    table = {
        "x": [v[:2] for v in values.values()],
        "id": keys,
        "y": [v[2] for v in values.values()],
    }
    pq.write_table(pa.table(table), "features.parquet", 7)
    return values


@pytest.mark.parametrize("seed", range(24))
def test_rounds_of_averaging_on_a_partition_are_those_of_the_whole_graph(seed):
    draw = random.Random(seed)
    edges = drawn.graph(seed, [*drawn.IDS][seed // 6], weighted=draw.random() < 0.4)
    count, hops, undirected = draw.choice([1, 3, 7]), draw.choice([1, 2, 3]), draw.random() < 0.3
    run_here(CUTS[seed % 6], drawn.save(edges), "cut", num_partitions=count)
    values = save_features(edges, draw)
    edges += [(b, a, *rest) for a, b, *rest in edges if undirected and a != b]
    parts = export(hops=hops, features="features.parquet", undirected=undirected)
    assert sorted(id for part in parts for id in names(part)[: part["owned"]]) == sorted(values)
    assert (len(parts), len({part["global_ids"].dtype.kind for part in parts})) == (count, 1)
    whole = averaged(values, edges, hops)
    for part, entry in zip(parts, manifest()["partitions"], strict=True):
        own = reached = set(names(part)[: part["owned"]])
        for _ in range(hops):
            needed = [edge for edge in edges if edge[1] in reached]
            reached = reached | {edge[0] for edge in needed}
        assert (sorted(names(part)), Counter(edges_in(part))) == (sorted(reached), Counter(needed))
        assert (entry["vertices"], entry["halo"]) == (len(own), len(reached - own))
        local = averaged(
            dict(zip(names(part), part["features"], strict=True)), edges_in(part), hops
        )
        assert all(np.allclose(local[id], whole[id]) for id in own)
    assert not problems()


@pytest.mark.parametrize("cut", ["min_cut", "edge_cut"])
def test_a_cut_of_vertices_keeps_its_partitions(cut):
    run_here(cut, drawn.save(drawn.graph(2, count=900)), "cut", num_partitions=5)
    assert [*map(edges_in, parts := export())] == drawn.placed("cut")
    if cut == "min_cut":
        assert [p["owned"] for p in parts] == [p["vertices"] for p in manifest("cut")["partitions"]]
        write("cut/vertices.npz", Path("cut/vertices.npz").read_bytes()[::-1])
        with pytest.raises(InputError, match=r"vertices\.npz: this is missing or damaged"):
            export()


@pytest.mark.parametrize(("format", "count"), [("graph_edge", 8), ("parquet", 3)])
def test_vertices_without_edges_are_owned_if_the_cut_has_them(format, count):
    write("in.mtx", "%%MatrixMarket matrix coordinate pattern general\n8 8 2\n1 7\n3 1\n")
    run_here("min_cut", "in.mtx", "cut", num_partitions=2, output_format=format)
    parts = export()
    assert (sum(p["owned"] for p in parts), sum(p["edge_index"].shape[1] for p in parts)) == (
        count,
        2,
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "order"), [((9, 4), ">f2", "F"), ((9,), "?", "C"), ((9, 2, 3), "i1", "C")]
)
def test_a_row_of_an_array_is_that_of_the_id(shape, dtype, order):
    values = np.asarray(np.random.default_rng(0).integers(2, size=shape), dtype, order=order)
    np.save("x.npy", values)
    run_here("edge_cut", write("in.txt", "8 2\n2 5\n5 8\n"), "cut", num_partitions=4)
    for part in export(features="x.npy"):
        assert np.array_equal(part["features"], values[part["global_ids"]])
        assert part["features"].dtype == values.dtype.newbyteorder("=")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros(2), "there are 2 rows, and a vertex 2"),
        (np.array(["a"] * 3), "no array of numbers"),
        ({"id": [1], "x": [0.5]}, 'there is no row for the vertex "2"'),
        ({"id": [1, 2, 1], "x": [0.5] * 3}, 'the vertex "1" is there twice'),
        ({"id": [1, None], "x": [0.5] * 2}, '"id" must have an integer or a name in every row'),
        ({"id": [1, 2], "x": [1, None]}, 'the column "x" has a null'),
        (
            {"id": [1, 2], "x": [[1], [1, 2]]},
            'the lists in "x" must all be there, and of one length',
        ),
        ({"id": [1, 2], "user": ["1", "2"]}, r'the column "user" is string.*--key'),
        ({"degree": [2, 1], "x": [0.5] * 2}, '"degree" may have the vertices, or numbers for them'),
        (b"1,2\n", "neither NumPy's .npy nor Parquet"),
        (b"PAR1 and no more", "Parquet"),
        (b"\x93NUMPY\x01\x00", "x: "),
    ],
)
def test_bad_features_are_named(table, message):
    run_here("edge_cut", write("in.txt", "1 2\n"), "cut", num_partitions=2)
    with Path("x").open("wb") as file:
        if isinstance(table, dict):
            pq.write_table(pa.table(table), file)
        else:
            file.write(table) if isinstance(table, bytes) else np.save(file, table)
    with pytest.raises(InputError, match=message):
        export(features="x")
    assert not Path("out").exists()


@pytest.mark.slow
def test_the_key_is_found_however_pandas_saved_it(package):
    run_here("edge_cut", write("in.txt", "0 1\n2 3\n"), "cut", num_partitions=1)
    frame = package("pandas").DataFrame({"rank": [3, 2, 0, 1], "f": [0.0, 1, 2, 3]})
    ways = [
        (frame[["f"]], None), (frame[["f"]].iloc[[2, 0, 3, 1]], None), (frame[["f"]][::-1], None),
        (frame, "index"), (frame.rename_axis("paper"), None), (frame.sort_values("rank"), "index"),
        (frame.assign(user=[*"0123"]).sort_values("rank").reset_index(drop=True), None),
    ]  # fmt: skip
    for table, key in ways:
        table.to_parquet("x.parquet")
        (part,) = export(features="x.parquet", key=key)
        assert (
            part["features"].tolist()
            == table.sort_values("f").select_dtypes("number").values.tolist()
        )


def test_only_a_cut_is_exported_and_the_export_is_no_input():
    with pytest.raises(InputError, match=r"in\.txt: this is no cut"):
        export(write("in.txt", "1 2\n"))
    with pytest.raises(ConfigError, match="is written only by papar graph export"):
        run_here("edge_cut", "in.txt", num_partitions=1, output_format="graph_npz")
    run_here("edge_cut", "in.txt", "cut", num_partitions=1)
    export()
    with pytest.raises(ConfigError, match="graph_npz is only written"):
        run_here(workflow(operator("d", "Distribute", policy="block")), "out", "again")


@pytest.mark.slow
@pytest.mark.parametrize("cut", ["min_cut", "hdrf_cut"])
def test_ranks_and_memory_change_no_byte(cut):
    edges = drawn.graph(5, "names", weighted=True, count=9000)
    run_here(cut, drawn.save(edges), "cut", num_partitions=2 + 3 * (cut == "min_cut"))
    save_features(edges, random.Random(0))
    export(hops=3, features="features.parquet")
    more = ["--hops", 3, "--features", "features.parquet", "--ranks", 3, "--memory", "300K"]
    papar("graph", "export", "cut", "three", *more, "--direct")
    assert manifest("three")["partitions"] == manifest()["partitions"]


def test_a_null_among_the_features_brings_a_warning():
    run_here("edge_cut", write("in.txt", "1 2\n"), "cut", num_partitions=1)
    pq.write_table(pa.table({"id": [1, 2], "x": [None, 0.5]}), "x.parquet")
    made = papar_graph.export("cut", "arrays", features="x.parquet", direct=True)
    assert [each.rpartition("x.parquet: ")[2] for each in made["warnings"]] == [
        "a null or NaN is kept as NaN; vertices with one: 1"
    ]
    np.testing.assert_equal(np.load("arrays/part-00000.npz")["features"], [[np.nan], [0.5]])
