"""Carries a word for each replica between ranks, while they work on something else."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from papar_flows.api import Array, Device, Engine
from papar_medusa.routes import Side


class Exchange:
    """From the slots ``sent`` to the slots ``received``. Kernels fill and read the two buffers.

    With ``usual``, a run in which most words are that one travels as the others and their places.
    """

    def __init__(self, device: Device, sent: Side, received: Side, usual: int | None) -> None:
        self._device, self._usual = device, usual
        self._to, self._from = _runs(sent), _runs(received)
        self._arrived = np.empty(len(received.slots), np.int64)
        self.sent, self.received = device.put(sent.slots), device.put(received.slots)
        self.outbox = device.empty(len(sent.slots), np.int64)
        self.inbox = device.put(self._arrived)

    def carry(self, engine: Engine, meanwhile: Iterator[None], bytes_to: Array) -> None:
        """Send the outbox and fill the inbox. Until that is done, take steps of ``meanwhile``."""
        words = self._device.get(self.outbox)
        parcels = {rank: self._packed(words[run]) for rank, run in self._to.items()}
        rooms = {rank: self._arrived[run] for rank, run in self._from.items()}
        request = engine.isendrecv(parcels, rooms)
        for rank, parcel in parcels.items():
            bytes_to[rank] += len(parcel)
        # MPI moves data only while it is being called, so the work comes in short steps.
        while not request.test() and next(meanwhile, True) is None:
            pass
        for rank, size in request.wait().items():
            self._unpack(rooms[rank], size)
        self.inbox = self._device.put(self._arrived, self.inbox)

    def _packed(self, words: Array) -> Array:
        if self._usual is not None and 3 * len(
            places := np.flatnonzero(words != self._usual)
        ) < 2 * len(words):
            return np.concatenate(
                [words[places].view(np.uint8), places.astype(np.uint32).view(np.uint8)]
            )
        return words.view(np.uint8)

    def _unpack(self, words: Array, size: int) -> None:
        if size < words.nbytes:
            parcel = words.view(np.uint8)[:size].copy()
            words.fill(self._usual)
            words[parcel[size // 12 * 8 :].view(np.uint32)] = parcel[: size // 12 * 8].view(
                np.int64
            )


def _runs(side: Side) -> dict[int, slice]:
    runs = enumerate(pairwise(side.starts.tolist()))
    return {rank: slice(first, stop) for rank, (first, stop) in runs if stop > first}
