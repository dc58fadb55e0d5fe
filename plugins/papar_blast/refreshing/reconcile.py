"""The operator that decides what a refresh must write.

Whatever the next generation holds is in the source, so nothing is ever copied from old volumes. A
volume is kept, whole or behind a mask; or else dropped, and its live sequences are written again.
"""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from papar_blast.formats import volumes
from papar_blast.formats.sequences import IDENTITY, WITHOUT_RESIDUES
from papar_blast.refreshing import compaction
from papar_blast.refreshing.inventory import Inventory
from papar_blast.refreshing.matching import NEW, SLOT, VOLUME, locate
from papar_blast.refreshing.placing import PLACE, place
from papar_blast.refreshing.selecting import tally, where
from papar_blast.refreshing.settings import MAX_LOSS
from papar_flows.api import (
    POSITION,
    SIZE,
    SIZE_2,
    Array,
    ConfigError,
    Dataset,
    Engine,
    Operator,
    Records,
    SortKey,
    kernel,
)
from papar_flows.api.internal import MOST_PARTITIONS, require_most

_REDUCED_BYTES = 1 << 22
_SAMPLE_RECORDS, _SAMPLE_BYTES = 50_000, 1 << 27
# The share of its room that a partition's live sequences may take. A new store has some to spare.
_FILL, _FIRST_FILL = 0.8, 0.72


