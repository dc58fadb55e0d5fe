import bz2
import gzip
import lzma
import os
import re
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import reference
import samples
from papar_flows import InputError
from support import manifest, papar, parts, run_all, run_here, write
from variants import slow

WORKFLOWS = ["blast_partition", "blast_block", "blast_balanced"]
CLEAN = samples.fasta(5, 60) + b">empty\n>last one\nMKV*\n"
SHAPES = {
    "random": samples.fasta(1, 400),
    "fewer than the ranks": samples.fasta(2, 2),
    "all keys equal": samples.fasta(3, 200, lengths=[33] * 200),
    "longer than a rank's range": samples.fasta(4, 5, lengths=[3, 200_000, 0, 9, 3]),
}


@pytest.fixture(scope="module")
def uniprot(data):
    path = data / "protein/uniprot20k.fasta.gz"
    return path, gzip.decompress(path.read_bytes())


@pytest.mark.slow
@pytest.mark.xdist_group("server")
@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_real_proteins_equal_the_reference(uniprot, ranks, direct, server):
    words = ["--num-partitions", 16, "--ranks", ranks] + ["--direct"] * direct
    papar("run", "blast_partition", uniprot[0], "out", *words, env=server.env)
    assert parts() == reference.blast("blast_partition", uniprot[1], 16)
    assert sum(partition["weight"] for partition in manifest()["partitions"]) == 9_055_569
    assert os.listdir() == ["out"]


@pytest.mark.parametrize("ranks", [3, *slow(1, 2, 5)])
def test_awkward_inputs_equal_the_reference_on_any_ranks(ranks):
    cases = {f"{name} {shape}": (name, shape) for name in WORKFLOWS for shape in SHAPES}
    for shape, content in SHAPES.items():
        write(shape, content)
    run_all(ranks, [(*case, output, {"num_partitions": 7}) for output, case in cases.items()])
    for output, (name, shape) in cases.items():
        assert parts(output) == reference.blast(name, SHAPES[shape], 7), output


@pytest.mark.slow
@pytest.mark.xdist_group("server")
@pytest.mark.parametrize(("shape", "ranks"), list(zip(SHAPES, [2, 5, 3, 5], strict=True)))
def test_awkward_inputs_pass_through_intermediate_files(shape, ranks, server):
    write("in.fa", SHAPES[shape])
    papar(
        "run",
        "blast_partition",
        "in.fa",
        "out",
        "--num-partitions",
        7,
        "--ranks",
        ranks,
        env=server.env,
    )
    assert parts() == reference.blast("blast_partition", SHAPES[shape], 7)


@pytest.mark.parametrize("shape", SHAPES)
def test_reading_in_file_order_gives_the_same(shape, monkeypatch):
    monkeypatch.setenv("PAPAR_PAYLOAD", "stream")
    run_here("blast_partition", write("in.fa", SHAPES[shape]), num_partitions=3, memory="64K")
    assert parts() == reference.blast("blast_partition", SHAPES[shape], 3)


@pytest.mark.slow
def test_balanced_is_nearly_perfect_on_real_proteins(uniprot):
    assert run_here("blast_balanced", uniprot[0], num_partitions=256)["imbalance"] <= 1.001
    assert parts() == reference.blast("blast_balanced", uniprot[1], 256)


def in_sequences(change):
    return lambda text: b"".join(x if x[:1] == b">" else change(x) for x in text.splitlines(True))


@pytest.mark.parametrize(
    ("top", "change"),
    [
        (b"", lambda text: text.replace(b"\n", b"\r\n")),
        (b"\xef\xbb\xbf", bytes),
        (b"; a comment\n\n# > another\n", bytes),
        (b"", lambda text: text.replace(b"\n", b"\n\n")),
        (b"", in_sequences(bytes.lower)),
        (b"", in_sequences(lambda line: line[:7] + b"\n" + line[7:])),
        (b"", lambda text: re.sub(rb"(?<=[A-Z])\n(?=[A-Z])", b"", text)),
        (b"", lambda text: text.replace(b"\n", b" \t\n")),
        (b"", lambda text: text.replace(b" protein", b" a>b\x01>c \xe9")),
    ],
)
@pytest.mark.parametrize("last_newline", [True, False])
def test_fasta_as_people_have_it_is_placed_like_the_clean_file(top, change, last_newline):
    content = change(CLEAN) if last_newline else change(CLEAN).rstrip(b"\r\n")
    done = run_here("blast_partition", write("in.fa", top + content), num_partitions=4)
    clean = run_here("blast_partition", write("clean.fa", CLEAN), "clean", num_partitions=4)
    ending = b"" if last_newline else b"\r\n" if b"\r" in content else b"\n"
    assert parts() == reference.blast("blast_partition", content + ending, 4)
    assert [p["weight"] for p in done["partitions"]] == [p["weight"] for p in clean["partitions"]]


