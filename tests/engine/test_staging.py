"""Reading the input in file order."""

import random

import pytest

import reference
import samples
from papar_flows.base import host
from support import PAPAR, manifest, papar, parts, run_here, write


@pytest.mark.parametrize("seed", range(8))
def test_an_input_of_many_times_the_free_memory_gives_the_same_bytes(seed, monkeypatch):
    draw = random.Random(seed)
    giant = b">giant\n" + b"ACGT" * 50_000 + b"\n"
    files = [samples.fasta(seed + i, draw.randrange(1, 600)) + giant * (i == 1) for i in range(3)]
    for i, content in enumerate(files):
        write(f"in/{i}.fa", content)
    monkeypatch.setattr(host, "available_memory", lambda: 20_000 << seed % 4)
    name, count = draw.choice(["blast_partition", "blast_block"]), draw.randrange(1, 9)
    made = run_here(name, "in", num_partitions=count, memory=["64K", "1G"][seed % 2])
    assert parts() == reference.blast(name, b"".join(files), count)
    spilled = made["stages"][-1]["bytes_spilled"]
    assert spilled == 0 if seed % 2 else spilled >= sum(map(len, files))


@pytest.mark.parametrize("apart", [False, True], ids=["one host", "each rank a host"])
def test_bytes_pass_between_ranks_only_if_they_are_on_several_hosts(apart):
    content = samples.fasta(1, 5000)
    env = {"PAPAR_PAYLOAD": "stream", "MPIR_CVAR_NOLOCAL": str(int(apart))}
    words = ["--num-partitions", 5, "--direct", "--ranks", 3, "--memory", "1M"]
    papar("run", "blast_partition", write("in.fa", content), "out", *words, env=env)
    assert parts() == reference.blast("blast_partition", content, 5)
    assert (manifest()["stages"][-1]["bytes_sent"] > len(content) / 2) == apart


@pytest.mark.slow
def test_two_hosts_each_read_a_half_and_send_the_other_what_it_writes(network):
    content, hosts = samples.fasta(1, 20_000), network([1, 1])
    words = ["--num-partitions", 4, "--direct", "--ranks", 2]
    source = write("in.fa", content)
    hosts.run("env", "PAPAR_PAYLOAD=stream", PAPAR, "run", "blast_partition", source, "out", *words)
    assert parts() == reference.blast("blast_partition", content, 4)
    assert 0.45 * len(content) < hosts.bytes_across() < len(content)
