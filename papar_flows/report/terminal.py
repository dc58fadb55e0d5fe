"""A run's progress for a person, on standard error."""

import sys
from contextlib import suppress
from typing import Any

import click

from papar_flows.api.events import Event, JobFinished, JobStarted, Message, Progress
from papar_flows.report.figures import count, size

_UNWRITABLE = (OSError, ValueError)  # a closed file raises the second


class Terminal:
    """A listener: a bar for the running job where there is a terminal, and a line for each finished one."""

    def __init__(self) -> None:
        self._bars: Any = None

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(*_UNWRITABLE):
            self._clear()

    def __call__(self, event: Event) -> None:
        with suppress(*_UNWRITABLE):  # no run is lost to a line about its progress
            self._show(event)

    def _show(self, event: Event) -> None:
        match event:
            case Message(text):
                self._print(text)
            case JobStarted(job) if sys.stderr and sys.stderr.isatty():
                from rich import console, progress

                self._bars = progress.Progress(console=console.Console(stderr=True), transient=True)
                self._bars.add_task(job, total=None)
                self._bars.start()
            case Progress(job, phase, done) if self._bars:
                task = self._bars.task_ids[0]
                self._bars.update(task, description=f"{job}: {phase}", total=1.001, completed=done)
            case JobFinished(job, figures):
                self._clear()
                workers = count(figures["ranks"], figures.get("ranks_are", "rank"))
                line = f"{job}: {figures['seconds']:.2f} s on {workers}"
                spilled = figures["bytes_spilled"]
                self._print(f"{line}, {size(spilled)} spilled" if spilled else line)

    def _print(self, text: str) -> None:
        if self._bars:
            self._bars.console.print(text, markup=False, highlight=False)
        else:
            click.echo(text, err=True)

    def _clear(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None
