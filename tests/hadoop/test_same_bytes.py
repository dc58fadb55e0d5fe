"""Hadoop gives what MPI gives, and what a plain interpreter does."""

import gzip
import os
import random
import struct
from pathlib import Path

import pytest

import random_workflows
import samples
from hadoop.running import applications, engine, on_hadoop, same_as_mpi
from papar_flows import InputError
from support import operator, parts, plugin, problems, run_here, workflow, write

pytestmark = pytest.mark.hadoop
SEEDS = range(*map(int, os.environ.get("HADOOP_SEEDS", "0-6").split("-")))
BY_NUMBER = operator("s", "Sort", key="k")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_workflow(seed):
    expected = random_workflows.make(seed)
    split_size, reducers = ("16K", 2 + seed % 2) if seed % 4 else ("1M", 1)
    same_as_mpi("flow.xml", "in.txt", engine=engine(split_size=split_size), ranks=reducers)
    assert (parts(), problems()) == (expected, [])


def test_the_papers_workflow_on_its_binary_index(data):
    draw = random.Random(1)
    write("in.idx", bytes(32) + struct.pack("<4000i", *(draw.randrange(99) for _ in range(4000))))
    flow = data / "paper/figure8.xml"
    made = same_as_mpi(flow, "in.idx", engine=engine(split_size=9001), num_partitions=4)
    assert [each["purpose"] for each in applications(made)] == ["survey", "sort", "distribute"]
    assert (
        applications(made)[1]["counters"]["REDUCE_INPUT_RECORDS"] == 2 * 3
    )  # as num_reducers says


@pytest.mark.parametrize("separator", ["\t", ","], ids=["edge list", "csv"])
def test_the_papers_hybrid_cut(separator, data):
    lines = [separator.encode().join(edge) + b"\r\n" for edge in samples.edges(1, 3000)]
    top = b"vertex_a,vertex_b\r\n" if separator == "," else b"# Nodes: 150\r\n"
    write("in/a", top + b"".join(lines[:2000]))
    write("in/b.gz", gzip.compress(top + b"".join(lines[2000:]).rstrip()))
    options = {
        "num_partitions": 3,
        "threshold": 30,
        "input_format": "csv" if "," in separator else None,
    }
    made = same_as_mpi(
        data / "paper/figure10.xml", "in", engine=engine(split_size="48K"), ranks=2, **options
    )
    assert made["replication_factor"] > 1


def test_a_balanced_placement_written_as_blast_shards():
    write("in.fa", samples.fasta(1, 300))
    options = {"num_partitions": 3, "output_format": "blastdb", "ranks": 2}
    same_as_mpi("blast_balanced", "in.fa", engine=engine(split_size="32K"), **options)


def test_a_column_that_changes_its_type_late_and_an_output_that_needs_all_records():
    rows = "".join(f'{n % 97},"a\n{n}"\n' for n in range(3000))
    write("in.csv", f'k,v\n{rows}0.5,"\\\t"\n')
    flow = workflow(
        operator("s", "Sort", target="t", key="k"),
        operator("d", "Distribute", "t", shape="pack", policy="hash", key="k"),
    )
    options = {"output_format": "rows", "compress": "gzip", "ranks": 2}
    same_as_mpi(flow, "in.csv", engine=engine(split_size="32K"), **options)
    run_here(flow, "in.csv", "table", output_format="parquet")
    same_as_mpi(workflow(BY_NUMBER), "table", engine=engine())


def test_a_table_whose_records_cannot_be_found_from_within():
    inner = "".join(f"{n},x\n" for n in range(4000))
    write("in.csv", "k,v\n" + "3,a\n" * 99 + f'1,"{inner}"\n0,c\n')
    made = same_as_mpi(workflow(BY_NUMBER, format="csv"), "in.csv", engine=engine(split_size="16K"))
    assert [each["purpose"] for each in applications(made)][:3] == ["survey", "survey", "sort"]


def test_whole_keys_of_json_lines_in_hives_folders():
    for day in (1, 2):
        lines = (f'{{"user": {{"id": {n * n % 89}}}, "w": {n % 5}}}\n' for n in range(2000))
        write(f"in/day={day}/a.jsonl", "".join(lines))
    flow = workflow(operator("d", "Distribute", policy="keys", key="user.id, day", weight="w"))
    same_as_mpi(flow, "in", engine=engine(split_size="16K"), ranks=2)


def test_an_error_names_its_line_and_leaves_nothing():
    write("in.fa", samples.fasta(1, 200) + b">a\nMK\x01V\n" + samples.fasta(2, 200) + b">b\n\x02\n")
    with pytest.raises(InputError) as by_mpi:
        run_here("blast_block", "in.fa", num_partitions=2)
    with pytest.raises(InputError) as by_hadoop:
        on_hadoop("blast_block", "in.fa", engine=engine(split_size="32K"), num_partitions=2)
    assert str(by_hadoop.value) == str(by_mpi.value)
    assert sorted(os.listdir()) == ["hadoop-conf", "in.fa"]


def test_a_strangers_policy_and_add_on_that_use_the_engine():
    backwards = """
    key: str
    def place(self, engine, inputs, partitions):
        data = engine.sort(inputs[0], [SortKey(self.key, descending=True)])
        engine.record(placed=engine.prefix_sum(len(data))[1])
        return [((batch, batch[self.key] % partitions) for batch in data.drain())]
    """
    share = """
    attr: str
    type = "integer"
    def reads(self):
        return (START, SIZE)
    def apply(self, engine, data):
        total = engine.prefix_sum(len(data))[1]
        for batch in data.drain():
            payload = engine.payload(batch)
            yield batch.add(self.attr, (payload.data[payload.starts + 4] * batch[SIZE]) % total)
    """
    plugins = [
        plugin("policy", "Policy", backwards, '<param name="key" type="KeyId"/>', "policy"),
        plugin("addon", "AddOn", share, '<param name="attr" type="String"/>', "addon"),
    ]
    addon = '<addon operator="mine" attr="x"/>'
    flow = workflow(operator("d", "Distribute", policy="mine", key="x", more=addon))
    write("in.fa", samples.fasta(1, 300))
    made = same_as_mpi(flow, "in.fa", engine=engine(split_size="32K"), ranks=2, plugins=plugins)
    assert made["stages"][0]["placed"] == 300
    assert Path("out/part-00001.fasta").stat().st_size
