"""Progress and summaries for a person, on standard error."""

import sys
from typing import Any

import click

from papar_flows.runner.manifest import Manifest
from papar_flows.runner.reporting import Reporter

_ROWS = 16
_BAR = 24


class Terminal(Reporter):
    """A bar for the running job where there is a terminal, and a line for each finished one."""

    def __init__(self) -> None:
        self._bars: Any = None

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def note(self, text: str) -> None:
        if self._bars:
            self._bars.console.print(text, markup=False, highlight=False)
        else:
            click.echo(text, err=True)

    def output(self, line: str) -> None:
        self.note(line)

    def job_started(self, job: str, ranks: int) -> None:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._bars = Progress(console=Console(stderr=True), transient=True)
            self._bars.add_task(job, total=None)
            self._bars.start()

    def progress(self, job: str, doing: str, done: float) -> None:
        if self._bars:
            task = self._bars.task_ids[0]
            self._bars.update(task, description=f"{job}: {doing}", total=1.001, completed=done)

    def job_finished(self, stage: dict[str, Any]) -> None:
        self._clear()
        spilled = f", {size(stage['bytes_spilled'])} spilled" if stage["bytes_spilled"] else ""
        self.note(
            f"{stage['id']}: {stage['seconds']:.2f} s on {count(stage['ranks'], 'rank')}{spilled}"
        )

    def _clear(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None


def summary(manifest: Manifest, output: str, seconds: float) -> str:
    """The partitions' sizes and balance. Of many, the lightest and the heaviest are shown."""
    partitions = list(enumerate(manifest["partitions"]))
    by_weight = sorted(partitions, key=lambda numbered: numbered[1]["weight"])
    heaviest = by_weight[-1][1]["weight"] or 1
    shown = partitions if len(partitions) <= _ROWS else [by_weight[0], by_weight[-1]]
    block = "█" if (sys.stderr.encoding or "").lower().startswith("utf") else "#"
    lines = [
        f"{'partition':<10} {'records':>13} {manifest['weight_field'] or 'weight':>15} {'size':>9}"
    ]
    for i, (number, partition) in enumerate(shown):
        stored = size(sum(file["bytes"] for file in partition["files"]))
        bar = block * round(_BAR * partition["weight"] / heaviest)
        label = "" if shown is partitions else (" lightest", " heaviest")[i]
        lines.append(
            f"part-{number:05d} {partition['records']:>13,} {partition['weight']:>15,.0f} {stored:>9}  {bar}{label}"
        )
    total = sum(file["bytes"] for _, partition in partitions for file in partition["files"])
    figures = f"imbalance {manifest['imbalance']:.4f}"
    for name in manifest.get("measures", ()):
        style = ",.3f" if isinstance(manifest[name], float) else ","
        figures += f", {name.replace('_', ' ')} {manifest[name]:{style}}"
    lines.append(
        f"{output}: {count(manifest['records'], 'record')} in {count(len(partitions), 'partition')}, "
        f"{size(total)}, {figures}, {seconds:.1f} s"
    )
    return "\n".join(
        [*(f"papar: warning: {text}" for text in manifest.get("warnings", ())), *lines]
    )


def count(number: int, noun: str) -> str:
    """``1 rank``, ``2 ranks``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    """Bytes in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.5:
            return f"{number:.3g} {unit}"
        number /= 1000
    return f"{number:,.2f} TB"
