"""Where a generation has each edge, so that the next need not read its partitions.

An entry is a 64-bit fingerprint of the edge's two ids, whose lowest bits give way to its partition.
The entries are in order, and those of equal edges in the source's, so that the same source gives
the same partitions again. No edge is ever written from here, so two fingerprints that collide can
at worst misplace and miscount one. They are part of the format, and never change.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from papar_flows.api import Array, Column, Engine, Records, columns, kernel
from papar_flows.api.simd import prefetch
from papar_operators.sharding.fingerprints import ODD, fingerprints, mixed

ENTRIES, ATTRIBUTES = "fingerprints.u64", "attributes.u32"
NEW = -1

_BLOCK, _SCANNED = 64, 8
# What has become of an entry.
_GONE, _SAME, _CHANGED = range(3)


class Edges(NamedTuple):
    """All of a graph, in the input's order."""

    sources: Array
    targets: Array
    attributes: Array
    """For each a fingerprint of its weight and other columns, or nothing."""
    ids: Array
    """The fingerprint of each vertex."""


class Index(NamedTuple):
    """That of one generation."""

    entries: Array
    attributes: Array
    """For each entry the fingerprint of its other columns, or nothing. It orders those of parallel edges."""
    shift: int
    """How many bits the partition takes."""

    @classmethod
    def read(cls, engine: Engine, folder: Path | None, partitions: int) -> Self:
        """Without a folder, an empty one."""

        def table(name: str, dtype: np.dtype[Any]) -> Array:
            if not (folder and (folder / name).exists()):
                return np.zeros(0, dtype)
            # Not mapped, since its pages would then be small, and nearly every look would miss the TLB.
            values = engine.zeros((folder / name).stat().st_size // dtype.itemsize, dtype)
            with (folder / name).open("rb") as file:
                file.readinto(values.data)
            return values

        shift = (partitions - 1).bit_length()
        return cls(table(ENTRIES, np.dtype("<u8")), table(ATTRIBUTES, np.dtype("<u4")), shift)

    def files(self) -> dict[str, Array]:
        """By name."""
        return {ENTRIES: self.entries} | (
            {ATTRIBUTES: self.attributes} if len(self.attributes) else {}
        )


class Match(NamedTuple):
    """Pairs a graph's edges with an index's entries: first those with the same attributes."""

    homes: Array
    """For each edge its entry's partition, or ``NEW``."""
    is_same: Array
    """For each edge, whether its entry has the same attributes."""
    fates: Array

    @classmethod
    def of(cls, engine: Engine, index: Index, edges: Edges) -> Self:
        """It takes three misses of the cache for each edge."""
        count, entries = len(edges.sources), len(index.entries)
        match = cls(
            engine.zeros(count, np.int32),
            engine.zeros(count, np.uint8),
            engine.zeros(entries + 1, np.uint8),
        )
        match.homes[:] = NEW
        if not entries:
            return match
        bits = min(max(entries.bit_length() - 2, 1), 64 - index.shift)
        directory = engine.zeros((1 << bits) + 1, np.uint32)
        _fill_directory(index.entries, 64 - bits, directory)
        has_attributes = bool(len(index.attributes) and len(edges.attributes))
        is_bare = not (len(index.attributes) or len(edges.attributes))
        for are_compared in (1, 0) if has_attributes else (0,):
            fate = _SAME if are_compared or is_bare else _CHANGED
            skips, block = engine.zeros(entries + 1, np.uint32), np.empty((3, _BLOCK), np.uint64)
            _pair(index, edges, match, directory, 64 - bits, are_compared, fate, skips, block)
        return match

    def changes(self, places: Array) -> dict[str, int]:
        """How many edges have come, gone, got other attributes, and moved to these ``places``."""
        added, kept = (int(np.count_nonzero(each)) for each in (self.homes == NEW, self.fates))
        return {
            "added": added,
            "removed": len(self.fates) - 1 - kept,
            "changed": int(np.count_nonzero(self.fates == _CHANGED)),
            "moved": int(np.count_nonzero(self.homes != places)) - added,
        }


def of_ids(ids: Column) -> Array:
    """Each one's fingerprint. It is that of its text, so a graph of numbers may gain a name."""
    offsets, data = columns.text_buffers(columns.as_text(ids))
    _of_texts(offsets, data, words := np.empty(len(ids), np.uint64))
    return words


def of_attributes(edges: Records, names: Sequence[str]) -> Array:
    """For each edge, the fingerprint of these columns."""
    named = {name: edges.columns[name] for name in names}
    named = {n: columns.as_text(c) if columns.is_text(c) else c for n, c in named.items()}
    return fingerprints(Records(named, len(edges)), names).astype(np.uint32)


def updated(
    engine: Engine, old: Index, match: Match, edges: Edges, places: Array, partitions: int
) -> Index:
    """The index of ``edges`` in their ``places``. Only the entries that ``old`` lacks are sorted."""
    shift = (partitions - 1).bit_length()
    is_fresh, is_kept = np.ones(len(places), bool), np.zeros(len(old.entries), bool)
    is_alike = (shift, bool(len(old.attributes))) == (old.shift, bool(len(edges.attributes)))
    if is_alike and not ((match.homes != places) & (match.homes != NEW)).any():
        is_fresh, is_kept = match.is_same == 0, match.fates[:-1] == _SAME
    fresh = np.flatnonzero(is_fresh)
    entries = np.empty(len(fresh), np.uint64)
    attributes = edges.attributes[fresh[: len(edges.attributes)]]
    _make_entries(edges, places, fresh, shift, entries)
    order = np.argsort(entries)
    is_repeat = np.diff(entries[order] >> np.uint64(shift), prepend=np.uint64(1)) == 0
    rows = order[is_parallel := is_repeat | np.roll(is_repeat, -1)]
    keys = [
        rows,
        *([attributes[rows]] if len(attributes) else []),
        entries[rows] >> np.uint64(shift),
    ]
    order[is_parallel] = rows[np.lexsort(keys)]
    entries, attributes = entries[order], attributes[order[: len(attributes)]]
    if len(fresh) == len(places):
        return Index(entries, attributes, shift)
    merged = Index(
        engine.zeros(len(places), np.uint64), engine.zeros(len(edges.attributes), np.uint32), shift
    )
    _merge(old, is_kept.view(np.uint8), Index(entries, attributes, shift), merged)
    return merged


@kernel
def _of_texts(offsets: Array, data: Array, words: Array) -> None:
    for i in range(len(words)):
        word = ODD
        for at in range(offsets[i], offsets[i + 1]):
            word = mixed(word + np.uint64(data[at]))
        words[i] = word


@kernel
def _fingerprint(edges: Edges, edge: int) -> np.uint64:
    return mixed(edges.ids[edges.sources[edge]] * ODD + edges.ids[edges.targets[edge]])


@kernel
def _make_entries(edges: Edges, places: Array, chosen: Array, shift: int, entries: Array) -> None:
    for i in range(len(chosen)):
        high = _fingerprint(edges, chosen[i]) >> np.uint64(shift) << np.uint64(shift)
        entries[i] = high | np.uint64(places[chosen[i]])


@kernel
def _signed(word: np.uint64) -> int:
    return int(np.int64(word))


@kernel
def _bucket(fingerprint: np.uint64, drop: int) -> int:
    return _signed(fingerprint >> np.uint64(drop))


@kernel
def _fill_directory(entries: Array, drop: int, directory: Array) -> None:
    """Where the entries with each value of their highest bits begin."""
    for i in range(len(entries)):
        directory[_bucket(entries[i], drop) + 1] = i + 1
    for i in range(1, len(directory)):
        directory[i] = max(directory[i], directory[i - 1])


@kernel
def _precedes(index: Index, at: int, key: np.uint64, attribute: int) -> int:
    its = index.entries[at] >> np.uint64(index.shift)
    return int(its < key or (attribute > 0 and its == key and index.attributes[at] < attribute))


@kernel
def _pair(
    index: Index, edges: Edges, match: Match, directory: Array, drop: int, are_compared: int, fate: int,
    skips: Array, block: Array,
) -> None:  # fmt: skip
    """At the first of some equal entries, ``skips`` says how many of them are known to be taken."""
    entries, shift, last = index.entries, np.uint64(index.shift), len(index.entries) - 1
    for first in range(0, len(match.homes), _BLOCK):
        size = 0
        for edge in range(first, min(first + _BLOCK, len(match.homes))):
            if match.homes[edge] == NEW:
                block[0, size], block[1, size] = edge, _fingerprint(edges, edge)
                prefetch(directory, _bucket(block[1, size], drop))
                size += 1
        for i in range(size):
            block[2, i] = at = directory[_bucket(block[1, i], drop)]
            prefetch(entries, _signed(at))
            prefetch(entries, min(_signed(at) + _SCANNED - 1, last))
            prefetch(match.fates, _signed(at))
        for i in range(size):
            edge, key, low = _signed(block[0, i]), block[1, i] >> shift, _signed(block[2, i])
            high = stop = _signed(directory[_bucket(block[1, i], drop) + 1])
            attribute = _signed(edges.attributes[edge]) if are_compared else 0
            below = 0
            for j in range(_SCANNED):  # without a branch to mispredict
                below += entries[min(low + j, last)] >> shift < key
            low = min(low + below, stop)
            high = high if are_compared or below == _SCANNED else low
            while low < high:
                middle = (low + high) >> 1
                is_below = _precedes(index, middle, key, attribute)
                low, high = (middle + 1, high) if is_below else (low, middle)
            at = low
            if match.fates[at] and at < stop and entries[at] >> shift == key:
                at += _signed(skips[low])
                while at < stop and match.fates[at] and entries[at] >> shift == key:
                    if are_compared and index.attributes[at] != attribute:
                        break
                    at += 1
                skips[low] = at - low
            if (
                at < stop
                and entries[at] >> shift == key
                and (not are_compared or index.attributes[at] == attribute)
            ):
                match.fates[at] = fate
                match.homes[edge] = entries[at] - (key << shift)
                match.is_same[edge] = fate == _SAME


@kernel
def _merge(old: Index, is_kept: Array, fresh: Index, merged: Index) -> None:
    has_attributes, shift, taken, at = len(merged.attributes) > 0, np.uint64(merged.shift), 0, 0
    for i in range(len(old.entries) + 1):
        is_end = i == len(old.entries)
        if not (is_end or is_kept[i]):
            continue
        while taken < len(fresh.entries) and (
            is_end
            or _precedes(
                fresh,
                taken,
                old.entries[i] >> shift,
                _signed(old.attributes[i]) if has_attributes else 0,
            )
        ):
            merged.entries[at] = fresh.entries[taken]
            if has_attributes:
                merged.attributes[at] = fresh.attributes[taken]
            taken, at = taken + 1, at + 1
        if not is_end:
            merged.entries[at] = old.entries[i]
            if has_attributes:
                merged.attributes[at] = old.attributes[i]
            at += 1
