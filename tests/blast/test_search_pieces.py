"""Large searches: resuming, shards searched apart, generations, and the nodes' copies."""

import html
import json
import os
import pty
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import papar_blast
from blast.searching import masked_store, ours, refresh, theirs
from papar_blast.searching.dispatch import _Queue
from papar_blast.searching.hit_lists import HitList
from papar_blast.searching.queries import Queries
from papar_flows import ConfigError, InputError, PaparError
from papar_flows.api import Hits
from slurm import cluster as cluster
from support import (
    BIN,
    PAPAR,
    ROOT,
    alive,
    operator,
    papar,
    parts,
    run_here,
    start,
    wait_for,
    workflow,
    write,
)

pytestmark = pytest.mark.usefixtures("blast")
SEARCH = ("blast", "search", "store", "--query", "q.fa", "--out", "hits", "--direct")


def finished():
    return [*Path().glob(".hits.papar-search/*/*.piece")]


def wrap_blastp(monkeypatch, script):
    """Runs ``script`` before each piece of the real blastp, and counts those in ``runs``."""
    real, here = shutil.which("blastp"), Path.cwd()
    text = f'#!/bin/sh\ncase "$*" in *"-outfmt 11"*) cd "{here}"; echo >> runs; {script};; esac\nexec {real} "$@"\n'
    write("bin/blastp", text).chmod(0o700)
    monkeypatch.setenv("PATH", f"{here / 'bin'}:{os.environ['PATH']}")


def runs():
    count = len(Path("runs").read_text())
    Path("runs").unlink()
    return count


@pytest.mark.parametrize("ranks", [{}, pytest.param({"ranks": 3}, marks=pytest.mark.slow)])
def test_a_failure_keeps_the_finished_pieces(ranks, monkeypatch):
    masked_store(queries=4)
    expected = theirs()
    wrap_blastp(monkeypatch, '[ -e mended ] || [ "$(wc -l < runs)" -lt 6 ] || kill -9 $$')
    write("hits", "earlier")
    with pytest.raises(PaparError, match=r"blastp on part-0000\d: it was ended by signal 9"):
        ours(batch_size=1, **ranks)
    kept = finished()
    assert 3 <= len(kept) <= 5 and runs() <= 8 and Path("hits").read_text() == "earlier"
    write("mended", "")
    kept[0].write_bytes(kept[0].read_bytes().replace(b"\t", b" ", 1)[:-1])
    assert ours(batch_size=1) == expected
    assert runs() == 12 - len(kept) + 1
    assert not [*Path().glob(".*")]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "form"), [(1, 6), (2, 0), (3, 6)])
def test_a_search_that_is_killed_again_and_again_gives_the_same_bytes(seed, form):
    churn, draw = masked_store(queries=10), random.Random(seed)
    words = ["--batch-size", 1, "--update", "--new-hits", "new", "--", "-outfmt", form]
    if seed == 3:
        ours("-outfmt", form)
        churn.add(20)
        refresh(churn)
    for ranks in (2, 1, 3):
        goal = len(finished()) + draw.randrange(9)
        with start(*SEARCH, "--ranks", ranks, *words) as process:
            wait_for(lambda goal=goal: len(finished()) >= goal)
            time.sleep(draw.uniform(0, 0.2))
            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
            assert process.wait(30)
        wait_for(lambda family=family: not alive(family), 30)
    assert f"Going on with {len(finished())} finished of 30 pieces" in papar(*SEARCH, *words).stderr
    assert Path("hits").read_bytes() == theirs("-outfmt", form) and Path("new").stat().st_size
    assert not [*Path().glob(".*")]


