"""Runs a search program on some sequences of a database, with the statistics of the whole."""

import os
import resource
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.searching import indexes, subsets
from papar_blast.searching.database import Volume
from papar_blast.searching.hit_lists import HitList, ranks
from papar_blast.searching.programs.blast import Blast
from papar_blast.searching.scope import Scope
from papar_blast.searching.subsets import Subset
from papar_flows.api import Array, ConfigError, SearchProgram, SearchTask
from papar_flows.api.internal import frozen

_LEAST_MARGIN, _MARGIN_SHARE = 10, 10


def depth_for(limit: int | None) -> int | None:
    """How many subjects are kept for a query. An update can spare the rest for those that go."""
    return limit and limit + max(_LEAST_MARGIN, limit // _MARGIN_SHARE)


def require_installed(program: SearchProgram) -> str:
    """Where it is on ``PATH``."""
    if not (path := shutil.which(program.executable)):
        raise ConfigError(f"there is no {program.executable} on PATH; install {program.package}")
    return path


def environment_for(folder: Path, path: str | None = None) -> dict[str, str]:
    """For programs that search the shards in ``folder``, and that are found along ``path``."""
    inherited = {"BLAST_USAGE_REPORT": "false", **os.environ, **({"PATH": path} if path else {})}
    inherited.pop("ARCHIVE_FORMAT", None)
    # BLAST looks for the names of species along BLASTDB, and not beside the database.
    places = filter(None, [str(folder), os.environ.get("BLASTDB")])
    return {**inherited, "BLASTDB": os.pathsep.join(places)}


@contextmanager
def aliased(task: SearchTask) -> Iterator[SearchTask]:
    """With a place for an alias as its database. BLAST finds that along ``BLASTDB``, by its name alone.

    A path would not do: an archive holds only ASCII, and a report wraps a long name.
    """
    # A folder in $BLASTDB may have no colon, and one in an alias no quote.
    parent = None if {*str(task.scratch)} & {":", '"'} else task.scratch
    with tempfile.TemporaryDirectory(prefix="papar-", dir=parent) as folder:
        places = os.pathsep.join([folder, task.environment["BLASTDB"]])
        # BLAST looks in the current folder first, so this may be no name of the user's.
        alias = Path(folder, f"papar{os.urandom(6).hex()}")
        yield replace(task, database=alias, environment={**task.environment, "BLASTDB": places})


@frozen
class Searcher:
    """A program with its options. What it warns of is added to ``warnings``."""

    program: SearchProgram
    options: Any
    scope: Scope
    threads: int
    scratch: Path
    environment: Mapping[str, str]
    warnings: list[str]
    time_limit: float | None = None

    @property
    def takes_aliases(self) -> bool:
        """Whether the program searches volumes as they are. Any other needs an index."""
        return isinstance(self.program, Blast)

    def find(self, query: Path, subset: Subset, place: str) -> HitList:
        """With the subjects' numbers, and with frontiers."""
        if not any(flags.any() for _, flags in subset):
            return HitList.merged([], None)
        with self._task(query, subset, place, self.program.numbers_titles) as task:
            hits = HitList.of(self.program.find(task))
        hits.rows["subject"] = _numbers(hits.rows["subject"], subset, self.takes_aliases)
        return HitList.merged([hits, hits.frontiers(task.limit)], task.limit)

    def find_indexed(self, query: Path, volume: Volume, folder: Path, place: str) -> HitList:
        """The same for a volume's live sequences, through an index of all that it stores."""
        depth, live = depth_for(self.options.limit), volume.live()
        with self._bare_task(query, place) as task:
            whole = [(volume, np.ones(volume.stored, bool))]

            def build(index: Path) -> None:
                self._index(whole, replace(task, database=index), self.program.numbers_titles)

            task = replace(task, database=indexes.index_of(volume, folder, build))
            while True:
                task = replace(task, limit=task.limit and task.limit * (2 if volume.mask else 1))
                hits = HitList.of(self.program.find(task))
                frontiers = hits.frontiers(task.limit)
                hits = hits.take(np.flatnonzero(live[hits.rows["subject"]]))
                hits.rows["subject"] = volume.numbers(hits.rows["subject"])
                hits = HitList.merged([hits, frontiers], None)
                at_frontiers = ranks(hits.rows)[hits.rows["subject"] < 0]
                if not (volume.mask and depth) or (at_frontiers >= depth).all():
                    return hits

    def report(
        self, query: Path, subset: Subset, out: Path, name: str, whole: Scope, place: str
    ) -> None:
        """The last pass. BLAST shows the size of the ``whole`` even under a filter."""
        _allow_open_files()
        with self._task(query, subset, place, False, whole) as task:
            self.program.report(replace(task, name=name), out)

    def check_queries(self, query: Path, volume: Volume, place: str) -> None:
        """For BLAST's warnings about them, which it leaves out when it writes an archive."""
        first = np.arange(volume.stored) == volume.live().argmax()
        with self._task(query, [(volume, first)], place, False) as task:
            self.program.report(task, task.scratch / "hits")

    def search_spaces(self, query: Path, subset: Subset) -> Array:
        """See ``SearchProgram.search_spaces``."""
        with self._task(query, subset, "one subject", self.program.numbers_titles) as task:
            return self.program.search_spaces(task)

    @contextmanager
    def _task(
        self, query: Path, subset: Subset, place: str, is_numbered: bool, shown: Scope | None = None
    ) -> Iterator[SearchTask]:
        with self._bare_task(query, place) as task:
            if self.takes_aliases:
                with aliased(task) as named:
                    subsets.write_alias(subset, named.database, self.scope.alias(shown))
                    yield named
            else:
                self._index(subset, task, is_numbered)
                yield task

    @contextmanager
    def _bare_task(self, query: Path, place: str) -> Iterator[SearchTask]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield SearchTask(
                query, Path(folder, "index"), self.options, *self.scope.size,
                self.options.threads or self.threads, Path(folder), place, self.environment,
                depth_for(self.options.limit), time_limit=self.time_limit, warnings=self.warnings,
            )  # fmt: skip

    def _index(self, subset: Subset, task: SearchTask, is_numbered: bool) -> None:
        fasta = task.database.with_name("subjects.fasta")
        subsets.write_fasta(subset, fasta, is_numbered)
        self.program.index(fasta, task)
        fasta.unlink(missing_ok=True)


def _numbers(positions: Array, subset: Subset, counts_all: bool) -> Array:
    """Of the subjects at these positions among the flagged sequences, or among all that are stored."""
    numbers, first = np.empty(len(positions), np.int64), 0
    for volume, flags in subset:
        count = volume.stored if counts_all else np.count_nonzero(flags)
        is_here = (first <= positions) & (positions < first + count)
        within = positions[is_here] - first
        numbers[is_here] = volume.numbers(within if counts_all else np.flatnonzero(flags)[within])
        first += int(count)
    return numbers


def _allow_open_files() -> None:
    """BLAST keeps several files of every volume open."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
