import json
import os
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import papar_blast
import papar_flows
import papar_graph
import reference
from graph import drawn
from papar_flows import ConfigError, InputError
from papar_flows.api import columns
from papar_graph.cuts import refinement
from papar_graph.refreshing import index
from support import manifest, papar, parts, problems, rows, run_here, write

pytestmark = pytest.mark.xdist_group("cuts")
CURRENT = "store/current"


@pytest.fixture(autouse=True)
def short_first_cut(monkeypatch):
    monkeypatch.setattr(refinement, "_SWEEPS", 20)


def refresh(edges=None, partitions=4, source="in.txt", **more):
    if edges is not None:
        os.utime(drawn.save(edges, source), (1e9, 1e9))
    made = papar_graph.refresh(
        source, "store", partitions, direct=True, engine="in_process", **more
    )
    assert not problems(CURRENT)
    return made


def homes():
    return Counter((n, *edge[:2]) for n, part in enumerate(drawn.placed(CURRENT)) for edge in part)


def changed(edges, draw, ids):
    """With edges gone, new, repeated and reweighed, in another order."""
    is_weighted = len(edges[0]) > 2
    edges = [e for e in edges if draw.random() > 0.1] + draw.choices(edges, k=9) + edges[:1] * 20
    edges += drawn.graph(draw.random(), ids, is_weighted, count=draw.choice([30, 500]))
    edges = [
        (*e[:2], b"%d" % draw.randrange(4)) if is_weighted and draw.random() < 0.1 else e
        for e in edges
    ]
    return draw.sample(edges, len(edges))


