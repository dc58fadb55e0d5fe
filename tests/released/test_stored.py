"""What a release stored must still open. Never change an archive: add one."""

import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import reference
import samples
from papar_blast import refresh, rollback
from papar_flows import read_manifest
from released import stored
from support import operator, papar, parts, problems, rows, run_here, workflow, write
from variants import slow


@pytest.fixture(params=stored.ARCHIVES, ids=lambda path: path.name)
def release(request):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="tar")


def sequences(source):
    run_here("blast_block", source, "read", num_partitions=1, output_format="fasta", force=True)
    records = (record.partition(b"\n") for record in reference.fasta_records(parts("read")[0]))
    return sorted((title, letters.replace(b"\n", b"")) for title, _, letters in records)


def test_stored_outputs_verify_and_are_read_whole(release):
    for name in stored.OUTPUTS:
        assert not problems(name)
    for name in ("fasta", "gzip", "blastdb", "mublastp"):
        assert sequences(name) == sequences("second.fa")
    for name in ("parquet", "hashed", "surfer"):
        run_here("components", name, force=True)
        assert rows() == rows("rows")
    run_here(workflow(operator("s", "Sort", key="vertex", ascending="no")), "rows", "sorted")
    assert rows("sorted") == rows("rows")[::-1]
    papar("report", "surfer")


@pytest.mark.parametrize("name", ["fasta", "hashed", "rows"])
def test_the_same_run_gives_the_same_bytes_and_keeps_the_manifests_keys(release, name):
    flow, source, more = stored.OUTPUTS[name]
    made = run_here(flow, source, num_partitions=2, **more)
    assert parts() == parts(name)
    assert made.keys() >= read_manifest(name).keys()
    assert made["partitions"][0].keys() >= read_manifest(name)["partitions"][0].keys()


@pytest.mark.parametrize("format", [stored.STORES[0], *slow(*stored.STORES[1:])])
def test_a_stored_store_grows_without_moving_and_rolls_back(release, format):
    store = f"{format} store"
    assert sequences(f"{store}/current") == sequences("second.fa")
    assert not problems(store)
    shutil.copytree(store, "copy", symlinks=True)
    rollback("copy")
    assert sequences("copy/current") == sequences("first.fa")
    write("third.fa", Path("second.fa").read_bytes() + samples.fasta(3, 2, 70))
    made = refresh("third.fa", store, max_imbalance=1.5, direct=True)
    assert [made[key] for key in ("generation", "added", "removed", "moved")] == [3, 2, 0, 0]
    assert sequences(f"{store}/current") == sequences("third.fa")
    assert not problems(store)


def test_a_stored_store_is_masked_in_version_2_and_rolls_back(release):
    store = "blastdb store"
    before = read_manifest(f"{store}/current")
    write("third.fa", b"".join(reference.fasta_records(Path("second.fa").read_bytes())[1:]))
    made = refresh("third.fa", store, max_imbalance=1.5, direct=True)
    assert [made[key] for key in ("format_version", "added", "removed", "moved")] == [2, 0, 1, 0]
    assert sequences(f"{store}/current") == sequences("third.fa") and not problems(store)
    assert rollback(store) == before
    assert sequences(f"{store}/current") == sequences("second.fa")


def test_blast_opens_the_stored_shards(release, need):
    command = [need("blastdbcmd"), "-db", "all", "-entry", "all", "-outfmt", "%s"]
    listed = subprocess.check_output(command, cwd="blastdb store/current")
    assert sorted(listed.split()) == sorted(letters for _, letters in sequences("second.fa"))
