"""Joins what ``papar blast search --shard`` has found in each shard."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from papar_blast.searching import destination
from papar_blast.searching.database import Database
from papar_blast.searching.destination import Place
from papar_blast.searching.question import Question, find_program, version_of
from papar_blast.searching.request import require_one_file
from papar_blast.searching.results import Results
from papar_blast.searching.shard_file import ShardFile
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import cores, first_of


def merge(
    pieces: Iterable[Place], out: Place, parts: Place | None = None, *,
    work_dir: Place | None = None, plugins: Any = (),
) -> list[dict[str, Any]]:  # fmt: skip
    """Write the hits of one piece for each shard to ``out``; return each shard's time.

    A last pass reads the database: where the pieces say, or else in ``parts``.
    """
    pieces = [pieces] if isinstance(pieces, str | os.PathLike) else pieces
    files = [ShardFile.read(Path(piece)) for piece in pieces]
    _require_one_search(files)
    first, description = files[0], files[0].description
    hits = destination.checked(out, parts or description.parts, [file.path for file in files])
    program = find_program(description.program, plugins, f"{first.path} (--plugin names one)")
    question = Question(program, program.parse(description.options), *first.inputs())
    require_one_file(question, hits)

    @contextmanager
    def database() -> Iterator[Database]:
        place = parts or description.parts
        if not Path(place).exists():
            raise InputError(
                f"{place}: the last pass needs this database; --parts says where it is"
            )
        if (version := version_of(program)) != description.version:
            raise ConfigError(f"the pieces are from {description.version}, but this is {version}")
        with Database.held(Path(place), description.generation) as held:
            if held.digest != description.database_checksum or held.manifest.is_share:
                raise InputError(
                    f"{place}: this is not the whole database that the pieces are from; see --parts"
                )
            yield held

    filled = [file for file in files if not file.is_empty]
    with destination.work_folder(hits, work_dir, f"merge-{description.fingerprint}") as work:
        try:
            for file in filled:
                file.unpack(work)
            shards, batches = [file.shard for file in filled], first.parts(work)
            results = Results(question, description, work, shards, database, cores())
            results.publish(batches, [part.queries for part in batches], hits)
        finally:
            shutil.rmtree(work, ignore_errors=True)  # they are only copies
    return results.timings()


def _require_one_search(files: Sequence[ShardFile]) -> None:
    if not files:
        raise ConfigError("there is no piece to merge")
    first, seen = files[0], dict[int, Path]()
    for file in files:
        what = first.description.other_source(file.description)
        what = what or first.description.other_question(file.description)
        if what := what or ("batch sizes" if first.bounds != file.bounds else None):
            raise InputError(f"{first.path} and {file.path} are pieces of different {what}")
        if file.shard in seen:
            raise InputError(
                f"{seen[file.shard]} and {file.path} are both the piece of shard {file.shard}"
            )
        seen[file.shard] = file.path
    count = first.description.num_shards
    if missing := [f"shard {shard}" for shard in range(count) if shard not in seen]:
        raise InputError(
            f"the piece of {first_of(missing)} is missing; there are {count:,} shards, from 0"
        )
