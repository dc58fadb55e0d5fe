"""Every text reader, on files as people save them, gives the clean file's result."""

import bz2
import gzip
import lzma
import os
import subprocess

import pyarrow as pa
import pytest

import samples
from papar_flows import InputError
from support import PAPAR, input_data, operator, parts, run_here, workflow, write

READERS = {
    "fasta": ("seq_size", samples.fasta(0, 40).decode().replace("protein", "protéine")),
    "graph_edge": ("vertex_b", "".join(f"é{i % 9}\té{i * i % 7}\n" for i in range(99))),
    "csv": ("k", "k,v\n" + "".join(f'{i * i % 7},"é, {i}"\n' for i in range(99))),
    "jsonl": ("k", "".join(f'{{"k": {i * i % 7}, "v": "é {i}"}}\n' for i in range(99))),
    "pairs": ("k", "".join(f"{i * i % 7};é{i}\n" for i in range(99))),
    "passages:lines": ("offset", "".join(f"é {i}\n" for i in range(99))),
}
WAYS = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with CR LF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text[:-1].encode(),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


def sorting(format):
    input_data("pairs", "text", [("k", "integer", ";"), ("v", "String", "\\n")])
    return workflow(operator("s", "Sort", key=READERS[format][0]), format=format)


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("way", WAYS)
def test_a_saved_file_gives_the_clean_files_partitions(format, way):
    flow, text = sorting(format), READERS[format][1]
    run_here(flow, write("clean", text), "expected")
    run_here(flow, write("saved", WAYS[way](text)))
    encoding = "latin-1" if way == "Latin-1" else "utf-8"
    assert [part.decode(encoding) for part in parts()] == [
        part.decode() for part in parts("expected")
    ]


def test_each_file_of_a_folder_has_its_own_encoding_and_the_format_is_still_detected():
    text = READERS["fasta"][1]
    for i, way in enumerate(WAYS.keys() - {"Latin-1"}):
        write(f"folder/{i}", WAYS[way](text))
    run_here(workflow(operator("d", "Distribute", policy="block")), "folder")
    assert b"".join(parts()).decode() == text * (len(WAYS) - 1)


def test_a_binary_file_that_looks_like_utf_16_is_left_as_it_is():
    input_data("numbers", "binary", [("k", "uint16")])
    run_here(
        workflow(operator("s", "Sort", key="k"), format="numbers"), write("in", b"\xff\xfe\r\0a\0")
    )
    assert parts() == [b"\r\0a\0\xff\xfe"]


def test_a_pipe_in_a_folder_is_refused_at_once_and_a_redirected_file_is_read():
    os.mkdir("in")
    os.mkfifo("in/pipe")
    with pytest.raises(InputError, match="pipe: this is a pipe"):
        run_here("blast_block", "in", num_partitions=2)
    words = ["run", "blast_block", "/dev/stdin", "out", "--num-partitions", "1", "--direct"]
    with write("in.fa", ">a\nM\n").open() as file:
        subprocess.run([PAPAR, *words], stdin=file, check=True)
    assert parts() == [b">a\nM\n"]
