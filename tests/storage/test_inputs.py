"""Nested folders and Hive's, several inputs, and streams."""

import datetime
import gzip
import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import papar_flows
import samples
from papar_blast import refresh
from papar_flows import ConfigError, InputError
from sharding import cases
from sharding.cases import shard
from support import PAPAR, manifest, operator, papar, parts, run_here, workflow, write


def sort(source, key="k", **options):
    return run_here(workflow(operator("s", "Sort", key=key)), source, force=True, **options)


def test_a_lake_that_arrow_wrote_has_its_partition_columns():
    table = pa.table(
        {
            "k": [3, 1, 2],
            "year": [2025, None, -1],
            "day": [datetime.date(2026, 1, day) for day in (1, 2, 3)],
            "code": ["007", "a/b=é", None],
        }
    )
    ds.write_dataset(
        table,
        "lake",
        format="parquet",
        partitioning=table.column_names[1:],
        partitioning_flavor="hive",
    )
    for litter in (
        "_SUCCESS",
        "year=-1/.x.crc",
        "year=-1/x.crc",
        "_temporary/0/x",
        "year=1_$folder$",
    ):
        write(f"lake/{litter}", "x")
    for source in (
        "lake",
        "lake/*",
        "lake/year=*/*/*/*.parquet",
        sorted(Path("lake").glob("year=*[-5_]*/")),
    ):
        sort(source, "day")
        assert pq.read_table("out/part-00000.parquet") == table, source
    assert sort("lake/year=2025")["fields"] == {"k": "integer", "day": "other", "code": "string"}
    shown = json.loads(papar("inspect", "lake", "--json").stdout)
    assert shown["records"] == [{"k": 2, "year": -1, "day": "2026-01-03", "code": None}]


@pytest.mark.parametrize(
    ("suffix", "stored", "expected"),
    [
        ("csv", "k,v\r\n{},1.50\r\n", 'k,v,c\r\n1,1.50,"b,"\r\n2,1.50,a\r\n3,1.50,\r\n'),
        (
            "jsonl",
            '{{ "k": {} }}\n',
            '{ "k": 1,"c":"b," }\n{ "k": 2,"c":"a" }\n{ "k": 3,"c":null }\n',
        ),
    ],
)
def test_text_keeps_its_bytes_and_gains_the_folders_columns(suffix, stored, expected):
    for folder, key in (("c=a", 2), ("c=b%2C/deeper", 1), ("", 3)):
        write(f"in/{folder}/x.{suffix}", stored.format(key))
    sort("in")
    assert parts() == [expected.encode()]
    shard("in", hive="c")
    assert Path(f"out/c=a/part-00001.{suffix}").read_bytes() == stored.format(2).encode()


def test_a_column_that_the_files_have_is_theirs_and_fasta_says_what_it_drops():
    sort(write("in/k=9/x.csv", "k\n1\n").parent.parent)
    assert parts() == [b"k\n1\n"]
    made = sort(write("seqs/species=cat/x.fa", ">a\nM\n").parent.parent, "species")
    assert (parts(), made["warnings"]) == (
        [b">a\nM\n"],
        ['fasta has no place for the folders\' field "species"'],
    )


def test_only_files_are_litter_and_an_output_is_one_of_a_lakes_folders_unless_it_is_its_result():
    for name in ("f=a.crc/1.csv", "_id=1/1.csv", "_backup=1.csv"):
        write(f"lake/{name}", "k\n1\n")
    shard(write("raw/lake/new.csv", "k\n2\n").parent, "lake/f=new", rows=9)
    assert shard("lake/**/*.csv", "lake/f=again", rows=9)["records"] == 3
    made = shard("lake", rows=9)
    assert (made["records"], made["warnings"]) == (
        3,
        ["lake/f=again: this is an earlier output, so it is not read as part of lake"],
    )


@pytest.mark.parametrize("format", cases.FORMATS)
def test_a_folders_value_is_not_lost_to_another_files_column(format):
    cases.save(pa.table({"k": [1], "day": [1]}), f"in/day=1/a.{format}")
    cases.save(pa.table({"k": [2]}), f"in/day=2/a.{format}")
    with pytest.raises(InputError, match=r'day=2/a.*: "day" is in its folder.s name alone'):
        sort("in")


