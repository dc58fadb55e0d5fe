"""MarsHadoop: ``papar stream`` under Hadoop Streaming, with several splits and reducers."""

import gzip
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from hadoop.running import command
from mars.test_applications import applications, lloyd
from papar_flows.storage.schemes import locate
from support import PAPAR, papar, rows, run_here, write

pytestmark = pytest.mark.hadoop


def streamed(home, source, program, *options, splits=4, reducers=2, on="local"):
    """The lines of all the output's files."""
    if not locate(f"{home}/in").kind():
        size = sum(file.stat().st_size for file in Path(source).iterdir())
        locate(home).make_folder()
        command(
            "hadoop",
            "fs",
            f"-Ddfs.blocksize={size // splits >> 9 << 9}",
            "-put",
            source,
            f"{home}/in",
        )
    output = locate(home) / f"out{len(locate(home).names())}"
    properties = {"job.reduces": reducers, "framework.name": on}
    words = [f"-Dmapreduce.{name}={value}" for name, value in properties.items()]
    words += [*options, "-input", f"{home}/in", "-output", output]
    stages = [f"{PAPAR} stream {stage} {program}" for stage in ("map", "reduce")]
    log = command("mapred", "streaming", *words, "-mapper", stages[0], "-reducer", stages[1]).stderr
    assert int(re.search(rb"number of splits:(\d+)", log)[1]) >= splits
    contents = [(output / name).read_bytes() for name in output.names() if name[0] != "_"]
    assert len(contents) == reducers
    return b"".join(contents).split(b"\n")[:-1]


def test_word_count(home):
    _, _, expected = applications(1, 900)["word_count"]
    lines = streamed(home, "texts", "word_count", splits=3, on="yarn")
    assert sorted(lines) == sorted(map(b"\t".join, expected))


def test_string_match_has_the_offsets_in_the_file(home):
    _, _, expected = applications(2, 900)["string_match"]
    write("texts/c.txt.gz", gzip.compress(b"\xef\xbb\xbfaa\r\nb\r\nbaa"))
    expected += [[b"c.txt.gz", b"3", b"aa"], [b"c.txt.gz", b"11", b"baa"]]
    lines = streamed(home, "texts", "string_match --param pattern=aa")
    assert sorted(lines) == sorted(map(b"\t".join, expected))


def test_inverted_index_has_each_link_once_and_the_files_in_order(home):
    applications(3, 300)
    tags = (b"<a\n" + b"\n" * 300 + b"href='/p%d'>" % (n % 9) for n in range(99))
    write("pages/1-spread.html", b"".join(tags) + b"<a href=/last>")
    write("pages/2-alone.html", b"".join(b"<a" + b"\n" * 999 + b"href=/%d>" % n for n in range(30)))
    run_here("inverted_index", "pages")
    lines = streamed(home, "pages", "inverted_index", splits=8)
    assert sorted(lines) == sorted(map(b"\t".join, rows()))


def test_kmeans_takes_a_job_for_each_round(home):
    points = np.random.default_rng(4).normal(size=(600, 3))
    first = np.vstack([points[:3], [99, 99, 99]])
    write(
        "points/a.csv", "x,y,z\n" + "".join(",".join(map(str, p)) + "\n" for p in points.tolist())
    )
    np.savetxt(centres := Path("centres.txt").absolute(), first)
    program = f"kmeans --param clusters=4 --param start={centres}"
    for _ in range(2):
        sums = b"\n".join(streamed(home, "points", program, splits=2)).decode()
        result = papar("stream", "advance", *program.split(), input=sums).stdout
        write(centres, subprocess.check_output(["cut", "-f3-"], input=result, text=True))
    assert np.loadtxt(result.splitlines()) == pytest.approx(lloyd(points, first, 2))
