"""The engine of one process that has no MPI, for a back end that brings its own shuffle."""

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from papar_flows.api import Array, PaparError
from papar_flows.engine.context import Context
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.meter import Meter

T = TypeVar("T")


class SoloEngine(MpiEngine):
    """It is rank 0 of 1, so its collectives are over the records that this process has."""

    def __init__(self, memory: int, scratch: Path) -> None:
        self.rank, self.ranks, self.local_rank, self.host_ranks = 0, 1, 0, 1
        self.host, self.host_memory, self.device_choice = socket.gethostname(), memory, "cpu"
        self.meter, self.scratch, self.job = Meter(), scratch, Context()
        self._keep_within(memory)

    def __getattr__(self, name: str) -> Any:
        if name == "comm":
            raise PaparError("engine.comm needs MPI, which this back end does not have")
        raise AttributeError(f"the engine has no attribute {name!r}")

    def ibarrier(self) -> Any:
        return _Arrived({})

    def allreduce(self, table: Array, combine: np.ufunc) -> Array:
        return table

    def bcast(self, array: Array, root: int) -> Array:
        return array

    def isendrecv(self, sends: Mapping[int, Array], receives: Mapping[int, Array]) -> Any:
        for rank, room in receives.items():
            room.view(np.uint8)[: sends[rank].nbytes] = sends[rank].view(np.uint8)
        return _Arrived({rank: sends[rank].nbytes for rank in receives})

    def _meet(self, collective: str, value: T) -> list[T]:
        return [value]


class _Arrived:
    def __init__(self, sizes: dict[int, int]) -> None:
        self._sizes = sizes

    def test(self) -> bool:
        return True

    def wait(self) -> dict[int, int]:
        return self._sizes
