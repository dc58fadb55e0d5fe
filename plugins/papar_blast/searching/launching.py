"""Cuts a search into pieces, and has ranks search those that are not finished."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import papar_flows
from papar_blast.searching.database import Database, shard_name
from papar_blast.searching.description import Description
from papar_blast.searching.earlier_hits import Update
from papar_blast.searching.hit_lists import HitList
from papar_blast.searching.pieces import Batch, Order
from papar_blast.searching.question import Question
from papar_blast.searching.request import Request
from papar_blast.searching.results import Part
from papar_flows.api import Array, InputError
from papar_flows.api.internal import checksum, cores, frozen, writing

# Query letters times shard letters. blastp takes about 12 s for it, and each piece costs 0.2 s more.
_CELLS_IN_A_PIECE = 2e11
_MOST_PIECES = 100_000  # each is a file
_WORKFLOW = Path(__file__).parent.parent / "workflows/blast_search.xml"


@frozen
class Launcher:
    """For one search."""

    question: Question
    description: Description
    database: Database
    shards: Sequence[int]
    work: Path
    request: Request

    def batches(self, queries: Array) -> list[Array]:
        """They do not depend on the ranks or the shard, so that any later run can use their pieces."""
        program, whole = self.question.program, self.description
        letters = _CELLS_IN_A_PIECE * whole.num_shards / max(whole.scope.letters, 1)
        share = self.question.queries.letters.sum() * whole.num_shards / _MOST_PIECES
        least = max(letters, program.batch_letters, share)
        return self.question.queries.batches(
            queries, least, program.batch_queries, self.request.batch_size
        )

    def parts(self, queries: Array, update: Update | None = None) -> list[Part]:
        """To search these queries in full, or else by ``update``."""
        earlier = f"{update.earlier.digest}" if update else ""
        return [
            Part(
                Batch(self.work, checksum(batch.tobytes() + earlier.encode())[-16:]), batch, update
            )
            for batch in self.batches(queries)
        ]

    def search(self, parts: Sequence[Part]) -> None:
        """Afterwards each has a piece for every shard."""
        letters = {
            s: sum(volume.letters for volume in self.database.shards[s]) for s in self.shards
        }
        pieces = []
        with writing(self.work):
            for part in parts:
                if shards := [s for s in self.shards if not _is_finished(part.batch.piece(s))]:
                    self._prepare(part)
                    size = float(self.question.queries.letters[part.queries].sum())
                    pieces += [(part.batch.name, shard, size * letters[shard]) for shard in shards]
        if kept := len(parts) * len(self.shards) - len(pieces):
            self.request.say(f"Going on with {kept:,} finished of {kept + len(pieces):,} pieces")
        if pieces:
            self._launch(pieces)

    def _prepare(self, part: Part) -> None:
        fasta = self.question.queries.fasta(part.queries, self.question.program.numbers_titles)
        part.batch.query.write_bytes(fasta)
        np.save(part.batch.numbers, part.queries)
        if part.update:
            np.save(part.batch.subjects, part.update.subjects(part.queries))

    def _launch(self, pieces: list[tuple[str, int, float]]) -> None:
        whole, request, program = self.description, self.request, self.question.program
        edition = checksum(f"{type(program)} {whole.version}".encode())[-8:]
        threads = 1 if request.ranks_are_chosen else max(1, cores() // len(pieces))
        order = Order(
            str(self.database.folder), request.local, request.index_dir,
            f"{program.executable}-{edition}", whole.options, whole.scope, threads,
            self.shards[0], pieces,
        )  # fmt: skip
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            with writing(self.work):
                order.save(self.work / "order.json")
                Path(folder, "shards").write_text(
                    "".join(f"{shard_name(s)}\n" for s in self.shards)
                )
            papar_flows.run(
                _WORKFLOW,
                shards=os.path.join(folder, "shards"),
                hits=os.path.join(folder, "search"),
                program=whole.program,
                order=str(self.work / "order.json"),
                num_pieces=len(pieces),
                **self.request.options,
            )


def _is_finished(piece: Path) -> bool:
    try:
        return piece.exists() and bool(HitList.load(piece))
    except InputError:
        return False
