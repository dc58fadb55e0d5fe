"""Datasets, and the engine that moves them between ranks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from papar_flows.api.columns import Array
from papar_flows.api.devices import Device
from papar_flows.api.errors import InputError
from papar_flows.api.payload import Payload
from papar_flows.api.records import Records

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")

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

    def drain(self) -> Iterator[Records]:
        """Hand over the batches one by one, so that each is freed as soon as it has been used."""
        pending, self.batches = self.batches[::-1], []
        while pending:
            yield pending.pop()


@dataclass(frozen=True)
class SortKey:
    """A field to order by. Strings compare as bytes; with ``by_length``, by their length first."""

    field: str
    descending: bool = False
    by_length: bool = False


class Engine(Protocol):
    """What operators build on. Buffers, spilling and MPI calls stay behind it.

    A method marked *collective* must be called by every rank, in the same order, including ranks
    that hold no records. One that *drains* a dataset leaves it empty.
    """

    rank: int
    ranks: int
    comm: "MPI.Intracomm"
    memory: int
    """This rank's budget in bytes. Datasets use up to half; tables may use an eighth."""
    host_memory: int
    """The budget of all ranks on a host together, which does not depend on their number."""
    host: str
    """The name of this rank's host."""
    scratch: Path
    """A folder for temporary files, which every rank sees."""
    notes: dict[str, Any]
    """What rank 0 puts here goes into the job's entry in the manifest.

    A list of ``warnings`` is shown to the user. Of the last job, ``partitions`` may hold more keys
    for each partition's entry.
    """

    @property
    def device(self) -> Device:
        """The CPU or this rank's GPU, as ``--device`` says."""

    def table(self, count: int, dtype: DTypeLike) -> Array:
        """Zeros to write to: in memory while the budget allows, and else in a mapped file."""

    def payload(self, records: Records) -> Payload:
        """The bytes that ``records`` have in the input. Return ``START`` and ``SIZE`` from ``reads``."""

    def error(self, records: Records, index: int, cause: str) -> InputError:
        """An error at the place in the input of one of ``records``, if they have ``START``."""

    def exchanging(self, bytes_sent: int = 0) -> AbstractContextManager[None]:
        """Count an exchange that the operator does itself, on ``comm``, in the job's figures."""

    def gather(self, value: T) -> list[T]:
        """Collective. Every rank's small ``value``, in rank order."""

    def span(self, count: int) -> tuple[int, int]:
        """Collective. The sum of ``count`` on the earlier ranks, and on all."""

    def keep(self, records: Records) -> Records:
        """The same records, counted against the budget, or moved to disk if that is used up."""

    def dataset(self, batches: Iterable[Records], like: Dataset | None = None) -> Dataset:
        """Keep ``batches`` as a dataset; with ``like``, as its records in its order."""

    def entries_by(self, data: Dataset, fields: Collection[str]) -> Dataset:
        """``data`` as it is if its entries share ``fields``, and unpacked otherwise."""

    def advance(self, doing: str, done: float, total: float) -> None:
        """Show the user how far this rank is."""

    def recut(self, data: Dataset) -> Dataset:
        """Collective, drains. The same slice in batches of a good size for an exchange."""

    def sort(self, data: Dataset, keys: Sequence[SortKey], compress: bool = False) -> Dataset:
        """Collective, drains. The entries in stable order of ``keys``, spread evenly over ranks.

        With ``compress``, what is sent is compressed, which pays on a slow network.
        """

    def number(self, data: Dataset) -> Dataset:
        """Collective. ``data`` with each entry's place in the column ``POSITION``."""

    def restore(self, batches: Iterable[Records], like: Dataset) -> Iterator[Records]:
        """Collective. Return flat rows to their ``POSITION``: one for each entry of ``like``.

        Yields a batch for each of its batches. With ``number`` and ``sort``, this computes a
        column in any order.
        """

    def heads(self, data: Dataset, fields: Sequence[str]) -> Iterator[Array]:
        """Collective. For each batch: which entries differ in ``fields`` from the one before."""

    def totals(
        self,
        data: Dataset,
        keys: Sequence[str],
        values: Callable[[Records], Array],
        combine: np.ufunc,
    ) -> Iterator[Array]:
        """Collective. For each batch: ``values`` combined over all records with the same ``keys``.

        There is a total for each entry where the batch shares ``keys``, else for each record.
        """

    def distribute(self, inputs: Iterable[Placed], partitions: int, final: bool = True) -> Dataset:
        """Collective. Bring each partition's records together, in order, input after input.

        If that is the operator's ``final`` step, columns that nothing later needs are not sent.
        """