def test_two_stars_stand_for_any_folders_and_a_shell_may_name_a_manifest():
    for number, name in enumerate(("a/b/x.csv", "a/x.csv", "x.csv")):
        write(f"in/{name}", f"k\n{number}\n")
    shard("in", "in/out", rows=9)
    for pattern in ("in/**/*.csv", "in/**", "in/**/*", "**/**/x.csv"):
        shard(pattern, rows=9)
        assert parts() == [b"k\n0\n1\n2\n"], pattern
    assert shard(sorted(Path("out").iterdir()), "again", rows=9)["records"] == 3


def test_what_would_be_misread_is_refused():
    write("delta/_delta_log/0.json", "{}")
    write("loop/a/x.csv", "k\n1\n")
    os.symlink("..", "loop/a/up")
    for source, message in {
        "delta": "delta: this is a table of Delta Lake",
        "loop": "loop/a/up: this links to a folder around it",
        "loop/**/*.csv": "loop/a/up: this links to a folder around it",
        ("loop/a/x.csv", "loop/*/x.csv"): "x.csv: this is named twice",
        ("loop/a/x.csv", "*.tsv"): r"\*.tsv: no file with data matches this",
    }.items():
        with pytest.raises(InputError, match=message):
            sort(source)


def test_several_inputs_are_read_in_the_order_given():
    names = [write(name, f">{name}\nM\n") for name in ("b.fa", "a/c.fa")]
    papar("run", "blast_block", names[0], "a", "out", "--num-partitions", 1, "--direct")
    assert (parts(), manifest()["arguments"]["input_path"]) == (
        [b">b.fa\nM\n>a/c.fa\nM\n"],
        ["b.fa", "a"],
    )
    assert json.loads(papar("inspect", *names, "--json").stdout)["files"] == 2
    with pytest.raises(ConfigError, match="a file is in the way"):
        papar_flows.shard(names[:1], names[1], rows=1)


def test_shards_as_a_database_are_an_input_but_only_one_at_a_time():
    for output in "ab":
        shard(write("in.fa", samples.fasta(1, 9)), output, rows=5, output_format="blastdb")
    assert shard("a", num_partitions=2, output_format="fasta")["records"] == 9
    with pytest.raises(InputError, match="b: this is a second database"):
        shard(["a", "b"], rows=5)


@pytest.mark.slow
def test_a_store_sees_a_change_in_a_nested_folder():
    write("in/2025/a.fa", samples.fasta(1, 9))
    assert refresh("in", "store", 2, output_format="fasta", direct=True)["records"] == 9
    write("in/2026/b.fa", ">new\nMKV\n")
    assert refresh("in", "store", direct=True)["added"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "gzip < in.csv | papar shard - out $options",
        "papar shard /dev/stdin out $options < in.csv",
        "cat in.csv | papar shard /dev/stdin out $options",
        "papar shard <(head -2 in.csv) <(sed 2d in.csv) out $options --work-dir work; rmdir work",
    ],
)
def test_streams_are_spooled_and_leave_nothing(command):
    write("in.csv", "k,v\n2,a\n1,b\n")
    script = f"papar() {{ '{PAPAR}' \"$@\"; }}; options='--sort k --rows 9 --direct'; {command}"
    subprocess.run(["bash", "-ec", script], check=True)
    assert (parts(), sorted(os.listdir())) == ([b"k,v\n1,b\n2,a\n"], ["in.csv", "out"])


def test_a_stream_has_its_name_in_messages_and_is_not_used_up_for_a_refused_output():
    words = ["shard", "-", "out", "--by", "k", "--rows", 9, "--direct"]
    said = papar(*words, input='{"k": 1}\n{"k": }\n', status=2).stderr
    assert (said.startswith("papar: standard input:2: this is not JSON"), os.listdir()) == (
        True,
        [],
    )
    assert json.loads(papar("inspect", "-", "--json", input=">a\nMK\n").stdout)["format"] == "fasta"
    write("out/mine", "x")
    with write("in.gz", gzip.compress(b"k\n1\n")).open() as file:
        assert "is not empty" in papar(*words, stdin=file, status=2).stderr
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
