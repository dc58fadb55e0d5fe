"""DIAMOND, with ``--dbsize``."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import ClassVar

import numpy as np

from papar_blast.searching.programs import tables
from papar_blast.searching.programs.words import pop_count, refuse
from papar_flows.api import Array, ConfigError, Hits, SearchOptions, SearchProgram, SearchTask
from papar_flows.api.internal import frozen

_REFUSED_OPTIONS = {
    "is set by papar": "--db -d --query -q --out -o --daa -a --compress --log --verbose -v",
    "compares hits from different shards": (
        "--top --range-culling --long-reads --global-ranking -g --iterate --freq-masking "
        "--linsearch --lin-stage1 --taxon-k"
    ),
    "needs a taxonomy or ids that DIAMOND's index lacks": "--taxonlist --taxon-exclude --seqidlist",
    "writes a file for each shard": "--un --al",
    "is DIAMOND's own way to share out the work": "--multiprocessing --mp-init --mp-recover",
}
_STANDARD_COLUMNS = (
    "qseqid sseqid pident length mismatch gapopen qstart qend sstart send evalue bitscore"
)
_REFUSED_COLUMNS = "qnum snum staxids sscinames sskingdoms skingdoms sphylums"
_TABLES, _REPORTS = ("6", "tab"), ("0", "100", "daa", "103", "paf")
_RANKING = ("qnum", "snum", "evalue", "score")
_USUAL_LIMIT = 25


@frozen
class DiamondOptions(SearchOptions):
    """``words`` are for every pass, and ``formatting`` for the last one alone."""

    formatting: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


class Diamond(SearchProgram):
    """Protein or translated queries against proteins."""

    mode: str = "blastp"
    executable: ClassVar[str] = "diamond"
    package: ClassVar[str] = "DIAMOND 2.1 or later (Debian's diamond-aligner)"
    numbers_titles: ClassVar[bool] = False
    # Each run indexes the seeds of its whole database.
    batch_letters: ClassVar[int] = 100_000_000
    batch_queries: ClassVar[int] = 200_000

    def parse(self, words: Sequence[str]) -> DiamondOptions:
        rest = [part for word in words for part in _parts(word)]
        if rest[:1] in (["blastp"], ["blastx"]):
            raise ConfigError(f"give DIAMOND's command as --program diamond:mode={rest[0]}")
        refuse(rest, _REFUSED_OPTIONS)
        kind, *named = _pop_list(rest, "--outfmt", "-f")[1:] or ["6"]
        if kind not in (*_TABLES, *_REPORTS):
            raise ConfigError(
                f"--outfmt {kind} cannot be used in a sharded search: it would describe only a "
                "part of the database; choose from 6, 0, 100 and 103"
            )
        if refused := set(_REFUSED_COLUMNS.split()).intersection(named):
            raise ConfigError(f"--outfmt: {min(refused)} cannot be used in a sharded search")
        layout = [*_pop_list(rest, "--header"), *_pop_list(rest, "--unal")]
        if "verbose" in layout or (layout[:1] == ["--header"] and layout[1:2] != ["simple"]):
            raise ConfigError("--header would name temporary files; give --header simple")
        limit = pop_count(rest, "--max-target-seqs", "-k", least=0)
        threads = pop_count(rest, "--threads", "-p")
        return DiamondOptions(
            tuple(word for word in rest if word != "--quiet"),
            _USUAL_LIMIT if limit is None else limit or None,
            kind in _TABLES and not layout,
            threads,
            ("--outfmt", kind, *named, *layout),
            tuple(named or _STANDARD_COLUMNS.split()),
        )

    def index(self, fasta: Path, task: SearchTask) -> None:
        task.database.mkdir()
        words = ("--in", fasta, "--db", task.database / "db", "--threads", task.threads)
        task.run(self.executable, "makedb", *words, "--quiet")

    def find(self, task: SearchTask) -> Hits:
        import pyarrow.compute as pc

        shown = task.options.columns if task.options.is_table else ()
        table = task.scratch / "table"
        # Ours come first, since a title may have tabs.
        self._search(task, task.limit, table, "--outfmt", 6, *_RANKING, *shown)
        cells = pc.split_pattern(tables.read_lines(table), "\t", max_splits=len(_RANKING))
        query, subject = (tables.numbers(cells, column, "int64") for column in (0, 1))
        evalue, score = (tables.numbers(cells, column, "float64") for column in (2, 3))
        lines = tables.joined(pc.list_slice(cells, len(_RANKING)), 1, "") if shown else None
        return Hits(query, subject, evalue, score, lines)

    def report(self, task: SearchTask, out: Path) -> None:
        self._search(task, task.options.limit, out, *task.options.formatting, "--no-auto-append")

    def search_spaces(self, task: SearchTask) -> Array:
        return np.array([[task.letters]])

    def _search(self, task: SearchTask, limit: int | None, out: Path, *words: object) -> None:
        # Left to itself, it would choose the algorithm by the size of each part, and with it the hits.
        defaults = {("--algo",): 0, ("--dbsize",): task.letters, ("--tmpdir", "-t"): task.scratch}
        unset = (
            (names[0], v) for names, v in defaults.items() if not {*names} & {*task.options.words}
        )
        task.run(
            self.executable, self.mode, "--db", task.database / "db.dmnd", "--query", task.query,
            "--out", out, "--max-target-seqs", limit or 0, "--threads", task.threads, "--quiet",
            *(word for pair in unset for word in pair), *task.options.words, *words,
        )  # fmt: skip


def _parts(word: str) -> list[str]:
    """A short option may have its value attached, as in ``-k5``."""
    is_short = word[:1] == "-" and word[1:2].isalpha() and len(word) > 2
    return [word[:2], word[2:]] if is_short else [word]


def _pop_list(words: list[str], *spellings: str) -> list[str]:
    """Remove an option with all its values, and return those words."""
    at = next((at for at, word in enumerate(words) if word in spellings), len(words))
    values = list(takewhile(lambda word: word[:1] != "-", words[at + 1 :]))
    option = words[at : at + 1]
    del words[at : at + 1 + len(values)]
    return option + " ".join(values).split()
