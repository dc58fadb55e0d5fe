import os
from pathlib import Path

import pytest
import xxhash

import samples
from papar_flows import ConfigError, InputError
from papar_flows.runner import manifest, publishing
from support import papar, parts, run_here, write


@pytest.fixture(autouse=True)
def earlier(in_tmp_path):
    return run_here("blast_block", write("in.fa", samples.fasta(1, 9)), num_partitions=2)


def test_the_manifest_describes_the_files(earlier):
    content = parts()[0]
    checksum = f"xxh3:{xxhash.xxh3_64_hexdigest(content)}"
    first = earlier["partitions"][0]
    assert first["files"] == [
        {"name": "part-00000.fasta", "bytes": len(content), "checksum": checksum}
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
        monkeypatch.setattr(publishing, "_exchange", lambda *_: False)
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


def test_verify_catches_any_flipped_byte():
    assert "out: whole" in papar("verify", "out").stdout
    for path in Path("out").iterdir():
        content = path.read_bytes()
        for at in range(0, len(content), 3):
            path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            try:
                assert [*manifest.problems(Path("out"))], (path, at)
            except InputError as error:
                assert "manifest.json" in str(error)
        path.write_bytes(content)
    os.remove("out/part-00001.fasta")
    assert "part-00001.fasta: No such file" in papar("verify", "out", status=1).stderr