@pytest.mark.slow
def test_a_free_rank_takes_the_pieces_that_a_slow_one_would_have_had(monkeypatch):
    masked_store(queries=4)
    wait = 'until [ "$(ls .hits.papar-search/*/*.piece 2>/dev/null | wc -l)" = 11 ]; do sleep 0.1; done'
    wrap_blastp(monkeypatch, f"if mkdir first 2>/dev/null; then {wait}; fi")
    timings = json.loads(
        papar(*SEARCH, "--ranks", 2, "--batch-size", 1, "--json", "--time-limit", "1m").stdout
    )
    assert [timing["pieces"] for timing in timings] == [4, 4, 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    "ranks, words, threaded", [(2, [], 2), (1, ["-mt_mode", 1], 0), (2, ["-num_threads", 1], 0)]
)
def test_the_last_pieces_have_threads_for_the_ranks_that_finish(
    ranks, words, threaded, monkeypatch
):
    masked_store(queries=3)
    expected = theirs()
    wrap_blastp(monkeypatch, 'echo "$*" >> commands')
    papar(*SEARCH, "--ranks", ranks, "--batch-size", 1, "--", *words)
    has_cores = len(os.sched_getaffinity(0)) > 1
    assert Path("commands").read_text().count("-num_threads 2") == threaded * has_cores
    assert Path("hits").read_bytes() == expected


