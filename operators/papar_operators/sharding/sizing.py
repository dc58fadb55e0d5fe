"""Keeps partitions to a size in bytes. Where that cannot be foreseen, it is found by trial."""

from collections.abc import Callable, Sequence

import numpy as np

from papar_flows.api import Array, ConfigError, Dataset, Engine, PaparError, Records
from papar_flows.api.internal import frozen
from papar_flows.api.scales import Scales
from papar_operators.sharding.weights import WEIGHT

_UNITS = 1024
"""In a byte, as a row of a compressed table may take less than one."""
_AIM, _LEAST_FULL = 0.96, 0.9
_SAMPLED = 1 << 17
_PATIENT_TRIALS, _MOST_TRIALS = 6, 30


@frozen
class Cut:
    """Where the records go."""

    chosen: Sequence[Array]
    """For each batch, its records' partitions."""
    folders: Array
    """Each partition's."""


Cutter = Callable[[Dataset, int], Cut]
"""Collective. As few partitions as keep the records' ``WEIGHT`` to a limit, as far as single ones do."""


def within(engine: Engine, scales: Scales, data: Dataset, limit: int, cutter: Cutter) -> Cut:
    """Collective. A cut of flat records into partitions of at most ``limit`` bytes."""
    if (tare := scales.tare(data)) >= limit:
        raise ConfigError(
            f"the limit is {limit:,} bytes, but a partition without records has {tare:,}"
        )
    weighed = engine.dataset(batch.add(WEIGHT, scales.sizes(batch)) for batch in data.batches)
    if not scales.is_exact:
        return _by_trial(engine, scales, weighed, limit, tare, cutter)
    for batch in weighed.batches:
        if (size := int(batch.columns[WEIGHT].max())) > limit - tare:
            raise _too_large(engine, batch, int(batch.columns[WEIGHT].argmax()), size + tare, limit)
    return cutter(weighed, limit - tare)


def _by_trial(
    engine: Engine, scales: Scales, data: Dataset, limit: int, tare: int, cutter: Cutter
) -> Cut:
    """Each trial corrects the records' weights by what their partition has really come to."""
    earlier, count = engine.prefix_sum(len(data))
    if not count:
        return cutter(data, limit)
    sample = []
    for batch in data.batches:
        if earlier < _SAMPLED:
            sample.append(batch.slice(0, min(len(batch), _SAMPLED - earlier)))
        earlier += len(batch)
    _, ratios = _weighed(
        engine, scales, sample, [np.zeros(len(b), np.int32) for b in sample], 1, tare
    )
    data = engine.dataset(_scaled(batch, ratios[0]) for batch in data.drain())
    room, previous = _AIM * (limit - tare), np.zeros(0)
    for trial in range(_MOST_TRIALS):
        cut = cutter(data, int(room * _UNITS))
        sizes, ratios = _weighed(engine, scales, data.batches, cut.chosen, len(cut.folders), tare)
        is_full = (sizes[:-1] >= _LEAST_FULL * limit) | (np.diff(cut.folders) != 0)
        is_settled = is_full.all() or trial >= _PATIENT_TRIALS or np.array_equal(sizes, previous)
        if sizes.max() <= limit and is_settled:
            return cut
        _refuse_lone_records(engine, data, cut, sizes, limit)
        batches = zip(data.drain(), cut.chosen, strict=True)
        data = engine.dataset(_scaled(batch, ratios.take(chosen)) for batch, chosen in batches)
        room, previous = room * (_AIM if trial >= _PATIENT_TRIALS else 1), sizes
    raise PaparError(f"no partitions of at most {limit:,} bytes were found; give a larger size")


def _weighed(
    engine: Engine, scales: Scales, batches: Sequence[Records], chosen: Sequence[Array],
    count: int, tare: int,
) -> tuple[Array, Array]:  # fmt: skip
    """Collective. Each partition's size, and by what its records' weights would add up to that."""
    foreseen = np.zeros(count, np.int64)
    for batch, partitions in zip(batches, chosen, strict=True):
        np.add.at(foreseen, partitions, batch.columns[WEIGHT].astype(np.int64))
    engine.allreduce(foreseen, np.add)
    sizes = scales.weigh(engine.distribute([zip(batches, chosen, strict=True)], count))
    return sizes, np.maximum(sizes - tare, 1) * _UNITS / np.maximum(foreseen, 1)


def _scaled(batch: Records, ratios: Array) -> Records:
    return batch.add(WEIGHT, np.ceil(batch.columns[WEIGHT] * ratios).astype(np.int64))


def _refuse_lone_records(engine: Engine, data: Dataset, cut: Cut, sizes: Array, limit: int) -> None:
    counts = np.zeros(len(sizes), np.int64)
    for chosen in cut.chosen:
        counts += np.bincount(chosen, minlength=len(sizes))
    is_hopeless = (engine.allreduce(counts, np.add) == 1) & (sizes > limit)
    for batch, chosen in zip(data.batches, cut.chosen, strict=True):
        for at in np.flatnonzero(is_hopeless.take(chosen)).tolist():
            raise _too_large(engine, batch, at, int(sizes[chosen[at]]), limit)


def _too_large(engine: Engine, batch: Records, at: int, size: int, limit: int) -> Exception:
    cause = f"one record alone makes a partition of {size:,} bytes, but the limit is {limit:,}"
    return engine.error(batch, at, cause)
