"""``make bench-gpu``: each CUDA workflow on one GPU and on the CPU, with the results compared."""

import numpy as np

import inputs
from papar_flows.api import ConfigError, open_device
from timing import PAPAR


def run(bench):
    try:
        open_device("cuda")
    except ConfigError as error:
        raise SystemExit(str(error)) from None
    edges, rows = inputs.edges(bench.folder), []
    with (bench.folder / edges).open() as file:
        source = f"--source {file.readline().split()[0]}"
    jobs = [
        ("pagerank", edges, ""),
        ("bfs", edges, source),
        ("bfs", edges, f"{source} --queue false"),
        ("components", edges, ""),
        ("bipartite_matching", edges, ""),
        ("word_count", inputs.words(bench.folder), ""),
        ("inverted_index", inputs.pages(bench.folder, 512 << 20), ""),
        ("kmeans", inputs.points(bench.folder), "--clusters 16"),
    ]
    for workflow, data, more in jobs:
        seconds, results = [], []
        for device in ("cpu", "cuda"):
            bench.run(
                f"{PAPAR} run {workflow} {data} out {more} --device {device} --ranks 1 --direct --quiet"
            )
            stage, path = bench.manifest()["stages"][0], bench.folder / "out/part-00000.tsv"
            seconds.append(f"{stage.get('superstep_seconds', stage['seconds']):.2f}")
            results.append(
                np.loadtxt(path) if workflow in ("pagerank", "kmeans") else path.read_bytes()
            )
        same = (
            results[0] == results[1]
            if isinstance(results[0], bytes)
            else np.allclose(*results, 1e-9, 1e-12)
        )
        rows.append((f"`{workflow} {more}`", *seconds))
        bench.at_most(f"`{workflow} {more}`: results that differ", not same, 0)
    bench.table(("Seconds, compiling for CUDA included", "One core", "One GPU"), rows)
