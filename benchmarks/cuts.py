"""The hybrid-cuts, beside DuckDB and Polars."""

import shlex

import inputs
from papar_flows.planning.registry import Registry
from sequences import partition
from timing import HERE, PYTHON


def run(bench):
    big, small = inputs.edges(bench.folder), inputs.edges(bench.folder, inputs.EDGES // 10)
    peer = f"{PYTHON} {shlex.quote(str(HERE / 'peer_cuts.py'))}"
    commands = {"DuckDB": f"{peer} duckdb {big} out", "Polars": f"{peer} polars {big} out"}
    for cut in ("powerlyra_cut", "hybrid_cut"):
        commands[f"`{cut}`"] = partition(big, "--direct --ranks 2", cut)
        commands[f"`{cut} --memory 256M`"] = partition(big, "--direct --ranks 2 --memory 256M", cut)
        commands[f"`{cut}`, a tenth of the input"] = partition(small, "--direct --ranks 2", cut)
    seconds = bench.compare(commands)
    best_peer = min(seconds["DuckDB"], seconds["Polars"])
    for cut, target in (("powerlyra_cut", 2), ("hybrid_cut", 1.5)):
        free, tight = seconds[f"`{cut}`"], f"`{cut} --memory 256M`"
        bench.at_least(f"`{cut}`: speed against the faster peer", best_peer / free, target, "x")
        bench.at_most(f"`{cut}`: time with `--memory 256M`", seconds[tight] / free, 2, "x")
        bench.at_most(
            f"`{cut}`: memory with `--memory 256M`", bench.peak(tight) / 1e6, 256 + 400, " MB"
        )
        tenth = seconds[f"`{cut}`, a tenth of the input"]
        bench.at_most(f"`{cut}`: time for ten times the records", free / tenth, 11, "x")
    shares = _stages(bench, "hybrid_cut", inputs.skewed_edges(bench.folder), 4)[0]["records_sorted"]
    bench.at_most(
        "Largest share of 4 ranks, one key holding half", max(shares) * 4 / sum(shares), 1.1, "x"
    )
    packed, unpacked = (_bytes_sent(bench, big, shape) for shape in ("pack", "orig"))
    bench.at_least(
        "Bytes saved by packing, Group then Distribute", 100 * (1 - packed / unpacked), 13, "%"
    )


def _stages(bench, workflow, source, ranks):
    bench.run(partition(source, f"--direct --ranks {ranks}", workflow))
    return bench.manifest()["stages"]


def _bytes_sent(bench, source, shape):
    """In all jobs of a hybrid-cut that finds no high degree, so that every edge may stay packed."""
    text = Registry().workflow("hybrid_cut").path.read_text()
    text = text.replace('format="pack"', f'format="{shape}"').replace(
        'value="200"', 'value="999999999"'
    )
    (bench.folder / "shaped.xml").write_text(text)
    return sum(stage["bytes_sent"] for stage in _stages(bench, "shaped.xml", source, 2))
