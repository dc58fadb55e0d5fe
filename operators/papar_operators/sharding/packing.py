"""Packs whole keys into as few partitions as keep to a limit."""

import numpy as np

from papar_flows.api import Array, Dataset, Engine, InputError, PaparError, Records
from papar_flows.api.internal import MOST_PARTITIONS
from papar_flows.api.scales import Scales
from papar_operators.sharding import weights
from papar_operators.sharding.bundles import Bundles
from papar_operators.sharding.folders import require_few
from papar_operators.sharding.probing import AIM, LEAST_FULL
from papar_operators.sharding.weights import WEIGHT

_UNITS = 1 << 14
"""In a byte, as a row of a compressed table may take far less than one."""
_PATIENT_TRIALS, _MOST_TRIALS = 5, 40


def packed(
    engine: Engine, data: Dataset, keys: tuple[str, ...], limit: int, aim: int = 0
) -> tuple[list[Array], int]:
    """Collective. For each flat batch its records' partitions, and how many there are.

    Only a key that is alone in its partition may exceed a lower ``aim``.
    """
    aim = aim or limit
    too_few = max(1, -(-weights.total(engine, data.batches) // limit)) - 1
    require_few(too_few + 1, f"the limit would make over {too_few:,} partitions")
    bundles = Bundles(engine, data, keys, too_few + 1)
    if heavy := bundles.heavier_than(limit):
        raise InputError(f"{heavy} alone is over the limit of a partition; give a larger one")
    step = 1
    while not bundles.fit(too_few + step, aim):
        too_few, step = too_few + step, 2 * step
    while step := step // 2:
        too_few += step * (not bundles.fit(too_few + step, aim))
    return list(bundles.placed(bundles.packed(too_few + 1))), too_few + 1


def packed_by_trial(
    engine: Engine, scales: Scales, data: Dataset, keys: tuple[str, ...], limit: int, tare: int
) -> tuple[list[Array], int]:
    """Collective. The same where ``WEIGHT`` is only a guess, which each trial corrects."""
    room = AIM * (limit - tare)
    count = min(-(-weights.total(engine, data.batches) // limit), MOST_PARTITIONS)
    bundles = Bundles(engine, data, keys, count)
    chosen = list(bundles.placed(bundles.packed(count)))
    for trial in range(_MOST_TRIALS):
        sizes = scales.weigh(engine.distribute([zip(data.batches, chosen, strict=True)], count))
        is_full = sizes.sum() >= LEAST_FULL * limit * (count - 1) or trial >= _PATIENT_TRIALS
        if sizes.max() <= limit and is_full and (trial or count == 1):
            return chosen, count
        foreseen = np.zeros(count, np.int64)
        for batch, partitions in zip(data.batches, chosen, strict=True):
            np.add.at(foreseen, partitions, batch.columns[WEIGHT].astype(np.int64))
        ratios = (
            np.maximum(sizes - tare, 1) * _UNITS / np.maximum(engine.allreduce(foreseen, np.add), 1)
        )
        data = engine.dataset(map(_scaled, data.batches, map(ratios.take, chosen)))
        room *= AIM if trial >= _PATIENT_TRIALS else 1
        chosen, count = packed(engine, data, keys, (limit - tare) * _UNITS, int(room * _UNITS))
    raise PaparError(f"no partitions of at most {limit:,} bytes were found; give a larger size")


def _scaled(batch: Records, ratios: Array) -> Records:
    return batch.add(WEIGHT, np.ceil(batch.columns[WEIGHT] * ratios).astype(np.int64))
