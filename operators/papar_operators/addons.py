"""The add-ons: count, max, min, mean, sum and drop."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from papar_flows.api import (
    AddOn,
    Aggregate,
    Array,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    InputError,
    Records,
    columns,
    logical,
    suggest,
)


class Count(Aggregate):
    """How many records share the key."""

    type: ClassVar[str] = "integer"

    def fields(self, given: Fields) -> Fields:
        logical.require_keys(self.keys, given)
        return super().fields(given)

    def totals(self, engine: Engine, data: Dataset) -> Iterator[Array]:
        # Half the width makes a table of counts twice as likely to fit the cache.
        dtype = np.uint32 if engine.prefix_sum(len(data))[1] < 1 << 32 else np.int64
        return engine.totals(data, self.keys, lambda records: np.ones(len(records), dtype), np.add)


class _ValueAggregate(Aggregate):
    value: str

    def reads(self) -> tuple[str, ...]:
        return (self.value,)

    def fields(self, given: Fields) -> Fields:
        logical.require_keys(self.keys, given)
        return {**given, self.attr: "float" if given[self.value] == "float" else "integer"}

    def values(self, records: Records) -> Array:
        return columns.as_numbers(records[self.value], self.value)

    def sums(self, engine: Engine, data: Dataset) -> Iterator[Array]:
        """Sums in int64 where none can overflow, and otherwise in extended precision.

        The extra bits also keep the order of addition, which varies with the ranks, from showing.
        """
        bound = sum(_magnitude(self.values(batch)) for batch in data.batches)
        dtype = np.int64 if sum(engine.allgather(bound)) < 1 << 63 else np.longdouble
        return engine.totals(data, self.keys, lambda b: self.values(b).astype(dtype), np.add)


def _magnitude(values: Array) -> float:
    if values.dtype.kind == "f":
        return np.inf
    return max(abs(int(values.min())), int(values.max())) * len(values)


class Max(_ValueAggregate):
    """The greatest value among the records that share the key."""

    combine: ClassVar[np.ufunc] = np.maximum


class Min(_ValueAggregate):
    """The least value among the records that share the key."""

    combine: ClassVar[np.ufunc] = np.minimum


class Sum(_ValueAggregate):
    """The total value of the records that share the key."""

    def totals(self, engine: Engine, data: Dataset) -> Iterator[Array]:
        floats = any(self.values(batch.slice(0, 1)).dtype.kind == "f" for batch in data.batches[:1])
        return (
            s.astype(np.float64) if floats else self._as_int64(s) for s in self.sums(engine, data)
        )

    def _as_int64(self, sums: Array) -> Array:
        if sums.dtype != np.int64 and not -(1 << 63) <= sums.min() <= sums.max() < 1 << 63:
            raise InputError(f'a sum of "{self.value}" does not fit in 64 bits')
        return sums.astype(np.int64, copy=False)


class Mean(_ValueAggregate):
    """The mean value of the records that share the key."""

    def fields(self, given: Fields) -> Fields:
        return {**super().fields(given), self.attr: "float"}

    def totals(self, engine: Engine, data: Dataset) -> Iterator[Array]:
        counts = Count(attr=self.attr, key=self.key).totals(engine, data)
        pairs = zip(self.sums(engine, data), counts, strict=True)
        return (sums.astype(np.float64) / count for sums, count in pairs)


class Drop(AddOn):
    """Deletes attributes. It has no work to do: a column that nothing can name is not carried."""

    attr: tuple[str, ...]

    def writes(self) -> tuple[str, ...]:
        return ()

    def fields(self, given: Fields) -> Fields:
        for name in self.attr:
            if name not in given:
                raise ConfigError(f'there is no field "{name}"{suggest(name, given)}')
        return {name: kind for name, kind in given.items() if name not in self.attr}
