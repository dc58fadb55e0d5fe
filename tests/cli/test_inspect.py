import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import blastplus
import papar_blast
import samples
from support import operator, papar, parts, run_here, workflow, write

STOCK = 'Stock in May\nitem;kg;code\nnail;1,5;007\n"a\x1bb";NA;12\n'


def inspect(*words):
    return json.loads(papar("inspect", *words, "--json").stdout)


def test_a_table_is_shown_with_the_option_that_reads_it_alike():
    write("in.csv.gz", gzip.compress(STOCK.encode("utf-16")))
    facts = inspect("in.csv.gz")
    assert (facts["format"], facts["compression"], facts["encoding"]) == ("csv", "gzip", "utf-16")
    assert facts["fields"] == {"item": "string", "kg": "float", "code": "string"}
    assert [[*row.values()] for row in facts["records"]] == [
        ["nail", 1.5, "007"],
        ["a\x1bb", None, "12"],
    ]
    flow = workflow(operator("s", "Sort", key="kg"))
    assert run_here(flow, "in.csv.gz", "guessed")["input_dialect"] == facts["dialect"]
    run_here(flow, "in.csv.gz", input_format=facts["input_format"])
    assert parts() == parts("guessed")


@pytest.mark.slow
def test_the_text_has_the_guesses_and_no_control_characters():
    assert papar("inspect", write("in.csv", STOCK)).stdout.splitlines() == [
        "in.csv: csv, 1 file, 51 B",
        "",
        "Read as with this option, in which any parameter may be changed:",
        "  --input-format csv:separator=semicolon,header=true,quote=double,comment=none,skip=1,"
        "decimal=comma,trailing=false",
        "Add types=NAME:TYPE for another type: string, integer, unsigned or float.",
        "",
        "item    kg     code",
        "string  float  string",
        "nail    1.5    007",
        "a\\x1bb         12",
    ]


@pytest.mark.slow
def test_only_the_beginning_is_read():
    content = b"1 2\n" * 2_000_000 + b"no edge at all\n"
    for source in (write("in", content), write("cut.gz", gzip.compress(content, 1)[:-9])):
        assert inspect(source, "--records", 2)["records"] == [{"vertex_a": 1, "vertex_b": 2}] * 2


@pytest.mark.slow
def test_a_workflow_has_its_own_format_and_a_fault_is_shown_after_the_guesses():
    write("in.csv", "src,dst\na,b\n#c,d\n")
    assert [*inspect("in.csv")["fields"]] == ["src", "dst"]
    facts = inspect("in.csv", "--workflow", "pagerank")
    assert facts["records"] == [{"vertex_a": "a", "vertex_b": "b"}]
    assert "comment=none" in facts["warnings"][0]
    done = papar("inspect", write("bad.csv", "k,v\n1,a\n2,b\n3\n"), status=2)
    assert "separator=comma" in done.stdout and done.stderr.startswith("papar: bad.csv:4: ")
    assert (
        papar("inspect", "nothing", status=2).stderr
        == "papar: nothing: No such file or directory\n"
    )


@pytest.mark.slow
def test_parquet_a_database_an_output_and_a_store(blast):
    pq.write_table(pa.table({"k": [1, None], "list": [[1.5], []]}), "table")
    assert inspect("table")["records"] == [{"k": 1, "list": "[1.5]"}, {"k": None, "list": "[]"}]
    proteins = b">a\nMKVLW\n>b\nMEEW\n"
    blastplus.make(proteins, "db")
    run_here("blast_block", "db", num_partitions=2)
    papar_blast.refresh(write("in.fa", samples.fasta(1, 9)), "store", 3, direct=True)
    database, output, store = map(inspect, ("db", "out", "store"))
    assert [record["seq_size"] for record in database["records"]] == [5, 4]
    assert database["database"] == {"version": 5, "volumes": 1, "sequences": 2, "residues": 9}
    assert database["input_format"] == "blastdb:dbtype=prot"
    assert database["format"] == output["format"] == store["format"] == "blastdb"
    assert (output["output"]["partitions"], output["output"]["records"]) == (2, 2)
    assert (store["store"]["generation"], store["store"]["partitions"]) == (1, 3)


def test_a_wide_table_has_all_its_types_and_the_first_values():
    names = [f"c{i}" for i in range(250)]
    write("in.csv", f"{','.join(names)}\n{','.join(map(str, range(7, 257)))}\n")
    facts = inspect("in.csv")
    assert facts["fields"] == dict.fromkeys(names, "integer")
    assert facts["records"] == [dict(zip(names[:200], range(7, 207), strict=True))]
