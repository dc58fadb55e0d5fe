"""The basic operators: Sort, Group, Split and Distribute."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from papar_flows.api import (
    ConfigError,
    Dataset,
    Engine,
    Fields,
    Operator,
    PaparError,
    Placed,
    Policy,
    Records,
    SortKey,
    SplitPolicy,
    checked_choices,
    component_name,
    logical,
)
from papar_operators.policies.conditions import Conditions
from papar_operators.policies.stateless import Hash


class Sort(Operator):
    """Stable in both directions. Strings compare as bytes."""

    key: tuple[str, ...]
    ascending: tuple[bool, ...] = ()
    flag: tuple[int, ...] = ()
    sorts_by_key: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.ascending and self.flag:
            raise ConfigError('give "ascending" or "flag", not both')
        if set(self.flag) - {-1, 1}:
            raise ConfigError('"flag" is -1 for ascending or 1 for descending')
        if (count := len(self.ascending or self.flag)) not in (0, 1, len(self.keys)):
            raise ConfigError(f"there are {count} directions for {len(self.keys)} keys")

    def fields(self, given: Fields) -> Fields:
        logical.require_keys(self.keys, given)
        return given

    def sort_keys(self) -> list[SortKey]:
        """The order of its output."""
        ascending = self.ascending or tuple(flag < 0 for flag in self.flag) or (True,)
        directions = ascending * (len(self.keys) // len(ascending))
        return [SortKey(field, not up) for field, up in zip(self.keys, directions, strict=True)]

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        return engine.sort(inputs[0], Sort.sort_keys(self))


class Group(Operator):
    """Groups in key order, members in input order. Strings order by length, then bytes."""

    key: tuple[str, ...]

    def fields(self, given: Fields) -> Fields:
        logical.require_keys(self.keys, given)
        return given

    def sort_keys(self) -> list[SortKey]:
        """The order of its output."""
        return [SortKey(field, by_length=True) for field in self.keys]

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        records = engine.dataset(batch.unpack() for batch in inputs[0].drain())
        return engine.sort(records, Group.sort_keys(self))


class Split(Operator):
    """Each entry goes to the output that the policy chooses. No record leaves its rank."""

    key: str
    policy: SplitPolicy

    def outputs(self) -> int:
        return self.policy.outputs()

    def fields(self, given: Fields) -> Fields:
        if isinstance(self.policy, Conditions):
            logical.require_keys(self.keys, given, ordered=False)
        self.policy.check(given[self.key])
        return given

    def placed(self, engine: Engine, data: Dataset) -> Placed:
        """Drains. The batches, each with its entries' outputs."""
        for batch in engine.entries_by(data, [self.key, *self.policy.reads()]).drain():
            chosen = self.policy.choose(batch.entries, self.key)
            yield batch, checked_choices(self.policy, chosen, len(batch.entries), self.outputs())

    def run(self, engine: Engine, *inputs: Dataset) -> list[Dataset]:
        outputs = [Dataset([], inputs[0].grouped_by) for _ in range(self.outputs())]
        for batch, chosen in Split.placed(self, engine, inputs[0]):
            for number, output in enumerate(outputs):
                entries = np.flatnonzero(chosen == number)
                if len(entries):
                    whole = len(entries) == len(chosen)
                    output.batches.append(
                        engine.hold_or_spill(batch if whole else batch.take(entries))
                    )
        return outputs


class Distribute(Operator):
    """Each entry goes to the partition that the policy chooses, and keeps its order there."""

    policy: Policy
    num_partitions: int
    separate_inputs: ClassVar[bool] = True

    @property
    def keys(self) -> tuple[str, ...]:
        return self.policy.keys

    def fields(self, given: Fields) -> Fields:
        if isinstance(self.policy, Hash):
            logical.require_keys(self.keys, given, ordered=False)
        logical.require_keys(
            self.keys if getattr(self.policy, "compares_keys", False) else (), given
        )
        self.policy.check(self.num_partitions)
        return given

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        ready = [engine.rebatch(engine.entries_by(data, self.policy.sees())) for data in inputs]
        total, done = sum(map(len, ready)), 0
        name = component_name(self.policy)

        def checked(placed: Any) -> Placed:
            nonlocal done
            for pair in placed if isinstance(placed, Iterable) else [placed]:
                if not (isinstance(pair, tuple | list) and isinstance(pair[0], Records)):
                    raise PaparError(
                        f"{name} must return pairs of a batch and its partitions for each input"
                    )
                batch, chosen = pair
                entries = len(batch.entries)
                yield batch, checked_choices(self.policy, chosen, entries, self.num_partitions)
                done += len(batch)
                engine.advance("placing", done, total)

        placed: Any = self.policy.place(engine, ready, self.num_partitions)
        each_input = placed if isinstance(placed, Iterable) else [placed]
        result = engine.distribute(map(checked, each_input), self.num_partitions)
        if engine.prefix_sum(done - total)[1]:
            raise PaparError(f"{name} lost or made records")
        return result
