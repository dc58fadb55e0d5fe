"""The policies ``keys`` and ``ranges``. They place records, so they unpack any groups."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar

from papar_flows.api import START, Array, Dataset, Engine, Placed, Policy
from papar_operators.sharding import runs, weights
from papar_operators.sharding.bundles import Bundles


class _Weighing(Policy):
    weight: str | None = None

    @property
    def balanced_field(self) -> str | None:
        """What the manifest's ``imbalance`` is to measure."""
        return self.weight

    def reads(self) -> tuple[str, ...]:
        return (self.weight, START) if self.weight else ()

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        counts = [len(data.batches) for data in inputs]
        joined = Dataset([batch for data in inputs for batch in data.drain()])
        flat = weights.weighed(engine, joined, self.weight)
        chosen = self._choose(engine, flat, partitions)
        placed = zip(flat.drain(), chosen, strict=True)
        return [islice(placed, count) for count in counts]

    def _choose(self, engine: Engine, data: Dataset, partitions: int) -> Iterator[Array]:
        raise NotImplementedError


class Keys(_Weighing):
    """Each key's records stay together. The heaviest keys go first, each to the lightest partition."""

    key: tuple[str, ...]
    compares_keys: ClassVar[bool] = True

    def _choose(self, engine: Engine, data: Dataset, partitions: int) -> Iterator[Array]:
        return whole_keys(engine, data, self.keys, partitions)


class Ranges(_Weighing):
    """Contiguous runs of equal weight."""

    def _choose(self, engine: Engine, data: Dataset, partitions: int) -> Iterator[Array]:
        return iter(runs.even(engine, data, 1, partitions))


def whole_keys(
    engine: Engine, data: Dataset, keys: Sequence[str], partitions: int
) -> Iterator[Array]:
    """Collective. For each flat batch, its records' partitions."""
    bundles = Bundles(engine, data, keys, partitions)
    even = -(-weights.total(engine, data.batches) // partitions)
    if heavy := bundles.heavier_than(even * (1 + 1e-6)):
        engine.warn(f"{heavy} alone is heavier than an even partition ({1 / partitions:.1%})")
    return bundles.placed(bundles.packed(partitions))