@pytest.mark.slow
def test_a_terminal_shows_the_pieces_and_the_time_left():
    masked_store(queries=6)
    ours_, theirs_ = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([PAPAR, *SEARCH, "--batch-size", "1"], stderr=theirs_, env=environment):
        os.close(theirs_)
        shown = b""
        with suppress(OSError), open(ours_, "rb", 0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
    assert re.search(rb"search: \d+ of 18 pieces, about \d+ s left", shown)


@pytest.mark.parametrize("seed", range(20))
def test_every_piece_goes_once_to_a_rank_that_has_its_shard(seed):
    draw = random.Random(seed)
    reachable = [set(draw.sample(range(6), draw.randrange(4))) for _ in range(draw.randrange(1, 8))]
    reachable.append(set(range(6)).difference(*reachable))
    shards = draw.choices(range(6), k=40)
    queue = _Queue(shards, [f"n{rank // 2}" for rank in range(len(reachable))], reachable)
    taken, active = [], [*range(len(reachable))]
    while active:
        if (piece := queue.take(rank := draw.choice(active))) < 0:
            active.remove(rank)
        else:
            assert shards[piece] in reachable[rank]
            taken.append(piece)
    assert sorted(taken) == [*range(40)]


@pytest.mark.parametrize("seed", range(20))
def test_batches_have_every_query_once_and_none_is_without_residues(seed):
    draw = random.Random(seed)
    records = [f">q{n}\n{'A' * draw.choice([0, 0, 5, 300])}\n".encode() for n in range(30)] + [
        b">z\nC\n"
    ]
    draw.shuffle(records)
    queries = Queries.parse(b"".join(records), "q")
    batches = queries.batches(
        np.arange(31), draw.choice([1, 400]), draw.choice([3, 50]), draw.choice([None, 2])
    )
    texts = [queries.fasta(batch, is_numbered=False) for batch in batches]
    assert b"".join(texts) == b"".join(records) and all(re.search(b"[AC]", text) for text in texts)


def pieces(*words, shards=range(3), name="piece", **settings):
    for shard in shards:
        ours(*words, out=f"{name}-{shard}", shard=shard, **settings)
    return [f"{name}-{shard}" for shard in shards]


def test_pieces_merge_into_a_table_without_the_store_and_that_can_be_updated():
    churn, words = masked_store(), ("-taxids", "9606,562", "-max_target_seqs", 6)
    expected, names = theirs(*words), pieces(*words, batch_size=2)
    Path("store").rename("away")
    papar("blast", "merge", *names[::-1], "--out", "hits")
    assert Path("hits").read_bytes() == expected
    Path("away").rename("store")
    churn.add(10)
    refresh(churn)
    assert "searching" in papar(*SEARCH, "--update", "--", *words).stderr
    assert Path("hits").read_bytes() == theirs(*words)


@pytest.mark.slow
def test_pieces_from_shares_merge_into_a_report_from_the_whole():
    masked_store()
    for shard in range(3):
        papar("store", "sync", "store", f"node{shard}", "--share", f"{shard}/3")
        pieces("-outfmt", 0, shards=[shard], parts=f"node{shard}")
    names = [f"piece-{shard}" for shard in range(3)]
    assert (
        "not the whole database" in papar("blast", "merge", *names, "--out", "-", status=2).stderr
    )
    assert papar(
        "blast", "merge", *names, "--out", "-", "--parts", "store"
    ).stdout.encode() == theirs("-outfmt", 0)
    with pytest.raises(ConfigError, match="there is no shard 1; this share lacks it"):
        pieces(shards=[1], parts="node0")
    assert not [*Path().glob(".*")]


def test_an_empty_shard_has_a_piece_too():
    write("q.fa", ">q\nMKVLAAGIVGLLLAQW\n>r\nMEEPQSDPSVEPPLSQ\n")
    run_here("blast_partition", "q.fa", "parts", num_partitions=3, output_format="blastdb")
    papar_blast.merge(pieces(parts="parts"), "hits")
    assert Path("hits").read_bytes() == theirs(database="parts/all")


def test_a_merge_refuses_pieces_that_are_not_of_one_whole_search():
    churn = masked_store()
    first, second, third = pieces()
    write("other.fa", Path("q.fa").read_text().replace("q0", "z"))
    write("cut", Path(third).read_bytes()[:-30])
    pieces("-evalue", 1, shards=[2], name="options")
    pieces(shards=[2], name="queries", query="other.fa")
    pieces(shards=[2], name="batches", batch_size=1)
    churn.add(5)
    refresh(churn)
    pieces(shards=[2], name="later")
    write("hits", "earlier")
    for last, message in {
        None: "the piece of shard 2 is missing; there are 3 shards",
        second: "piece-1 and piece-1 are both the piece of shard 1",
        "options-2": "piece-0 and options-2 are pieces of different options",
        "queries-2": "different queries",
        "batches-2": "different batch sizes",
        "later-2": r"different generations \(2 and 3\)",
        "cut": "cut: this is not what papar blast search --shard writes",
        "gone": "gone: No such file",
    }.items():
        with pytest.raises(InputError, match=message):
            papar_blast.merge(filter(None, [first, second, last]), "hits")
    assert Path("hits").read_text() == "earlier"
    with pytest.raises(ConfigError, match="cannot replace this"):
        papar_blast.merge([first, second, third], first)


def test_an_earlier_generation_is_searched_again_and_recorded():
    churn = masked_store()
    expected = ours("-evalue", 5)
    churn.week(0.2, 0.1, 0.1)
    refresh(churn)
    assert ours("-evalue", 5) != expected == ours("-evalue", 5, generation=2)
    record = json.loads(Path("hits.papar.json").read_text())
    assert (record["generation"], record["program"], record["options"]) == (
        2,
        "blastp",
        ["-evalue", "5"],
    )
    with pytest.raises(InputError, match="store: there is no generation 9; it keeps 1, 2, 3"):
        ours(generation=9)


@pytest.mark.slow
def test_a_generation_is_not_pruned_while_it_is_searched_and_its_hits_have_one_writer(monkeypatch):
    churn = masked_store()
    expected = theirs(database="store/generations/000001/all")
    wrap_blastp(monkeypatch, "until [ -e go ]; do sleep 0.1; done")
    with start(*SEARCH, "--generation", 1) as process:
        wait_for(Path("runs").exists)
        churn.add(5)
        refresh(churn, keep=1)
        assert sorted(os.listdir("store/generations")) == ["000001", "000003"]
        assert "another search is writing this" in papar(*SEARCH, status=2).stderr
        write("go", "")
        assert process.wait(60) == 0
    assert Path("hits").read_bytes() == expected


def test_a_shard_that_no_node_has_is_read_from_the_store():
    churn = masked_store()
    papar("store", "sync", "store", "node", "--partitions", "0,2")
    expected = theirs()
    for file in Path("store/current").glob("part-0000[02].*.psq"):
        file.rename(f"{file}.away")
    said = papar(*SEARCH, "--local", "node").stderr
    assert Path("hits").read_bytes() == expected and "with this generation of part-00001;" in said
    churn.add(5)
    refresh(churn)
    said = papar(*SEARCH, "--local", "node").stderr
    assert Path("hits").read_bytes() == theirs() and "of part-00000 (and 2 more)" in said


@pytest.mark.slow
@pytest.mark.xdist_group("slurm")
def test_each_node_searches_the_shards_on_its_own_disk(cluster):
    masked_store(partitions=4)
    expected, copy = theirs(), cluster.local / "copy"
    sync = f'papar store sync store {copy} --share "$SLURM_PROCID/$SLURM_NTASKS"'
    cluster.run("srun", "--nodes=2", "--ntasks-per-node=1", "sh", "-c", sync)
    for file in Path("store/current").glob("*.psq"):
        file.unlink()
    words = [
        "--local",
        copy,
        "--launcher",
        "srun --nodes=2 --ntasks=4",
        "--batch-size",
        1,
        "--json",
    ]
    timings = json.loads(cluster.run(PAPAR, *SEARCH, *words).stdout)
    assert [timing["hosts"] for timing in timings] == [["n1"], ["n2"], ["n1"], ["n2"]]
    assert Path("hits").read_bytes() == expected


def manual():
    return re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/search.md").read_text())


@pytest.mark.slow
@pytest.mark.xdist_group("slurm")
def test_the_manuals_slurm_array_works(cluster):
    masked_store()
    shutil.copy("q.fa", "q.fasta")
    script, commands = (
        text.replace("/srv/", "").replace("0-15", "0-2")
        for kind, text in manual()
        if kind == "bash"
    )
    write("search.sh", script)
    cluster.wait_for_end(cluster.run("bash", "-ec", commands).stdout.split()[-1])
    assert Path("hits.txt").exists(), [log.read_text() for log in Path().glob("*.log")]
    assert Path("hits.txt").read_bytes() == theirs("-evalue", 1e-5, "-outfmt", 7)


@pytest.mark.slow
def test_the_manuals_examples_work(need):
    need("diamond"), need("phmmer")
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    printed = [
        subprocess.check_output(["bash", "-ec", t], env=environment, text=True)
        for k, t in manual()
        if k == "sh"
    ]
    assert printed[0] == manual()[1][1]
    assert (
        Path("phmmer.tbl").read_text().count("\nb ") == 1
        and "q\tb\t" in Path("diamond.tsv").read_text()
    )
    # As nf-core's module finds its database.
    (found,) = subprocess.check_output(["find", "-L", "db", "-name", "*.phr"], text=True).split()
    assert theirs(database=found.removesuffix(".phr")) == theirs()


@pytest.mark.parametrize("more", [[], ["-parse_deflines"]])
def test_the_released_operator_gives_a_table_within_a_workflow(more):
    masked_store()
    words = ["-max_target_seqs", "4", *more]
    params = {"folder": "store/current", "program": "blastp", "query": "q.fa"}
    job = operator("j", "BlastSearch", options=html.escape(json.dumps(words)), **params)
    run_here(workflow(job), write("in.csv", "shard\npart-00000\npart-00001\npart-00002\n"))
    table = b"".join(parts()).replace(b'"', b"").splitlines()[1:]
    expected = theirs(*words).splitlines()
    assert [line.split()[10:] for line in table] == [line.split()[10:] for line in expected]


def test_the_released_operator_searches_its_own_folder_and_keeps_every_name():
    masked_store()
    query = Path("q.fa").read_text()
    write("q.fa", query.replace(">", ">part-00000_"))
    expected = theirs("-parse_deflines").splitlines()
    params = {"folder": Path("store").rename("réserve") / "current", "query": "q.fa"}
    write("part-00000.pal", "TITLE another\nDBLIST réserve/current/part-00001\n")
    options = html.escape(json.dumps(["-parse_deflines"]))
    job = operator("j", "BlastSearch", program="blastp", options=options, **params)
    run_here(workflow(job), write("in.csv", "shard\npart-00000\npart-00001\npart-00002\n"))
    table = b"".join(parts()).replace(b'"', b"").splitlines()[1:]
    assert [(line.split()[0], *line.split()[10:]) for line in table] == [
        (line.split()[0], *line.split()[10:]) for line in expected
    ]


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float64"])
def test_a_plugins_positions_may_be_any_kind_of_number(dtype):
    columns = np.array([[0, 0, 0, 1], [3, 3, 0, 0], [2, 1, 5, 7], [9, 8, 7, 6]], dtype)
    rows = HitList.of(Hits(*columns)).rows
    assert rows[["query", "subject", "evalue"]].tolist() == [(0, 3, 1), (0, 0, 5), (1, 0, 7)]
