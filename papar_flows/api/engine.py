"""The engine, as operators see it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from papar_flows.api.columns import Array
from papar_flows.api.dataset import Dataset, Placed, SortKey
from papar_flows.api.payload import Payload
from papar_flows.api.records import Records
from papar_flows.base.errors import InputError
from papar_flows.kernels.devices import Device

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")


class Request(Protocol):
    """An exchange that is under way. MPI moves data only while one of these methods runs."""

    def test(self) -> bool:
        """Whether it is complete."""

    def wait(self) -> dict[int, int]:
        """Complete it; return how many bytes came from each rank."""


class JobContext(Protocol):
    """The job that is running."""

    state: dict[str, Any]
    """For its components to keep things in between calls, on this rank. It ends with the job."""

    @property
    def id(self) -> str:
        """Its operator's id in the workflow."""


class Engine(Protocol):
    """What operators build on. Buffers, spilling and MPI calls stay behind it.

    A method marked *collective* must be called by every rank, in the same order, including ranks
    that hold no records. One that *drains* a dataset leaves it empty.
    """

    rank: int
    ranks: int
    memory: int
    """This rank's budget in bytes. Datasets use up to half; tables may use an eighth."""
    host_memory: int
    """The budget of all ranks on a host together, which does not depend on their number."""
    host: str
    """The name of this rank's host."""
    scratch: Path
    """A folder for temporary files, which every rank sees."""

    @property
    def job(self) -> JobContext:
        """The job that is running."""

    @property
    def device(self) -> Device:
        """The CPU or this rank's GPU, as ``--device`` says."""

    def warn(self, text: str) -> None:
        """Tell the user, in the summary and the manifest. The same text on many ranks is one warning."""

    def record(self, **figures: Any) -> None:
        """Add to the job's entry in the manifest. Rank 0's values count; JSON must be able to hold them.

        Of the last job, ``partitions`` may be a list with more keys for each partition's entry.
        """

    def zeros(self, count: int, dtype: DTypeLike) -> Array:
        """A table to write to: in memory while the budget allows, and else in a mapped file."""

    def payload(self, records: Records) -> Payload:
        """The bytes that ``records`` have in the input. Return ``START`` and ``SIZE`` from ``reads``."""

    def error(self, records: Records, index: int, cause: str) -> InputError:
        """An error at the place in the input of one of ``records``, if they have ``START``."""

    def allgather(self, value: T) -> list[T]:
        """Collective. Every rank's small ``value``, in rank order."""

    def barrier(self) -> None:
        """Collective. Return when every rank has called it."""

    def ibarrier(self) -> Request:
        """Collective. The same without waiting, for a rank that has something to do meanwhile."""

    def prefix_sum(self, count: int) -> tuple[int, int]:
        """Collective. The sum of ``count`` on the earlier ranks, as MPI's ``Exscan``; and on all."""

    def allreduce(self, table: Array, combine: np.ufunc) -> Array:
        """Collective. Combine the ranks' contiguous tables of one type and shape, in place."""

    def bcast(self, array: Array, root: int) -> Array:
        """Collective. Fill ``array``, of one type and shape everywhere, with that of ``root``."""

    def isendrecv(self, sends: Mapping[int, Array], receives: Mapping[int, Array]) -> Request:
        """Start to send arrays to these ranks, and to fill arrays from those. A shorter one may come."""

    def hold_or_spill(self, records: Records) -> Records:
        """The same records, counted against the budget, or moved to disk if that is used up."""

    def dataset(self, batches: Iterable[Records], like: Dataset | None = None) -> Dataset:
        """Keep ``batches`` as a dataset; with ``like``, as its records in its order."""

    def entries_by(self, data: Dataset, fields: Collection[str]) -> Dataset:
        """``data`` as it is if its entries share ``fields``, and unpacked otherwise."""

    def advance(self, doing: str, done: float, total: float) -> None:
        """Show the user how far this rank is."""

    def rebatch(self, data: Dataset) -> Dataset:
        """Collective, drains. The same slice in batches of a good size for an exchange."""

    def sort(self, data: Dataset, keys: Sequence[SortKey], compress: bool = False) -> Dataset:
        """Collective, drains. The entries in stable order of ``keys``, spread evenly over ranks.

        With ``compress``, what is sent is compressed, which pays on a slow network.
        """

    def number(self, data: Dataset) -> Dataset:
        """Collective. ``data`` with each entry's place in the column ``POSITION``."""

    def restore_order(self, batches: Iterable[Records], like: Dataset) -> Iterator[Records]:
        """Collective. Return flat rows to their ``POSITION``: one for each entry of ``like``.

        Yields a batch for each of its batches. With ``number`` and ``sort``, this computes a
        column in any order.
        """

    def group_starts(self, data: Dataset, fields: Sequence[str]) -> Iterator[Array]:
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

    def distribute(
        self,
        inputs: Iterable[Placed],
        partitions: int,
        final: bool = True,
        loads: Array | None = None,
    ) -> Dataset:
        """Collective. Bring each partition's records together, in order, input after input.

        If that is the operator's ``final`` step, columns that nothing later needs are not sent.
        Ranks get equally many partitions; or equal shares of ``loads``, an estimate of each
        partition's work that is the same on every rank.
        """

    # The first release's names, which stay for good. New code has no need of them.

    comm: "MPI.Intracomm"

    @property
    def notes(self) -> dict[str, Any]:
        """The figures of ``record``. A list under ``warnings`` is as ``warn``."""

    def exchanging(self, bytes_sent: int = 0) -> AbstractContextManager[None]:
        """Count an exchange that the operator does itself, on ``comm``, in the job's figures."""

    def gather(self, value: T) -> list[T]:
        """See ``allgather``."""

    def span(self, count: int) -> tuple[int, int]:
        """See ``prefix_sum``."""

    def table(self, count: int, dtype: DTypeLike) -> Array:
        """See ``zeros``."""

    def keep(self, records: Records) -> Records:
        """See ``hold_or_spill``."""

    def recut(self, data: Dataset) -> Dataset:
        """See ``rebatch``."""

    def restore(self, batches: Iterable[Records], like: Dataset) -> Iterator[Records]:
        """See ``restore_order``."""

    def heads(self, data: Dataset, fields: Sequence[str]) -> Iterator[Array]:
        """See ``group_starts``."""
