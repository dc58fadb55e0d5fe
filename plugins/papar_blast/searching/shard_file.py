"""The file of ``--shard``: a zip of one shard's pieces, with all that a merge needs but the database."""

import json
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from papar_blast.searching.description import Description
from papar_blast.searching.filters import Filter
from papar_blast.searching.pieces import Batch
from papar_blast.searching.queries import Queries
from papar_blast.searching.question import Question
from papar_blast.searching.results import Part
from papar_flows.api import InputError
from papar_flows.api.internal import frozen, reading, writing

_FORMAT_VERSION = 1
_HEAD, _QUERY, _LIST = "piece.json", "query.fasta", "list"


@frozen
class ShardFile:
    """Its head."""

    path: Path
    description: Description
    shard: int
    is_empty: bool
    """Whether the shard is."""
    bounds: list[int]
    """Where each batch of queries begins, and the last ends."""
    filter_option: str

    @classmethod
    def read(cls, path: Path) -> "ShardFile":
        """Raises ``InputError`` if it is not one."""
        with _opened(path) as archive:
            head = json.loads(archive.read(_HEAD))
            if head.pop("format_version") != _FORMAT_VERSION:
                raise InputError(f"{path}: this piece is from a later release of PaPar Flows")
            return cls(path, **{**head, "description": Description.parse(head["description"])})

    def inputs(self) -> tuple[Queries, Filter | None]:
        """Those of its search."""
        with _opened(self.path) as archive:
            listed = Filter(self.filter_option, archive.read(_LIST)) if self.filter_option else None
            return Queries.parse(archive.read(_QUERY), str(self.path)), listed

    def parts(self, work: Path) -> list[Part]:
        """Where ``unpack`` puts the pieces."""
        ranges = zip(self.bounds, self.bounds[1:], strict=False)
        return [Part(Batch(work, str(n)), np.arange(*ends)) for n, ends in enumerate(ranges)]

    def unpack(self, work: Path) -> None:
        """Into a work folder."""
        with _opened(self.path) as archive, writing(work):
            for part in self.parts(work):
                with (
                    archive.open(part.batch.name) as source,
                    part.batch.piece(self.shard).open("wb") as target,
                ):
                    shutil.copyfileobj(source, target)


def write(
    path: Path,
    question: Question,
    description: Description,
    shard: int,
    is_empty: bool,
    parts: Sequence[Part],
) -> None:
    """Of a shard whose pieces are finished."""
    head = {
        "format_version": _FORMAT_VERSION,
        "description": description.json(),
        "shard": shard,
        "is_empty": is_empty,
        "bounds": [*(int(part.queries[0]) for part in parts), len(question.queries)],
        "filter_option": question.filter.option if question.filter else "",
    }
    with (
        writing(path),
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        archive.writestr(_HEAD, json.dumps(head, indent=1))
        archive.writestr(_QUERY, question.queries.text)
        archive.writestr(_LIST, question.filter.items if question.filter else b"")
        for number, part in enumerate(() if is_empty else parts):
            archive.write(part.batch.piece(shard), str(number))


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with reading(path), ZipFile(path) as archive:
            yield archive
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error):
        raise InputError(
            f"{path}: this is not what papar blast search --shard writes, or it is damaged"
        ) from None
