import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import papar_flows
import samples
from papar_flows import ConfigError, InputError
from sharding import cases
from sharding.cases import files, shard
from support import PAPAR, operator, papar, parts, plugin, problems, run_here, workflow, write
from variants import slow

LINES = "".join(f'{{"k": {i % 7}, "v": "{"x" * (i * i % 90)}"}}\n' for i in range(400))


def test_the_shown_workflow_makes_the_same_shards_and_every_command_takes_them():
    choices = ["--by", "k", "--sort", "v:desc", "--num-partitions", 3]
    papar("shard", write("in.jsonl", LINES), "out", *choices, "--direct")
    assert sorted(os.listdir("out")) == [
        "_manifest.json",
        *(f"part-0000{n}.jsonl" for n in range(3)),
    ]
    flow = write("flow.xml", papar("shard", *choices, "--show-workflow").stdout)
    run_here(flow, "in.jsonl", "again")
    assert parts("again") == parts()
    assert papar("verify", "out").stdout == "out: whole; 3 files, 400 records\n"
    assert "part-00002" in Path(papar("report", "out").stdout.strip()).read_text()
    assert json.loads(papar("inspect", "out", "--json").stdout)["output"]["records"] == 400
    said = papar("shard", "in.jsonl", "out", *choices, "--direct", "--skip-unchanged").stderr
    assert "nothing has changed" in said
    run_here(flow, "out", "out", force=True)
    assert ("_manifest.json" in os.listdir("out"), parts()) == (False, parts("again"))


@pytest.mark.parametrize("size", [1024, 5000, 1 << 20])
def test_a_size_cuts_lines_where_split_does(need, size):
    subprocess.run([need("split"), "-C", str(size), write("in.jsonl", LINES), "piece-"], check=True)
    shard("in.jsonl", size=size)
    assert parts() == [path.read_bytes() for path in sorted(Path().glob("piece-*"))]


@pytest.mark.parametrize("output", ["csv", "jsonl", "rows"])
def test_converted_text_keeps_to_the_size_too(output):
    made = shard(write("in.jsonl", LINES), size=2000, output_format=output, compress="gzip")
    sizes = [len(gzip.decompress(part)) for part in parts()]
    assert (made["records"], max(sizes) <= 2000, min(sizes[:-1]) > 1700) == (400, True, True)


@pytest.mark.parametrize("seed", [0, *slow(1, 2, 3, 4, 5)])
def test_parquet_comes_near_the_size_however_its_rows_compress(seed):
    draw = np.random.default_rng(seed)
    spans = [(draw.integers(5000, 150_000), draw.choice([1, 9, 3000, 1 << 60])) for _ in range(6)]
    notes = np.concatenate([draw.integers(kinds, size=count) for count, kinds in spans])
    pq.write_table(
        pa.table({"note": pa.array(notes).cast("string"), "k": notes % 1000}), "in.parquet"
    )
    for share in (5, 23):
        size = os.path.getsize("in.parquet") // share
        sizes = [file.stat().st_size for file in files(shard("in.parquet", size=size))]
        assert max(sizes) <= size
        assert min(sizes[:-1]) >= 0.9 * size
        assert pq.read_table("out") == pq.read_table("in.parquet")
    size = os.path.getsize("in.parquet") // 2
    sizes = [file.stat().st_size for file in files(shard("in.parquet", size=size, by="k"))]
    assert (max(sizes) <= size, len(sizes) < 2 + sum(sizes) / 0.9 / size) == (True, True)


def test_a_key_that_only_just_fits_parquets_size_is_not_refused():
    notes = np.random.default_rng(0).integers(1 << 60, size=30_000)
    table = pa.table({"k": [0] * 10_000 + [*range(1, 20_001)], "note": notes})
    (alone,) = files(shard(table[:10_000], rows=10_000))
    size = alone.stat().st_size + 300
    assert max(file.stat().st_size for file in files(shard(table, by="k", size=size))) <= size
    with pytest.raises(InputError, match=r"the key k=0 .* alone is over the limit"):
        shard(table, by="k", size=size - 2000)


