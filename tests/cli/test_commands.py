import ast
import gzip
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

import reference
import samples
from support import PAPAR, ROOT, manifest, mpi, papar, parts, write
from variants import slow

FASTA = samples.fasta(1, 9000)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("blast_partition gone.fa out --num-partitions 2", "gone.fa: No such file or directory"),
        *slow(
            (
                "blast_partition cut.gz out --num-partitions 2",
                "cut.gz: after * unpacked bytes, the gzip data is truncated; fetch it again",
            ),
            (
                "blast_partition late.fa out --num-partitions 2 --ranks 3",
                f'late.fa:{len(FASTA.splitlines()) + 1}: "!" is not a residue',
            ),
            (
                "blast_partition in.fa out --num-partitions 0",
                "*/blast_partition.xml:17: numPartitions (from --num-partitions) is 0, but must be at least 1",
            ),
            (
                "blast_partition in.fa out --num-partitions x",
                '--num-partitions: "x" is not an integer',
            ),
            (
                "blast_partition in.fa out",
                "*/blast_partition.xml:6: the argument num_partitions (--num-partitions) is missing",
            ),
            (
                "blast_partition --input-path in.fa in.fa out --num-partitions 2",
                '"out" is one path too many',
            ),
            (
                "blast_partition in.fa . --num-partitions 2",
                "*: the current folder cannot be replaced whole; name a folder inside it",
            ),
            (
                "blast_partition in.fa in.fa/out --num-partitions 2",
                "*/in.fa/out: a file is in the way of the output, which is a folder",
            ),
            (
                "blast_partition in.fa out --num-partitions 2 --memory lots",
                '--memory is "lots"; give a size such as 512M or 16G',
            ),
            (
                "blast_partition in.fa out --num-partitions 2 --launcher nope",
                '--launcher: there is no program "nope"',
            ),
        ),
        (
            "blast_partiton in.fa out",
            'there is no workflow "blast_partiton"; did you mean "blast_partition"?',
        ),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(words, message):
    write("in.fa", FASTA)
    write("late.fa", FASTA + b"!\n")
    write("cut.gz", gzip.compress(FASTA, 1)[:-50])
    done = papar("run", *words.split(), "--direct", status=2)
    pattern = re.escape(f"papar: {message}\n").replace(r"\*", ".+")
    assert re.fullmatch(pattern, done.stderr), done.stderr
    assert done.stdout == ""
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
    assert parts("a b/out") == reference.blast("blast_block", FASTA, 3)
    assert "9,000 records in 3 partitions" in done.stderr
    assert os.listdir("scratch") == []


def test_dry_run_prints_the_plan_and_writes_nothing():
    plan = papar(
        "run", "blast_partition", write("in.fa", FASTA), "out", "--num-partitions", 4, "--dry-run"
    )
    assert plan.stdout.splitlines() == [
        "workflow blast_partition",
        f"read $input_path: fasta, 1 file, {len(FASTA) / 1e6:.2f} MB",
        "job sort on 1 rank: $input_path -> sorted",
        "  Sort(key=('seq_size',), ascending=(), flag=())",
        "job distr on 1 rank: sorted -> $output_path",
        "  Distribute(policy=Cyclic(), num_partitions=4)",
        "write out: fasta",
    ]
    assert os.listdir() == ["in.fa"]


def test_a_workflows_help_has_its_arguments_and_then_the_options_of_every_run():
    def options(*words):
        return " ".join(papar("run", *words, "--help").stdout.partition("Options:")[2].split())

    assert options("hybrid_cut") == (
        "--input-path PATH The edges: a file, a folder or an earlier output. [required] "
        "--output-path PATH The folder to publish. [required] "
        "--num-partitions INTEGER How many partitions. [required] "
        "--threshold INTEGER The least in-degree that is high. [default: 200] " + options()
    )


def test_list_shows_each_component_under_its_kind_and_one_with_its_parameters():
    sections = (section.partition(":\n") for section in papar("list").stdout.split("\n\n"))
    listed = {kind: set(re.findall(r"(?m)^  (\w+)  ", body)) for kind, _, body in sections}
    bundled = {path.stem for path in ROOT.glob("configs/**/workflows/*.xml")}
    assert {"blast_balanced"} < bundled < listed["Workflows"]
    assert {"Sort", "Group", "Split", "Distribute"} < listed["Operators"]
    assert {"cyclic", "block", "graphVertexCut", "hash"} < listed["Distribution policies"]
    assert {"fasta", "csv", "parquet"} < listed["Formats"]
    parameters = re.findall(r"(?sm)^  (\w.*?)  .*?\[(\w+);\s+(\w+)\]", papar("list", "sort").stdout)
    assert parameters == [
        ("key or keyId", "KeyIdList", "required"),
        ("ascending", "BooleanList", "optional"),
        ("flag", "IntegerList", "optional"),
    ]


def test_check_counts_the_operators_or_names_the_mistake():
    path, _, verdict = papar("check", "hybrid_cut").stdout.rpartition(": ")
    assert verdict == "hybrid_cut is valid, with 3 operators\n"
    write("cut.xml", Path(path).read_text().replace("$group.outputPath", "$sort.outputPath"))
    assert papar("check", "cut.xml", status=2).stderr == (
        'papar: cut.xml:16: "$sort.outputPath" names no operator; did you mean "$group.outputPath"?\n'
    )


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
