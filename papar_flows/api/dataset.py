"""Datasets: a rank's slice of the records, in batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from papar_flows.api.columns import Array
from papar_flows.api.records import Records
from papar_flows.base.frozen import frozen
from papar_flows.base.lazy import lazily

if not TYPE_CHECKING:
    __getattr__ = lazily(__name__, {"papar_flows.api.engine": "Engine"})  # a released import path

Placed = Iterable[tuple[Records, Array]]
"""Batches, each with a partition number for each of its entries."""


@dataclass(eq=False)
class Dataset:
    """This rank's slice of one ordered sequence of records; rank 0 has the first slice.

    Make one with ``Engine.dataset``, which keeps it within the memory budget. No batch is empty.
    """

    batches: list[Records]
    grouped_by: tuple[str, ...] = ()
    """Fields whose equal values are known to be adjacent."""
    partitions: dict[int, int] | None = field(default=None, repr=False)
    """After ``Engine.distribute``: this rank's partitions in order, and their numbers of records."""
    folders: Sequence[str] = field(default=(), repr=False)
    """If any is given: for every rank's partitions, the folder within the output that each lies in."""

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def by_partition(self) -> Iterator[tuple[int, Records]]:
        """A distributed, flat dataset in pieces, each with the number of its partition."""
        assert self.partitions is not None, "the dataset is not distributed"
        batches, rest = iter(self.batches), Records({}, 0)
        for number, count in self.partitions.items():
            while count:
                batch = rest if len(rest) else next(batches)
                used = min(count, len(batch))
                rest, count = batch.slice(used, len(batch)), count - used
                yield number, batch.slice(0, used)

    def pieces(self) -> dict[int, list[Records]]:
        """Those of ``by_partition``, in a list for each of this rank's partitions."""
        pieces: dict[int, list[Records]] = {number: [] for number in self.partitions or ()}
        for number, piece in self.by_partition():
            pieces[number].append(piece)
        return pieces

    def drain(self) -> Iterator[Records]:
        """Hand over the batches one by one, so that each is freed as soon as it has been used."""
        pending, self.batches = self.batches[::-1], []
        while pending:
            yield pending.pop()


@frozen
class SortKey:
    """A field to order by. Strings compare as bytes; with ``by_length``, by their length first."""

    field: str
    descending: bool = False
    by_length: bool = False