def test_fasta_by_size_and_by_residues():
    fasta = samples.fasta(1, 300)
    shard(write("in.fa", fasta), size="10K")
    assert b"".join(parts()) == fasta
    assert all(len(part) <= 10 << 10 and part.startswith(b">") for part in parts())
    made = shard("in.fa", num_partitions=4, weight="seq_size")
    assert (made["records"], made["imbalance"] < 1.002) == (300, True)
    with pytest.raises(ConfigError, match="blastdb cannot be written in Hive's folders"):
        shard("in.fa", hive="seq_size", output_format="blastdb")
    with pytest.raises(ConfigError, match="and lose the rest of each record of fasta"):
        shard("in.fa", rows=9, output_format="csv")


def test_many_skewed_keys_are_even_and_a_heavy_one_is_named():
    keys = np.random.default_rng(0).zipf(1.1, 400_000)
    heaviest = np.count_nonzero(keys == 1)
    pq.write_table(pa.table({"k": keys}), "in.parquet")
    made = shard("in.parquet", by="k", num_partitions=7)
    assert (made["imbalance"] < 1.0001, made["warnings"]) == (True, [])
    assert sum(len(pq.read_table(file)["k"].unique()) for file in files(made)) == len(set(keys))
    made = shard("in.parquet", by="k", num_partitions=16)
    assert max(each["records"] for each in made["partitions"]) == heaviest
    share = f"{heaviest / len(keys):.1%}"
    assert made["warnings"] == [
        f"the key k=1 ({share} of all) alone is heavier than an even partition (6.2%)"
    ]


def test_as_many_equal_keys_as_shards_get_one_each():
    table = pa.table({"k": [f"key {i}" for i in range(3000)] * 2})
    assert {len(each) for each in papar_flows.shard(table, by="k", num_partitions=3000)} == {2}


@pytest.mark.parametrize("count", [50_000, 100_000])
def test_no_key_is_blamed_for_another_in_its_bundle(count):
    shards = papar_flows.shard(pa.table({"k": range(count)}), by="k", rows=1)
    assert (len(shards), max(map(len, shards))) == (count, 1)


def test_whole_keys_under_a_limit_take_as_few_shards_as_they_can():
    table = pa.table({"k": [*range(30)] * 30})
    assert [len(each) for each in papar_flows.shard(table, by="k", rows=100)] == [90] * 10


def test_folders_are_escaped_as_hive_does_and_read_back_in_their_types():
    words = ["a/b", "x=1%", "é ü", "007", None, "[*]?\t"]
    table = pa.table({"s": words, "n": pa.array([1, 1, None, 1, -2, 1], "int8"), "v": range(6)})
    pq.write_table(table, "in.parquet")
    made = shard("in.parquet", hive="s,n")
    assert {str(file.parent) for file in files(made, "")} == {
        "s=a%2Fb/n=1",
        "s=x%3D1%25/n=1",
        "s=é ü/n=__HIVE_DEFAULT_PARTITION__",
        "s=007/n=1",
        "s=__HIVE_DEFAULT_PARTITION__/n=-2",
        "s=%5B%2A%5D%3F%09/n=1",
    }
    assert (made["format_version"], pq.read_schema(files(made)[0]).names) == (2, ["v"])
    shard("out", "flat", num_partitions=1, sort="v")
    assert pq.read_table("flat").select(table.column_names) == table


def test_folders_that_may_mislead_bring_a_warning_or_an_error():
    made = shard(write("in.csv", "ver,zip\n3.10,007\n3.1,\n"), hive="ver,zip")
    for cause in ("keeps such keys apart", "has leading zeros", "has the folder of nulls"):
        assert sum(cause in warning for warning in made["warnings"]) == 1, cause
    with pytest.raises(InputError, match="but readers need a folder's name in UTF-8"):
        shard(write("in.csv", "k,v\né,1\n".encode("latin-1")), hive="k")


def test_a_repeated_option_adds_keys():
    words = ["shard", "--show-workflow", "--rows", 9]
    assert papar(*words, "--by", "a", "--by", "b").stdout == papar(*words, "--by", "a,b").stdout


