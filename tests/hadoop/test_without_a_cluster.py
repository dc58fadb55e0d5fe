"""What is refused while planning; and that a split may begin and end at any byte."""

import os
import random
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

import samples
from papar_flows.api.internal import locate
from papar_flows.engine_parts import SoloEngine
from papar_flows.orchestration.request import RunRequest
from papar_hadoop import chunks, inputs
from papar_hadoop.chunks import Chunk, Survey
from papar_hadoop.context import Stage, Task
from papar_mars.hadoop_split import Split
from support import input_data, operator, papar, plugin, workflow, write


def test_an_operator_that_cannot_run_is_named_before_anything_is_made():
    write("in.txt", "a b\n")
    said = papar(
        "run", "word_count", "in.txt", "out", "--direct", "--engine", "hadoop", status=2
    ).stderr
    assert said.startswith("papar: job word_count: the operator WordCount cannot run on Hadoop, ")
    assert said.endswith("or run `papar stream` under Hadoop Streaming\n")
    said = papar("generate", "word_count", "--engine", "hadoop", status=2).stderr
    assert "word_count.xml:" in said
    assert "the operator WordCount cannot run on Hadoop" in said
    folder = plugin("format_operator", "FormatOperator", "pass")
    flow = workflow(operator("s", "Sort", shape="mine", key="seq_size"))
    words = [
        "run",
        flow,
        write("in.fa", ">a\nM\n"),
        "out",
        "--plugin",
        folder,
        "--engine",
        "hadoop",
    ]
    assert "the format operator Mine cannot" in papar(*words, "--dry-run", status=2).stderr
    assert not [name for name in os.listdir() if "out" in name]


def test_a_missing_hadoop_is_named():
    words = [
        "run",
        "blast_block",
        write("in.fa", ">a\nM\n"),
        "out",
        "--num-partitions",
        1,
        "--direct",
    ]
    said = papar(
        *words, "--engine", "hadoop", env={"PATH": "/nowhere", "HADOOP_HOME": ""}, status=2
    ).stderr
    assert (
        said
        == "papar: --engine hadoop needs hadoop, which is neither in HADOOP_HOME nor on the PATH\n"
    )


def case(name, draw):
    """A format, what stands above the records, and those."""
    if name == "fasta":
        lengths = [draw.choice([1, 5, 90, 3000]) for _ in range(60)]
        text = samples.fasta(1, 60, lengths=lengths)
        return name, b"; a note\n", [b">" + record for record in text.split(b">")[1:]]
    if name == "graph_edge":
        return name, b"# a b\n" * 400, [b"%s %s\r\n" % edge for edge in samples.edges(1, 900)]
    if name == "csv":
        return (
            name,
            b"k,v\n",
            [b'%d,"%s"\n' % (n, b'a\n""' * draw.randrange(3)) for n in range(900)],
        )
    if name == "text":
        values = [("k", "long", ";"), ("v", "String", "\\n")]
        return str(input_data("t", "text", values)), b"", [b"%d;x\n" % n for n in range(900)]
    layout = input_data(
        "b", "binary", [("k", "long"), ("v", "integer")], "<start_position>5</start_position>"
    )
    return str(layout), b"above", [draw.randbytes(12) for _ in range(900)]


@pytest.mark.parametrize("name", ["fasta", "graph_edge", "csv", "text", "binary"])
def test_ranges_that_are_cut_anywhere_have_each_record_once(name, monkeypatch):
    """The margins are so small that most of the file reads as zeros, as a large one would."""
    monkeypatch.setattr(chunks, "MARGIN", 256)
    monkeypatch.setattr(inputs.mapping, "ANY_PAGE", 4096)
    format, top, records = case(name, draw := random.Random(name))
    content = write(
        "in", top + b"".join(records).removesuffix(b"\n" * (name != "binary"))
    ).read_bytes()
    arguments = {"input_path": "in", "output_path": "out", "input_format": format}
    plan = RunRequest.of(workflow(operator("d", "Distribute", policy="block")), arguments).plan()
    files = SimpleNamespace(read=lambda path, *range: [locate(path).read_range(*range)])
    columns, engine = plan.sources[0].columns, SoloEngine(1 << 14, Path())

    def task(head):
        stored = [inputs.StoredFile("in", len(content), 0, 0, head)]
        return Task(Stage(plan, plan.jobs[0], stored, 0, 0, "", list, None), files, engine, "", "")

    assert chunks.can_cut(plan.format)
    for _ in range(8):
        at, found = draw.randrange(len(content) - 9), []
        cuts = {
            0,
            *draw.sample(range(len(content)), 6),
            *range(at, at + 9),
            len(content) - 1,
            len(content),
        }
        for start, stop in pairwise(sorted(cuts)):
            part = Survey([0], frozenset(), columns)._survey(task(4096), 0, range(start, stop))
            assert part.error is None
            batches = (
                Chunk(0, part.splits, False, columns, {})(task(part.head)) if part.splits else ()
            )
            found += [record for batch in batches for record in batch[inputs.BYTES].to_pylist()]
        assert found == records


@pytest.mark.parametrize("cut", ["lines", "links"])
def test_a_streams_splits_have_each_byte_once_and_begin_with_a_record(cut):
    content = write("in", b"x<a\n<A\thref=1>\r\n\n<ab<a <a").read_bytes()
    for at in range(1, len(content)):
        (_, first), (start, second) = (
            Split("in", *r).read(cut) for r in ((0, at), (at, len(content)))
        )
        assert (b"".join(first), b"".join(second)) == (content[:start], content[start:])
        starts = (4, 16, 17, 25) if cut == "lines" else (1, 4, 20, 25)
        assert start == min(place for place in starts if place >= at)
