"""The halo exchange: a word for each replica goes between ranks, overlapped with computation."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from papar_flows.api import Array, Device, Engine
from papar_medusa.routes import RankSlots


class Exchange:
    """From the slots ``sent`` to the slots ``received``. Kernels fill and read the two buffers.

    With ``default``, a run that is mostly this word is sent sparse: the other words and their indices.
    """

    def __init__(
        self, device: Device, sent: RankSlots, received: RankSlots, default: int | None
    ) -> None:
        self._device, self._default = device, default
        self._to, self._from = _runs(sent), _runs(received)
        self._arrived = np.empty(len(received.slots), np.int64)
        self.sent, self.received = device.put(sent.slots), device.put(received.slots)
        self.outbox = device.empty(len(sent.slots), np.int64)
        self.inbox = device.put(self._arrived)

    def transfer(self, engine: Engine, overlapped_work: Iterator[None], bytes_to: Array) -> None:
        """Send the outbox and fill the inbox. Until that is done, take steps of ``overlapped_work``."""
        words = self._device.get(self.outbox)
        messages = {rank: self._packed(words[run]) for rank, run in self._to.items()}
        buffers = {rank: self._arrived[run] for rank, run in self._from.items()}
        request = engine.isendrecv(messages, buffers)
        for rank, message in messages.items():
            bytes_to[rank] += len(message)
        # MPI moves data only while it is being called, so the work comes in short steps.
        while not request.test() and next(overlapped_work, True) is None:
            pass
        for rank, size in request.wait().items():
            self._unpack(buffers[rank], size)
        self.inbox = self._device.put(self._arrived, self.inbox)

    def _packed(self, words: Array) -> Array:
        if self._default is not None and 3 * len(
            places := np.flatnonzero(words != self._default)
        ) < 2 * len(words):
            return np.concatenate(
                [words[places].view(np.uint8), places.astype(np.uint32).view(np.uint8)]
            )
        return words.view(np.uint8)

    def _unpack(self, words: Array, size: int) -> None:
        if size < words.nbytes:
            message = words.view(np.uint8)[:size].copy()
            words.fill(self._default)
            words[message[size // 12 * 8 :].view(np.uint32)] = message[: size // 12 * 8].view(
                np.int64
            )


def _runs(side: RankSlots) -> dict[int, slice]:
    runs = enumerate(pairwise(side.starts.tolist()))
    return {rank: slice(first, stop) for rank, (first, stop) in runs if stop > first}
