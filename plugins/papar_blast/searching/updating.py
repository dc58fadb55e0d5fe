"""Brings an earlier result up to date, and searches in full the queries for which that cannot be exact."""

from dataclasses import replace

import numpy as np

from papar_blast.searching.earlier_hits import Update, obstacle
from papar_blast.searching.launching import Launcher
from papar_blast.searching.pieces import ADDED
from papar_blast.searching.record import Record
from papar_blast.searching.results import Part, Results
from papar_blast.searching.scope import Scope, Selection
from papar_flows.api import Array
from papar_flows.api.internal import warn, writing


def search(
    launcher: Launcher, results: Results, earlier: Record, left: Selection | None
) -> list[Part]:
    """Returns parts that have every query once. ``left`` is what a filter leaves."""
    then, now, request = earlier.description, launcher.description, launcher.request
    queries = launcher.question.queries
    every = np.arange(len(queries))

    def in_full(chosen: Array, why: str) -> list[Part]:
        if len(chosen):
            warn(
                f"{request.out}: searching {len(chosen):,} of {len(every):,} queries in full: {why}"
            )
        return launcher.parts(chosen)

    if why := obstacle(then, now, launcher.database):
        launcher.search(parts := in_full(every, why))
        return parts
    fallen = queries.with_their_groups(every[_have_fallen(launcher, results, then.scope)])
    whole = in_full(fallen, "for them the database has shrunk, so their E-values fall")
    update = Update(earlier, launcher.database, left)
    if parts := launcher.parts(np.setdiff1d(every, fallen), update):
        request.say(
            f"From generation {then.generation} to {now.generation}: "
            f"searching {update.count:,} new sequences and the earlier subjects"
        )
    with writing(launcher.work):
        update.added.save(launcher.work / ADDED)
    launcher.search([*whole, *parts])
    limit = launcher.question.options.limit
    unsure = [update.unsure(part.queries, results.merged(part).rows, limit) for part in parts]
    withdrawn = queries.with_their_groups(np.concatenate([every[:0], *unsure]))
    parts = [replace(part, withdrawn=withdrawn) for part in parts]
    why = "their lists were cut, and too few of the kept subjects are still sure to be the best"
    launcher.search(again := in_full(withdrawn, why))
    return [*whole, *parts, *again]


def _have_fallen(launcher: Launcher, results: Results, earlier: Scope) -> Array:
    """For each query: whether an E-value may be lower than it was."""
    question, database, now = launcher.question, launcher.database, launcher.description.scope
    every = np.arange(len(question.queries))
    if earlier.alias() == now.alias():
        return np.zeros(len(every), bool)
    with writing(query := launcher.work / "query.fasta"):
        query.write_bytes(question.queries.fasta(every, question.program.numbers_titles))
    subset = database.subset(np.array([database.any_subject()]))[:1]
    before, after = (
        results.searcher(database, scope, question.options).search_spaces(query, subset)
        for scope in (earlier, now)
    )
    return np.broadcast_to((after < before).any(axis=1), len(every))
