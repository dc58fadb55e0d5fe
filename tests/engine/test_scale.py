import os
import subprocess
from pathlib import Path

import pytest

import reference
import samples
from papar_flows.base import host
from papar_flows.engine.memory.spill import ColumnPool
from support import MPIEXEC, PAPAR, manifest, operator, papar, parts, run_here, workflow, write


def lines(edges):
    return b"".join(b"%s\t%s\n" % edge for edge in edges)


@pytest.mark.slow
def test_one_repeated_key_is_spread_over_the_ranks():
    edges = [(a, b if i % 2 else b"70") for i, (a, b) in enumerate(samples.edges(1, 80_000))]
    write("in.txt", lines(edges))
    papar("run", "hybrid_cut", "in.txt", "out", "--num-partitions", 3, "--ranks", 4, "--direct")
    assert max(manifest()["stages"][0]["records_sorted"]) <= 1.1 * 20_000
    assert parts() == [*map(lines, reference.cut("hybrid_cut", edges, 3))]


def test_a_giant_group_spills_and_stays_within_the_budget(monkeypatch):
    edges = [(str(i).encode(), b"5") for i in range(60_000)]
    write("in.txt", lines(edges))
    held, keep = [], ColumnPool.hold_or_spill
    monkeypatch.setattr(
        ColumnPool, "hold_or_spill", lambda s, c: (keep(s, c), held.append(s.held))[0]
    )
    done = run_here("hybrid_cut", "in.txt", num_partitions=2, threshold=10**6, memory="256K")
    assert parts() == [lines(edges), b""]
    assert 0 < max(held) <= 128 << 10
    assert done["stages"][0]["bytes_spilled"] > 0


@pytest.mark.slow
def test_packed_records_are_sent_with_each_key_once():
    write("in.txt", lines(samples.edges(2, 20_000)))
    sent = {}
    for shape in ("pack", "orig"):
        group = operator("g", "Group", target="groups", shape=shape, key="vertex_b")
        workflow(group, operator("d", "Distribute", "groups", policy="hash", key="vertex_b"))
        papar("run", "flow.xml", "in.txt", shape, "--ranks", 2, "--direct")
        sent[shape] = manifest(shape)["stages"][1]["bytes_sent"]
    assert parts("pack") == parts("orig")
    assert 0 < sent["pack"] < 0.87 * sent["orig"]


@pytest.mark.parametrize(
    ("group", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": "3145728",
                "job/memory.stat": "anon 1048576\nfile 2000000\nshmem 1048576\n",
                "job/step/memory.max": "max",
                "job/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": "2097152",
                "memory/job/memory.stat": "rss 0\ntotal_cache 900000\ntotal_rss 1048576\n",
                "cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_defaults_respect_control_groups(group, files, monkeypatch):
    for name, content in files.items():
        write(f"cgroup/{name}", content)
    monkeypatch.setattr(host, "_CGROUPS", Path("cgroup"))
    monkeypatch.setattr(host, "_MEMBERSHIP", write("membership", group))
    assert (host.available_memory(), host.cores()) == (1 << 20, 1)


@pytest.mark.slow
@pytest.mark.parametrize("full", ["output", "work"])
def test_a_full_disk_is_one_error_and_publishes_nothing(full, need):
    need("unshare", ["unshare", "-m", "true"])
    write("in.fa", samples.fasta(1, 20_000, 20))
    Path("small").mkdir()
    places = "small/out" if full == "output" else "out --work-dir small --memory 64K"
    script = (
        f"mount -t tmpfs -o size=64k none small; {PAPAR} run blast_partition in.fa {places} "
        "--num-partitions 2 --ranks 2 --direct --quiet; echo $? $(ls -A small)"
    )
    done = subprocess.run(["unshare", "-m", "sh", "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n"
    (message,) = done.stderr.splitlines()
    assert "small/" in message
    assert message.endswith("cannot write: No space left on device")
    assert sorted(os.listdir()) == ["in.fa", "small"]


@pytest.mark.slow
def test_ranks_on_two_hosts_exchange_over_the_network(network):
    edges, hosts = samples.edges(3, 300_000), network([1, 1])
    write("in.txt", lines(edges))
    hosts.run(
        PAPAR, "run", "hybrid_cut", "in.txt", "out", "--num-partitions", 5, "--direct", "--ranks", 3
    )
    assert parts() == [*map(lines, reference.cut("hybrid_cut", edges, 5))]
    assert [stage["ranks"] for stage in manifest()["stages"]] == [3, 3, 3]
    assert hosts.bytes_across() > 300_000


def test_a_launcher_of_another_mpi_is_refused():
    write("in.fa", samples.fasta(1, 5))
    write("alone", '#!/bin/sh\nshift 2\nexec "$@"\n').chmod(0o755)
    words = ["blast_block", "in.fa", "out", "--num-partitions", 2, "--direct", "--ranks", 2]
    assert papar("run", *words, "--launcher", "./alone", status=2).stderr == (
        "papar: ./alone started ranks that do not see each other: "
        "it belongs to another MPI than the one that mpi4py loads\n"
    )
    assert sorted(os.listdir()) == ["alone", "in.fa"]


@pytest.mark.slow
def test_ranks_import_neither_prefect_nor_lxml_nor_numba_once_compiled():
    write("in.fa", samples.fasta(1, 50))
    words = ["run", "blast_partition", "in.fa", "out", "--num-partitions", 2, "--direct", "--force"]
    papar(*words)
    launcher = f"{MPIEXEC} -n 1 env PYTHONPROFILEIMPORTTIME=1"
    imported = {
        line.rpartition("|")[2].strip()
        for line in papar(*words, "--launcher", launcher).stderr.splitlines()
    }
    assert "mpi4py.MPI" in imported
    assert not imported & {"prefect", "lxml", "numba", "pyarrow"}
