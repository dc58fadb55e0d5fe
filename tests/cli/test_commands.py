import ast
import gzip
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

import reference
import samples
from support import PAPAR, manifest, mpi, papar, parts, write

FASTA = samples.fasta(1, 9000)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("blast_partition gone.fa out --num-partitions 2", "gone.fa: No such file"),
        ("blast_partition cut.gz out --num-partitions 2", "gzip data is truncated"),
        ("blast_partition late.fa out --num-partitions 2 --ranks 3", '"!" is not a residue'),
        ("blast_partition in.fa out --num-partitions 0", "(from --num-partitions) is 0"),
        ("blast_partition in.fa out --num-partitions x", '--num-partitions: "x" is not an integer'),
        ("blast_partition in.fa out", "(--num-partitions) is missing"),
        ("blast_partition in.fa in.fa out --num-partitions 2", "one path too many"),
        ("blast_partition in.fa . --num-partitions 2", "the current folder cannot be replaced"),
        ("blast_partition in.fa in.fa/out --num-partitions 2", "a file is in the way"),
        ("blast_partition in.fa out --num-partitions 2 --memory lots", '--memory is "lots"'),
        ("blast_partition in.fa out --num-partitions 2 --launcher nope", 'no program "nope"'),
        ("blast_partiton in.fa out", 'did you mean "blast_partition"'),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(words, message):
    write("in.fa", FASTA)
    write("late.fa", FASTA + b"!\n")
    write("cut.gz", gzip.compress(FASTA, 1)[:-50])
    (line,) = papar("run", *words.split(), "--direct", status=2).stderr.splitlines()
    assert message in line
    assert sorted(os.listdir()) == ["cut.gz", "in.fa", "late.fa"]


def test_options_go_anywhere_and_json_is_alone_on_standard_output():
    write("my données.fa", FASTA)
    words = [
        "--ranks",
        2,
        "blast_block",
        "--output-path",
        "a b/out",
        "my données.fa",
        "--num-partitions=3",
    ]
    done = papar("run", *words, "--json", "--work-dir", "scratch", env={"PAPAR_DIRECT": "1"})
    assert json.loads(done.stdout) == manifest("a b/out")
    assert "9,000 records in 3 partitions" in done.stderr
    assert os.listdir("scratch") == []


def test_dry_run_prints_the_plan_and_writes_nothing():
    plan = papar(
        "run", "blast_partition", write("in.fa", FASTA), "out", "--num-partitions", 4, "--dry-run"
    )
    assert "Distribute(policy=Cyclic(), num_partitions=4)" in plan.stdout
    assert os.listdir() == ["in.fa"]


def test_help_list_and_check_come_from_the_xml():
    assert "--threshold INTEGER" in papar("run", "hybrid_cut", "--help").stdout
    assert "WORKFLOW" in papar("run", "--help").stdout
    assert {"blast_balanced", "Distribute", "graphVertexCut", "fasta"} < set(
        papar("list").stdout.split()
    )
    assert "key or keyId" in papar("list", "sort").stdout
    assert papar("check", "hybrid_cut").stdout.endswith("is valid, with 3 operators\n")


def test_the_demo_makes_its_own_input_and_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    words = [PAPAR, "demo", "--sequences", "3000", "--direct"]
    subprocess.run(words, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
    assert "━".encode() in os.read(ours, 1 << 16)
    source = Path("papar-demo/made-up-3000.fasta").read_bytes()
    assert parts("papar-demo/parts") == reference.blast("blast_partition", source, 16)


def test_a_generated_program_takes_the_workflows_arguments_and_keeps_text_as_text():
    from papar_flows.planning.registry import Registry

    text = Registry().workflow("hybrid_cut").path.read_text()
    hostile = "&quot;&quot;&quot;'); import os #%s\\&#10;"
    write("cut.xml", text.replace("The paper's", hostile).replace("How many", hostile))
    papar("generate", "cut.xml", "-o", "cut.py")
    imports = [
        n for n in ast.walk(ast.parse(Path("cut.py").read_text())) if isinstance(n, ast.Import)
    ]
    assert not imports
    edges = samples.edges(1, 500)
    write("in", b"".join(b"%s %s\n" % edge for edge in edges))
    done = mpi(
        3, "-X", "importtime", "cut.py", "in", "out", "--num-partitions", 4, "--threshold", 9
    )
    assert parts() == [
        b"".join(b"%s %s\n" % e for e in p) for p in reference.cut("hybrid_cut", edges, 4, 9)
    ]
    assert "prefect" not in done.stderr
    assert "lxml" not in done.stderr
    failed = mpi(2, "cut.py", "gone", "other", "--num-partitions", 4, status=2)
    # Open MPI's launcher adds a notice of its own.
    assert failed.stderr.partition("-----")[0] == "cut.py: gone: No such file or directory\n"
