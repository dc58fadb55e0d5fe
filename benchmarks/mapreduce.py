"""Mars beside Spark, DuckDB, Polars and scikit-learn."""

import shlex

import numpy as np

import inputs
from timing import HERE, PAPAR, PYTHON, require

PEER = f"{PYTHON} {shlex.quote(str(HERE / 'peer_mapreduce.py'))}"
BUDGET = 128


def job(workflow, source, more=""):
    return f"{PAPAR} run {workflow} {source} out --direct --ranks 2 --quiet {more}"


def run(bench):
    require("java", "default-jre-headless")
    text = inputs.words(bench.folder)
    counters = {"`word_count`": job("word_count", text)}
    seconds = bench.compare(
        counters | {peer: f"{PEER} {peer} {text} out" for peer in ("DuckDB", "Polars")}
    )
    spark = bench.compare({"PySpark": f"{PEER} PySpark {text} out"}, repeats=1)["PySpark"]
    ours = seconds.pop("`word_count`")
    bench.at_least("`word_count`: speed against PySpark", spark / ours, 5, "x")
    bench.at_least(
        "`word_count`: speed against DuckDB or Polars", min(seconds.values()) / ours, 1, "x"
    )
    _kmeans(bench)
    name, pages = (
        f"`inverted_index --memory {BUDGET}M`",
        inputs.pages(bench.folder, 4 * BUDGET << 20),
    )
    bench.compare({name: job("inverted_index", pages, f"--memory {BUDGET}M")})
    bench.at_most("`inverted_index`: memory", bench.peak(name) / 1e6, BUDGET + 2 * 200, " MB")


def _kmeans(bench):
    points = inputs.points(bench.folder)
    commands = {
        "`kmeans`": job("kmeans", points, "--clusters 16 --iterations 20"),
        "scikit-learn": f"{PEER} scikit-learn {points} out",
    }
    centres = []
    for command in commands.values():
        bench.run(command)
        centres.append(np.loadtxt(bench.folder / "out/part-00000.tsv")[:, -inputs.DIMENSIONS :])
    np.testing.assert_allclose(*centres, atol=1e-6)
    ours, theirs = bench.compare(commands).values()
    bench.at_least("`kmeans`: speed against scikit-learn", theirs / ours, 1, "x")
