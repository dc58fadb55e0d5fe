"""A manifest as rows of plain text, for the page and for Prefect's artifacts."""

from typing import Any

from papar_flows.report.charts import PHASES
from papar_flows.runner.terminal import size

Table = list[list[str]]
"""The first row is the heading."""


def headline(manifest: dict[str, Any]) -> Table:
    """The figures to see first; for a refresh, what changed."""
    figures = {
        "records": f"{manifest['records']:,}",
        "partitions": f"{len(manifest['partitions']):,}",
        "size": size(sum(map(_bytes, manifest["partitions"]))),
        "imbalance": f"{manifest['imbalance']:.4f}",
    }
    for name in manifest.get("measures", ()):
        value = manifest[name]
        shown = (
            size(value)
            if name.startswith("bytes")
            else f"{value:,.3f}"
            if isinstance(value, float)
            else None
        )
        figures[name.replace("_", " ")] = shown or (
            f"{value:,}" if isinstance(value, int) else str(value)
        )
    return [list(figures), list(figures.values())]


def partitions(manifest: dict[str, Any], most: int) -> Table:
    """All partitions, or the heaviest ``most`` of them."""
    numbered = list(enumerate(manifest["partitions"]))
    heading = "partition" if len(numbered) <= most else f"heaviest {most}"
    if len(numbered) > most:
        numbered = sorted(numbered, key=lambda pair: -pair[1]["weight"])[:most]
    mean = sum(p["weight"] for p in manifest["partitions"]) / len(manifest["partitions"]) or 1
    return [[heading, "records", manifest["weight_field"] or "weight", "of the mean", "size"]] + [
        [
            f"part-{n:05d}",
            f"{p['records']:,}",
            f"{p['weight']:,}",
            f"{p['weight'] / mean:.4f}",
            size(_bytes(p)),
        ]
        for n, p in numbered
    ]


def stages(manifest: dict[str, Any]) -> Table:
    """Each job's time and traffic."""
    return [["job", "ranks", "seconds", *PHASES, "sent", "spilled"]] + [
        [
            stage["id"] + " (reused)" * stage.get("reused", False),
            str(stage["ranks"]),
            *(f"{stage[name]:.2f}" for name in ("seconds", *PHASES)),
            *(size(stage[name]) for name in ("bytes_sent", "bytes_spilled")),
        ]
        for stage in manifest["stages"]
    ]


def history(manifest: dict[str, Any]) -> Table:
    """A store's generations, the latest first."""
    counts = ("records", "added", "removed", "moved")
    return [["generation", "created", *counts, "written", "imbalance"]] + [
        [
            str(past["generation"]),
            past["created"],
            *(f"{past[name]:,}" for name in counts),
            size(past["bytes_written"]),
            f"{past['imbalance']:.4f}",
        ]
        for past in reversed(manifest["history"])
    ]


def _bytes(partition: dict[str, Any]) -> int:
    return sum(file["bytes"] for file in partition["files"])
