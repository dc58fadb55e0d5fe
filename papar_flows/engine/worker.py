"""A rank with its share of the host: a memory budget to keep to."""

from collections.abc import Iterable
from dataclasses import replace
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from papar_flows.api import Array, Dataset, Records
from papar_flows.base import host
from papar_flows.engine.comm.collectives import Communicator
from papar_flows.engine.memory.spill import ColumnPool
from papar_flows.engine.meter import Meter

if TYPE_CHECKING:
    from mpi4py import MPI

# Batches this large amortise Python, and their columns still fit the processor's cache.
_BATCH_BYTES = 4 << 20
_SMALLEST_BATCH = 1 << 10
_PIECE_BYTES = 32 << 10


class Worker(Communicator):
    """What the shuffle, the sort and the readers stand on."""

    def __init__(
        self,
        comm: "MPI.Intracomm",
        memory: int | None,
        scratch: Path,
        meter: Meter | None = None,
        device: str = "auto",
    ) -> None:
        from mpi4py import MPI

        super().__init__(comm, meter or Meter())
        self.device_choice = device
        self.scratch = scratch
        neighbours = comm.Split_type(MPI.COMM_TYPE_SHARED)
        whole = memory or host.available_memory() // 2
        budgets = comm.allgather((whole, whole // neighbours.size))
        self.local_rank, self.host_ranks = neighbours.rank, neighbours.size
        neighbours.Free()
        self.host_memory: int = min(budget for budget, _ in budgets)
        self._keep_within(min(share for _, share in budgets))

    def _keep_within(self, memory: int) -> None:
        self.memory = memory
        self.batch_bytes = max(_SMALLEST_BATCH, min(_BATCH_BYTES, memory // 16))
        self.pool = ColumnPool(memory // 2, self.scratch, self.meter)

    def zeros(self, count: int, dtype: DTypeLike) -> Array:
        return self.pool.zeros(int(count) * np.dtype(dtype).itemsize).view(dtype)

    def advance(self, doing: str, done: float, total: float) -> None:
        self.meter.advance(doing, done, total)

    def hold_or_spill(self, records: Records) -> Records:
        return records.map(self.pool.hold_or_spill)

    def dataset(self, batches: Iterable[Records], like: Dataset | None = None) -> Dataset:
        held = [self.hold_or_spill(batch) for batch in batches if len(batch)]
        return Dataset(held) if like is None else replace(like, batches=held)

    def round_bytes(self, total: int, parts: int = 1) -> int:
        """The batch size for exchanging ``total`` bytes.

        Every batch leaves a piece in every bucket, so batches grow with the root of the total;
        and with that of the ``parts`` of a piece, each of which costs some calls.
        """
        return max(self.batch_bytes, min(isqrt(total * parts * _PIECE_BYTES), self.memory // 16))
