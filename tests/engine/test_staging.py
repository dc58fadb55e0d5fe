"""Reading the input in file order."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import reference
import samples
from papar_flows.base import host
from papar_flows.engine.io.outputfile import ChecksummedFile
from papar_flows.engine.memory.scratch import SpilledScratch
from support import PAPAR, manifest, papar, parts, plugin, run_here, write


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


def mapped_bytes():
    """How much this process has mapped of deleted files in the test's folder."""
    spans = re.findall(
        rf"(?m)^(\w+)-(\w+) .* {re.escape(str(Path.cwd()))}/.*\(deleted\)$",
        Path("/proc/self/maps").read_text(),
    )
    return sum(int(stop, 16) - int(start, 16) for start, stop in spans)


@pytest.mark.parametrize("size", [1, 4097, 1 << 16, (1 << 16) + 1, (1 << 20) + 1, 3_000_001])
def test_a_scratch_file_keeps_what_lies_past_the_discarded_bytes(size):
    draw = random.Random(size)
    content = np.frombuffer(draw.randbytes(size), np.uint8)
    cuts = sorted({0, size, *(draw.randrange(size) for _ in range(20))})
    scratch = SpilledScratch(size, Path.cwd())
    for i in draw.sample(range(len(cuts) - 1), len(cuts) - 1):
        scratch.write(content[cuts[i] : cuts[i + 1]], cuts[i])
    scratch.close()
    for cut in cuts:
        scratch.discard_before(cut)
        assert np.array_equal(scratch.array[cut:], content[cut:])
        assert size - cut <= mapped_bytes() <= size - cut + max(size // 8, 1 << 16) + 4096


def test_staged_bytes_give_back_their_room_as_the_partitions_grow(monkeypatch):
    content, held, close = samples.fasta(1, 20_000), [], ChecksummedFile.close
    monkeypatch.setattr(
        ChecksummedFile, "close", lambda f: (held.append(mapped_bytes()), close(f))[1]
    )
    monkeypatch.setenv("PAPAR_PAYLOAD", "stream")
    run_here("blast_block", write("in.fa", content), num_partitions=8, memory="4M")
    assert parts() == reference.blast("blast_block", content, 8)
    assert held[0] >= len(content) > 2 * held[-1]


def test_a_format_may_ask_for_bytes_after_it_has_taken_all_batches():
    body = """
        def write(self, partition):
            file = partition.create("fasta")
            for batch in list(partition.batches()):
                for chunk in partition.payload(batch).chunks():
                    file.write(chunk)
    """
    folder = plugin(
        "input_format", "__import__('papar_blast.formats.fasta', fromlist='_').Fasta", body
    )
    content = samples.fasta(1, 20_000)
    words = ["--num-partitions", 2, "--direct", "--memory", "1M", "--input-format", "mine"]
    env = {"PAPAR_PAYLOAD": "stream", "PAPAR_PLUGIN_PATH": folder}
    papar("run", "blast_block", write("in.fa", content), "out", *words, env=env)
    assert parts() == reference.blast("blast_block", content, 2)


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
