"""Bytes from every rank to every rank, in rounds that are each one ``Alltoallv``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from papar_flows.api import Array, columns
from papar_flows.engine.memory.batching import stretches
from papar_flows.engine.worker import Worker
from papar_flows.storage.disk import ALIGNMENT, aligned

Round = Mapping[int, Sequence[Array]]
"""For some of the other ranks, the buffers of bytes that make up the message to each."""


def exchange(worker: Worker, rounds: Iterable[Round]) -> Iterator[tuple[int, Array]]:
    """Collective, to its end. The messages for this rank with their senders, round after round.

    Ranks may have different numbers of rounds. In a message, each buffer but the last is
    followed by zeros up to a multiple of ``ALIGNMENT``.
    """
    rounds = iter(rounds)
    while True:
        outgoing = next(rounds, None)
        is_active = outgoing is not None
        packed, sizes = _packed(outgoing or {}, worker.ranks)
        del outgoing
        if not any(worker.allgather(is_active)):
            return
        if worker.ranks > 1:
            yield from _round(worker, packed, sizes)
        del packed


def _packed(outgoing: Round, ranks: int) -> tuple[Array, Array]:
    """All messages in one buffer, and the size of each."""
    sizes, pieces, padding = np.zeros(ranks, np.int64), [], np.zeros(ALIGNMENT, np.uint8)
    for rank in sorted(outgoing):
        for buffer in outgoing[rank]:
            pieces += [buffer, padding[: -len(buffer) % ALIGNMENT]]
            sizes[rank] = aligned(sizes[rank]) + len(buffer)
    return np.concatenate([padding[:0], *pieces]), sizes


def _round(worker: Worker, packed: Array, sizes: Array) -> Iterator[tuple[int, Array]]:
    """If more is bound for one rank than its budget allows at once, the round is cut into waves."""
    from mpi4py import MPI

    comm, (incoming, my_waves, their_waves) = worker.comm, np.zeros((3, worker.ranks), np.int64)
    with worker.exchanging(int(sizes.sum())):
        comm.Alltoall(sizes, incoming)
        senders = np.flatnonzero(incoming)
        for wave, (first, end) in enumerate(stretches(incoming[senders], worker.memory // 8)):
            their_waves[senders[first:end]] = wave
        last = np.array([their_waves.max()])
        comm.Allreduce(MPI.IN_PLACE, last, MPI.MAX)
        if last[0]:
            comm.Alltoall(their_waves, my_waves)
    # Counted in larger units than bytes, since older MPI libraries count in 32 bits.
    units, incoming_units = -(-sizes // ALIGNMENT), -(-incoming // ALIGNMENT)
    starts = columns.offsets_of(units)[:-1]
    for wave in range(last[0] + 1):
        if wave:
            worker.barrier()  # where a rank that could not keep the last wave says so
        counts = incoming_units * (their_waves == wave)
        offsets = columns.offsets_of(counts)
        room = np.empty(offsets[-1] * ALIGNMENT, np.uint8)
        with worker.exchanging():
            unit = MPI.BYTE.Create_contiguous(ALIGNMENT).Commit()
            sent = (units * (my_waves == wave)).tolist(), starts.tolist()
            received = counts.tolist(), offsets[:-1].tolist()
            comm.Alltoallv([packed, sent, unit], [room, received, unit])
            unit.Free()
        for source in np.flatnonzero(counts).tolist():
            yield source, room[offsets[source] * ALIGNMENT :][: incoming[source]]
