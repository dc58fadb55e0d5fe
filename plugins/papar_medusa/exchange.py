"""The halo exchange: some words for each replica go between ranks, overlapped with computation."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from papar_flows.api import Array, Device, Engine, columns
from papar_medusa.routes import RankSlots

# Looking a slot up costs about as much as going through this many in order.
_LOOK_UP_COST = 32


class Exchange:
    """From the slots ``sent`` to the slots ``received``. Kernels fill the outbox and read the inbox.

    With ``default``, a run that is mostly this word is sent sparse: the other words and their
    indices. Given candidates, such an exchange costs what those words do, not what all replicas do.
    That is only for a ``width`` of one word.
    """

    def __init__(
        self, device: Device, sent: RankSlots, received: RankSlots, default: int | None, width: int
    ) -> None:
        self._device, self._default, self.width = device, default if width == 1 else None, width
        self._has_candidates = False
        self._to, self._from = sent.runs(width), received.runs(width)
        self._arrived = np.empty(len(received.slots) * width, np.int64)
        self._sent, self._received = device.put(sent.slots), device.put(received.slots)
        self._inbox = device.put(self._arrived)
        self._places: Array | None = None
        self.outbox = device.empty(len(sent.slots) * width, np.int64)

    def select(self, candidates: Array | None = None) -> Array:
        """The slots whose words the outbox is to begin with. All but ``candidates`` have the default."""
        self._places, self._has_candidates = None, candidates is not None
        sent: Array = self._sent
        if candidates is None or self.width > 1 or len(candidates) * _LOOK_UP_COST >= len(sent):
            return sent
        order, slots = self._by_slot
        first, stop = slots.searchsorted(candidates), slots.searchsorted(candidates, "right")
        self._places = np.sort(order[columns.ranges(first, stop - first)])
        return sent[self._places]

    def transfer(
        self, engine: Engine, overlapped_work: Iterator[None], bytes_to: Array
    ) -> tuple[Array, Array]:
        """Send the outbox, taking steps of ``overlapped_work`` meanwhile; return slots and their words.

        Only after a ``select`` with candidates may slots be left out, whose word is the default.
        """
        if not (self._to or self._from):
            return self._received, self._inbox
        words = self._device.get(self.outbox)
        messages = {rank: self._message(words, run) for rank, run in self._to.items()}
        buffers = {rank: self._arrived[run] for rank, run in self._from.items()}
        request = engine.isendrecv(messages, buffers)
        for rank, message in messages.items():
            bytes_to[rank] += len(message)
        # MPI moves data only while it is being called, so the work comes in short steps.
        while not request.test() and next(overlapped_work, True) is None:
            pass
        sizes = request.wait()
        sparse = {
            rank: _unpacked(buffer, sizes[rank])
            for rank, buffer in buffers.items()
            if sizes[rank] < buffer.nbytes
        }
        if self._has_candidates and sparse and len(sparse) == len(buffers):
            slots = [self._received[self._from[rank]][at] for rank, (at, _) in sparse.items()]
            return np.concatenate(slots), np.concatenate([some for _, some in sparse.values()])
        for rank, (places, some) in sparse.items():
            buffers[rank].fill(self._default)
            buffers[rank][places] = some
        self._inbox = self._device.put(self._arrived, self._inbox)
        return self._received, self._inbox

    def senders(self) -> list[range]:
        """Which of the received slots each rank sends. Among those of one, none is repeated."""
        return [range(r.start // self.width, r.stop // self.width) for r in self._from.values()]

    @cached_property
    def _by_slot(self) -> tuple[Array, Array]:
        order = np.argsort(self._sent)
        return order, self._sent[order]

    def _message(self, words: Array, run: slice) -> Array:
        count = run.stop - run.start
        if self._default is None:
            return words[run].view(np.uint8)
        if self._places is None:
            words = words[run]
            places = np.flatnonzero(words != self._default)
            return _packed(places, words[places]) if _pays(places, count) else words.view(np.uint8)
        first, stop = self._places.searchsorted([run.start, run.stop])
        differing = first + np.flatnonzero(words[first:stop] != self._default)
        places, words = self._places[differing] - run.start, words[differing]
        if _pays(places, count):
            return _packed(places, words)
        dense = np.full(count, self._default, np.int64)
        dense[places] = words
        return dense.view(np.uint8)


def _pays(places: Array, count: int) -> bool:
    return 3 * len(places) < 2 * count


def _packed(places: Array, words: Array) -> Array:
    return np.concatenate([words.view(np.uint8), places.astype(np.uint32).view(np.uint8)])


def _unpacked(buffer: Array, size: int) -> tuple[Array, Array]:
    message = buffer.view(np.uint8)[:size].copy()
    return message[size // 12 * 8 :].view(np.uint32), message[: size // 12 * 8].view(np.int64)
