"""Finds each source sequence in the store, by its identity. Duplicates are matched one to one."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.sequences import IDENTITIES, IDENTITY
from papar_flows.api import Array, Dataset, Engine, InputError, Placed, Records, kernel

VOLUME = "#volume"
NEW = -1

# A bucket's table then fits the cache.
_BUCKET_RECORDS = 1 << 16
_MAX_BUCKETS = 4096
_READ_RECORDS = 1 << 18


def locate(
    engine: Engine, source: Dataset, folder: Path, volumes: Sequence[dict[str, Any]]
) -> Dataset:
    """Collective, drains. The source in no order, with the ``VOLUME`` that holds each, or ``NEW``."""
    if not volumes:
        return engine.dataset(b.add(VOLUME, np.full(len(b), NEW, np.int32)) for b in source.drain())
    largest = max(engine.prefix_sum(len(source))[1], sum(volume["records"] for volume in volumes))
    buckets = max(engine.ranks, min(largest // _BUCKET_RECORDS, _MAX_BUCKETS))
    stored = _by_bucket(engine, _stored(engine, folder, volumes), buckets)
    source_buckets = _by_bucket(engine, engine.rebatch(source).drain(), buckets)

    def matched() -> Iterator[Records]:
        number, old = -1, Records({}, 0)
        for bucket, new in source_buckets:
            while number < bucket:
                number, old = next(stored, (buckets, old))
            located = np.full(len(new), NEW, np.int32)
            if number == bucket:
                table = np.full(1 << (2 * len(old)).bit_length(), -1, np.int32)
                a, b, c, d = (
                    np.ascontiguousarray(rows.columns[name])
                    for rows in (old, new)
                    for name in IDENTITY
                )
                _match(
                    a,
                    b,
                    c,
                    d,
                    old.columns[VOLUME].copy(),
                    table,
                    np.empty(len(old), np.int32),
                    located,
                )
            yield new.add(VOLUME, located)

    return engine.dataset(matched())


def _stored(engine: Engine, folder: Path, volumes: Sequence[dict[str, Any]]) -> Iterator[Records]:
    """This rank's stretch of all volumes' identities."""
    total, earlier = sum(volume["records"] for volume in volumes), 0
    start, stop = (total * rank // engine.ranks for rank in (engine.rank, engine.rank + 1))
    for number, volume in enumerate(volumes):
        path, count = folder / f"{volume['name']}.{IDENTITIES}", volume["records"]
        if not path.is_file() or path.stat().st_size != 16 * count:
            raise InputError(f"{path}: the store is damaged here; --rebuild makes it anew")
        end = min(stop - earlier, count)
        for at in range(max(start - earlier, 0), end, _READ_RECORDS):
            pairs = np.fromfile(path, "<u8", 2 * min(_READ_RECORDS, end - at), offset=16 * at)
            named = {name: pairs[i::2].copy() for i, name in enumerate(IDENTITY)}
            yield Records.of({**named, VOLUME: np.full(len(pairs) // 2, number, np.int32)})
        earlier += count


def _by_bucket(
    engine: Engine, batches: Iterator[Records], buckets: int
) -> Iterator[tuple[int, Records]]:
    placed: Placed = ((b, (b.columns[IDENTITY[0]] >> 32) * buckets >> 32) for b in batches)
    pieces = groupby(
        engine.distribute([placed], buckets, final=False).by_partition(), lambda piece: piece[0]
    )
    return (
        (number, Records.concatenate([rows for _, rows in bucket_pieces]))
        for number, bucket_pieces in pieces
    )


@kernel
def _slot(table: Array, old_a: Array, old_b: Array, a: int, b: int) -> int:
    slot: int = np.int64(b) & (len(table) - 1)  # type: ignore[assignment]
    while table[slot] >= 0 and (old_b[table[slot]] != b or old_a[table[slot]] != a):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _match(
    old_a: Array, old_b: Array, new_a: Array, new_b: Array,
    volumes: Array, table: Array, following: Array, located: Array,
) -> None:  # fmt: skip
    """The table has each identity's first unclaimed copy, and ``following`` the next."""
    for row in range(len(old_a) - 1, -1, -1):
        slot = _slot(table, old_a, old_b, old_a[row], old_b[row])
        following[row], table[slot] = table[slot], row
    for i in range(len(new_a)):
        slot = _slot(table, old_a, old_b, new_a[i], new_b[i])
        row = table[slot]
        if row >= 0:
            located[i], volumes[row] = volumes[row], NEW
            if following[row] >= 0:
                table[slot] = following[row]
