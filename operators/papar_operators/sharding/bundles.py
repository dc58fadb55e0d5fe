"""Places whole keys evenly, in a pass or two over the records and without sorting them.

Keys are hashed into some hundred thousand *bundles*, whose weights the ranks add up in a table. A
heavy bundle is hashed again into smaller ones, so that a key of any weight is as good as alone in its
own. The bundles then go, heaviest first, each to the lightest partition. The table's size depends on
neither the number of keys nor the memory.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records, columns, kernel, text
from papar_operators.policies.balanced import lightest_each
from papar_operators.sharding.fingerprints import fingerprints
from papar_operators.sharding.weights import mask_of, weights_of

_BUNDLES_PER_PARTITION, _LEAST_BITS, _MOST_BITS = 1 << 12, 16, 20
_HEAVY = 16
"""A bundle is, with this many times the mean weight."""
_MOST_DIVISIONS = 7
_LOOKED_AT = 64
_ODD = np.uint64(0x9E3779B1)


class Bundles:
    """Those of a flat dataset, in which ``WEIGHT`` counts if it is there."""

    def __init__(self, engine: Engine, data: Dataset, keys: Sequence[str], partitions: int) -> None:
        """Collective. ``partitions`` need only be about right."""
        self._engine, self._keys, self._batches = engine, keys, list(data.batches)
        bits = (partitions * _BUNDLES_PER_PARTITION - 1).bit_length()
        size = 1 << min(max(bits, _LEAST_BITS), _MOST_BITS)
        self._bundles = [engine.zeros(len(batch), np.int32) for batch in self._batches]
        self._loads, rests = np.zeros(size, np.int64), []
        for batch, bundles in zip(self._batches, self._bundles, strict=True):
            own, rest = weights_of(batch), engine.zeros(len(batch), np.uint32)
            _begin(fingerprints(batch, keys), own, mask_of(own), bundles, rest, self._loads)
            rests.append(rest)
        self._total = int(engine.allreduce(self._loads, np.add).sum())
        self._set_heavy_keys_apart(size, -(-self._total // partitions), rests)
        used = np.flatnonzero(self._loads)
        self._order = used[np.argsort(-self._loads[used], kind="stable")]

    @property
    def heaviest(self) -> int:
        """The weight of the heaviest key, and of any that share its bundle."""
        return int(self._loads.max())

    def packed(self, partitions: int) -> Array:
        """Each bundle's partition."""
        places = np.zeros(len(self._loads), np.int32)
        places[self._order] = lightest_each(self._loads[self._order], partitions)[0]
        return places

    def fit(self, partitions: int, limit: int) -> bool:
        """Whether, ``packed``, only partitions of a single bundle are over the limit."""
        _, loads = lightest_each(self._loads[self._order], partitions)
        return bool(loads[loads > limit].sum() == self._loads[self._loads > limit].sum())

    def placed(self, places: Array) -> Iterator[Array]:
        """For each batch, its records' partitions."""
        return (places.take(bundles) for bundles in self._bundles)

    def heavier_than(self, limit: float) -> str | None:
        """Collective. The beginning of a sentence about the keys that are, if any is."""
        if not (count := np.count_nonzero(self._loads > limit)):
            return None
        seen: Counter[str] = Counter()
        for batch, bundles in zip(self._batches, self._bundles, strict=True):
            rows = np.flatnonzero(bundles == self._order[0])[: _LOOKED_AT - seen.total()]
            seen.update(_spelled(batch.select(self._keys).take(rows), self._keys))
            if seen.total() == _LOOKED_AT:
                break
        ((key, _),) = sum(self._engine.allgather(seen), Counter()).most_common(1)
        others = f", and {count - 1:,} more" if count > 1 else ""
        return f"the key {key} ({self.heaviest / self._total:.1%} of all{others})"

    def _set_heavy_keys_apart(self, size: int, even: int, rests: Sequence[Array]) -> None:
        """Collective. Until no two are likely to share a bundle, and those over ``even`` stay as many."""
        ways, over = float(size), -1
        for level in range(_MOST_DIVISIONS):
            heavy = np.flatnonzero(self._loads > min(_HEAVY * self._total // size, even))
            before, over = over, int(np.count_nonzero(self._loads > even))
            if not len(heavy) or (level and over in (0, before) and len(heavy) ** 2 < ways / 500):
                return
            self._divide(heavy, size, rests)
            ways *= size // len(heavy)

    def _divide(self, chosen: Array, size: int, rests: Sequence[Array]) -> None:
        """Collective. Make ``size`` new bundles of the ``chosen`` ones."""
        each, firsts = size // len(chosen), np.zeros(len(self._loads), np.int32)
        firsts[chosen] = len(self._loads) + each * np.arange(len(chosen))
        loads = np.zeros(len(self._loads) + size, np.int64)
        for batch, rest, bundles in zip(self._batches, rests, self._bundles, strict=True):
            own = weights_of(batch)
            _divide(own, mask_of(own), firsts, each, bundles, rest, loads)
        self._engine.allreduce(loads[len(self._loads) :], np.add)
        loads[: len(self._loads)], loads[chosen] = self._loads, 0
        self._loads = loads


def _spelled(rows: Records, keys: Sequence[str]) -> Iterator[str]:
    """Plain numbers go without Arrow, which takes a rank long to import."""

    def cells(key: str) -> list[str]:
        if isinstance(column := rows.columns[key], np.ndarray):
            return [f"{key}={value}" for value in column.tolist()]
        if column.type.num_fields:
            return [f"{key}={value}" for value in column.to_pylist()]
        values = columns.as_text(column).to_pylist()
        return [f"{key}={'null' if value is None else text.shown(value)}" for value in values]

    return map(", ".join, zip(*map(cells, keys), strict=True))


@kernel
def _begin(
    prints: Array, weights: Array, mask: int, bundles: Array, rest: Array, loads: Array
) -> None:
    """The low half of a fingerprint chooses the bundle, and the ``rest`` is for dividing it."""
    last = np.uint64(len(loads) - 1)
    for i in range(len(prints)):
        bundles[i], rest[i] = prints[i] & last, prints[i] >> np.uint64(32)
        loads[prints[i] & last] += weights[np.uint64(i & mask)]


@kernel
def _divide(
    weights: Array, mask: int, firsts: Array, each: int, bundles: Array, rest: Array, loads: Array
) -> None:
    for i in range(len(bundles)):
        # Without a branch, which would be a guess. A bundle that stays gains a weight that is not used.
        first = np.uint64(firsts[np.uint32(bundles[i])])
        share = np.uint64(rest[i]) * np.uint64(each)
        bundle = first + (share >> np.uint64(32)) if first else np.uint64(bundles[i])
        bundles[i], rest[i] = bundle, np.uint32(np.uint64(rest[i]) * _ODD)
        loads[bundle] += weights[np.uint64(i & mask)]
