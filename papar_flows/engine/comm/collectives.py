"""MPI's operations, timed and counted, and such that the ranks fail together.

Every collective begins with a barrier, at which a rank sleeps, and a small ``allgather``. A rank with an
error puts the error there, and the others the collective's name, so that ranks which are out of step
stop instead of mixing their values.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from papar_flows.api import Array, PaparError
from papar_flows.base.frozen import frozen
from papar_flows.engine.comm.waiting import wait_until
from papar_flows.engine.meter import Meter

if TYPE_CHECKING:  # importing it starts MPI, which ``solo`` does without
    from mpi4py import MPI

T = TypeVar("T")

# For integers only: MPI's maximum does not treat NaN as NumPy's does.
_BUILT_IN: dict[np.ufunc, str] = {
    np.add: "SUM",
    np.maximum: "MAX",
    np.minimum: "MIN",
    np.bitwise_or: "BOR",
}


@frozen
class _Failure:
    error: PaparError


class Transfer:
    """See ``papar_flows.api.Request``."""

    def __init__(self, meter: Meter, requests: list["MPI.Request"], sources: list[int]) -> None:
        """The first of ``requests`` receive from ``sources``."""
        from mpi4py import MPI

        self._test_all = MPI.Request.Testall
        self._meter, self._requests, self._sources = meter, requests, sources
        self._statuses = [MPI.Status() for _ in requests]
        self._is_done = False

    def test(self) -> bool:
        self._is_done = self._is_done or self._test_all(self._requests, self._statuses)
        return self._is_done

    def wait(self) -> dict[int, int]:
        if not self._is_done:
            with self._meter.phase("exchanging"):
                wait_until(self.test)
        arrivals = zip(self._sources, self._statuses, strict=False)
        return {source: status.Get_count() for source, status in arrivals}


class Communicator:
    """One rank's handle on all of them. See ``papar_flows.api.Engine`` for what each method promises."""

    def __init__(self, comm: "MPI.Intracomm", meter: Meter) -> None:
        from mpi4py import MPI

        self.comm = comm
        self.rank, self.ranks = comm.rank, comm.size
        self.host = MPI.Get_processor_name()
        self.meter = meter
        self._agreed_error: PaparError | None = None

    @contextmanager
    def exchanging(self, bytes_sent: int = 0) -> Iterator[None]:
        self.meter.counts["bytes_sent"] += bytes_sent
        with self.meter.phase("exchanging"):
            yield

    def allgather(self, value: T) -> list[T]:
        return self._meet("allgather", value)

    def barrier(self) -> None:
        self._meet("barrier", None)

    def require_in_step(self) -> None:
        """Collective. After a component has run: raise if some rank's has not."""
        self._meet("no more collectives", None)

    def ibarrier(self) -> Transfer:
        return Transfer(self.meter, [self.comm.Ibarrier()], [])

    def prefix_sum(self, count: int) -> tuple[int, int]:
        counts = self._meet("prefix_sum", count)
        return sum(counts[: self.rank]), sum(counts)

    def allreduce(self, table: Array, combine: np.ufunc) -> Array:
        from mpi4py import MPI

        def combine_buffers(incoming: Any, accumulated: Any, _: MPI.Datatype) -> None:
            target = np.frombuffer(accumulated, table.dtype)
            combine(np.frombuffer(incoming, table.dtype), target, out=target)

        self._require_alike("allreduce", table)
        if not isinstance(combine, np.ufunc):
            raise TypeError("allreduce combines with a NumPy ufunc, such as np.add")
        combine(table[:0], table[:0], out=table[:0])  # within MPI's call, a fault would abort it
        with self.exchanging(table.nbytes * (self.ranks > 1)):
            if table.dtype.kind in "iu" and combine in _BUILT_IN:
                self.comm.Allreduce(MPI.IN_PLACE, table, getattr(MPI, _BUILT_IN[combine]))
                return table
            element = MPI.BYTE.Create_contiguous(table.itemsize).Commit()
            operation = MPI.Op.Create(combine_buffers, commute=True)
            self.comm.Allreduce(MPI.IN_PLACE, [table.view(np.uint8), element], operation)
            operation.Free()
            element.Free()
        return table

    def bcast(self, array: Array, root: int) -> Array:
        self._require_alike("bcast", array)
        with self.exchanging(array.nbytes * (self.ranks - 1) * (root == self.rank)):
            self.comm.Bcast(array.view(np.uint8), root)
        return array

    def isendrecv(self, sends: Mapping[int, Array], receives: Mapping[int, Array]) -> Transfer:
        requests = [self.comm.Irecv(room.view(np.uint8), rank) for rank, room in receives.items()]
        requests += [self.comm.Isend(array.view(np.uint8), rank) for rank, array in sends.items()]
        self.meter.counts["bytes_sent"] += sum(array.nbytes for array in sends.values())
        return Transfer(self.meter, requests, list(receives))

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raise the lowest failing rank's error on every rank, at the others' next collective."""
        try:
            yield
        except PaparError as error:
            if error is self._agreed_error:
                raise
            self.allgather(_Failure(error))
        self.barrier()

    def _meet(self, collective: str, value: T) -> list[T]:
        with self.exchanging():
            wait_until(self.comm.Ibarrier().Test)
            calls, values = zip(*self.comm.allgather((collective, value)), strict=True)
        for item in values:
            if isinstance(item, _Failure):
                self._agreed_error = item.error
                raise item.error
        for rank, call in enumerate(calls):
            if call != calls[0]:
                raise RuntimeError(
                    f"rank 0 calls {calls[0]} while rank {rank} calls {call}; "
                    "every rank must call the same collectives, in the same order"
                )
        return list(values)

    def _require_alike(self, collective: str, array: Array) -> None:
        """MPI would wait for ever, or write past the end."""
        if not isinstance(array, np.ndarray):
            raise TypeError(
                f"{collective} works on a NumPy array, in place; allgather takes any value"
            )
        kinds = set(self._meet(collective, (array.dtype.str, array.shape)))
        if len(kinds) > 1:
            raise ValueError(f"the ranks' arrays differ in type or shape: {sorted(kinds)}")
