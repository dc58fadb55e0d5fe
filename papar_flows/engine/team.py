"""The ranks of a run: how they agree, fail together, and keep to their budget."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike

from papar_flows import host
from papar_flows.api import Array, Dataset, Device, PaparError, Records, open_device
from papar_flows.engine.meter import Meter
from papar_flows.engine.store import Store

T = TypeVar("T")

# Batches this large amortise Python, and their columns still fit the processor's cache.
_BATCH_BYTES = 4 << 20
_SMALLEST_BATCH = 1 << 10
_PIECE_BYTES = 32 << 10


@dataclass(frozen=True)
class _Failure:
    error: PaparError


class Team:
    """One rank's handle on all of them. Every exchange begins with a ``gather``."""

    def __init__(
        self,
        comm: MPI.Intracomm,
        memory: int | None,
        spill: Path,
        meter: Meter | None = None,
        device: str = "auto",
    ) -> None:
        self.comm = comm
        self.rank, self.ranks = comm.rank, comm.size
        self.host = MPI.Get_processor_name()
        self.meter = meter or Meter()
        self.wanted_device = device
        neighbours = comm.Split_type(MPI.COMM_TYPE_SHARED)
        whole = memory or host.available_memory() // 2
        budgets = comm.allgather((whole, whole // neighbours.size))
        self._local_rank = neighbours.rank
        neighbours.Free()
        self.host_memory: int = min(budget for budget, _ in budgets)
        self.memory: int = min(share for _, share in budgets)
        self.batch_bytes = max(_SMALLEST_BATCH, min(_BATCH_BYTES, self.memory // 16))
        self.store = Store(self.memory // 2, spill, self.meter)
        self.agreed_error: PaparError | None = None
        self.notes: dict[str, Any] = {}

    @property
    def scratch(self) -> Path:
        return self.store.folder

    @scratch.setter
    def scratch(self, folder: Path) -> None:
        self.store.folder = folder

    @cached_property
    def device(self) -> Device:
        return open_device(self.wanted_device, self._local_rank)

    def table(self, count: int, dtype: DTypeLike) -> Array:
        return self.store.table(int(count) * np.dtype(dtype).itemsize).view(dtype)

    @contextmanager
    def exchanging(self, bytes_sent: int = 0) -> Iterator[None]:
        self.meter.counts["bytes_sent"] += bytes_sent
        with self.meter.phase("exchanging"):
            yield

    def gather(self, value: T) -> list[T]:
        with self.meter.phase("exchanging"):
            values: list[T] = self.comm.allgather(value)
        for item in values:
            if isinstance(item, _Failure):
                self.agreed_error = item.error
                raise item.error
        return values

    def span(self, count: int) -> tuple[int, int]:
        counts = self.gather(count)
        return sum(counts[: self.rank]), sum(counts)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raise the lowest failing rank's error on every rank, at the others' next ``gather``."""
        try:
            yield
        except PaparError as error:
            if error is self.agreed_error:
                raise
            self.gather(_Failure(error))
        self.gather(None)

    def advance(self, doing: str, done: float, total: float) -> None:
        self.meter.advance(doing, done, total)

    def keep(self, records: Records) -> Records:
        return records.map(self.store.keep)

    def dataset(self, batches: Iterable[Records], like: Dataset | None = None) -> Dataset:
        kept = [self.keep(batch) for batch in batches if len(batch)]
        return (
            Dataset(kept, like.grouped_by, like.partitions) if like is not None else Dataset(kept)
        )

    def round_bytes(self, total: int) -> int:
        """The batch size for exchanging ``total`` bytes.

        Every batch leaves a piece in every bucket, so batches grow with the root of the total.
        """
        return max(self.batch_bytes, min(isqrt(total * _PIECE_BYTES), self.memory // 16))


def cost(records: Records) -> int:
    """A batch's size, allowing for the 64-bit indices that working on it takes."""
    return max(records.nbytes, 16 * len(records))
