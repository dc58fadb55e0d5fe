import os
from pathlib import Path

import pytest
import xxhash

import samples
from papar_blast import refresh
from papar_flows import ConfigError, InputError
from papar_flows.outputs.store import output_of
from papar_flows.storage.schemes import locate
from support import papar, parts, problems, run_here, write
from variants import slow


@pytest.fixture(autouse=True)
def earlier(in_tmp_path):
    return run_here("blast_block", write("in.fa", samples.fasta(1, 9)), num_partitions=2)


def test_the_manifest_describes_the_files(earlier):
    content = parts()[0]
    checksum = f"xxh3:{xxhash.xxh3_64_hexdigest(content)}"
    first = earlier["partitions"][0]
    assert first["files"] == [
        {"name": "part-00000.fasta", "bytes": len(content), "checksum": checksum, "role": "data"}
    ]
    assert (earlier["format_version"], earlier["records"], first["records"]) == (1, 9, 5)
    figures = {
        "seconds",
        "reading",
        "exchanging",
        "computing",
        "writing",
        "bytes_sent",
        "bytes_spilled",
    }
    assert figures < set(earlier["stages"][0])


@pytest.mark.parametrize("can_exchange", [True, False])
def test_force_replaces_an_earlier_output_even_with_itself_as_input(can_exchange, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr("papar_flows.storage.commit.exchange", lambda *_: False)
    with pytest.raises(ConfigError, match="not empty; --force"):
        run_here("blast_block", "in.fa", num_partitions=1)
    run_here("blast_block", "out", num_partitions=1, force=True)
    assert parts() == [Path("in.fa").read_bytes()]
    assert sorted(os.listdir()) == ["in.fa", "out"]


def test_an_output_that_was_set_aside_by_a_dead_run_comes_back():
    before = parts()
    os.renames("out", ".out.papar/previous")
    with pytest.raises(ConfigError, match="not empty"):
        run_here("blast_block", "in.fa", num_partitions=1)
    assert parts() == before


@pytest.mark.parametrize(
    ("mine", "output", "message"),
    [
        ("other/notes", "other", "is not an earlier output"),
        ("out/notes", "out", "not part of the earlier output"),
        ("file", "file", "a file is in the way"),
    ],
)
def test_force_never_touches_the_users_files(mine, output, message):
    write(mine, "keep")
    with pytest.raises(ConfigError, match=message):
        run_here("blast_block", "in.fa", output, num_partitions=1, force=True)
    assert Path(mine).read_text() == "keep"


def test_verify_counts_a_whole_output_and_names_each_damaged_file():
    assert papar("verify", "out").stdout == "out: whole; 2 files, 9 records\n"
    write("out/part-00000.fasta", parts()[0].swapcase())
    os.remove("out/part-00001.fasta")
    done = papar("verify", "out", status=1)
    assert done.stdout == ""
    assert done.stderr.splitlines() == [
        "papar: out/part-00000.fasta: its content does not match its checksum",
        "papar: out/part-00001.fasta: No such file or directory",
    ]


def is_whole(folder):
    try:
        return not [*problems(folder)]
    except InputError:
        return False


@pytest.mark.parametrize("kind", ["output", *slow("store")])
def test_verify_catches_any_flipped_byte_and_any_missing_file(kind):
    write("in.fa", samples.fasta(1, 3, 20))
    if kind == "store":
        refresh("in.fa", "small", 2, direct=True)
    else:
        run_here("blast_partition", "in.fa", "small", num_partitions=4)
    folder = output_of(locate("small")).local_path
    for path in [*folder.iterdir()]:
        content = path.read_bytes()
        for at in range(len(content)):
            # A space can become a tab, which means the same to JSON.
            flipped = 9 if content[at] == 32 else content[at] ^ 1 << at % 8
            path.write_bytes(content[:at] + bytes([flipped]) + content[at + 1 :])
            assert not is_whole(folder), (path, at)
        path.unlink()
        assert not is_whole(folder), path
        path.write_bytes(content)
    assert is_whole(folder)
