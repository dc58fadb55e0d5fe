"""A manifest as rows of plain text, for the page and for Prefect's artifacts."""

from collections.abc import Callable

from papar_flows.outputs.manifest import Manifest
from papar_flows.report.distribution import ascending, percentile
from papar_flows.report.figures import PHASES, measures, part, size

Table = list[list[str]]
"""The first row is the heading."""

_PLACES = {"heaviest": 100, "99%": 99, "90%": 90, "median": 50, "10%": 10, "1%": 1, "lightest": 0}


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
    """All partitions; or ``most`` of them, half the heaviest and half the lightest."""
    mean, more = _mean(manifest), manifest.partition_measures

    def row(number: int) -> list[str]:
        p = manifest.partitions[number]
        figures = f"{p.records:,}", f"{p.weight:,}", f"{p.weight / mean:.4f}", size(p.size)
        entry = manifest.content["partitions"][number]
        return [part(number), *figures, *(f"{entry[name]:,}" for name in more)]

    heading = ["partition", "records", manifest.weight_field or "weight", "of the mean", "size"]
    heading += more
    if len(manifest.partitions) <= most:
        return [heading, *map(row, range(len(manifest.partitions)))]
    order, half = ascending([p.weight for p in manifest.partitions])[::-1], most // 2
    gap = [f"{len(order) - 2 * half:,} more", *[""] * (len(heading) - 1)]
    return [heading, *map(row, order[:half]), gap, *map(row, order[-half:])]


def weight_percentiles(manifest: Manifest) -> Table:
    """The partitions at some percentiles of the weight, from the heaviest to the lightest."""
    loads, mean = [p.weight for p in manifest.partitions], _mean(manifest)
    order = ascending(loads)
    numbers = {place: percentile(order, percent) for place, percent in _PLACES.items()}
    return [["percentile", "partition", manifest.weight_field or "weight", "of the mean"]] + [
        [place, part(n), f"{loads[n]:,}", f"{loads[n] / mean:.4f}"] for place, n in numbers.items()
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


def history_extremes(manifest: Manifest) -> Table:
    """What a refresh usually did, and which did the most. A store's first load is no refresh."""
    refreshes = [past for past in manifest.history if past["generation"] > 1]
    figures: dict[str, Callable[[float], str]] = {
        **dict.fromkeys(("added", "removed", "moved"), "{:,}".format),
        "bytes_written": size,
        "imbalance": "{:.4f}".format,
    }
    table = [["a refresh", "median", "most", "in generation"]]
    for name, written in figures.items():
        order = ascending([past[name] for past in refreshes])
        usual, most = refreshes[percentile(order, 50)], refreshes[order[-1]]
        cells = written(usual[name]), written(most[name]), str(most["generation"])
        table.append([name.removeprefix("bytes_"), *cells])
    return table


def _mean(manifest: Manifest) -> float:
    return sum(p.weight for p in manifest.partitions) / len(manifest.partitions) or 1
