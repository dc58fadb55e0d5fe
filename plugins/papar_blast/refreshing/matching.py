"""Finds each source sequence in the store, by its identity. Duplicates are matched one to one."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from papar_blast.formats.ncbi import masks
from papar_blast.formats.sequences import IDENTITIES, IDENTITY
from papar_blast.refreshing.inventory import Inventory, stored_records
from papar_flows.api import Array, Dataset, Engine, InputError, Placed, Records, kernel

VOLUME, SLOT = "#volume", "#slot"
"""The volume that holds a sequence, or ``NEW``; and its ordinal there."""
NEW = -1

# A bucket's table then fits the cache.
_BUCKET_RECORDS = 1 << 16
_MAX_BUCKETS = 4096
_READ_RECORDS = 1 << 18
_CLAIMED = -2


def locate(engine: Engine, source: Dataset, old: Inventory) -> Dataset:
    """Collective, drains. The source in no order, with each one's ``VOLUME`` and ``SLOT``."""
    if not old.listed:
        return engine.dataset(_as_new(batch) for batch in source.drain())
    largest = max(engine.prefix_sum(len(source))[1], int(old.records.sum()))
    buckets = max(engine.ranks, min(largest // _BUCKET_RECORDS, _MAX_BUCKETS))
    stored = _by_bucket(engine, _stored(engine, old), buckets)
    source_buckets = _by_bucket(engine, engine.rebatch(source).drain(), buckets)

    def matched() -> Iterator[Records]:
        number, held = -1, Records({}, 0)
        for bucket, new in source_buckets:
            while number < bucket:
                number, held = next(stored, (buckets, held))
            yield _matched(held, new) if number == bucket else _as_new(new)

    return engine.dataset(matched())


def _as_new(batch: Records) -> Records:
    nowhere = np.full(len(batch), NEW, np.int32)
    return batch.add(VOLUME, nowhere).add(SLOT, nowhere)


def _matched(old: Records, new: Records) -> Records:
    table = np.full(1 << (2 * len(old)).bit_length(), -1, np.int32)
    a, b, c, d = (np.ascontiguousarray(each[name]) for each in (old, new) for name in IDENTITY)
    following, (volumes, slots) = np.empty(len(old), np.int32), np.empty((2, len(new)), np.int32)
    old_volumes, old_slots = (np.ascontiguousarray(old[name]) for name in (VOLUME, SLOT))
    _match(a, b, old_volumes, old_slots, table, following, c, d, volumes, slots)
    return new.add(VOLUME, volumes).add(SLOT, slots)


def _stored(engine: Engine, old: Inventory) -> Iterator[Records]:
    """The live ones in this rank's stretch of all volumes' identities."""
    total, earlier = sum(map(stored_records, old.listed)), 0
    start, stop = (total * rank // engine.ranks for rank in (engine.rank, engine.rank + 1))
    for number, volume in enumerate(old.listed):
        path, count = old.folder / f"{volume['name']}.{IDENTITIES}", stored_records(volume)
        if not path.is_file() or path.stat().st_size != 16 * count:
            raise InputError(f"{path}: the store is damaged here; --rebuild makes it anew")
        end = min(stop - earlier, count)
        for at in range(max(start - earlier, 0), end, _READ_RECORDS):
            until = min(at + _READ_RECORDS, end)
            pairs = np.fromfile(path, "<u8", 2 * (until - at), offset=16 * at)
            columns = {name: pairs[i::2].copy() for i, name in enumerate(IDENTITY)}
            columns[VOLUME] = np.full(until - at, number, np.int32)
            columns[SLOT] = np.arange(at, until, dtype=np.int32)
            if "mask" in volume:
                mask = old.folder / f"{volume['mask']}.{masks.EXTENSION}"
                shown = masks.shown([(str(mask), np.fromfile(mask, np.uint8))], at, until)
                columns = {name: column[shown] for name, column in columns.items()}
            yield Records.of(columns)
        earlier += count


def _by_bucket(
    engine: Engine, batches: Iterator[Records], buckets: int
) -> Iterator[tuple[int, Records]]:
    placed: Placed = ((batch, _buckets_of(batch, buckets)) for batch in batches)
    pieces = groupby(
        engine.distribute([placed], buckets, final=False).by_partition(), lambda piece: piece[0]
    )
    return (
        (number, Records.concatenate([rows for _, rows in bucket_pieces]))
        for number, bucket_pieces in pieces
    )


def _buckets_of(batch: Records, buckets: int) -> Array:
    numbers = np.empty(len(batch), np.int64)
    _scale(np.ascontiguousarray(batch[IDENTITY[0]]), buckets, numbers)
    return numbers


@kernel
def _scale(hashes: Array, buckets: int, numbers: Array) -> None:
    for i in range(len(hashes)):
        numbers[i] = np.int64(hashes[i] >> np.uint64(32)) * buckets >> 32


@kernel
def _slot(table: Array, old_a: Array, old_b: Array, a: int, b: int) -> int:
    slot: int = np.int64(b) & (len(table) - 1)  # type: ignore[assignment]
    while table[slot] >= 0 and (old_b[table[slot]] != b or old_a[table[slot]] != a):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _match(
    old_a: Array, old_b: Array, old_volumes: Array, old_slots: Array,
    table: Array, following: Array,
    new_a: Array, new_b: Array, volumes: Array, slots: Array,
) -> None:  # fmt: skip
    """The table has each identity's first unclaimed copy, and ``following`` the next."""
    for row in range(len(old_a) - 1, -1, -1):
        slot = _slot(table, old_a, old_b, old_a[row], old_b[row])
        following[row], table[slot] = table[slot], row
    for i in range(len(new_a)):
        slot = _slot(table, old_a, old_b, new_a[i], new_b[i])
        row = table[slot]
        volumes[i] = slots[i] = NEW
        if row >= 0 and following[row] != _CLAIMED:
            if following[row] >= 0:
                table[slot] = following[row]
            volumes[i], slots[i], following[row] = old_volumes[row], old_slots[row], _CLAIMED
