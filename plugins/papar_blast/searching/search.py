"""Searches an output or a store, and publishes one file of hits."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import papar_flows
from papar_blast.searching import destination, shard_file, updating
from papar_blast.searching.database import Database
from papar_blast.searching.description import Description
from papar_blast.searching.invocation import environment_for
from papar_blast.searching.launching import Launcher
from papar_blast.searching.pieces import FILTERED
from papar_blast.searching.question import Question
from papar_blast.searching.record import Record
from papar_blast.searching.request import Request, require_one_file
from papar_blast.searching.results import Results
from papar_blast.searching.scope import Scope, Selection
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import current_outcome, typed, warn, writing


def search(
    parts: str | os.PathLike[str],
    query: str | os.PathLike[str],
    out: str | os.PathLike[str],
    program: str | None = None,
    blast_options: Sequence[str] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """Write the hits of ``query`` to ``out``; return each shard's time.

    ``options`` are ``generation``, ``update``, ``new_hits``, ``shard``, ``local``, ``batch_size``
    and ``index_dir``, as ``papar blast search`` has them, and those of ``papar_flows.run``.
    """
    own = {
        name: options[name]
        for name in Request.KEYWORDS
        if all(options.get(name) is not unset for unset in (None, False))
    }
    return papar_flows.record_run(
        "blast_search",
        lambda: _search(Request.of(parts, query, out, program, blast_options, **options)),
        {"parts": parts, "out": out, "query": query, "blast_options": blast_options, **own},
        direct=options.get("direct"),
        quiet=typed("quiet", options.get("quiet"), bool, True),
    )


def _search(request: Request) -> list[dict[str, Any]]:
    said = current_outcome()
    said.target, said.sources = str(request.out or ""), [request.parts, request.query]
    with Database.held(Path(request.parts), request.generation) as database:
        shards = _shards(request, database)
        plugins = request.options.get("plugins")
        question, description = Question.ask(
            database, request.query, request.program, request.words, plugins
        )
        if request.shard is None:
            require_one_file(question, request.out)
        else:  # the merge has every shard, whichever this folder has
            description = replace(description, volumes=[volume.key for volume in database.volumes])
        left = None
        if question.filter:
            if database.manifest.is_share:
                raise ConfigError(
                    f"{request.parts}: a filter needs every shard; name the store, and this as --local"
                )
            scope, left = Scope.filtered(
                database, question.filter, environment_for(database.folder)
            )
            description = replace(description, scope=scope)
        work_dir = request.options.get("work_dir")
        with destination.work_folder(request.out, work_dir, description.fingerprint) as work:
            _note_others(work, description, request)
            if left:
                with writing(work):
                    left.save(work / FILTERED)
            launcher = Launcher(question, description, database, shards, work, request)
            results = Results(
                question, description, work, shards, lambda: nullcontext(database),
                request.threads(), request.time_limit(),
            )  # fmt: skip
            if request.shard is None:
                _search_all(launcher, results, left)
            else:
                _search_one(launcher, results, request.shard)
    timings = results.timings()
    size = f"bytes {request.out.stat().st_size:,}, " if request.out else ""
    said.line = f"Published {request.out or 'the hits'}: {size}shards {len(timings):,}"
    said.is_written = True
    return timings


def _search_all(launcher: Launcher, results: Results, left: Selection | None) -> None:
    request, queries = launcher.request, launcher.question.queries
    every = np.arange(len(queries))
    if not launcher.question.options.is_table:  # a wrong option should not wait for the last pass
        first = queries.fasta(np.flatnonzero(queries.letters)[:1], is_numbered=False)
        results.last_pass(first, every[:0], launcher.work / "trial" / "hits", is_trial=True)
    earlier = _earlier(request, launcher.description) if request.update else None
    if earlier:
        parts = updating.search(launcher, results, earlier, left)
    else:
        launcher.search(parts := launcher.parts(every))
    results.publish(parts, launcher.batches(every), request.out, request.new_hits, earlier)


def _search_one(launcher: Launcher, results: Results, shard: int) -> None:
    launcher.search(parts := launcher.parts(np.arange(len(launcher.question.queries))))
    for part in parts:
        results.merged(part)  # for its warnings and its time
    (draft := launcher.work / "draft").mkdir()
    is_empty = not launcher.shards
    shard_file.write(
        draft / "piece", launcher.question, launcher.description, shard, is_empty, parts
    )
    destination.publish(draft, "piece", launcher.request.out)


def _shards(request: Request, database: Database) -> list[int]:
    """Those to search. An empty one is left out."""
    manifest = database.manifest
    if request.update and not manifest.generation:
        raise ConfigError(f"{request.parts}: --update needs a store, as papar blast refresh makes")
    if request.shard is not None:
        if request.shard not in manifest.present:
            there = (
                "this share lacks it"
                if request.shard < len(manifest.partitions)
                else f"they are 0 to {len(manifest.partitions) - 1}"
            )
            raise ConfigError(f"{request.parts}: there is no shard {request.shard}; {there}")
        return [request.shard] if request.shard in database.shards else []
    share = (
        f"{request.parts}: this is only a share, with {len(manifest.present):,} of the database's "
        f"{len(manifest.partitions):,} partitions"
    )
    if not database.shards:
        raise InputError(
            f"{share}, and no sequence to search"
            if manifest.is_share
            else f"{request.parts}: there is no sequence to search"
        )
    if manifest.is_share:  # even with --quiet: the hits look just like those of the whole
        warn(f"{share}; hits in the others will be missing")
    return sorted(database.shards)


def _earlier(request: Request, description: Description) -> Record | None:
    """The result to update, if it answers the same question."""
    assert request.out
    if not (earlier := Record.find(request.out)):
        request.say(f"{request.out}: there is no earlier result, so this is a full search")
    elif what := earlier.description.other_question(description):
        request.say(
            f"{request.out}: the {what} differ from the earlier result's, so this is a full search"
        )
        return None
    return earlier


def _note_others(work: Path, description: Description, request: Request) -> None:
    """A search that stopped at another generation is kept until this one is published."""
    label = f"generation-{description.generation}"
    for other in work.parent.glob("*/generation-*"):
        if other.name != label:
            number = other.name.rpartition("-")[2]
            request.say(
                f"An unfinished search of generation {number} is not used; --generation {number} goes on with it"
            )
    if description.generation:
        (work / label).touch()
