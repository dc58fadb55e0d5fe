"""The operator that searches pieces: each is one batch of queries against one shard."""

import json
import os
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from papar_blast.searching import dispatch, indexes
from papar_blast.searching.database import ORDINAL_BITS, ORDINAL_MASK, Database, shard_name
from papar_blast.searching.hit_lists import HitList
from papar_blast.searching.invocation import Searcher, depth_for, environment_for
from papar_blast.searching.programs.blast import Blast
from papar_blast.searching.scope import Scope, Selection
from papar_flows.api import Dataset, Engine, Fields, InputError, Operator, Records, SearchProgram
from papar_flows.api.internal import cores, first_of, frozen, warn, writing


@frozen
class Batch:
    """Where the files of a batch of queries are."""

    work: Path
    name: str

    @property
    def query(self) -> Path:
        """Its FASTA."""
        return self.work / f"{self.name}.fasta"

    @property
    def numbers(self) -> Path:
        """Its queries' positions among all."""
        return self.work / f"{self.name}.queries.npy"

    @property
    def subjects(self) -> Path:
        """In an update: the numbers of its earlier subjects."""
        return self.work / f"{self.name}.subjects.npy"

    def piece(self, shard: int) -> Path:
        """Its hits on a shard, once that is finished."""
        return self.work / f"{self.name}.{shard}.piece"


@frozen
class Order:
    """What the ranks are to do. It lies in the work folder, as JSON."""

    folder: str
    local: str | None
    index_dir: str | None
    index_name: str
    """That of the program, with its version."""
    words: list[str]
    scope: Scope
    threads: int
    first_shard: int
    pieces: list[tuple[str, int, float]]
    """Each one's batch, shard, and share of the time."""

    def save(self, path: Path) -> None:
        """For ``load``."""
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> "Order":
        """What ``save`` has written."""
        content = json.loads(path.read_text())
        return cls(**{**content, "scope": Scope(**content["scope"])})


FILTERED, ADDED = "filtered.npz", "added.npz"
"""In the work folder: what a filter leaves, and what of that is new to an update."""


class SearchPieces(Operator):
    """Its input only starts it. The pieces are left in the work folder, where they outlast a failure."""

    program: SearchProgram
    order: str
    path: str = ""
    """The user's ``PATH``, since that of a rank may be another."""
    keeps_records: ClassVar[bool] = False

    def bind_schema(self, given: Fields) -> Self:
        return replace(self, path=os.pathsep.join(map(os.path.abspath, os.get_exec_path())))

    def fields(self, given: Fields) -> Fields:
        return {"line": "string"}

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        order = Order.load(Path(self.order))
        shared = Database.at(Path(order.folder))
        batches, shards, weights = zip(*order.pieces, strict=True)
        with ExitStack() as stack:
            copy = _local_copy(order, shared, stack)
            sources = dict.fromkeys(_remote(engine, order, copy), shared)
            if copy:
                sources |= dict.fromkeys(copy.shards, copy)
            reachable = engine.allgather(set(sources)) if order.local else [sources] * engine.ranks

            if not isinstance(self.program, Blast):
                for database in filter(None, [copy, None if engine.rank else shared]):
                    indexes.prune(indexes.folder_for(database, order.index_dir), database)

            # With a second thread, the last pieces take over the cores of the ranks that have finished.
            last = replace(order, threads=max(order.threads, min(2, cores())))

            def work(piece: int, is_last: bool) -> None:
                batch, shard = Batch(Path(self.order).parent, batches[piece]), shards[piece]
                self._search(engine, last if is_last else order, batch, shard, sources[shard])

            dispatch.share_out(engine, shards, weights, reachable, work)
        return engine.dataset(list[Records]())

    def _search(
        self, engine: Engine, order: Order, batch: Batch, shard: int, database: Database
    ) -> None:
        started, volumes, place = time.perf_counter(), database.shards[shard], shard_name(shard)
        database.require_files([shard])
        options = self.program.parse(order.words)
        environment = environment_for(database.folder, self.path)
        searcher = Searcher(
            self.program, options, order.scope, order.threads, engine.scratch, environment, []
        )
        if batch.subjects.exists():
            added, earlier = Selection.load(batch.work / ADDED), np.load(batch.subjects)
            subset = [(v, added.flags(v) | v.flags(earlier)) for v in volumes]
            hits = searcher.find(batch.query, subset, place)
        elif (batch.work / FILTERED).exists():
            left = Selection.load(batch.work / FILTERED)
            hits = searcher.find(batch.query, [(v, left.flags(v)) for v in volumes], place)
        elif searcher.takes_aliases:
            hits = searcher.find(batch.query, [(v, v.live()) for v in volumes], place)
        else:
            folder = indexes.folder_for(database, order.index_dir)
            turn = engine.rank % len(volumes)  # so that ranks build different indexes at once
            lists = [
                searcher.find_indexed(batch.query, volume, folder / order.index_name, place)
                for volume in (*volumes[turn:], *volumes[:turn])
            ]
            hits = HitList.merged(lists, depth_for(options.limit))
        if options.is_table and searcher.takes_aliases and shard == order.first_shard:
            searcher.check_queries(batch.query, volumes[0], place)
        hits.rows["query"] = np.load(batch.numbers)[hits.rows["query"]]
        if database.manifest.generation:
            for volume in volumes:
                is_here = hits.rows["subject"] >> ORDINAL_BITS == volume.number
                ordinals = hits.rows["subject"][is_here] & ORDINAL_MASK
                hits.rows["identity"][is_here] = volume.identities()[ordinals]
        notes = {"rank": engine.rank, "host": engine.host, "seconds": time.perf_counter() - started}
        notes |= {"lines": hits.count(), "warnings": list(dict.fromkeys(searcher.warnings))}
        with writing(batch.work):
            hits.save(batch.piece(shard), notes)


def _local_copy(order: Order, shared: Database, stack: ExitStack) -> Database | None:
    """This host's copy of the generation, if it has one."""
    with suppress(InputError):
        if order.local:
            copy = stack.enter_context(Database.held(Path(order.local), shared.manifest.generation))
            return copy if copy.digest == shared.digest else None
    return None


def _remote(engine: Engine, order: Order, copy: Database | None) -> set[int]:
    """Collective. The shards that must be read from where the user's database is."""
    shards = {shard for _, shard, _ in order.pieces}
    if not order.local:
        return shards
    shards = shards.difference(*engine.allgather(set(copy.shards if copy else ())))
    if shards and not engine.rank:
        lacking = first_of(map(shard_name, sorted(shards)))
        warn(
            f"{order.local}: no node has a copy there with this generation of {lacking}"
            f"; reading from {order.folder} instead"
        )
    return shards
