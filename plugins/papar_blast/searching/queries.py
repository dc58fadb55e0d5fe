"""The queries of a search, and batches of them."""

import os
import re
import sys
from functools import cached_property
from pathlib import Path

import numpy as np

from papar_blast.formats.letters import joined
from papar_flows.api import Array, InputError, Payload
from papar_flows.api.internal import frozen, read_lines, unpacked_lines
from papar_flows.api.text import NEWLINE

STANDARD_STREAM = "-"

_LEADING_COMMENTS = re.compile(rb"(?:[ \t\r]*(?:[#;!].*)?\n)*")
# To BLAST, a line that begins with ">?" is a gap within a sequence. It first reads ">?_" as ">".
_GAP = re.compile(rb"(?m)^>\?(?!_(?!\?)).*")
_COMMENT = re.compile(_GAP.pattern + rb"|^[ \t]*[#;!].*")
_BLANK_TITLE = re.compile(rb"(?m)^>(?:\?_)?[ \t\r]*$")
_ACCESSION = re.compile(rb"[ \t]*[A-Za-z_]*[0-9|]\S*[ \t\r]*\n")
_IS_LETTER = np.strings.isalpha(np.arange(256, dtype=np.uint8).view("S1"))
_IS_LETTER[ord("*")] = True


@frozen
class Queries:
    """A FASTA text. A query is known by its position in it."""

    text: bytes
    starts: Array
    """Where each record begins, and the last one ends."""
    bodies: Array
    """Where each one's residues begin. A first record may have no title."""
    letters: Array
    group_letters: int = 0
    """If the program's own batches, of so many letters, must stay whole."""

    @classmethod
    def read(cls, query: str | os.PathLike[str]) -> "Queries":
        """From a file or a pipe, compressed or not, or from standard input."""
        if os.fspath(query) != STANDARD_STREAM:
            return cls.parse(read_lines(Path(query)), os.fspath(query))
        name = "standard input"
        return cls.parse(unpacked_lines(sys.stdin.buffer.read(), name), name)

    @classmethod
    def parse(cls, text: bytes, name: str) -> "Queries":
        """From the lines of the file ``name``."""
        if not text.strip():
            raise InputError(f"{name}: the file is empty")
        text = text if text.endswith(b"\n") else text + b"\n"
        first = comments.end() if (comments := _LEADING_COMMENTS.match(text)) else 0
        _require_fasta(text, first, name)
        data = np.frombuffer(text, np.uint8)
        lines = np.append(0, np.flatnonzero(data == NEWLINE) + 1)
        titles = np.flatnonzero(data[lines[:-1]] == ord(">"))
        titles = titles[~np.isin(lines[titles], [gap.start() for gap in _GAP.finditer(text)])]
        starts, bodies = np.append(lines[titles], len(text)), lines[titles + 1]
        if starts[0] > first:
            starts, bodies = np.append(first, starts), np.append(first, bodies)
        bounds = np.column_stack([bodies, starts[1:]]).ravel()
        residues = np.frombuffer(_COMMENT.sub(lambda line: bytes(len(line[0])), text), np.uint8)
        counts = np.add.reduceat(np.append(_IS_LETTER[residues], False), bounds, dtype=np.int64)
        letters = np.where(bodies < starts[1:], counts[::2], 0)
        if not letters.any():
            raise InputError(f"{name}: no query has any residues")
        return cls(text, starts, bodies, letters)

    def __len__(self) -> int:
        return len(self.bodies)

    def require_no_gap(self, name: str, program: str) -> None:
        """For a program that would take BLAST's line for a gap as a title."""
        if gap := _GAP.search(self.text):
            line = self.text.count(b"\n", 0, gap.start()) + 1
            raise InputError(
                f'{name}:{line}: ">?" is a gap to BLAST, but a title to {program}; '
                "write the gap out, or rename the query"
            )

    def batches(self, numbers: Array, letters: float, most: int, size: int | None) -> list[Array]:
        """These queries in runs of ``size``; or in even runs of ``letters`` or of ``most`` queries.

        One without residues is never alone, since BLAST would then fail.
        """
        sizes = self.letters[numbers]
        if not sizes.any():
            return []
        if size:
            groups = (np.cumsum(sizes > 0) - 1).clip(0) // min(size, len(sizes))
        else:
            costs = np.where(sizes > 0, np.maximum(sizes / letters, 1 / most), 0)
            ends = np.cumsum(costs)
            groups = (np.append(0, ends[:-1]) * max(1, int(ends[-1])) / ends[-1]).astype(np.int64)
            groups = np.minimum(groups, groups[sizes > 0][-1])
        own = self._groups[numbers]
        return np.split(numbers, np.flatnonzero(np.diff(groups[np.searchsorted(own, own)])) + 1)

    def with_their_groups(self, numbers: Array) -> Array:
        """These queries, and those that must be searched together with them."""
        return np.flatnonzero(np.isin(self._groups, self._groups[numbers]))

    def fasta(self, numbers: Array, is_numbered: bool) -> bytes:
        """These queries, perhaps named for their positions among them.

        One without a title gets the name that BLAST would give it among all queries.
        """
        data = np.frombuffer(self.text, np.uint8)
        starts, bodies, ends = self.starts[numbers], self.bodies[numbers], self.starts[numbers + 1]
        is_named = self._is_untitled[numbers] | is_numbered
        names = np.arange(len(numbers)) if is_numbered else numbers + 1
        names = np.strings.add(b">" if is_numbered else b">Query_", names.astype("S"))
        names = np.strings.add(names, b"\n")
        source = np.concatenate([names.view(np.uint8), data[starts[0] : ends[-1]]])
        shift = names.nbytes - starts[0]
        titles = np.where(is_named, names.itemsize * np.arange(len(names)), starts + shift)
        sizes = np.where(is_named, np.strings.str_len(names), bodies - starts)
        parts = np.column_stack([titles, bodies + shift]), np.column_stack([sizes, ends - bodies])
        return joined(Payload(source, *(part.ravel() for part in parts)).gathered()).tobytes()

    def renumbered(self, warning: str, numbers: Array) -> str:
        """BLAST's warning about a batch, with the numbers that queries and lines have in the file."""

        def query(match: re.Match[str]) -> str:
            return f"Query_{numbers[min(int(match[1]), len(numbers)) - 1] + 1}"

        def line(match: re.Match[str]) -> str:
            firsts, stops = self._first_lines[numbers], self._first_lines[numbers + 1]
            ends = np.cumsum(stops - firsts)
            at = np.searchsorted(ends[:-1], int(match[1]))
            return f"line {stops[at] - ends[at] + int(match[1])}"

        return re.sub(r"\bline (\d+)", line, re.sub(r"^Query_(\d+)", query, warning))

    @cached_property
    def _groups(self) -> Array:
        if not self.group_letters:
            return np.arange(len(self))
        ends, stops = np.cumsum(self.letters), [0]
        while stops[-1] < len(self):
            before = ends[stops[-1]] - self.letters[stops[-1]]
            stops.append(int(np.searchsorted(ends, before + self.group_letters)) + 1)
        return np.searchsorted(stops, np.arange(len(self)), "right")

    @cached_property
    def _first_lines(self) -> Array:
        return np.searchsorted(
            np.flatnonzero(np.frombuffer(self.text, np.uint8) == NEWLINE), self.starts
        )

    @cached_property
    def _is_untitled(self) -> Array:
        blank = [match.start() for match in _BLANK_TITLE.finditer(self.text)]
        return np.asarray(np.isin(self.starts[:-1], blank) | (self.starts[:-1] == self.bodies))


def _require_fasta(text: bytes, first: int, name: str) -> None:
    """BLAST would take accessions for queries, and fetch them from NCBI."""
    line = text.count(b"\n", 0, first) + 1
    if text.startswith(b"@", first):
        raise InputError(f"{name}:{line}: this is FASTQ, but queries must be FASTA")
    if not text.startswith(b">", first) and _ACCESSION.match(text, first):
        raise InputError(f"{name}:{line}: this looks like an accession, but queries must be FASTA")
