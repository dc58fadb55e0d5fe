"""The one way records move between ranks: into numbered buckets, in bounded rounds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from papar_flows.api import Array, Placed, Records
from papar_flows.engine import serialization
from papar_flows.engine.comm import rounds
from papar_flows.engine.memory import batching
from papar_flows.engine.memory.batching import cost
from papar_flows.engine.ops import ordering
from papar_flows.engine.worker import Worker


@dataclass(frozen=True, eq=False)
class _Run:
    """What one rank sent in one round: entries in bucket order, and where each bucket starts."""

    records: Records
    starts: Array
    sender: int


class Shuffle:
    """Rank *r* receives the buckets from ``first_buckets[r]`` up to ``first_buckets[r + 1]``.

    A bucket keeps its entries in the order of the dataset that was sent, and datasets in the order
    in which they were sent. Neither depends on the number of ranks or the size of the batches.
    """

    def __init__(self, worker: Worker, first_buckets: Array, compress: bool = False) -> None:
        self._compress = compress
        self._worker = worker
        self._first = first_buckets
        self._runs: list[_Run] = []
        self.local_buckets = range(first_buckets[worker.rank], first_buckets[worker.rank + 1])

    def send(self, placed: Placed) -> None:
        """Collective. Send one dataset, given as batches with a bucket for each entry."""
        worker = self._worker
        received: list[list[_Run]] = [[] for _ in range(worker.ranks)]

        def messages(batch: tuple[Records, Array]) -> rounds.Round:
            runs = self._by_rank(*batch)
            if own := runs.pop(worker.rank, None):
                received[worker.rank].append(self._held(own))
            return {rank: self._encoded(run) for rank, run in runs.items()}

        for sender, message in rounds.exchange(worker, map(messages, placed)):
            received[sender].append(self._decoded(message, sender))
        self._runs += chain.from_iterable(received)

    def bucket(self, number: int) -> Records | None:
        """All of one of this rank's buckets, unless it is empty."""
        at = number - self.local_buckets.start
        pieces = [piece for _, piece in self._pieces(at, at + 1)]
        return Records.concatenate(pieces) if pieces else None

    def by_sender(self, number: int) -> dict[int, list[Records]]:
        """The same in pieces, by the rank that they came from."""
        at, pieces = number - self.local_buckets.start, defaultdict(list)
        for sender, piece in self._pieces(at, at + 1):
            pieces[sender].append(piece)
        return pieces

    def flatten(self) -> tuple[Array, Iterator[Records]]:
        """The number of records in each of this rank's buckets, and those records, unpacked."""
        counts = np.zeros(len(self.local_buckets), np.int64)
        for i, run in enumerate(self._runs):
            if run.records.groups is not None:
                flat = _Run(run.records.unpack(), run.records.offsets[run.starts], run.sender)
                self._runs[i] = run = self._held(flat)
            counts += np.diff(run.starts)
        return counts, self._in_order(counts)

    def _in_order(self, counts: Array) -> Iterator[Records]:
        record_bytes = sum(cost(run.records) for run in self._runs) // max(int(counts.sum()), 1)
        for first, end in batching.stretches(counts * record_bytes, self._worker.batch_bytes):
            pieces = [piece for _, piece in self._pieces(first, end)]
            if end - first == 1:
                yield from pieces
            elif pieces:
                # Many small buckets: interleave the runs once, not bucket by bucket.
                numbers = np.arange(end - first, dtype=np.int32)
                buckets = [numbers.repeat(np.diff(r.starts[first : end + 1])) for r in self._runs]
                indices, _ = ordering.by_bucket(np.concatenate(buckets), end - first)
                yield Records.concatenate(pieces).take(indices)

    def _pieces(self, first: int, end: int) -> Iterator[tuple[int, Records]]:
        for run in self._runs:
            start, stop = int(run.starts[first]), int(run.starts[end])
            if stop > start:
                yield run.sender, run.records.slice(start, stop)

    def _held(self, run: _Run) -> _Run:
        records = self._worker.hold_or_spill(run.records)
        return _Run(records, self._worker.pool.hold_or_spill(run.starts), run.sender)

    def _by_rank(self, records: Records, buckets: Array) -> dict[int, _Run]:
        indices, starts = ordering.by_bucket(buckets, self._first[-1])
        runs = {}
        for rank in range(self._worker.ranks):
            bounds = starts[self._first[rank] : self._first[rank + 1] + 1]
            if bounds[-1] > bounds[0]:
                taken = records.take(indices[bounds[0] : bounds[-1]])
                runs[rank] = _Run(taken, (bounds - bounds[0]).astype(np.int32), self._worker.rank)
        return runs

    def _encoded(self, run: _Run) -> list[Array]:
        layout, buffers = serialization.encode(run.records)
        buffers.append(run.starts.view(np.uint8))
        if self._compress:
            with self._worker.exchanging():
                buffers = [*map(serialization.compress, buffers)]
        return serialization.framed(layout, buffers)

    def _decoded(self, message: Array, sender: int) -> _Run:
        hold = self._worker.pool.hold_or_spill
        if self._compress:
            layout, buffers = serialization.unframed(message)
            with self._worker.exchanging():
                buffers = [hold(serialization.decompress(buffer)) for buffer in buffers]
        else:
            layout, buffers = serialization.unframed(hold(message))
        return _Run(serialization.decode(layout, iter(buffers)), buffers[-1].view(np.int32), sender)


def spread(buckets: int, ranks: int) -> Array:
    """``first_buckets`` that gives each rank the same number, and the earlier ranks any more."""
    return -(-np.arange(ranks + 1) * buckets // ranks)