@pytest.mark.parametrize("size", [4096, 65536])
def test_a_file_that_fills_its_last_page_gets_its_line_end(size):
    content = b">a\n".ljust(size, b"M")
    run_here("blast_block", write("in.fa", content), num_partitions=1)
    assert parts() == [content + b"\n"]


def test_a_byte_order_mark_between_joined_files_is_dropped():
    run_here("blast_block", write("in.fa", b">a\nMK\n\xef\xbb\xbf>b\nV\n"), num_partitions=2)
    assert parts() == [b">a\nMK\n", b">b\nV\n"]


@pytest.mark.parametrize(
    "pack",
    [
        lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]),
        bz2.compress,
        lzma.compress,
        lambda text: pa.compress(text, "zstd", asbytes=True),
    ],
)
def test_compressed_input_is_read_whole_or_refused(pack):
    run_here("blast_partition", write("in", pack(CLEAN)), num_partitions=3)
    assert parts() == reference.blast("blast_partition", CLEAN, 3)
    with pytest.raises(InputError, match=r"^cut: after .* data is truncated"):
        run_here("blast_partition", write("cut", pack(CLEAN)[:-9]), "other", num_partitions=3)


def test_bgzip_is_read_and_noticed_when_cut_between_blocks(need):
    content = samples.fasta(6, 1000)
    packed = subprocess.check_output([need("bgzip"), "-c", write("in.fa", content)])
    run_here("blast_partition", write("in.gz", packed), num_partitions=3)
    assert parts() == reference.blast("blast_partition", content, 3)
    first_block = int.from_bytes(packed[16:18], "little") + 1
    with pytest.raises(InputError, match="truncated"):
        run_here("blast_block", write("cut.gz", packed[:first_block]), "other", num_partitions=3)


def test_a_folder_and_an_earlier_output_are_inputs():
    one, two = samples.fasta(1, 20), samples.fasta(2, 20)
    for name, content in {
        "b.gz": gzip.compress(two),
        "a.fa": one[:-1],
        "c": b"",
        ".DS_Store": b"\0",
    }.items():
        write(f"in/{name}", content)
    run_here("blast_block", "in", "first", num_partitions=50, compress="zstd")
    run_here("blast_partition", "first", num_partitions=3, compress="gzip")
    assert [*map(gzip.decompress, parts())] == reference.blast("blast_partition", one + two, 3)


def test_the_index_fields_locate_each_part_of_a_record():
    write("in/1.fa", b"#x\n>ab c\r\nMK\r\nV\r\n")
    write("in/2.fa", b">d\nW\n")
    run_here("blast_block", "in", num_partitions=1, output_format="blast_db")
    assert np.frombuffer(parts()[0][32:], "<i4").tolist() == [10, 3, 4, 4, 20, 1, 18, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "in.fa: the file is empty"),
        (b"# nothing\n", "in.fa: there are no records"),
        (b"\nhello\n>a\nM\n", 'in.fa:2: this is not FASTA: the line "hello"'),
        (b"@r\nAC\n+\nII\n", "in.fa:1: this is not FASTA.*FASTQ"),
        (b">a\nMK\n>b\nMK>c\nV\n", 'in.fa:4: ">" is not a residue; a header must begin its line'),
        (b">a\n" + b"M\n" * 5000 + b"\0\0", r'in.fa:5002: "\\x00" is not a residue'),
        (b">a\rMK\r>b\nV\r", "in.fa:1: lines end in a bare carriage return"),
        (">a\nMK\n".encode("utf-16")[:-1], "in.fa:2: this is not UTF-16 text"),
    ],
)
def test_bad_input_is_named_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        run_here("blast_partition", write("in.fa", content), num_partitions=2)
    assert os.listdir() == ["in.fa"]
