"""The one way records move between ranks: into numbered buckets, in bounded rounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from mpi4py import MPI

from papar_flows.api import Array, PaparError, Placed, Records
from papar_flows.engine import serialization
from papar_flows.engine.memory import batching
from papar_flows.engine.memory.batching import cost
from papar_flows.engine.ops import ordering
from papar_flows.engine.worker import Worker

# Older MPI libraries count a message's bytes in 32 bits.
_MESSAGE_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class _Run:
    """What one rank sent in one round: entries in bucket order, and where each bucket starts."""

    records: Records
    starts: Array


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
        rounds = iter(placed)
        while True:
            batch = next(rounds, None)
            outgoing = self._by_rank(*batch) if batch else {}
            if not any(worker.allgather(batch is not None)):
                break
            del batch
            failure = None
            for step in range(worker.ranks):
                to, source = (
                    (worker.rank + step) % worker.ranks,
                    (worker.rank - step) % worker.ranks,
                )
                run = outgoing.pop(to, None)
                run = self._sendrecv(run, to, source) if step else run
                try:
                    if run and not failure:
                        received[source].append(self._held(run))
                except PaparError as error:
                    failure = error  # the others wait for the rest of this round
            if failure:
                raise failure
        self._runs += chain.from_iterable(received)

    def bucket(self, number: int) -> Records | None:
        """All of one of this rank's buckets, unless it is empty."""
        pieces = list(
            self._pieces(number - self.local_buckets.start, number - self.local_buckets.start + 1)
        )
        return Records.concatenate(pieces) if pieces else None

    def flatten(self) -> tuple[Array, Iterator[Records]]:
        """The number of records in each of this rank's buckets, and those records, unpacked."""
        counts = np.zeros(len(self.local_buckets), np.int64)
        for i, run in enumerate(self._runs):
            if run.records.groups is not None:
                run = self._held(_Run(run.records.unpack(), run.records.offsets[run.starts]))
                self._runs[i] = run
            counts += np.diff(run.starts)
        return counts, self._in_order(counts)

    def _in_order(self, counts: Array) -> Iterator[Records]:
        record_bytes = sum(cost(run.records) for run in self._runs) // max(int(counts.sum()), 1)
        for first, end in batching.stretches(counts * record_bytes, self._worker.batch_bytes):
            pieces = list(self._pieces(first, end))
            if end - first == 1:
                yield from pieces
            elif pieces:
                # Many small buckets: interleave the runs once, not bucket by bucket.
                numbers = np.arange(end - first, dtype=np.int32)
                buckets = [numbers.repeat(np.diff(r.starts[first : end + 1])) for r in self._runs]
                indices, _ = ordering.by_bucket(np.concatenate(buckets), end - first)
                yield Records.concatenate(pieces).take(indices)

    def _pieces(self, first: int, end: int) -> Iterator[Records]:
        for run in self._runs:
            start, stop = int(run.starts[first]), int(run.starts[end])
            if stop > start:
                yield run.records.slice(start, stop)

    def _held(self, run: _Run) -> _Run:
        return _Run(
            self._worker.hold_or_spill(run.records), self._worker.pool.hold_or_spill(run.starts)
        )

    def _by_rank(self, records: Records, buckets: Array) -> dict[int, _Run]:
        indices, starts = ordering.by_bucket(buckets, self._first[-1])
        runs = {}
        for rank in range(self._worker.ranks):
            bounds = starts[self._first[rank] : self._first[rank + 1] + 1]
            if bounds[-1] > bounds[0]:
                taken = records.take(indices[bounds[0] : bounds[-1]])
                runs[rank] = _Run(taken, (bounds - bounds[0]).astype(np.int32))
        return runs

    def _sendrecv(self, run: _Run | None, to: int, source: int) -> _Run | None:
        comm, meter = self._worker.comm, self._worker.meter
        layout = None
        sent: list[Array] = []
        if run:
            layout, sent = serialization.encode(run.records)
            sent.append(run.starts.view(np.uint8))
        with meter.phase("exchanging"):
            sent = [*map(serialization.compress, sent)] if self._compress else sent
            layout, sizes = comm.sendrecv((layout, [len(b) for b in sent]), to, source=source)
            received = [np.empty(size, np.uint8) for size in sizes]
            requests = [comm.Irecv(part, source) for part in _messages(received)]
            requests += [comm.Isend(part, to) for part in _messages(sent)]
            MPI.Request.Waitall(requests)
            received = [*map(serialization.decompress, received)] if self._compress else received
        meter.counts["bytes_sent"] += sum(map(len, sent))
        if layout is None:
            return None
        return _Run(serialization.decode(layout, iter(received)), received[-1].view(np.int32))


def spread(buckets: int, ranks: int) -> Array:
    """``first_buckets`` that gives each rank the same number, and the earlier ranks any more."""
    return -(-np.arange(ranks + 1) * buckets // ranks)


def _messages(buffers: list[Array]) -> Iterator[Array]:
    for buffer in buffers:
        for at in range(0, len(buffer), _MESSAGE_BYTES):
            yield buffer[at : at + _MESSAGE_BYTES]
