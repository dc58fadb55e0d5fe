"""HMMER's phmmer, with ``-Z``."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from papar_blast.searching.programs import tables
from papar_blast.searching.programs.words import pop_count, refuse, split
from papar_flows.api import Array, Hits, SearchOptions, SearchProgram, SearchTask, columns

_REFUSED_OPTIONS = {
    "is set by papar": "-o --qformat --tformat",
    "names a file; the table goes to --out, and --program phmmer:table=domtblout chooses it": (
        "--tblout --domtblout --pfamtblout"
    ),
    "writes a file for each shard": "-A",
    "does not search the shards": "-h",
}
_TARGET, _QUERY, _EVALUE, _SCORE = 0, 2, 4, 5
_OF_THIS_RUN = rb"(?m)^# (Query file|Target file|Option settings|Current dir|Date):.*\n"


class Phmmer(SearchProgram):
    """It always has a last pass: the E-values of domains depend on how many subjects were hit."""

    table: str = "tblout"
    executable: ClassVar[str] = "phmmer"
    package: ClassVar[str] = "HMMER (Debian's hmmer)"

    def version(self) -> Sequence[str]:
        return ["-h"]

    def parse(self, words: Sequence[str]) -> SearchOptions:
        rest = split(words)
        refuse([*rest, *(word[:2] for word in rest)], _REFUSED_OPTIONS)
        threads = pop_count(rest, "--cpu", least=0)
        return SearchOptions(tuple(rest), threads=None if threads is None else max(threads, 1))

    def find(self, task: SearchTask) -> Hits:
        import pyarrow.compute as pc

        self._search(task, "--tblout", task.scratch / "table")
        lines = tables.read_lines(task.scratch / "table")
        rows = np.flatnonzero(~tables.begin_with(lines, "#"))
        cells = pc.ascii_split_whitespace(columns.take(lines, rows).view("large_string"))
        query, subject = (tables.numbers(cells, column, "int64") for column in (_QUERY, _TARGET))
        evalue, score = (tables.numbers(cells, column, "float64") for column in (_EVALUE, _SCORE))
        return Hits(query, subject, evalue, score)

    def report(self, task: SearchTask, out: Path) -> None:
        self._search(task, f"--{self.table}", out)
        out.write_bytes(re.sub(_OF_THIS_RUN, b"", out.read_bytes()))

    def search_spaces(self, task: SearchTask) -> Array:
        return np.array([[task.sequences]])

    def _search(self, task: SearchTask, *words: object) -> None:
        given = task.options.words
        size = () if any(word.startswith("-Z") for word in given) else ("-Z", task.sequences)
        workers = task.threads if task.threads > 1 else 0  # beside the thread that reads
        task.run(
            self.executable, "--cpu", workers, "-o", os.devnull, "--qformat", "fasta", "--tformat", "fasta",
            *size, *given, *words, task.query, task.database,
        )  # fmt: skip
