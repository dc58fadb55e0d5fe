"""A mirror's progress on standard error: a line for each archive, and on a terminal a bar too."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from papar_flows.api.internal import printable

Advance = Callable[[int, int | None], None]
"""Takes the bytes that are done, and their total if it is known."""


class Progress:
    """Any thread may use it."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bars: Any = None

    def say(self, text: str) -> None:
        """Show a line."""
        if self._bars:
            self._bars.console.print(printable(text), markup=False, emoji=False, highlight=False)
        elif not self._quiet and sys.stderr:
            with suppress(OSError, ValueError):  # no download is lost to a line about its progress
                sys.stderr.write(f"{printable(text)}\n")

    @contextmanager
    def showing_bars(self) -> Iterator[Self]:
        """Bars are seen only inside this block."""
        if not self._quiet and sys.stderr and sys.stderr.isatty():
            from rich import console, progress

            self._bars = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.DownloadColumn(),
                progress.TransferSpeedColumn(),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._bars.start()
        try:
            yield self
        finally:
            if bars := self._bars:
                self._bars = None
                bars.stop()

    @contextmanager
    def bar(self, label: str) -> Iterator[Advance]:
        """One bar, until the block ends."""
        if not (bars := self._bars):
            yield lambda done, total: None
            return
        task = bars.add_task(printable(label), total=None)
        try:
            yield lambda done, total: bars.update(task, completed=done, total=total)
        finally:
            bars.remove_task(task)


def size(count: int) -> str:
    """Bytes in decimal units."""
    from rich.filesize import decimal

    return decimal(count)
