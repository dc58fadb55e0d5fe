import random
import resource
import time
from contextlib import suppress
from pathlib import Path

import lmdb
import psutil
import pytest

import blastplus
from support import PAPAR


def table(path):
    with lmdb.open(path, subdir=False, readonly=True, lock=False, max_dbs=4) as file:
        names = file.open_db(b"acc2oid", create=False)
        with file.begin(names) as transaction:
            return list(transaction.cursor())


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))


def peak_of_ranks(*words):
    """The most memory, other than mapped files, that a process under the command is seen to have."""
    run, peak = psutil.Popen([PAPAR, *map(str, words)], preexec_fn=limit_memory), 0
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in run.children(recursive=True):
                memory = child.memory_info()
                peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.02)
    assert run.wait() == 0
    return peak


@pytest.mark.slow
@pytest.mark.usefixtures("blast")
@pytest.mark.parametrize(("version", "count"), [(5, 200_000), (4, 40_000)])
def test_many_parsed_ids_are_indexed_as_by_makeblastdb_in_little_memory(version, count):
    numbers = random.Random(0).sample(range(10**9), count)
    fasta = b"".join(b">XP_%09d.1 protein\nMKVLE\n" % number for number in numbers)
    blastplus.make(fasta, "whole", "prot", "-parse_seqids", "-blastdb_version", version)
    words = ["whole", "out", "--num-partitions", 1, "--ranks", 1, "--memory", "64M", "--direct"]
    assert 0 < peak_of_ranks("run", "blast_block", *words) < 264e6
    for ending in ("pos", "pto") if version == 5 else ("psd", "psi"):
        ours, theirs = blastplus.volume_file(ending), Path(f"whole.{ending}")
        assert bool(ours.read_bytes() == theirs.read_bytes()), ending
    assert version == 4 or bool(table(str(blastplus.volume_file("pdb"))) == table("whole.pdb"))
    assert blastplus.run("blastdbcmd", "-db", "out/all", "-entry", f"XP_{numbers[-1]:09d}")
