import gzip
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

import reference
import samples
from papar_flows import ConfigError, InputError
from support import PAPAR, manifest, operator, papar, parts, run_here, workflow, write


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


@pytest.mark.slow
def test_ten_thousand_partitions_are_written_verified_and_read_with_256_open_files():
    files = [write(f"in/{i:03}.fa", samples.fasta(i, 40, 30)) for i in range(300)]
    expected = reference.blast("blast_partition", b"".join(map(Path.read_bytes, files)), 10_000)
    words = ["--direct", "--ranks", 2, "--num-partitions"]
    papar("run", "blast_partition", "in", "many", *words, 10_000, preexec_fn=few_files)
    assert parts("many") == expected
    said = papar("verify", "many", preexec_fn=few_files).stdout
    assert said == "many: whole; 10,000 files, 12,000 records\n"
    papar("run", "blast_block", "many", "out", *words, 1, preexec_fn=few_files)
    assert parts() == [b"".join(expected)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", [b"ACGTN" * 12 + b"\n", b"ACGTN" * 12], ids=["wrapped", "one line"]
)
def test_a_chromosome_of_300_mb_is_one_record(line, monkeypatch):
    chromosome = b">chr1\n" + line * 5_000_000 + b"\n"
    write("in.fa", b">a\nAC\n" + chromosome + b">b\nA\n")
    monkeypatch.setenv("PAPAR_PAYLOAD", "map" if b"\n" in line else "stream")
    papar(
        "run",
        "blast_partition",
        "in.fa",
        "out",
        "--num-partitions",
        3,
        "--ranks",
        2,
        "--direct",
        "--memory",
        "64M",
    )
    assert [p["weight"] for p in manifest()["partitions"]] == [1, 2, 300_000_000]
    assert bool(parts()[2] == chromosome)
    for path in ("in.fa", "out/part-00002.fasta"):
        os.remove(path)


@pytest.mark.slow
def test_references_reach_past_4_gib():
    """The file is sparse: a header of 4 GiB of zeros, which takes no disk, and records behind it."""
    write("far.xml", f'<input id="far"><input_format>text</input_format><start_position>{2**32 + 5}</start_position>'
          '<element><value name="k" type="integer"/><delimiter value="\\n"/></element></input>')  # fmt: skip
    with Path("in").open("wb") as file:
        file.seek(2**32 + 5)
        file.write(b"3\n01\n2\n")
    run_here(workflow(operator("s", "Sort", key="k"), format="far"), "in")
    assert parts() == [b"01\n2\n3\n"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<workflow>" + " " * (4 << 20), "4 MiB at most"),
        ("<workflow>" + "<a>" * 99 + "</a>" * 99 + "</workflow>", "64 deep at most"),
        ("<workflow>" + "<a>" * 99_999, "depth"),
    ],
    ids=["size", "depth", "great depth"],
)
def test_xml_beyond_the_limits_is_refused(content, cause):
    with pytest.raises(ConfigError, match=f"flow.xml.*{cause}"):
        run_here(write("flow.xml", content), "in")


def test_too_many_partitions_and_too_wide_a_header_are_refused():
    with pytest.raises(ConfigError, match="100,000 at most"):
        run_here("blast_block", write("in.fa", ">a\nM\n"), num_partitions=100_001)
    with pytest.raises(InputError, match=r"in\.csv:1: the first row has over 1,048,576 bytes"):
        run_here(
            workflow(operator("s", "Sort", key="k")),
            write("in.csv", "k," + "v" * (2 << 20) + "\n1,2\n"),
        )


def test_a_file_that_cannot_fit_unpacked_is_refused_before_the_disk_is_full(need):
    need("unshare", ["unshare", "-rm", "true"])
    write("in.fa.gz", gzip.compress(b">a\n" + b"M" * (8 << 20) + b"\n") * 1000)
    os.mkdir("small")
    script = "mount -t tmpfs -o size=200m none small && "
    script += '"$0" run blast_block in.fa.gz small/out --num-partitions 2 --direct'
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, PAPAR], capture_output=True, text=True
    )
    assert done.returncode == 1
    size = re.search(
        r"in\.fa\.gz: unpacked it has about ([\d,]+) MB, but .*small/.* has 210 MB free; give a --work-dir with room\n",
        done.stderr,
    )[1]
    assert 210 < int(size.replace(",", "")) < 9000


def test_more_files_than_can_be_mapped_are_refused(monkeypatch):
    monkeypatch.setattr("papar_flows.storage.mapping.most_mapped_files", lambda: 2)
    for name in "abc":
        write(f"in/{name}", ">a\nM\n")
    with pytest.raises(InputError, match=r"in: there are 3 files, but vm\.max_map_count allows 2"):
        run_here("blast_block", "in", num_partitions=2)
