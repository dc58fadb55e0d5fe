"""The paper's add-on for the four-tuple index."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from papar_flows.api import AddOn, ConfigError, Dataset, Engine, Records, columns

_POINTERS = {"seq_start": "seq_size", "desc_start": "desc_size"}


class Repoint(AddOn):
    """Makes ``seq_start`` and ``desc_start`` count from 0 in each partition, without gaps."""

    type: ClassVar[str] = "integer"

    def reads(self) -> tuple[str, ...]:
        return tuple(_POINTERS.values())

    def writes(self) -> tuple[str, ...]:
        return tuple(_POINTERS)

    def apply(self, engine: Engine, data: Dataset) -> Iterator[Records]:
        if data.partitions is None:
            raise ConfigError("the add-on repoint belongs on a Distribute")
        firsts = columns.offsets_of(np.array([*data.partitions.values()], np.int64))
        return _repointed(data, firsts)


def _repointed(data: Dataset, firsts: columns.Array) -> Iterator[Records]:
    done, carried = 0, dict.fromkeys(_POINTERS, 0)
    for batch in data.drain():
        places = np.arange(done, done + len(batch))
        beginnings = firsts[np.searchsorted(firsts, places, "right") - 1] - done
        for start, size in _POINTERS.items():
            offsets = columns.offsets_of(batch[size])
            pointers = offsets[:-1] - np.where(
                beginnings < 0, -carried[start], offsets[beginnings.clip(0)]
            )
            carried[start] = int(pointers[-1] + offsets[-1] - offsets[-2])
            batch = batch.add(start, pointers)
        done += len(batch)
        yield batch
