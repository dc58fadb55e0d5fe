"""A file of ids and their taxids, as a sorted table on disk that every rank maps."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from papar_blast.formats.identity import identities
from papar_blast.formats.ncbi.keys import KEY, VALUE, Keys
from papar_blast.formats.ncbi.sorted_keys import SortedKeys
from papar_blast.formats.seqids import items, parsing, rendering
from papar_blast.formats.seqids.bare import BAR
from papar_blast.formats.seqids.items import IdError, decimal
from papar_flows.api import Array, InputError, Payload, kernel, text
from papar_flows.api.internal import line_pieces
from papar_flows.api.text import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, ZERO

_TAXID_BITS = 31
_HASH_SIGN = ord("#")
_PADDING = bytes(64)
_LONGEST_LINE = 1 << 16
_BLANK_OR_COMMENT = rb"(?:[ \t\r]*+(?:#[^\n]*+)?\n)*+"
_HEADING = re.compile(_BLANK_OR_COMMENT + rb"([^\n]*?[ \t][^\s\d]*tax[^\s\d]*[ \t\r]*)\n", re.I)
_START, _SIZE, _TAXID, _LINE = range(4)


class TaxidTable:
    """Three columns: the halves of each key's 128-bit hash, in order, and its taxid."""

    def __init__(self, path: Path) -> None:
        self._highs, self._lows, self._taxids = (
            np.memmap(path, "<u8", "r").view(np.ndarray).reshape(3, -1)
        )

    def find(self, keys: Payload) -> Array:
        """Each key's taxid, or -1. The data must have 16 bytes of padding."""
        highs, lows = identities(keys).values()
        taxids = np.full(len(highs), -1)
        wanted = np.argsort(highs)  # searching in order keeps to the pages that were just read
        # Of equal keys the last one counts.
        rows = np.searchsorted(self._highs, highs[wanted], "right") - 1
        while len(wanted):
            is_near = (rows >= 0) & (self._highs[rows] == highs[wanted])
            is_equal = is_near & (self._lows[rows] == lows[wanted])
            taxids[wanted[is_equal]] = self._taxids[rows[is_equal]]
            wanted, rows = wanted[is_near & ~is_equal], rows[is_near & ~is_equal] - 1
        return taxids


def build(source: Path, table: Path, scratch: Path) -> None:
    """Write the ``table`` of a map, in little memory and the empty folder ``scratch``."""
    entries = SortedKeys(scratch)
    for keys, taxids, lines in _pairs(source):
        hashes = np.column_stack([*identities(keys).values()]).astype(">u8").view("V16").ravel()
        values = lines.astype(np.uint64) << _TAXID_BITS | taxids.astype(np.uint64)
        entries.add(Keys.of(hashes, values.astype(">u8")))
    if not entries:
        raise InputError(f"{source}: the file has no line with an id and a taxid")
    ordered, draft = entries.sorted(), scratch / "table"
    with draft.open("wb") as file:
        for offset, mask in (
            (KEY, ~np.uint64(0)),
            (KEY + 8, ~np.uint64(0)),
            (VALUE, items.LARGEST_NUMBER),
        ):
            for piece in ordered.pieces():
                file.write((piece.numbers(offset, ">u8") & mask).astype("<u8").data)
    os.rename(draft, table)


def _pairs(source: Path) -> Iterator[tuple[Payload, Array, Array]]:
    """Batches of keys, with their taxids and the numbers of their lines."""
    first_line = 1
    for piece in line_pieces(source, _LONGEST_LINE):
        if first_line == 1 and (heading := _HEADING.match(piece)):
            piece = piece[: heading.start(1)] + piece[heading.end(1) :]
        data, count = np.frombuffer(piece + _PADDING, np.uint8), piece.count(b"\n")
        rows = np.empty((count, 4), np.int64)
        if (used := _scan(data, len(piece), rows)) < 0:
            line = piece.split(b"\n")[-used - 1]
            raise InputError(f"{source}:{first_line - used - 1}: {_cause(line)}")
        starts, sizes, taxids, lines = rows[:used].T.copy()
        try:
            keys, words = _keys(Payload(data, starts, sizes))
        except IdError as error:
            raise InputError(
                f"{source}:{first_line + lines[error.record]}: {error.cause}"
            ) from None
        yield keys, taxids[words], lines[words] + first_line
        first_line += count


def _keys(words: Payload) -> tuple[Payload, Array]:
    """The key of each id, and its word."""
    ids = parsing.with_accessions(parsing.parse(words, limited=False), words, "", exact=False)
    owners = ids[:, items.LINE]
    if len(ids) > len(words.starts):
        word = int(owners[np.diff(owners).argmin()])
        raise IdError(word, "this line has several ids, which makeblastdb passes over; give one")
    bars = np.append(np.flatnonzero(words.data == BAR), len(words.data))
    has_bar = bars[np.searchsorted(bars, words.starts)] < words.starts + words.sizes
    is_named = (ids[:, items.SHAPE] == items.LOCAL) | (ids[:, items.SHAPE] == items.GNL)
    if (has_no_tag := has_bar & is_named & (ids[:, items.FIRST] == words.starts)).any():
        word = int(has_no_tag.argmax())
        cause = 'has a "|" but no tag, so makeblastdb passes over it; replace that in both files'
        raise IdError(word, f"the id {parsing.shown(words, word)} {cause}")
    return rendering.rendered(words.data, ids, rendering.as_map_key), owners


def _cause(line: bytes) -> str:
    words = line.split()
    if len(words) == 2:
        return f"{text.shown(words[1])} is not a taxid, which is a whole number"
    hint = "; of NCBI's accession2taxid, keep two with cut -f 2,3" if len(words) == 4 else ""
    return f"{text.shown(line)} is not an id and a taxid, with blanks or a tab between{hint}"


@kernel
def _skip(data: Array, at: int, blanks: int) -> int:
    """Where the blanks end, or else the word."""
    while data[at] != NEWLINE:
        if (data[at] == SPACE or data[at] == TAB or data[at] == CARRIAGE_RETURN) != blanks:
            break
        at += 1
    return at


@kernel
def _scan(data: Array, stop: int, rows: Array) -> int:
    """Fill a row for each pair in whole lines, and return how many; or -1 less a bad line's number."""
    at = count = line = 0
    while at < stop:
        start = _skip(data, at, 1)
        if data[start] != NEWLINE and data[start] != _HASH_SIGN:
            end = _skip(data, start, 0)
            taxid_start = _skip(data, end, 1)
            at = _skip(data, taxid_start, 0)
            taxid = decimal(data, taxid_start, at)
            if taxid < 0 or data[_skip(data, at, 1)] != NEWLINE:
                return -1 - line
            if decimal(data, start, end) >= 0:  # to makeblastdb that is a GI, and 0 is none
                while data[start] == ZERO:
                    start += 1
            rows[count, _START], rows[count, _SIZE] = start, end - start
            rows[count, _TAXID], rows[count, _LINE] = taxid, line
            count += start < end
        while data[at] != NEWLINE:
            at += 1
        at, line = at + 1, line + 1
    return count