@pytest.mark.parametrize("seed", range(8))
def test_edges_that_stay_stay_where_they_are_and_the_changes_are_counted(seed):
    draw, ids, count = random.Random(seed), [*drawn.IDS][seed // 2], [1, 4, 5, 70][seed % 4]
    edges = drawn.graph(seed, ids, weighted=seed % 2, count=600)
    assert refresh(edges, count)["added"] == 600
    assert refresh(partitions=None) is None
    for turn in range(5):
        before, old, edges = homes(), edges, changed(edges, draw, ids)
        budget = 0.05 * (turn in (1, 3))
        made = refresh(edges, None, max_moved=budget)
        was, now = (Counter(edge[:2] for edge in each) for each in (old, edges))
        assert Counter(edge for part in drawn.placed(CURRENT) for edge in part) == Counter(edges)
        assert (made["added"], made["removed"]) == ((now - was).total(), (was - now).total())
        assert made["changed"] == (was & now).total() - (Counter(old) & Counter(edges)).total()
        assert (
            (was & now).total() - (before & homes()).total() <= made["moved"] <= budget * len(old)
        )
        ends = [[edge[:2] for edge in part] for part in drawn.placed(CURRENT)]
        assert made["replication_factor"] == reference.replication(ends)
        assert refresh(partitions=None) is None
    assert len(os.listdir("store/generations")) == 3


def test_a_parallel_edge_keeps_its_partition_by_its_weight():
    refresh(edges := [(b"1", b"2", b"%d" % weight) for weight in range(40)])
    before = drawn.placed(CURRENT)
    made = refresh([*edges[:0:-1], (b"1", b"2", b"0.5")])
    assert (made["added"], made["removed"], made["changed"], made["moved"]) == (0, 0, 1, 0)
    assert [
        {*a} ^ {*b} for a, b in zip(before, drawn.placed(CURRENT), strict=True) if {*a} != {*b}
    ] == [{edges[0], (b"1", b"2", b"0.5")}]


def test_no_change_is_too_small_for_a_generation():
    refresh(edges := [(*edge, b"monday") for edge in drawn.graph(1, weighted=True, count=300)])
    assert refresh([*edges[1:], (*edges[0][:3], b"friday")])["changed"] == 1
    for time in (b"1700000000000000001", b"1700000000000000002"):
        assert refresh([(b"1", b"2", time)], force=True)
        assert [b"1\t2\t%b\n" % time] == [*filter(None, parts(CURRENT))]
    for names, changes in ((("weight", "cost"), 1), (("cost", "weight"), 1)):
        values = dict(zip(names, ([1.0], [9.0]), strict=True))
        pq.write_table(pa.table({"src": [1], "dst": [2], **values, "tags": [["a"]]}), "in.parquet")
        assert refresh(source="in.parquet", force=True)["changed"] == changes
    assert refresh(source="in.parquet", force=True) is None


def test_a_rollback_can_be_undone_until_something_changes_and_a_glob_reads_only_the_edges():
    refresh(edges := drawn.graph(1, weighted=True, count=300), compress="gzip")
    assert refresh(edges[5:], compress="off")["partitions"][0]["files"][0]["name"].endswith(".txt")
    papar_flows.rollback("store")
    assert refresh(edges) is None
    papar_flows.rollback("store", to=2)
    assert run_here("edge_cut", f"{CURRENT}/*", num_partitions=1)["records"] == 295
    Path(CURRENT, index.ENTRIES).unlink()
    with pytest.raises(InputError, match="has lost 285 of the store's 295 edges"):
        refresh(edges[:10])


def test_the_source_may_change_its_form_and_an_untouched_partition_is_not_written():
    edges = drawn.graph(1, count=900)
    first, before = refresh(edges), homes()
    made = refresh([*edges, (b"ann", b"bo")])
    same = [
        a["files"] == b["files"]
        for a, b in zip(first["partitions"], made["partitions"], strict=True)
    ]
    assert (made["added"], made["removed"], sum(same), (before - homes()).total()) == (1, 0, 3, 0)
    assert made["bytes_written"] == len(parts(CURRENT)[same.index(False)]) + 8 * 901
    lines = b"".join(b"%s,%s,2\n" % edge[::-1] for edge in edges)
    made = refresh(source=write("in.csv", b"target,source,weight\n" + lines), force=True)
    assert (made["added"], made["removed"], made["moved"]) == (0, 1, 0)
    assert refresh(edges)["added"] == 0


def test_movement_restores_the_balance_and_then_removes_replicas():
    refresh(drawn.graph(1, count=3000))
    kept = [e for n, part in enumerate(drawn.placed(CURRENT)) for e in part[: 300 if n else None]]
    drifted = refresh(kept)
    assert (drifted["moved"], drifted["imbalance"] > 1.5) == (0, True)
    assert "--max-moved lets edges move" in drifted["warnings"][0]
    made = refresh(max_moved=0.05)
    assert made["moved"] == int(0.05 * len(kept))
    assert made["imbalance"] == pytest.approx(drifted["imbalance"] - 4 * 0.05, abs=0.01)
    assert refresh(max_moved=0.5)["imbalance"] <= 1.05
    grown = refresh(kept + drawn.graph(2, count=9000), balance=1.2)
    assert refresh(max_moved=0.1)["replication_factor"] < grown["replication_factor"]


def test_guards_and_a_dry_run_leave_the_store_as_it_is():
    edges = drawn.graph(1, count=300)
    with pytest.raises(ConfigError, match="a new store needs --num-partitions"):
        refresh(edges, None)
    assert not Path("store").exists()
    refresh()
    with pytest.raises(InputError, match="has lost 200 of the store's 300 edges"):
        refresh(edges[:100])
    with pytest.raises(ConfigError, match="it has 4 partitions; another number moves most edges"):
        refresh(edges[:-5], 6)
    assert refresh(dry_run=True)["removed"] == 5
    with Path("in.txt").open("a"), pytest.raises(InputError, match="is still writing this file"):
        refresh()
    assert manifest(CURRENT)["generation"] == 1
    before, made = homes(), refresh(partitions=6, rebuild=True)
    assert 0 < 295 - (before & homes()).total() <= made["moved"]
    assert refresh(edges, None)["moved"] == 0
    papar_blast.refresh(
        write("in.fa", ">a\nMKV\n"), "proteins", 1, direct=True, engine="in_process", force=True
    )
    with pytest.raises(ConfigError, match="this store is kept by papar blast refresh"):
        papar_graph.refresh("in.txt", "proteins", direct=True)
    with pytest.raises(ConfigError, match="this store is kept by papar graph refresh"):
        papar_blast.refresh("in.fa", "store", direct=True, force=True)


@pytest.mark.parametrize("name", ["part-00001.txt", index.ENTRIES])
def test_damage_is_mended(name):
    refresh(edges := drawn.graph(1, count=300))
    before = homes()
    Path(CURRENT, name).write_bytes(bytes(len(Path(CURRENT, name).read_bytes())))
    made = refresh()
    assert name in made["warnings"][0]
    assert Counter(edge for part in drawn.placed(CURRENT) for edge in part) == Counter(edges)
    assert "cut anew" in made["warnings"][1] if name == index.ENTRIES else homes() == before


def test_a_rebuild_shares_no_damaged_file():
    refresh(drawn.graph(1, count=300))
    expected = parts(CURRENT)
    Path(CURRENT, "part-00001.txt").write_bytes(bytes(len(expected[1])))
    assert (refresh(rebuild=True)["generation"], parts(CURRENT)) == (2, expected)


@pytest.mark.slow
def test_compare_takes_several_inputs_and_a_pipe():
    words = ["graph", "compare", write("a.txt", "1 2\n"), "-", "--num-partitions", 1, "--json"]
    compared = json.loads(papar(*words, input="2 3\n").stdout)
    assert [each["replication_factor"] for each in compared] == [1] * 7
    assert "papar: standard input:2: " in papar(*words, input="2 3\n4\n", status=2).stderr
    assert os.listdir() == ["a.txt"]


def test_the_fingerprints_never_change():
    def mixed(word):
        word = (word ^ word >> 32) * 0x9E3779B97F4A7C15 % 2**64
        word = (word ^ word >> 32) * 0xBF58476D1CE4E5B9 % 2**64
        return word ^ word >> 32

    def of_id(id, word=0x9E3779B97F4A7C15):
        return of_id(id[1:], mixed((word + id[0]) % 2**64)) if id else word

    refresh([(b"12", b"ann", b"2.5")], 1)
    expected = mixed((of_id(b"12") * 0x9E3779B97F4A7C15 + of_id(b"ann")) % 2**64)
    assert np.fromfile(Path(CURRENT, index.ENTRIES), "<u8").tolist() == [expected]
    weight = mixed((0x4004000000000000 + 0x9E3779B97F4A7C15) % 2**64) % 2**32
    assert np.fromfile(Path(CURRENT, index.ATTRIBUTES), "<u4").tolist() == [weight]
    assert (
        index.of_ids(columns.as_text(np.array([12]))).tolist()
        == index.of_ids(np.array([12])).tolist()
    )


@pytest.mark.slow
def test_it_is_a_store_for_every_command_whatever_the_ranks():
    edges = drawn.graph(1, "names", weighted=True, count=3000)
    refresh(edges)
    papar("store", "sync", "store", "copy")
    refresh(changed(edges, random.Random(0), "names"), max_moved=0.02)
    expected = parts(CURRENT)
    papar("store", "rollback", "store", "--hold")
    words = ["graph", "refresh", "in.txt", "store", "--max-moved", 0.02, "--direct"]
    assert "it is held at generation 1" in papar(*words).stderr
    papar("store", "release", "store")
    assert "generation 3: " in papar(*words, "--ranks", 3, "--memory", "300K").stderr
    assert parts(CURRENT) == expected
    status = json.loads(papar("store", "status", "store", "--json").stdout)
    assert (status["current"]["generation"], status["problems"]) == (3, [])
    papar("store", "sync", "store", "copy", "--verify")
    papar("store", "sync", "store", "share", "--partitions", 1)
    assert sorted(os.listdir("share/current")) == ["manifest.json", "part-00001.txt"]
    assert "whole" in papar("verify", "copy").stdout
    assert "replication factor" in Path(papar("report", "store").stdout.strip()).read_text()
    run_here("components", "copy/current", "of-copy")
    run_here("components", "in.txt")
    assert rows("of-copy") == rows()
    assert (
        papar_graph.export(CURRENT, "arrays", direct=True)["records"]
        == manifest(CURRENT)["records"]
    )
