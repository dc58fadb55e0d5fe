"""A manifest as rows of plain text, for the page and for Prefect's artifacts."""

from papar_flows.outputs.manifest import Manifest
from papar_flows.report.charts import PHASES
from papar_flows.report.figures import measures, size

Table = list[list[str]]
"""The first row is the heading."""


def headline(manifest: Manifest) -> Table:
    """The figures to see first; for a refresh, what changed."""
    figures = {
        "records": f"{manifest.records:,}",
        "partitions": f"{len(manifest.partitions):,}",
        "size": size(sum(p.size for p in manifest.partitions)),
        "imbalance": f"{manifest.imbalance:.4f}",
    }
    figures |= measures(manifest)
    return [list(figures), list(figures.values())]


def partitions(manifest: Manifest, most: int) -> Table:
    """All partitions, or the heaviest ``most`` of them."""
    numbered = list(enumerate(manifest.partitions))
    heading = "partition" if len(numbered) <= most else f"heaviest {most}"
    if len(numbered) > most:
        numbered = sorted(numbered, key=lambda pair: -pair[1].weight)[:most]
    mean = sum(p.weight for p in manifest.partitions) / len(manifest.partitions) or 1
    return [[heading, "records", manifest.weight_field or "weight", "of the mean", "size"]] + [
        [
            f"part-{n:05d}",
            f"{p.records:,}",
            f"{p.weight:,}",
            f"{p.weight / mean:.4f}",
            size(p.size),
        ]
        for n, p in numbered
    ]


def jobs(manifest: Manifest) -> Table:
    """Each job's time and traffic."""
    return [["job", "ranks", "seconds", *PHASES, "sent", "spilled"]] + [
        [
            job["id"] + " (reused)" * job.get("reused", False),
            str(job["ranks"]),
            *(f"{job[name]:.2f}" for name in ("seconds", *PHASES)),
            *(size(job[name]) for name in ("bytes_sent", "bytes_spilled")),
        ]
        for job in manifest.jobs
    ]


def history(manifest: Manifest) -> Table:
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
        for past in reversed(manifest.history)
    ]
