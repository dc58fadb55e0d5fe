"""The operator Shard, which makes as many partitions as its limits and folders need."""

from collections.abc import Sequence

import numpy as np

from papar_flows.api import (
    SIZE,
    START,
    Array,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    Operator,
    logical,
)
from papar_flows.api.scales import scales_of
from papar_operators.sharding import packing, runs, weights
from papar_operators.sharding.folders import require_few, with_folders
from papar_operators.sharding.policies import whole_keys
from papar_operators.sharding.probing import Probing, too_large
from papar_operators.sharding.runs import FOLDER
from papar_operators.sharding.weights import WEIGHT

_MOST_CELLS = 1 << 24
_SAMPLE_STEP = 61
_RECORDS_FOR_A_FILE = 2000
"""Making a file takes about as long as writing so many records."""

Cut = tuple[Sequence[Array], Array]
"""For each batch its records' partitions; and each partition's folder."""


class Shard(Operator):
    """Records keep their order. No partition is empty, unless all are."""

    max_records: int | None = None
    max_bytes: int | None = None
    num_partitions: int | None = None
    """In each folder."""
    hive: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    weight: str | None = None

    def __post_init__(self) -> None:
        amounts = sum(map(bool, (self.max_records, self.max_bytes, self.num_partitions)))
        if amounts > 1 or not (amounts or self.hive):
            raise ConfigError('give one of "maxRecords", "maxBytes" and "numPartitions", or "hive"')
        if not self.num_partitions and (self.weight or (self.keys and self.hive)):
            raise ConfigError('"weight" needs "numPartitions", and so does "key" beside "hive"')
        for name in (name for name in self.hive if name.startswith((".", "_"))):
            raise ConfigError(f'readers would skip the folders of "{name}" for its first character')
        if len({*self.hive}) < len(self.hive):
            raise ConfigError("a field can make only one level of folders")

    @property
    def balanced_field(self) -> str | None:
        """What the manifest's ``imbalance`` is to measure."""
        return self.weight

    def reads(self) -> tuple[str, ...]:
        weighing = (self.weight, START) if self.weight else ()
        return (*self.hive, *weighing, *((START, SIZE) if self.max_bytes else ()))

    def hive_keys(self) -> tuple[str, ...]:
        return self.hive

    def fields(self, given: Fields) -> Fields:
        logical.require_keys(self.keys, given)
        logical.require_keys(self.hive, given, ordered=False)
        return given

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        data, names = weights.weighed(engine, engine.rebatch(inputs[0]), self.weight), [""]
        if self.hive:
            data, names = with_folders(engine, data, self.hive)
        if self.max_bytes:
            chosen, folders = self._sized(engine, data, len(names), self.max_bytes)
        elif self.max_records:
            chosen, folders = self._limited(engine, data, len(names), self.max_records)
        else:
            chosen, folders = self._even(engine, data, len(names), self.num_partitions or 1)
        loads = _loads(engine, chosen, len(folders))
        placed = zip(data.drain(), chosen, strict=True)
        result = engine.distribute([placed], len(folders), loads=loads)
        result.folders = [names[number] for number in folders.tolist()] if self.hive else ()
        return result

    def _even(self, engine: Engine, data: Dataset, folders: int, count: int) -> Cut:
        if folders * count > _MOST_CELLS:
            raise ConfigError(f"{count:,} partitions in each of {folders:,} folders are too many")
        if self.keys:
            chosen = list(whole_keys(engine, data, self.keys, count))
        else:
            chosen = runs.even(engine, data, folders, count)
        return _numbered(engine, data, chosen, np.full(folders, count), has_gaps=count > 1)

    def _limited(self, engine: Engine, data: Dataset, folders: int, limit: int) -> Cut:
        if not self.keys:
            return _numbered(engine, data, *runs.filled(engine, data, folders, limit))
        chosen, count = packing.packed(engine, data, self.keys, limit)
        return _numbered(engine, data, chosen, np.array([count]))

    def _sized(self, engine: Engine, data: Dataset, folders: int, limit: int) -> Cut:
        if not (scales := scales_of(engine)):
            raise ConfigError('"maxBytes" is for the last operator, whose partitions are written')
        if (tare := scales.tare(data)) >= limit:
            raise ConfigError(
                f"the limit is {limit:,} bytes, but a partition without records has {tare:,}"
            )
        data = engine.dataset(batch.add(WEIGHT, scales.sizes(batch)) for batch in data.batches)
        if scales.is_exact or not engine.prefix_sum(len(data))[1]:
            for batch in data.batches:
                at = int(batch.columns[WEIGHT].argmax())
                if (size := int(batch.columns[WEIGHT][at]) + tare) > limit:
                    raise too_large(engine, batch, at, size, limit)
            return self._limited(engine, data, folders, limit - tare)
        if not self.keys:
            return Probing(engine, scales, limit, tare).cut(data, folders)
        chosen, count = packing.packed_by_trial(engine, scales, data, self.keys, limit, tare)
        return _numbered(engine, data, chosen, np.array([count]))


def _loads(engine: Engine, chosen: Sequence[Array], partitions: int) -> Array:
    """Collective. The work of writing each partition: folders differ, and the last run is short."""
    sampled = np.zeros(partitions, np.int64)
    for numbers in chosen:
        np.add.at(sampled, numbers[::_SAMPLE_STEP], _SAMPLE_STEP)
    return engine.allreduce(sampled, np.add) + _RECORDS_FOR_A_FILE


def _numbered(
    engine: Engine, data: Dataset, chosen: Sequence[Array], counts: Array, has_gaps: bool = False
) -> Cut:
    """Collective. From numbers below ``counts`` within each folder, which it overwrites."""
    counts = counts if counts.any() else np.ones(1, np.int64)
    firsts, is_used = (
        (np.cumsum(counts) - counts).astype(np.int32),
        np.zeros(counts.sum(), np.uint8),
    )
    for batch, numbers in zip(data.batches, chosen, strict=True):
        if FOLDER in batch:
            numbers += firsts.take(batch.columns[FOLDER])
        if has_gaps:
            is_used[numbers] = 1
    used = (
        np.flatnonzero(engine.allreduce(is_used, np.maximum))
        if has_gaps
        else np.arange(len(is_used))
    )
    require_few(len(used), f"there would be {len(used):,} partitions")
    for numbers in chosen if len(used) < len(is_used) else ():
        numbers[:] = np.searchsorted(used, numbers)
    return chosen, np.asarray(np.searchsorted(firsts, used if len(used) else [0], "right")) - 1
