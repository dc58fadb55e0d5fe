"""A store's copies on nodes, as BLAST+ and the released code see them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import blastplus
from ncbi_server import publish
from papar_blast import refresh, search
from papar_flows import ConfigError, InputError, rollback, sync_store
from support import ROOT, papar, problems, wait_for, write

RECORDS = blastplus.families(1, 200)
QUERIES = b"".join(blastplus.families(2, 2, prefix="q"))


@pytest.fixture(scope="module")
def weeks(blast, tmp_path_factory):
    """A store whose second generation has masks, and the database that it should equal."""
    folder = tmp_path_factory.mktemp("weeks")
    later = [*RECORDS[10:], *blastplus.families(3, 10)]
    for records in (RECORDS, later):
        publish(folder / "site", b"".join(records))
        refresh(folder / "site", folder / "store", 4, direct=True, ranks=1)
    return folder


@pytest.fixture(autouse=True)
def store(weeks, in_tmp_path):
    shutil.copytree(weeks / "store", "store", symlinks=True)
    write("q.fa", QUERIES)


@pytest.mark.slow
def test_the_shares_together_give_the_wholes_hits_and_names_of_species():
    lines = []
    for node in range(2):
        sync_store("store", f"node {node}", share=f"{node}/2")
        assert not problems(f"node {node}")
        words = "--query q.fa --out hits --direct --quiet --ranks 2 -- -outfmt".split()  # noqa: SIM905
        done = papar("blast", "search", f"node {node}", *words, "6 std ssciname")
        assert "this is only a share, with 2 of the database's 4 partitions" in done.stderr
        lines += Path("hits").read_text().splitlines()
    whole = blastplus.hits("blastp", "store/.mirror/db.mirror/db", "q.fa")
    assert whole and sorted(lines) == sorted(f"{line}\tHomo sapiens" for line in whole)
    with pytest.raises(ConfigError, match="this is a copy"):
        refresh("q.fa", "node 0", direct=True)
    with pytest.raises(InputError, match="this is a share"):
        refresh("node 0/current", "other", 2, direct=True)
    sync_store("store", "idle", share="4/5")
    with pytest.raises(InputError, match="no sequence to search"):
        search("idle", "q.fa", "hits")


@pytest.mark.slow
def test_a_plain_search_that_is_under_way_outlasts_any_number_of_syncs():
    sync_store("store", "node", partitions=[1])
    expected = blastplus.hits("blastp", "node/current/part-00001", "q.fa")
    folder = os.path.realpath("node/current")
    words = ["blastp", "-db", "node/current/part-00001", "-outfmt", "6"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as blastp:
        # It opens the database, and then waits for the rest of its queries.
        blastp.stdin.write(QUERIES[:30])
        blastp.stdin.flush()
        wait_for(
            lambda: any(folder in m.path for m in psutil.Process(blastp.pid).memory_maps()), 20
        )
        rollback("store")
        for partition in (2, 3):
            sync_store("store", "node", partitions=[partition], keep=1)
        hits = blastp.communicate(QUERIES[30:])[0]
    assert expected and hits.decode().splitlines() == expected
    sync_store("store", "node", partitions=[3], keep=1)
    assert not os.path.exists(folder)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["fasta", "mublastp"])
def test_the_released_code_takes_no_share_for_the_whole(format, need):
    archive = [need("git"), "-C", ROOT, "archive", "-o", Path("old.tar").absolute(), "6fc634d"]
    need("git", archive)  # a shallow clone has no such commit
    shutil.unpack_archive("old.tar", "old", filter="data")
    refresh(write("in.fa", b"".join(RECORDS)), "plain", 2, output_format=format, direct=True)
    sync_store("plain", "node", share="0/2")
    words = ["run", "blast_block", "node/current", "out", "--num-partitions", "1", "--direct"]
    assert "this is a share" in papar(*words, status=2).stderr
    paths = ":".join(f"old/{name}" for name in ("", "operators", "plugins", "configs"))
    program = "from papar_flows.cli.main import main; main()"
    for command, cause in ((words, "part-00001"), (["verify", "node"], "from a later release")):
        environment = {**os.environ, "PYTHONPATH": paths}
        done = subprocess.run(
            [sys.executable, "-c", program, *command],
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode and cause in done.stderr.splitlines()[-1], done.stderr
