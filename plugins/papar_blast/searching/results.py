"""Joins the finished pieces of a search into its result, with a last pass where that needs one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi.aliases import WHOLE_DATABASE
from papar_blast.searching import destination, record, subsets
from papar_blast.searching.database import Database, shard_name
from papar_blast.searching.description import Description
from papar_blast.searching.earlier_hits import Update, are_new
from papar_blast.searching.hit_lists import FRONTIER, HitList, ranks
from papar_blast.searching.invocation import Searcher, depth_for, environment_for
from papar_blast.searching.pieces import Batch
from papar_blast.searching.programs.blast import THREADS_SAFE_FROM, Blast, release
from papar_blast.searching.question import Question
from papar_blast.searching.record import Record
from papar_blast.searching.scope import Scope
from papar_flows.api import Array
from papar_flows.api.internal import frozen, warn, writing

_WARNING_PREFIX = re.compile(r"^(Warning: *|\[\w+\] *)+")


@frozen
class Part:
    """A batch and its queries. In an update, those of them that need no search in full."""

    batch: Batch
    queries: Array
    update: Update | None = None
    withdrawn: Array = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass
class Results:
    """Of one search, in its work folder."""

    question: Question
    description: Description
    work: Path
    shards: Sequence[int]
    database: Callable[[], AbstractContextManager[Database]]
    """Only a last pass needs it."""
    threads: int
    time_limit: float | None = None
    _notes: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)
    _warned: set[str] = field(default_factory=set)

    def merged(self, part: Part) -> HitList:
        """The hits of a batch on all shards, of which one is in memory at a time."""
        depth = depth_for(self.question.options.limit)
        hits = part.update.frontiers(part.queries) if part.update else HitList.merged([], depth)
        for shard in self.shards:
            piece, notes = HitList.load(part.batch.piece(shard))
            self._notes[part.batch.name, shard] = notes
            self._warn(notes["warnings"], part.queries)
            hits = HitList.merged([hits, piece], depth)
        return hits.take(np.flatnonzero(~np.isin(hits.rows["query"], part.withdrawn)))

    def publish(
        self, parts: Sequence[Part], ranges: Sequence[Array], out: Path | None,
        new_hits: Path | None = None, earlier: Record | None = None,
    ) -> None:  # fmt: skip
        """``ranges`` are all queries, in batches. The record goes last, so that a kill loses no news."""
        targets = [out, *filter(None, [new_hits])]
        drafts = [
            self.work / f"draft-{n}" / (t.name if t else "hits") for n, t in enumerate(targets)
        ]
        subjects, described = self.work / "subjects", self.work / "description"
        with writing(self.work):
            hit = self._write_tables(self._in_order(parts, ranges), drafts, subjects, earlier)
            for draft, chosen in zip(drafts, hit or (), strict=False):
                if len(chosen) or draft is drafts[0]:
                    self.last_pass(self.question.queries.text, chosen, draft)
            described.write_bytes(record.text_of(self.description))
        reads = [self.description.query, *self.description.options]
        for draft, target in [*zip(drafts, targets, strict=True)][::-1]:
            destination.publish(draft.parent, draft.name, target, reads)
        if out:
            for draft, target in zip((subjects, described), record.paths(out), strict=True):
                destination.replace(draft, target)

    def last_pass(self, fasta: bytes, subjects: Array, out: Path, is_trial: bool = False) -> None:
        """Search only these subjects, and have the program write the output."""
        scope, options = self.description.scope, self.question.options
        (query := self.work / "query.fasta").write_bytes(fasta)
        out.parent.mkdir(exist_ok=True)
        with self.database() as database:
            database.require_files(database.shards)
            shortest = scope.shortest_subject
            if not len(subjects):
                subjects = np.array([database.any_subject() if shortest is None else shortest])
            subset = database.subset(subjects)
            if shortest is not None and not is_trial and subsets.has_several_headers(subset):
                # Given the filter, BLAST takes the least length from what that leaves.
                subset = database.subset(np.union1d(subjects, [shortest]))
                options = replace(options, passed_filter=self._passed_filter())
            searcher = self.searcher(database, scope, options)
            name = str(database.folder / WHOLE_DATABASE)
            place = "a trial with one subject" if is_trial else "the subjects that were hit"
            searcher.report(query, subset, out, name, Scope.of(database), place)
        if not is_trial:
            self._warn(searcher.warnings, None)

    def searcher(self, database: Database, scope: Scope, options: Any) -> Searcher:
        """One for this process."""
        environment, program = environment_for(database.folder), self.question.program
        if isinstance(program, Blast) and release(self.description.version) < THREADS_SAFE_FROM:
            options = replace(options, threads=1)
        return Searcher(
            self.question.program,
            options,
            scope,
            self.threads,
            self.work,
            environment,
            [],
            self.time_limit,
        )

    def timings(self) -> list[dict[str, Any]]:
        """For each shard: the seconds and lines of its pieces, and the rank that had the last."""
        by_shard: dict[int, list[dict[str, Any]]] = {}
        for (_, shard), notes in self._notes.items():
            by_shard.setdefault(shard, []).append(notes)
        return [
            {
                "shard": shard_name(shard),
                "rank": pieces[-1]["rank"],
                "seconds": round(sum(piece["seconds"] for piece in pieces), 3),
                "lines": sum(piece["lines"] for piece in pieces),
                "pieces": len(pieces),
                "hosts": sorted({piece["host"] for piece in pieces}),
            }
            for shard, pieces in sorted(by_shard.items())
        ]

    def _in_order(
        self, parts: Sequence[Part], ranges: Sequence[Array]
    ) -> Iterator[tuple[Array, HitList]]:
        """The hits of each range of queries, from whichever parts have them."""
        merged = lru_cache(4)(lambda number: self.merged(parts[number]))
        firsts, lasts = np.array([part.queries[[0, -1]] for part in parts]).T
        for queries in ranges:
            lists = map(merged, np.flatnonzero((firsts <= queries[-1]) & (queries[0] <= lasts)))
            within = [
                each.take(np.flatnonzero(np.isin(each.rows["query"], queries))) for each in lists
            ]
            yield queries, within[0] if len(within) == 1 else HitList.merged(within, None)

    def _write_tables(
        self, lists: Iterator[tuple[Array, HitList]], drafts: Sequence[Path], subjects: Path,
        earlier: Record | None,
    ) -> list[Array] | None:  # fmt: skip
        """The hits, perhaps the new ones, and the record. Returns their subjects if a last pass is due."""
        limit, is_due = self.question.options.limit, not self.question.options.is_table
        hit: list[list[Array]] = [[] for _ in drafts]
        for draft in drafts:
            draft.parent.mkdir(exist_ok=True)
        with record.Writer.open(subjects, self.description) as writer:
            for queries, hits in lists:
                rows, is_due = hits.rows, is_due or hits.lines is None
                shown = (rows["subject"] != FRONTIER) & (ranks(rows) < (limit or len(rows)))
                rows["is_shown"] = shown
                new = shown & are_new(rows, earlier.rows_of(queries)) if earlier else shown
                for draft, flags, found in zip(drafts, (shown, new), hit, strict=False):
                    with draft.open("ab") as file:
                        hits.write_lines(file, flags)
                    found.append(np.unique(rows["subject"][flags]))
                if self.description.generation:
                    writer.add(rows)
        return [np.unique(np.concatenate(found)) for found in hit] if is_due else None

    def _passed_filter(self) -> tuple[str, ...]:
        assert self.question.filter
        if self.description.scope.names_dead:
            warn(
                "a listed id is also that of a sequence which has since been edited, so hits have "
                "all their headers, and not only the listed ones; a refresh with --rebuild ends that"
            )
            return ()
        (listed := self.work / "list").write_bytes(self.question.filter.items)
        literal = () if self.question.options.expands_taxids else ("-no_taxid_expansion",)
        return self.question.filter.option, str(listed), *literal

    def _warn(self, warnings: Sequence[str], batch: Array | None) -> None:
        for given in warnings:
            text = _WARNING_PREFIX.sub("", given)
            if batch is not None and isinstance(self.question.program, Blast):
                text = self.question.queries.renumbered(text, batch)
            if text not in self._warned:
                self._warned.add(text)
                warn(f"{self.question.program.executable}: {text}")
