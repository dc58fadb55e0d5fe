"""The subjects that each query has hit, best first, and how such lists are merged and cut.

A list that was cut has a *frontier*: an E-value and a score that nothing left out is better than.
"""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np

from papar_blast.formats.letters import joined
from papar_flows.api import Array, Hits, InputError, Payload, columns
from papar_flows.api.internal import frozen, replace_file
from papar_flows.api.text import NEWLINE

FRONTIER = -1
"""In the place of a subject's number."""
ROW = np.dtype(
    [
        ("query", "<i8"), ("subject", "<i8"), ("identity", "<u8", 2),
        ("evalue", "<f8"), ("score", "<f8"), ("is_shown", "?"),
    ]
)  # fmt: skip

Json = dict[str, Any]


@frozen
class HitList:
    """A row for each query and subject, and for each frontier."""

    rows: Array
    lines: Payload | None
    """Each row's part of a table, unless it takes a last pass to write the output."""

    @classmethod
    def of(cls, hits: Hits) -> "HitList":
        """In the program's order, and with its positions for numbers."""
        firsts = np.flatnonzero(first_rows(hits))
        rows = np.zeros(len(firsts), ROW)
        if not len(rows):
            return cls.without_lines(rows)
        rows["query"], rows["subject"] = hits.query[firsts], hits.subject[firsts]
        rows["evalue"] = np.minimum.reduceat(hits.evalue, firsts)
        rows["score"] = hits.score[firsts]
        if hits.line is None:
            return cls(rows, None)
        offsets, data = columns.text_buffers(hits.line)
        bounds = np.append(offsets[firsts], offsets[-1])
        return cls(rows, Payload(data, bounds[:-1], np.diff(bounds)))

    @classmethod
    def without_lines(cls, rows: Array) -> "HitList":
        """Of rows that need none: frontiers, or no rows at all."""
        return cls(rows, Payload(np.zeros(1, np.uint8), *np.zeros((2, len(rows)), np.int64)))

    @classmethod
    def merged(cls, lists: Sequence["HitList"], depth: int | None) -> "HitList":
        """In order, and with at most ``depth`` subjects and one frontier for each query."""
        lists = lists or [cls.without_lines(np.zeros(0, ROW))]
        rows = np.concatenate([each.rows for each in lists])
        lines = _concatenated([each.lines for each in lists])
        # Of subjects that tie, BLAST puts the later one first.
        order = np.lexsort((-rows["subject"], -rows["score"], rows["evalue"], rows["query"]))
        ranked = cls(rows, lines).take(order)
        rows = ranked.rows
        if depth is not None:
            rows["subject"][ranks(rows) >= depth] = FRONTIER
        is_frontier = rows["subject"] == FRONTIER
        return ranked.take(np.flatnonzero(~is_frontier | (_earlier(rows, is_frontier) == 0)))

    @classmethod
    def load(cls, path: Path) -> tuple["HitList", Json]:
        """What ``save`` has written. Its checksums are checked."""
        try:
            with np.load(path) as saved:
                rows, notes, lines = saved["rows"], json.loads(saved["notes"].tobytes()), None
                if "sizes" in saved:
                    sizes = saved["sizes"]
                    lines = Payload(saved["text"], np.cumsum(sizes) - sizes, sizes)
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise InputError(f"{path}: these hits are damaged") from None
        return cls(rows, lines), notes

    def save(self, path: Path, notes: Json) -> None:
        """In one step, and on disk."""
        arrays = {"rows": self.rows, "notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)}
        if self.lines is not None:
            arrays |= {"sizes": self.lines.sizes, "text": joined(self.lines.gathered())}
        np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
        replace_file(path, content.getvalue())

    def take(self, indices: Array) -> "HitList":
        """These rows."""
        if (lines := self.lines) is not None:
            lines = Payload(lines.data, lines.starts[indices], lines.sizes[indices])
        return HitList(self.rows[indices], lines)

    def frontiers(self, limit: int | None) -> "HitList":
        """Those of a program's own list: the worst subject of each query that has ``limit``."""
        rows = self.merged([HitList(self.rows, None)], None).rows
        rows = rows[ranks(rows) == limit - 1] if limit else rows[:0]
        rows["subject"] = FRONTIER
        return self.without_lines(rows)

    def count(self) -> int:
        """How many lines it has; or without any, how many subjects."""
        if self.lines is None:
            return int((self.rows["subject"] != FRONTIER).sum())
        return int((joined(self.lines.gathered()) == NEWLINE).sum())

    def write_lines(self, file: BinaryIO, flags: Array) -> None:
        """Those of some rows."""
        lines = self.take(np.flatnonzero(flags)).lines
        for chunk in lines.chunks() if lines else ():
            file.write(chunk.data)


def first_rows(hits: Hits) -> Array:
    """Which alignments are the first of their query and subject."""
    return np.logical_or(np.diff(hits.query, prepend=-1), np.diff(hits.subject, prepend=-1))


def ranks(rows: Array) -> Array:
    """Of rows in order: how many subjects of its query come before each."""
    return _earlier(rows, rows["subject"] != FRONTIER)


def _earlier(rows: Array, flags: Array) -> Array:
    before = np.cumsum(flags) - flags
    queries = np.ascontiguousarray(rows["query"])
    return np.asarray(before - before[np.searchsorted(queries, queries)])


def _concatenated(texts: Sequence[Payload | None]) -> Payload | None:
    whole = [text.gathered() for text in texts if text is not None]
    if len(whole) < len(texts):
        return None
    sizes = np.concatenate([text.sizes for text in whole])
    data = np.concatenate([*map(joined, whole), np.zeros(1, np.uint8)])
    return Payload(data, np.cumsum(sizes) - sizes, sizes)
