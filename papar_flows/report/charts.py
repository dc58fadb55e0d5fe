"""Charts of a manifest, as SVG that needs no script and no style sheet."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from papar_flows.outputs.manifest import Manifest

PHASES = {
    "reading": "#56b4e9",
    "exchanging": "#e69f00",
    "computing": "#0072b2",
    "writing": "#009e73",
}

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 860, 64, 16, 26, 28
_BLUE, _PALE, _RED, _GREY = "#0072b2", "#a8d3ec", "#d55e00", "#57606a"
_MAX_COLUMNS = 400


class _Plot:
    """Columns side by side, over a vertical scale that starts at zero or below."""

    def __init__(
        self, labels: Sequence[object], low: float, high: float, height: int = 230
    ) -> None:
        self._height, self.step = height, (_WIDTH - _LEFT - _RIGHT) / len(labels)
        low, high = min(low, 0), max(high, 0)
        rough = (high - low) / 4 or 1
        unit = 10 ** math.floor(math.log10(rough))
        tick = unit * next(m for m in (1, 2, 5, 10) if m * unit >= rough)
        ticks = range(
            math.floor(low / tick), max(math.ceil(high / tick), math.floor(low / tick) + 1) + 1
        )
        self._low, self._high = ticks[0] * tick, ticks[-1] * tick
        self.marks = []
        for value in (n * tick for n in ticks):
            self.marks += [
                self.rule(value, "#e1e4e8"),
                _text(_LEFT - 8, self.y(value) + 4, short(value), "end"),
            ]
        for column in range(0, len(labels), math.ceil(len(labels) / 16)):
            self.marks.append(_text(self.x(column), height - 9, labels[column]))

    def x(self, column: float) -> float:
        return _LEFT + (column + 0.5) * self.step

    def y(self, value: float) -> float:
        share: float = (value - self._low) / (self._high - self._low)
        return _TOP + (1 - share) * (self._height - _TOP - _BOTTOM)

    def rule(self, value: float, colour: str) -> str:
        return _box(_LEFT, self.y(value) - 0.5, _WIDTH - _LEFT - _RIGHT, 1, colour)

    def bar(
        self, column: int, low: float, high: float, colour: str, tip: str, share: float = 0.72
    ) -> None:
        width, top = min(self.step, 70) * share, self.y(high)
        self.marks.append(
            _box(self.x(column) - width / 2, top, width, max(self.y(low) - top, 1.5), colour, tip)
        )

    def svg(self, caption: str) -> str:
        return _svg(self._height, caption, [*self.marks, _text(_LEFT, 14, caption, "start")])


def weights(manifest: Manifest) -> str:
    """Each partition's weight, with the mean. Of very many, each column is the heaviest of a run."""
    loads = [partition.weight for partition in manifest.partitions]
    shown = [max(run, key=loads.__getitem__) for run in _runs(len(loads))]
    plot, heaviest = _Plot(shown, min(loads), max(loads)), loads.index(max(loads))
    for column, number in enumerate(shown):
        colour, tip = _RED if number == heaviest else _BLUE, f"part-{number:05d}: {loads[number]:,}"
        plot.bar(column, min(loads[number], 0), max(loads[number], 0), colour, tip)
    plot.marks.append(plot.rule(sum(loads) / len(loads), "#24292f"))
    return plot.svg(
        f"{manifest.weight_field or 'records'} by partition; the line is the mean, and the heaviest is red"
    )


def keys(manifest: Manifest) -> str | None:
    """Each partition's keys as a box plot, if a numeric key was sampled."""
    partitions = manifest.partitions
    shown = [(run[0], partitions[run[0]].key_percentiles) for run in _runs(len(partitions))]
    values = [value for _, spread in shown for value in spread or ()]
    if not values:
        return None
    plot = _Plot([number for number, _ in shown], min(values), max(values))
    for column, (number, spread) in enumerate(shown):
        if spread:
            tip = f"part-{number:05d}: " + ", ".join(map(short, spread))
            plot.bar(column, spread[0], spread[4], _GREY, tip, 0.04)
            plot.bar(column, spread[1], spread[3], _PALE, tip)
            plot.bar(column, spread[2], spread[2], _BLUE, tip)
    return plot.svg(
        f"{manifest.key_field} in a sample: the median, the middle half, and the 5th to 95th percentile"
    )


def times(manifest: Manifest) -> str:
    """A bar for each job, by phase."""
    jobs, left = manifest.jobs, 130
    scale = (_WIDTH - left - 80) / (max(sum(job[phase] for phase in PHASES) for job in jobs) or 1)
    marks = []
    for i, (phase, colour) in enumerate(PHASES.items()):
        marks += [
            _box(left + 110 * i, 5, 11, 11, colour),
            _text(left + 110 * i + 16, 15, phase, "start"),
        ]
    for row, job in enumerate(jobs):
        x, y = float(left), 30 + 32 * row
        for phase, colour in PHASES.items():
            marks.append(_box(x, y, job[phase] * scale, 22, colour, f"{phase}: {job[phase]:.2f} s"))
            x += job[phase] * scale
        total = f"{sum(job[phase] for phase in PHASES):.2f} s"
        marks += [
            _text(left - 10, y + 15, job["id"][:18], "end"),
            _text(x + 8, y + 15, total, "start"),
        ]
    return _svg(32 + 32 * len(jobs), "Time by job and phase", marks)


def growth(history: Sequence[dict[str, Any]]) -> str:
    """A store's records in each generation, with those that were new."""
    history = history[-_MAX_COLUMNS:]
    plot = _Plot(
        [past["generation"] for past in history], 0, max(past["records"] for past in history)
    )
    for column, past in enumerate(history):
        tip = "generation {generation}: {records:,}, with {added:,} added and {removed:,} removed".format(
            **past
        )
        plot.bar(column, 0, past["records"], _PALE, tip)
        plot.bar(column, past["records"] - past["added"], past["records"], _BLUE, tip)
    return plot.svg("Records by generation; the dark part was new")


def short(value: float) -> str:
    """A number in a few characters."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def _runs(count: int) -> list[range]:
    step = math.ceil(count / _MAX_COLUMNS)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def _box(x: float, y: float, width: float, height: float, colour: str, tip: str = "") -> str:
    title = f"<title>{escape(tip)}</title>" if tip else ""
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.2f}" height="{height:.1f}" fill="{colour}">{title}</rect>'


def _text(x: float, y: float, content: object, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(str(content))}</text>'


def _svg(height: int, label: str, marks: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
        f'role="img" aria-label="{escape(label)}" font-family="sans-serif" font-size="12" fill="{_GREY}">'
        f"{_box(0, 0, _WIDTH, height, '#fff')}{''.join(marks)}</svg>"
    )
