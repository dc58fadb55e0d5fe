"""Search programs: what ``papar blast search --program`` runs on the shards of a database."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from papar_flows.api.columns import Array
from papar_flows.api.components import Component, undefined
from papar_flows.base.errors import InputError, PaparError
from papar_flows.base.frozen import frozen

_INPUT_ERROR_STATUSES = (1, 2)
_HEAD_BYTES = 1000


@frozen
class SearchOptions:
    """What a program makes of the user's words. A subclass may add fields of JSON's types."""

    words: tuple[str, ...]
    """Those to pass on."""
    limit: int | None = None
    """The most subjects that are reported for a query."""
    is_table: bool = False
    """Whether the output is just the lines that ``find`` gives, so that no ``report`` is needed."""
    threads: int | None = None
    """If the user has chosen. It is the only field that must not change the result."""


@frozen
class SearchTask:
    """One run of a program, on part of a database."""

    query: Path
    """A FASTA file."""
    database: Path
    """What ``index`` has made."""
    options: Any
    """What ``parse`` has returned."""
    sequences: int
    letters: int
    """The size of the whole database, which the program must use for its statistics."""
    threads: int
    scratch: Path
    """A folder for temporary files."""
    place: str
    """The part, for messages."""
    environment: Mapping[str, str]
    limit: int | None = None
    """For ``find``: the most subjects for a query. It is above the user's own limit."""
    name: str = ""
    """For ``report``: what to call the database."""
    time_limit: float | None = None
    warnings: list[str] = field(default_factory=list)
    """The user sees each once, however many tasks have it."""

    def run(self, *words: object, stdin: Path | None = None, stdout: Path | None = None) -> None:
        """Run a command. Its standard error becomes ``warnings``, or the error if it fails."""
        place = f"{words[0]} on {self.place}"
        output = stdout or self.scratch / "stdout"
        try:
            with open(stdin or os.devnull, "rb") as source, output.open("wb") as target:
                process = subprocess.run(
                    [*map(str, words)], stdin=source, stdout=target, stderr=subprocess.PIPE,
                    env=self.environment, timeout=self.time_limit,
                )  # fmt: skip
        except OSError as error:
            raise PaparError(f"{place}: {error.filename}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise PaparError(f"{place}: the time limit is up") from None
        if (status := process.returncode) < 0:
            raise PaparError(f"{place}: it was ended by signal {-status}")
        if status:
            with output.open("rb") as file:  # some programs explain themselves there
                lines = _lines(process.stderr or file.read(_HEAD_BYTES)) or [f"status {status}"]
            first = next((n for n, line in enumerate(lines) if "rror" in line), 0)
            cause = " ".join(lines[first : first + 1 + lines[first].endswith(":")])
            raise (InputError if status in _INPUT_ERROR_STATUSES else PaparError)(
                f"{place}: {cause}"
            )
        self.warnings.extend(_lines(process.stderr))


def _lines(output: bytes) -> list[str]:
    return list(filter(None, map(str.strip, output.decode(errors="replace").splitlines())))


@frozen
class Hits:
    """A row for each alignment. Those of one query and subject lie together."""

    query: Array
    subject: Array
    """Their positions in the query file and in the database, from 0."""
    evalue: Array
    score: Array
    """Subjects are ranked by their lowest E-value, and then by the score of their first row."""
    line: Any = None
    """For a table: an Arrow array of its lines, each with its line feed."""


class SearchProgram(Component):
    """A program whose hits on a subject do not depend on the other subjects, but only on their size."""

    _noun: ClassVar[str] = "search program"
    executable: ClassVar[str]
    """Its name on ``PATH``."""
    package: ClassVar[str] = "it"
    """What to install if it is not there."""
    dbtype: ClassVar[str] = "prot"
    """What it searches: ``prot`` or ``nucl``."""
    numbers_titles: ClassVar[bool] = True
    """Whether ``find`` is to get queries and subjects that are named for their positions."""
    batch_letters: ClassVar[int] = 10_000
    """The least of the queries that is worth a pass over a shard."""
    batch_queries: ClassVar[int] = 2_000
    """About the most queries whose hits fit in memory."""

    def version(self) -> Sequence[str]:
        """The options with which it prints its version. Nothing is reused across versions."""
        return ["--version"]

    def parse(self, words: Sequence[str]) -> SearchOptions:
        """Raise ``ConfigError`` at an option with which the result would not be the whole's."""
        return SearchOptions(tuple(words))

    def index(self, fasta: Path, task: SearchTask) -> None:
        """Make ``task.database``, a file or a folder, of these subjects. It is kept for later searches."""
        fasta.rename(task.database)

    def find(self, task: SearchTask) -> Hits:
        """Search, with the statistics of the whole."""
        raise undefined(self, "find")

    def report(self, task: SearchTask, out: Path) -> None:
        """Search once more, only the subjects that were hit, and write the output for the user.

        Any other file that it writes beside ``out`` is published too.
        """
        raise undefined(self, "report")

    def search_spaces(self, task: SearchTask) -> Array:
        """What E-values grow with: a row of figures, for all queries or for each.

        An update searches a query in full if one of its figures has fallen.
        """
        return np.array([[task.sequences, task.letters]])
