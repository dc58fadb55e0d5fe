"""Times whole commands side by side, and holds the figures against their targets."""

import json
import mmap
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

PAPAR = shlex.quote(str(Path(sys.executable).with_name("papar")))
PYTHON = shlex.quote(sys.executable)
HERE = Path(__file__).parent


@dataclass
class Bench:
    """Commands run in ``folder`` and write to ``out`` there, which is removed before each run."""

    folder: Path
    repeats: int
    against: str
    only: str | None
    timings: list[tuple[str, list[float], int]] = field(default_factory=list)
    verdicts: list[tuple[str, str, str, bool]] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    def compare(self, commands, repeats=None, before=None):
        """Each command's median seconds. They take turns, so that drift touches all alike.

        A first, untimed run warms the caches and samples the memory. A command that is too slow
        to repeat (``repeats=1``) is timed in that run.
        """
        repeats = repeats or self.repeats
        first = {name: self.run(command, True, before) for name, command in commands.items()}
        seconds = {name: [first[name][0]] if repeats == 1 else [] for name in commands}
        for _ in range(repeats if repeats > 1 else 0):
            for name, command in commands.items():
                seconds[name].append(self.run(command, False, before)[0])
        for name in commands:
            self.timings.append((name, seconds[name], first[name][1]))
            print(f"{statistics.median(seconds[name]):7.2f} s  {name}", file=sys.stderr)
        return {name: statistics.median(seconds[name]) for name in commands}

    def peak(self, name):
        """The most memory that the command's processes held together, mapped files aside."""
        return next(peak for timed, _, peak in self.timings if timed == name)

    def run(self, command, watch_memory=False, before=None, touched=4 << 30):
        """Run a shell command; return its seconds and, if watched, its peak memory."""
        self.clear()
        if before:
            before()
        os.sync()
        _touch_free_memory(touched)
        started, peak = time.perf_counter(), 0
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command], cwd=self.folder
        ) as process:
            while watch_memory and process.poll() is None:
                peak = max(peak, _anonymous_memory(process.pid))
                time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"failed with status {process.returncode}: {command}")
        return time.perf_counter() - started, peak

    def shell(self, command):
        """Run a command that is not timed."""
        subprocess.run(command, shell=True, cwd=self.folder, check=True)

    def clear(self):
        """Remove the last command's output."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)

    def at_least(self, what, value, target, unit=""):
        self.verdicts.append(
            (what, f"at least {target:g}{unit}", f"{value:.4g}{unit}", value >= target)
        )

    def at_most(self, what, value, target, unit=""):
        self.verdicts.append(
            (what, f"at most {target:.4g}{unit}", f"{value:.4g}{unit}", value <= target)
        )

    def manifest(self, output="out"):
        return json.loads((self.folder / output / "manifest.json").read_text())

    def table(self, headings, rows):
        """Add a table of the suite's own to the report."""
        self.tables.append(_markdown(headings, rows))

    def plot(self, path):
        """The commands' times as bars; ours, which begin with a workflow's name, in colour."""
        from matplotlib.figure import Figure

        if not self.timings:
            return
        names = [name.replace("`", "").replace("\\", "") for name, _, _ in self.timings]
        medians = [statistics.median(seconds) for _, seconds, _ in self.timings]
        ours = [
            name.startswith(("`blast_", "`word_", "`kmeans", "`inverted_"))
            for name, _, _ in self.timings
        ]
        figure = Figure((8, 0.8 + 0.3 * len(names)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            names, medians, color=["#0072b2" if is_ours else "#999999" for is_ours in ours]
        )
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set(xlabel="seconds", xlim=(0, 1.1 * max(medians)), ylim=(len(names) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, dpi=100)

    def report(self):
        """The tables, in Markdown."""
        timings = [
            (
                name,
                f"{statistics.median(seconds):.2f}",
                f"{min(seconds):.2f} to {max(seconds):.2f}" if len(seconds) > 1 else "one run",
                f"{peak / 1e6:,.0f} MB",
            )
            for name, seconds, peak in self.timings
        ]
        verdicts = [(*figures, "met" if met else "**missed**") for *figures, met in self.verdicts]
        tables = (
            _markdown(("Command", "Median seconds", "Range", "Peak memory"), timings),
            *self.tables,
            _markdown(("Figure", "Target", "Measured", "Verdict"), verdicts),
        )
        return "\n\n".join(filter(None, tables))


def _markdown(headings, rows):
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def require(program, package, source="Debian"):
    """Its path. Stop early if a peer is not installed."""
    if not (path := shutil.which(program)):
        raise SystemExit(f"{program} is needed; {source} has it in {package}")
    return path


def _touch_free_memory(most):
    """A virtual machine hands idle pages back to its host, and pays dearly to use them again.

    Which command got such pages would be chance, so each starts with pages that were just in use.
    """
    with mmap.mmap(-1, min(most, psutil.virtual_memory().free // 2), mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] = 1


def _anonymous_memory(pid):
    total = 0
    with suppress(psutil.Error):
        for process in (root := psutil.Process(pid), *root.children(recursive=True)):
            with suppress(OSError):
                lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                kinds = ("RssAnon", "RssShmem")
                total += sum(
                    int(line.split()[1]) * 1024 for line in lines if line.startswith(kinds)
                )
    return total
