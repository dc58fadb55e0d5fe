"""The format operators: orig, pack and unpack."""

from collections.abc import Sequence
from typing import ClassVar

from papar_flows.api import Dataset, Engine, FormatOperator


class Orig(FormatOperator):
    """Leaves the shape as the operator made it."""

    def apply(self, engine: Engine, data: Dataset, keys: Sequence[str]) -> Dataset:
        return data


class Pack(FormatOperator):
    """Each run of records with the same key becomes one entry. Packed data keeps its groups."""

    needs_key: ClassVar[bool] = True

    def apply(self, engine: Engine, data: Dataset, keys: Sequence[str]) -> Dataset:
        if any(engine.allgather(any(batch.groups is not None for batch in data.batches))):
            return data
        group_starts = engine.group_starts(data, keys)
        packed = (
            batch.pack(keys, starts)
            for batch, starts in zip(data.drain(), group_starts, strict=True)
        )
        return engine.dataset(packed, like=data)


class Unpack(FormatOperator):
    """Each record is an entry again."""

    def apply(self, engine: Engine, data: Dataset, keys: Sequence[str]) -> Dataset:
        return engine.dataset((batch.unpack() for batch in data.drain()), like=data)