def test_an_output_with_folders_is_replaced_whole_and_only_if_it_is_all_ours():
    shard(write("in.jsonl", LINES), hive="k", rows=20)
    shard(write("few.jsonl", '{"k": 1}\n'), hive="k")
    assert (sorted(os.listdir("out")), problems()) == (["_manifest.json", "k=1"], [])
    write("out/k=1/part-mine", "x")
    assert problems() == ["out/k=1/part-mine: the manifest does not list it"]
    with pytest.raises(ConfigError, match="k=1/part-mine: this is not part of the earlier output"):
        shard("in.jsonl", hive="k")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({}, "say how many shards"),
        ({"rows": 5, "size": "1M"}, "--size and --rows each say how many shards"),
        ({"rows": 0}, "--rows is 0, but must be a whole number from 1"),
        ({"num_partitions": 2.5}, "--num-partitions is 2.5, but"),
        ({"size": "big"}, '--size is "big"'),
        ({"rows": 5, "weight": "k"}, "--weight evens out a given number"),
        ({"hive": "k", "by": "v"}, "--by beside --hive .* needs --num-partitions"),
        ({"rows": 5, "by": "k,"}, "--by has an empty name"),
        (
            {"rows": 5, "by": "kk"},
            '^--by: there is no field "kk"; did you mean "k".*jsonl:types=KEY',
        ),
        ({"rows": 5, "sort": "$k"}, r'^--sort: there is no field "\$k"'),
        ({"num_partitions": 2, "weight": "v"}, '^--weight: the field "v" is not a number'),
        ({"hive": "k,k"}, "^--hive: a field can make only one level"),
        ({"hive": "k,v", "output_format": "parquet"}, "no field is left to write"),
        (
            {"rows": 50, "by": "k"},
            r"the key k=0 \(14.5% of all, and 6 more\) alone is over the limit",
        ),
        ({"size": 1024, "engine": "hadoop"}, "the operator Shard cannot run on Hadoop"),
        ({"row": 5}, 'shard has no keyword "row"; did you mean "rows"'),
    ],
)
def test_what_has_no_meaning_is_refused(choices, message):
    with pytest.raises((ConfigError, InputError), match=message):
        papar_flows.shard(write("in.jsonl", LINES), "out", **{"engine": "in_process", **choices})
    assert os.listdir() == ["in.jsonl"]


@pytest.mark.parametrize(
    ("row", "choices", "message"),
    [
        (
            "b" * 1100 + ",1",
            {"size": 1024},
            "in.csv:3: one record alone makes a partition of 1,107 bytes",
        ),
        (
            "b" * 9000 + ",1",
            {"size": 1024, "output_format": "parquet"},
            "in.csv:3: one record alone",
        ),
        (
            "b,-1",
            {"num_partitions": 2, "by": "k", "weight": "w"},
            'in.csv:3: the weight "w" is -1,',
        ),
        (
            "b,",
            {"num_partitions": 2, "sort": "k", "weight": "w"},
            'in.csv:3: the weight "w" is empty',
        ),
        ("b" * 300 + ",1", {"hive": "k"}, "has a name of over 255 bytes"),
    ],
)
def test_a_row_that_cannot_be_placed_is_named(row, choices, message):
    with pytest.raises(InputError, match=message):
        shard(write("in.csv", f"k,w\na,1\n{row}\n"), **choices)


def test_a_first_file_without_rows_leaves_the_types_to_the_next():
    shard([write("a.csv", "k,v\n"), write("b.csv", "k,v\nx,10\ny,9\n")], sort="v", rows=2)
    assert parts() == [b"k,v\ny,9\nx,10\n"]


def test_what_an_input_leaves_out_brings_a_warning():
    shard(write("in.csv", "k,v\n1,a\n2,b\n"), "lake", hive="k", output_format="parquet")
    assert not shard("lake", rows=9)["warnings"]
    shutil.copy("lake/k=1/part-00000.parquet", "lake/k=1/theirs.parquet")
    (warning,) = shard("lake", rows=9)["warnings"]
    assert warning.startswith("lake/k=1/theirs.parquet: this is not in the manifest")
    assert shard(re.search("glob (.*) reads", warning)[1], rows=9)["records"] == 3
    (warning,) = shard("lake/k=2/*.parquet", rows=9)["warnings"]
    assert warning.startswith('"k" is no field')
    assert [*shard("lake/[k]=2/*.parquet", rows=9)["fields"]] == ["v", "k"]


