"""``make bench``: runs the suites that are named, or all, and prints their tables."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from timing import HERE, Bench

SUITES = (
    "sequences",
    "large",
    "compressed",
    "tables",
    "sharding",
    "ranks",
    "overheads",
    "unattended",
    "cuts",
    "databases",
    "weekly",
    "shards",
    "search",
    "graphs",
    "graph_files",
    "training",
    "graph_store",
    "mapreduce",
    "awkward",
    "inspecting",
    "s3",
)
# They need root, a GPU, a cluster or an earlier commit.
SPECIAL = ("cold", "pods", "gpu", "hadoop", "regression")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES + SPECIAL))
    parser.add_argument("--folder", type=Path, default=HERE / "data", help="for inputs and outputs")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--against", default="6fc634d", metavar="COMMIT", help="for regression")
    parser.add_argument(
        "--only",
        metavar="PATTERN",
        help="regression's or gpu's commands, or a suite's parts, with this in their name",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES + SPECIAL):
        parser.error(f"there is no suite {unknown.pop()}")
    cores = sorted(os.sched_getaffinity(0))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    missed = 0
    for suite in arguments.suites or SUITES:
        os.sched_setaffinity(0, cores if suite == "gpu" else cores[:2])
        bench = Bench(
            arguments.folder.resolve(), arguments.repeats, arguments.against, arguments.only
        )
        import_module(suite).run(bench)
        bench.clear()
        bench.plot(bench.folder / f"{suite}-times.png")
        print(f"\n## {suite}\n\n{bench.report()}", flush=True)
        missed += sum(not met for *_, met in bench.verdicts)
    raise SystemExit(f"\n{missed} missed" if missed else 0)


if __name__ == "__main__":
    main()