class Reconcile(Operator):
    """Outputs the source's records that must be written, in their partitions: all but those in kept volumes."""

    previous: str
    num_partitions: int
    max_imbalance: float
    allow_loss: bool
    keep_empty: bool
    damaged: str = ""
    """Files of ``previous``, between spaces. Their volumes are never kept."""
    max_loss: float = MAX_LOSS
    can_mask: bool = False
    room: int = 0
    """How many residues a partition may hold, live or dead. Partitions are added to keep to it."""
    dry_run: bool = False
    """Whether to output only a sample, from which the size of the rest can be told."""
    may_omit_records: ClassVar[bool] = True

    def reads(self) -> tuple[str, ...]:
        return ("seq_size", *IDENTITY)

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        old, source = Inventory.of(self.previous, set(self.damaged.split())), inputs[0]
        if not self.keep_empty:
            source = _with_residues(engine, source)
        whole = engine.job.state[volumes.WHOLE] = volumes.Extent.of(engine, source.batches)
        source = locate(engine, engine.number(source), old)
        found = tally(engine, source, VOLUME, len(old.listed))
        residues = int(found[1].sum())
        count = self._partitions(residues)
        homes = np.append(NEW, np.where(old.partitions < count, old.partitions, NEW))
        changes = self._added_and_removed(old, found[0])
        loads = np.bincount(homes + 1, found[1], count + 1)[1:].astype(np.int64)
        limit = max(int(self.max_imbalance * residues / count), -(-residues // count))
        placed = place(engine, source, homes.astype(np.int32), loads, limit)
        left = tally(engine, placed, VOLUME, len(old.listed))
        changes["moved"] = int(left[0, 1:].sum())
        records, weights = (found - left)[:, 1:]
        dropped = old.is_damaged | (records == 0 if self.can_mask else records < old.records)
        if any(changes.values()):
            entering = tally(engine, placed, PLACE, count)[1, 1:]
            dropped |= self._compacted(old, dropped, weights, entering, whole)
        live = _live_bits(engine, old, [*source.batches, *placed.batches])
        rewritten = np.append(False, dropped)
        source = where(engine, source, lambda batch: rewritten[batch.columns[VOLUME] + 1])
        source = where(engine, source, lambda batch: _is_set(live, _bits(old, batch)))
        staying = (batch.add(PLACE, old.partitions[batch[VOLUME]]) for batch in source.drain())
        written = engine.dataset(staying)
        written.batches += placed.batches
        figures: dict[str, Any] = {
            **changes,
            "kept_volumes": {
                old.listed[i]["name"]: [int(records[i]), int(weights[i]), int(old.bit_offsets[i])]
                for i in np.flatnonzero(~dropped)
            },
            "live_bits": _save(engine, live),
        }
        if self.dry_run:
            written, forecast = _sampled(engine, written)
            figures |= {"records": whole.records, "weight": residues, **forecast}
        engine.record(refresh=figures)
        ordered = engine.sort(written, [SortKey(POSITION)])
        return engine.distribute([((b, b.columns[PLACE]) for b in ordered.drain())], count)

    def _partitions(self, residues: int) -> int:
        if not self.room:
            return self.num_partitions
        fill = _FILL if self.previous else _FIRST_FILL
        needed = math.ceil(self.max_imbalance * residues / (self.room * fill))
        if needed > MOST_PARTITIONS:
            raise ConfigError(f"--shard-size is too small: it would take {needed:,} partitions")
        return max(self.num_partitions, needed)

    def _added_and_removed(self, old: Inventory, found: Array) -> dict[str, int]:
        # Of a volume that has lost its identities, the sequences look new.
        found_again, total = min(int(found[0]), old.unknown), int(old.records.sum()) + old.unknown
        removed = total - int(found[1:].sum()) - found_again
        if not self.allow_loss:
            require_most(removed, total, self.max_loss, "sequences")
        return {"added": int(found[0]) - found_again, "removed": removed}

    def _compacted(
        self, old: Inventory, dropped: Array, weights: Array, entering: Array, whole: volumes.Extent
    ) -> Array:
        """Which further volumes to drop."""
        kept = np.flatnonzero(~dropped)
        incoming = entering.copy()
        is_rewritten = dropped & (weights > 0)
        np.add.at(incoming, old.partitions[is_rewritten], weights[is_rewritten])
        figures = zip(old.partitions, weights, old.stored_weights - weights, strict=True)
        candidates = [compaction.Volume(*map(int, row)) for row in figures]
        capacity = volumes.capacity(whole, True) if self.can_mask else volumes.of_size()
        full = int(whole.share_in(capacity) * (entering.sum() + weights.sum()))
        chosen = compaction.choose(
            [candidates[i] for i in kept], incoming.tolist(), full, self.room or None
        )
        flags = np.zeros(len(dropped), bool)
        flags[kept[list(chosen)]] = True
        return flags


def _with_residues(engine: Engine, source: Dataset) -> Dataset:
    """It drains ``source``."""
    count = sum(map(len, source.batches))
    filled = where(engine, source, lambda batch: batch.columns["seq_size"] > 0)
    source.batches.clear()
    mine = np.array([count - sum(map(len, filled.batches))])
    if empty := int(engine.allreduce(mine, np.add)[0]):
        engine.warn(WITHOUT_RESIDUES.format(empty))
    return filled


def _live_bits(engine: Engine, old: Inventory, batches: Iterable[Records]) -> Array:
    """Collective. A bit for each stored sequence that occurs once: in the source, and not as moved."""
    bits = engine.zeros(int(old.bit_offsets[-1]), np.uint8)
    if len(bits):
        for batch in batches:
            _flip(bits, old.bit_offsets, batch[VOLUME], batch[SLOT])
    for at in range(0, len(bits), _REDUCED_BYTES):
        engine.allreduce(bits[at : at + _REDUCED_BYTES], np.bitwise_xor)
    return bits


@kernel
def _flip(bits: Array, offsets: Array, volumes: Array, slots: Array) -> None:
    for i in range(len(slots)):
        if volumes[i] != NEW:
            bits[offsets[volumes[i]] + (slots[i] >> 3)] ^= 128 >> (slots[i] & 7)


def _bits(old: Inventory, batch: Records) -> Array:
    places: Array = 8 * old.bit_offsets[batch[VOLUME]] + batch[SLOT]
    return places


def _is_set(bits: Array, places: Array) -> Array:
    flags: Array = bits[places >> 3] & 128 >> (places & 7) != 0
    return flags


def _save(engine: Engine, bits: Array) -> str:
    path = engine.scratch / "live-bits"
    if engine.rank == 0:
        path.write_bytes(bits.data)
    return str(path)


def _sampled(engine: Engine, written: Dataset) -> tuple[Dataset, dict[str, Any]]:
    """Collective. All of a few records; of many, a sample, as one volume."""
    whole = count, _, size = _amounts(engine, written)
    step = max(-(-count // _SAMPLE_RECORDS), min(count // 100, size // _SAMPLE_BYTES))
    if step > 1:
        chosen = where(engine, written, lambda batch: _scattered(batch) % step == 0)
        written = engine.dataset(b.add(PLACE, np.zeros(len(b), np.int32)) for b in chosen.drain())
    return written, {"to_write": whole, "sample": _amounts(engine, written)}


def _scattered(batch: Records) -> Array:
    numbers: Array = batch[IDENTITY[1]] ^ batch[POSITION].astype(np.uint64)
    return numbers


def _amounts(engine: Engine, data: Dataset) -> list[int]:
    """Collective. The records, their residues, and their bytes in the source."""
    totals = np.zeros(3, np.int64)
    for batch in data.batches:
        size = sum(batch[name].sum() for name in (SIZE, SIZE_2) if name in batch)
        totals += len(batch), batch["seq_size"].sum(), size
    return list(map(int, engine.allreduce(totals, np.add)))