def test_mixed_formats_and_standard_output_are_refused_and_a_pipe_is_inspected_as_it_is_read():
    with pytest.raises(InputError, match=r"b\.jsonl: this is JSON Lines, but a\.csv is CSV"):
        shard([write("a.csv", "k\n1\n"), write("b.jsonl", LINES)], rows=9)
    assert run_here("word_count", ["a.csv", "b.jsonl"], "words")["records"]
    with pytest.raises(ConfigError, match="cannot go to standard output"):
        shard("a.csv", "-", rows=9)
    seen = papar("inspect", "-", "--json", input="id,age,name\n1,10,ann\n2,20,bo\n").stdout
    assert json.loads(seen)["format"] == "csv"


def test_a_layout_is_no_parameter_of_the_command_line():
    with pytest.raises(ConfigError, match="layout comes from an InputData file"):
        shard(write("in.csv", "k\n1\n"), rows=1, input_format="csv:layout=x")


def test_a_table_that_cannot_be_read_is_not_cut_as_plain_text():
    with pytest.raises(InputError, match=r"1: .* is not one JSON object"):
        shard(write("in.json", '[\n{"k": 1},\n{"k": 2}\n]\n'), rows=2)


def test_no_rows_are_no_error_here_but_still_one_for_a_run():
    shard(write("in.csv", "k,v\n"), by="k", num_partitions=2)
    assert parts() == [b"k,v\n"] * 2
    shard("in.csv", weight="v", num_partitions=3)
    assert parts() == [b"k,v\n"] * 3
    shard(write("in.jsonl", ""), size="1M")
    assert parts() == [b""]
    shard("in.jsonl", by="user.id", sort="at", weight="w", num_partitions=2)
    assert parts() == [b""] * 2
    with pytest.raises(InputError, match="there are no records"):
        run_here(workflow(operator("s", "Sort", key="k")), "in.csv", "none")


def test_a_plugins_own_policy_of_a_bundled_name_still_wins():
    folder = plugin("policy", "Policy", "def assign(self, entries): return entries.index * 0")
    write("plugin/mine.xml", Path("plugin/mine.xml").read_text().replace('"mine"', '"keys"'))
    flow = workflow(operator("d", "Distribute", policy="keys"))
    run_here(flow, write("in.jsonl", LINES), plugins=folder)
    assert parts() == [LINES.encode(), b""]
    assert shard("in.jsonl", by="k", num_partitions=7, plugins=folder)["imbalance"] < 1.1


@pytest.mark.slow
def test_ten_thousand_folders_with_few_descriptors():
    pq.write_table(pa.table({"k": [*range(10_000)] * 2, "v": range(20_000)}), "in.parquet")
    limited = ["bash", "-c", 'ulimit -n 256 && exec "$@"', "-"]
    words = ["shard", "in.parquet", "out", "--hive", "k", "--direct", "--ranks", "2"]
    subprocess.run([*limited, PAPAR, *words], check=True)
    assert pq.read_table("out/k=9999")["v"].to_pylist() == [9999, 19_999]
    assert len(os.listdir("out")) == 10_001


@pytest.mark.slow
def test_folders_on_s3_are_written_replaced_and_read(s3):
    cases.save(table := cases.table(1, 300), "in.parquet")
    for keys in ("day,w", "day", "day"):
        made = shard("in.parquet", s3 / "out", hive=keys)
    assert s3.keys() == ["out/_manifest.json", *map(str, files(made))]
    assert (problems(s3 / "out"), s3.server.unfinished_uploads()) == ([], [])
    for source in ("out", "out/*/*.parquet"):
        shard(s3 / source, "flat", num_partitions=1, sort="id")
        assert pq.read_table("flat").drop("x") == table.drop("x")


@pytest.mark.slow
@pytest.mark.xdist_group("server")
def test_it_is_a_flow_run_with_a_task_for_each_job(ui):
    words = [
        "shard",
        write("days.jsonl", LINES),
        write("more.jsonl", LINES),
        "by-day",
        "--hive",
        "k",
    ]
    papar(*words, "--sort", "v", env=ui[1])
    run = ui[0].flow_run("days.jsonl to by-day")
    assert (run["state_type"], problems("by-day")) == ("COMPLETED", [])
