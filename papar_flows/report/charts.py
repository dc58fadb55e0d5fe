"""What the charts of a manifest show. None has more than a few dozen columns."""

from collections.abc import Sequence
from statistics import median

from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.report.distribution import FEW, ascending, histogram, runs
from papar_flows.report.figures import PHASES, count, part, short
from papar_flows.report.plot import Chart, Plot, box, text

_JOB_ROW, _JOB_NAME = 46, 20


def balance(manifest: Manifest) -> Chart:
    """The one chart to see: the weights of few partitions, or the distribution of many."""
    return weights(manifest) if len(manifest.partitions) <= FEW else weight_histogram(manifest)


def weights(manifest: Manifest) -> Chart:
    """The weights in the partitions' order, with the mean."""
    loads = [partition.weight for partition in manifest.partitions]
    columns, heaviest = runs(len(loads)), loads.index(max(loads))
    plot = Plot([str(run[0]) for run in columns], min(loads), max(loads))
    for column, run in enumerate(columns):
        least, most = min(run, key=loads.__getitem__), max(run, key=loads.__getitem__)
        tip = " to ".join(f"{part(n)}: {loads[n]:,}" for n in dict.fromkeys((least, most)))
        colour = "heaviest" if most == heaviest else "bar"
        plot.bar(column, min(loads[least], 0), max(loads[most], 0), colour, tip)
        if len(loads) > FEW:
            plot.bar(column, loads[least], loads[least], "strong", tip)
    plot.rule(sum(loads) / len(loads), "ink")
    about = f"{manifest.weight_field or 'records'} by partition. The line is the mean"
    if len(loads) <= FEW:
        return plot.chart(f"{about}. {_extremes(loads)}")
    return plot.chart(
        f"{about}. A column is the heaviest of {len(columns[0]):,} in a row, "
        "and its notch the lightest."
    )


def weight_histogram(manifest: Manifest) -> Chart:
    """How many partitions are how far from the mean."""
    loads = [partition.weight for partition in manifest.partitions]
    mean = sum(loads) / len(loads)
    width, bins = histogram([100 * (load - mean) / (abs(mean) or 1) for load in loads])
    labels = [f"{'+' * (multiple > 0)}{short(multiple * width)}%" for multiple in bins]
    plot = Plot(labels, 0, max(bins.values()), origin=-min(bins), whole=True)
    for column, number in enumerate(bins.values()):
        if number:
            tip = f"about {labels[column]}: {count(number, 'partition')}"
            plot.bar(column, 0, number, "heaviest" if column == len(bins) - 1 else "bar", tip, 0.9)
    return plot.chart(
        f"How many of the {len(loads):,} partitions are how far from the mean of "
        f"{manifest.weight_field or 'records'}, {short(mean)}. {_extremes(loads)}"
    )


def keys(manifest: Manifest) -> Chart | None:
    """The partitions' keys as box plots, if a numeric key was sampled."""
    spreads = [partition.key_percentiles for partition in manifest.partitions]
    if not (values := [value for spread in spreads for value in spread]):
        return None
    columns = runs(len(spreads))
    plot = Plot([str(run[0]) for run in columns], min(values), max(values))
    for column, run in enumerate(columns):
        if sampled := [spreads[number] for number in run if spreads[number]]:
            p5, p25, p50, p75, p95 = zip(*sampled, strict=True)
            spread = min(p5), min(p25), median(p50), max(p75), max(p95)
            names = " to ".join(map(part, dict.fromkeys((run[0], run[-1]))))
            tip = f"{names}: {', '.join(map(short, spread))}"
            plot.bar(
                column, spread[0], spread[4], "muted", tip, min(max(len(columns), 10) / 250, 0.25)
            )
            plot.bar(column, spread[1], spread[3], "bar", tip)
            plot.bar(column, spread[2], spread[2], "strong", tip)
    caption = f"{manifest.key_field} in a sample: the median, the middle half, and the 5th to 95th percentile."
    if len(spreads) > FEW:
        medians = {number: spread[2] for number, spread in enumerate(spreads) if spread}
        low, high = (pick(medians, key=medians.__getitem__) for pick in (min, max))
        caption += (
            f" A column spans those of {len(columns[0]):,} partitions. The medians go from "
            f"{short(medians[low])} in {part(low)} to {short(medians[high])} in {part(high)}."
        )
    return plot.chart(caption)


def times(manifest: Manifest) -> Chart:
    """A bar for each job, by phase."""
    totals = [sum(job[phase] for phase in PHASES) for job in manifest.jobs]
    scale, marks = 100 / (max(totals, default=0) or 1), []
    for row, (job, total) in enumerate(zip(manifest.jobs, totals, strict=True)):
        x, y = 0.0, _JOB_ROW * row + 16
        name = job["id"] if len(job["id"]) <= _JOB_NAME else f"{job['id'][: _JOB_NAME - 1]}…"
        marks += [text(0, y, name, "start"), text(100, y, f"{total:.2f} s", "end")]
        for phase in PHASES:
            tip = f"{phase}: {job[phase]:.2f} s"
            marks.append(box(x, y + 6, job[phase] * scale, 18, phase, tip))
            x += job[phase] * scale
    return Chart("Seconds by job:", _JOB_ROW * len(totals), marks, has_axes=False, legend=PHASES)


def growth(history: Sequence[Json]) -> Chart:
    """A store's records in each generation."""
    columns, records = runs(len(history)), [past["records"] for past in history]
    plot = Plot(
        [str(history[run[0]]["generation"]) for run in columns], 0, max(records), whole=True
    )
    for column, run in enumerate(columns):
        least, most = min(run, key=records.__getitem__), max(run, key=records.__getitem__)
        tip = " to ".join(_generation(history[n]) for n in dict.fromkeys((least, most)))
        plot.bar(column, 0, records[most], "bar", tip)
        if len(history) > FEW:
            plot.bar(column, records[least], records[least], "strong", tip)
        elif added := history[most]["added"]:
            plot.bar(column, records[most] - added, records[most], "strong", tip)
    if len(history) <= FEW:
        return plot.chart("Records by generation. The marked top of a column was new.")
    return plot.chart(
        f"Records by generation. A column is the largest of {len(columns[0]):,} in a row, "
        "and its notch the smallest."
    )


def _extremes(loads: Sequence[float]) -> str:
    if min(loads) == max(loads):
        return f"Each has {loads[0]:,}."
    lightest, *_, heaviest = ascending(loads)
    return (
        f"The heaviest, in orange, is {part(heaviest)} with {loads[heaviest]:,}; "
        f"the lightest is {part(lightest)} with {loads[lightest]:,}."
    )


def _generation(past: Json) -> str:
    return (
        "generation {generation}: {records:,}, with {added:,} added and {removed:,} removed".format(
            **past
        )
    )
