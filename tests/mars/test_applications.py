import random
import re
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from papar_flows import ConfigError, InputError
from support import PAPAR, manifest, papar, parts, rows, run_all, run_here, write
from variants import slow

# On two workers, one would wait while the other compiles the same kernels.
pytestmark = pytest.mark.xdist_group("mars")


def in_order(keys):
    return sorted(keys, key=lambda key: (len(key), key))


class Links(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.urls = []
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.urls += [
            url.encode() for name, url in attributes if (tag, name) == ("a", "href") and url
        ]


def lloyd(points, centres, iterations):
    for _ in range(iterations):
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        centres = np.array(
            [
                points[nearest == k].mean(axis=0) if k in nearest else c
                for k, c in enumerate(centres)
            ]
        )
    return np.column_stack(
        [np.arange(len(centres)), np.bincount(nearest, minlength=len(centres)), centres]
    )


def applications(seed, size):
    """Write the inputs. For each workflow: its input, its arguments, and the rows it should give."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    words = [
        draw.choice(["the", "é", 'a"b', "x\\t", "aaa", "w" * 30])
        + str(int(draw.paretovariate(0.6)))
        for _ in range(9 * size)
    ]
    text = "".join(
        word + draw.choice([" ", " ", "\t", "\n", "\r\n", "  "]) for word in words
    ).rstrip()
    files = {"a.txt": f"the1\n{text}".encode(), "b.txt": b"z" * 9000 * (size > 99) + b" aaaa1"}
    tags = [
        '<a href="{}">',
        "<A\nclass='x>' HREF = '{}'>",
        "<a id=1 href={} b>",
        '<abbr href="{}">',
        '<a data-href="{}">',
    ]
    pages = {
        f"{i}.html": "".join(
            draw.choice(tags).format(f"/p{int(draw.paretovariate(0.5))}") + "text</a>"
            for _ in range(size)
        ).encode()
        for i in range(3)
    }
    for folder, contents in (("texts", files), ("pages", pages)):
        for name, content in contents.items():
            write(f"{folder}/{name}", content)
    integers, points, right = (
        numbers.integers(-9, 99, (size, 2)) ** 3,
        numbers.normal(size=(size + 4, 3)),
        numbers.normal(size=(3, 4)),
    )
    np.savetxt("integers.csv", integers, "%d", ",", header="a,b", comments="")
    np.savetxt("points.txt", points)
    np.savetxt("right.csv", right, delimiter=",")
    counts, links = (
        Counter(b" ".join(files.values()).split()),
        {name: Links(page).urls for name, page in pages.items()},
    )
    matches = [
        [name.encode(), b"%d" % (line.start() + match.start()), *line[0].rstrip(b"\r").split(b"\t")]
        for name, content in files.items()
        for line in re.finditer(rb".+", content)
        for match in re.finditer(rb"(?=aa)", line[0])
    ]
    index = [
        [url, ",".join(n for n in links if url in links[n]).encode()]
        for url in in_order({u for us in links.values() for u in us})
    ]
    return {
        "word_count": ("texts", {}, [[word, b"%d" % counts[word]] for word in in_order(counts)]),
        "inverted_index": ("pages", {}, index),
        "string_match": ("texts", {"pattern": "aa"}, matches),
        "integer_count": (
            "integers.csv",
            {},
            np.column_stack(np.unique(integers, return_counts=True)),
        ),
        "kmeans": ("points.txt", {"clusters": 4, "iterations": 3}, lloyd(points, points[:4], 3)),
        "matrix_multiply": (
            "points.txt",
            {"right": "right.csv"},
            np.array([(*at, value) for at, value in np.ndenumerate(points @ right)]),
        ),
    }


def check(expected, actual):
    if isinstance(expected, np.ndarray):
        assert np.array(actual, float) == pytest.approx(expected, rel=1e-9)
    else:
        assert actual == expected


# With the size 1, some ranks have no input.
@pytest.mark.parametrize("size", [*slow(1), 900])
@pytest.mark.parametrize(
    ("ranks", "only"), [(1, "inverted_index"), *slow(*((n, None) for n in (1, 2, 3, 4)))]
)
def test_the_applications_equal_their_references(ranks, only, size):
    jobs = {name: job for name, job in applications(ranks, size).items() if only in (name, None)}
    budgets = ["1G", f"{32 * ranks}K"]
    run_all(
        ranks,
        [
            (name, source, f"{name} {m}", {**settings, "memory": m})
            for name, (source, settings, _) in jobs.items()
            for m in budgets
        ],
    )
    for name, (_, _, expected) in jobs.items():
        for memory in budgets:
            check(expected, rows(f"{name} {memory}"))
    assert size == 1 or manifest(f"inverted_index {budgets[1]}")["stages"][0]["bytes_spilled"]


@pytest.mark.slow
def test_the_kernels_stay_within_their_arrays(monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    draw, pieces = (
        random.Random(0),
        ["<a ", "<a", "<", "href", "=", '"', "'", ">", " ", "\n", "u", "aa"],
    )
    for i in range(200):
        write(f"pages/{i}", "".join(draw.choices(pieces, k=draw.randint(1, 14))) + "x" * (i % 2))
    run_here("inverted_index", "pages", "index")
    run_here("word_count", "pages", "words")
    assert sum(int(count) for _, count in rows("words")) == sum(
        len(p.read_bytes().split()) for p in Path("pages").iterdir()
    )


@pytest.mark.slow
def test_pairs_are_combined_and_may_be_compressed_before_they_are_sent():
    write("in.txt", " ".join(f"word{i % 5000}" for i in range(200_000)))
    run_all(
        2,
        [
            ("word_count", "in.txt", str(packed), {"compress_shuffle": packed})
            for packed in (False, True)
        ],
    )
    plain, packed = (manifest(name)["stages"][0] for name in ("False", "True"))
    assert (plain["pairs"], plain["pairs_shuffled"], plain["groups"]) == (200_000, 10_000, 5000)
    assert packed["bytes_sent"] < plain["bytes_sent"] / 3
    assert all(plain[f"{stage}_seconds"] > 0 for stage in ("map", "combine", "group", "reduce"))
    assert parts("True") == parts("False")


@pytest.mark.slow
def test_kmeans_starts_from_a_file_and_stops_when_nothing_moves():
    write("in.csv", "name,id,x\na,7,0\nb,8,1\nc,9,10\n")
    write("start.csv", "Centres\r\nx\r\n0\r\n1\r\n99\r\n".encode("utf-16"))
    made = run_here("kmeans", "in.csv", clusters=3, start="start.csv", columns="x")
    assert parts() == [b"0\t2\t0.5\n1\t1\t10\n2\t0\t99\n"]
    assert made["stages"][0]["rounds"] == 3


@pytest.mark.slow
def test_no_match_is_an_empty_result():
    run_here("string_match", write("in.txt", "hay\n"), pattern="needle")
    assert parts() == [b""]


@pytest.mark.parametrize(
    ("name", "content", "settings", "cause"),
    [
        ("word_count", "\x7fELF\x02\0\0\0\0", {}, "this is not text"),
        ("string_match", "a", {"pattern": ""}, "some text within one line"),
        # Each of these compiles a program for its own width of row.
        *slow(
            ("kmeans", "1,2\n", {"clusters": 2}, "has 1 records, but 2 are needed"),
            ("kmeans", "1,2\n3,nan\n", {"clusters": 1}, "infinite or not a number"),
            ("kmeans", "1,2\n3,\n", {"clusters": 1}, "is empty in some records"),
            ("kmeans", "a,b\nc,d\n", {"clusters": 1}, "no numeric field"),
            (
                "kmeans",
                "1,2\n",
                {"clusters": 1, "start": "ragged"},
                'ragged:3: "5 6 7" is not 2 numbers',
            ),
            ("kmeans", "1,2\n", {"clusters": 1, "start": "damaged"}, 'damaged:2: "n/a,2" is not 2'),
            ("integer_count", "1\n2.5\n", {}, "2.5, which is no 64-bit integer"),
            (
                "matrix_multiply",
                "1\n2\n",
                {"right": "in"},
                "it has 2 rows, but the input has 1 columns",
            ),
        ),
    ],
)
def test_wrong_input_is_refused(name, content, settings, cause):
    write("damaged", "x,y\nn/a,2\n3,4\n")
    write("ragged", "1 2\n3 4\n5 6 7\n")
    with pytest.raises((ConfigError, InputError), match=cause):
        run_here(name, write("in", content), **settings)


@pytest.mark.parametrize(("ranks", "only"), [(1, "word_count"), *slow((2, None))])
def test_cuda_gives_the_references_answers(ranks, only, cuda):
    size, budgets = (6, ["1G"]) if "NUMBA_ENABLE_CUDASIM" in cuda else (20_000, ["1G", "4M"])
    jobs = {name: job for name, job in applications(0, size).items() if only in (name, None)}
    run_all(
        ranks,
        [
            (name, source, name + memory, {**settings, "device": "cuda", "memory": memory})
            for name, (source, settings, _) in jobs.items()
            for memory in budgets
        ],
        cuda,
    )
    for name, (_, _, expected) in jobs.items():
        for memory in budgets:
            check(expected, rows(name + memory))
            devices = manifest(name + memory)["stages"][0]["devices"]
            assert all(device.startswith("cuda") for device in devices)


@pytest.mark.slow
def test_the_kernels_compile_to_ptx(ptx):
    for name, (source, settings, _) in applications(0, 6).items():
        run_here(name, source, name, device="cpu", **settings)
    once = {"_count_on": 1, "_cut": 1}
    assert Counter(k.__name__ for k in ptx) == {"count": 7, "emit": 7, "_fold": 3, **once}
    assert all(".entry" in code and "atom." not in code for code in ptx.values())


@pytest.mark.parametrize("name", ["word_count", *slow("inverted_index", "integer_count")])
def test_a_stream_through_sort_gives_the_workflows_result(name):
    source, _, expected = applications(1, 900)[name]
    files = (
        sorted(Path(source).iterdir())
        if Path(source).is_dir()
        else [write("bare", Path(source).read_text()[4:])]
    )
    maps = "; ".join(
        f"mapreduce_map_input_file=hdfs:///{f} {PAPAR} stream map {name} <{f}" for f in files
    )
    command = f"({maps}) | LC_ALL=C sort | {PAPAR} stream reduce {name}"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-ec", command], capture_output=True, check=True
    )
    actual = [line.split(b"\t") for line in done.stdout.split(b"\n")[:-1]]
    check(
        expected,
        sorted(
            actual,
            key=lambda row: int(row[0]) if name == "integer_count" else (len(row[0]), row[0]),
        ),
    )
    assert f"reporter:counter:PaPar reduce,written,{len(expected)}\n".encode() in done.stderr


@pytest.mark.slow
def test_a_streams_blocks_cut_neither_a_word_nor_a_group():
    mapped = papar("stream", "map", "word_count", input="straddle " * 1_000_000).stdout
    assert mapped == "straddle\t1000000\n"
    assert (
        papar("stream", "reduce", "word_count", input="a\t1\n" * 3_000_000 + "b\t2").stdout
        == "a\t3000000\nb\t2\n"
    )
    assert [
        papar("stream", stage, "word_count", input="").stdout for stage in ("map", "reduce")
    ] == ["", ""]


@pytest.mark.slow
def test_a_stream_takes_parameters_and_names_a_wrong_line():
    assert (
        papar("stream", "map", "string_match", "--param", "pattern=$b", input="a\nc$b\n").stdout
        == "-\t3\tc$b\n"
    )
    said = papar("stream", "reduce", "word_count", input="a\t1\nb\tx\n", status=2).stderr
    assert said == 'papar: standard input:2: "b\\tx" is not word, count, between tabs\n'
    said = papar("stream", "map", "integer_count", input="1\n2\n3 4\n", status=2).stderr
    assert said == 'papar: standard input:3: "3 4" is not 1 integer\n'
    said = papar("stream", "map", "kmeans", "--param", "clusters=2", input="1\n", status=2).stderr
    assert said.endswith("name what to begin with, as in --param start=FILE\n")
    said = papar("stream", "advance", "kmeans", "--param", "clusters=2", input="", status=2).stderr
    assert "standard input:1: this is not what the reducers" in said
    done = papar("stream", "map", "integer_count", input="n\n7\n")
    assert (done.stdout, "above line 2 is taken for a header" in done.stderr) == ("7\t1\n", True)


SPARK = """
import os, shlex, sys
os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
from pyspark import SparkConf, SparkContext
settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.local.dir": "spark"}
spark = SparkContext("local[2]", conf=SparkConf().setAll(settings.items()))
def stage(name): return shlex.join([sys.argv[1], "stream", name, "word_count"])
def piped(lines, name): return lines.pipe(stage(name), dict(os.environ), checkCode=True)
pairs = piped(spark.textFile("texts", 3), "map").map(lambda line: tuple(line.split("\\t", 1)))
piped(pairs.repartitionAndSortWithinPartitions(2).map("\\t".join), "reduce").saveAsTextFile("out")
"""


@pytest.mark.slow
def test_spark_runs_the_stages_through_its_pipe(need):
    need("java")
    expected = applications(2, 300)["word_count"][2]
    subprocess.run([sys.executable, write("job.py", SPARK), PAPAR], check=True, timeout=300)
    assert sorted(rows()) == sorted(expected)


@pytest.mark.slow
def test_resume_notices_that_the_right_matrix_has_changed():
    words = ["run", "matrix_multiply", write("left.csv", "2\n"), "out", "--right", "right"]
    for right in ("3", "40"):
        write("right", right)
        papar(*words, "--direct", "--resume", "--keep-work", "--force")
    assert parts() == [b"0\t0\t80\n"]
