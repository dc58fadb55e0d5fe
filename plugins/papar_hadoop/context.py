"""What a task's code is given, and what it hands back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from papar_flows.api.internal import frozen
from papar_flows.api.plan import Job, Plan
from papar_flows.engine_parts import SoloEngine
from papar_hadoop.bridge import Bridge, Writer
from papar_hadoop.inputs import Inputs, StoredFile

REPORT = "report-"
"""How the name of the file with a task's ``Report`` begins."""


@frozen
class Stage:
    """One MapReduce job. What its last tasks return is the driver's result."""

    plan: Plan
    job: Job
    stored: Sequence[StoredFile]
    memory: int
    split_bytes: int
    output: str
    """The folder into which Hadoop commits the tasks' files."""
    map: Callable[["Task"], list[Any]]
    reduce: Callable[["Task"], list[Any]] | None


@frozen
class Report:
    """Of one task."""

    results: list[Any]
    meter: dict[str, Any]
    figures: dict[str, Any]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Task:
    """One attempt at a mapper or a reducer."""

    stage: Stage
    bridge: Bridge
    engine: SoloEngine
    name: str
    """Such as ``r_000002``; the same in every attempt."""
    folder: str
    """The attempt's own, for the files that it makes."""

    @property
    def number(self) -> int:
        """Among the mappers, or among the reducers."""
        return int(self.name.partition("_")[2])

    @cached_property
    def inputs(self) -> Inputs:
        """The input's files."""
        return Inputs(self.stage.plan, self.stage.stored, self.bridge, self.engine.scratch)

    def ranges(self) -> Iterator[tuple[str, range]]:
        """A mapper's split: files, each with some of its bytes."""
        while pair := self.bridge.call("next"):
            start, size = map(int, pair[1].split())
            yield pair[0].decode(), range(start, start + size)

    def values(self) -> Iterator[bytes]:
        """What a reducer was sent, in the order of the keys."""
        while pair := self.bridge.call("next"):
            yield pair[1]

    def create(self, name: str) -> tuple[Writer, str]:
        """A new file, and its path once the job has succeeded."""
        return Writer(self.bridge, f"{self.folder}/{name}"), f"{self.stage.output}/{name}"
