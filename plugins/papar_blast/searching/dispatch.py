"""Rank 0 hands out the pieces of a search to whichever rank is free, itself among them."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from papar_flows.api import Engine, Request

_NONE, _FAILED = -1, -2
_POLL_SECONDS = 0.01
_SECONDS_BETWEEN_LINES = 300

Work = Callable[[int, bool], None]
"""Is given a piece, and whether that is among the last, so that ranks beside it fall idle meanwhile."""


def share_out(
    engine: Engine, shards: Sequence[int], weights: Sequence[float],
    reachable: Sequence[Collection[int]], work: Work,
) -> None:  # fmt: skip
    """Collective. Call ``work`` once for each piece, on a rank that can reach the piece's shard.

    After a failure no piece is begun, but those under way are finished.
    """
    hosts = engine.allgather(engine.host)
    if engine.rank:
        _ask_for_work(engine, work)
    else:
        _hand_out(engine, _Queue(shards, hosts, reachable), _Progress(engine, weights), work)


class _Queue:
    def __init__(
        self, shards: Sequence[int], hosts: Sequence[str], reachable: Sequence[Collection[int]]
    ) -> None:
        self._waiting: dict[int, deque[int]] = {}
        for piece, shard in enumerate(shards):
            self._waiting.setdefault(shard, deque()).append(piece)
        self._hosts, self._reachable, self._left = hosts, reachable, len(shards)
        self._shard_of_host: dict[str, int] = {}

    def take(self, rank: int) -> int:
        """A host keeps to one shard, which is then in its memory, and next takes the most needy."""
        host, choices = self._hosts[rank], [s for s in self._waiting if s in self._reachable[rank]]
        if not choices:
            return _NONE
        if (shard := self._shard_of_host.get(host)) is None or shard not in choices:
            taken = Counter(self._shard_of_host.values())
            shard = max(choices, key=lambda each: len(self._waiting[each]) / (1 + taken[each]))
            self._shard_of_host[host] = shard
        piece, self._left = self._waiting[shard].popleft(), self._left - 1
        if not self._waiting[shard]:
            del self._waiting[shard]
        return piece

    def is_running_out(self, rank: int) -> bool:
        """Whether another rank on its host may soon be idle."""
        return self._left < len(self._hosts) and self._hosts.count(self._hosts[rank]) > 1

    def clear(self) -> None:
        self._waiting.clear()


class _Progress:
    def __init__(self, engine: Engine, weights: Sequence[float]) -> None:
        self._engine, self._weights, self._total = engine, weights, sum(weights)
        self._count, self._done = 0, 0.0
        self._started = self._printed = time.monotonic()

    def add(self, piece: int) -> None:
        self._count, self._done = self._count + 1, self._done + self._weights[piece]
        now = time.monotonic()
        # Those under way are half done, on average.
        under_way = min(self._engine.ranks - 1, len(self._weights) - self._count) / 2
        done = min(self._total, self._done + under_way * self._total / len(self._weights))
        left = (now - self._started) * (self._total / done - 1)
        text = f"{self._count:,} of {len(self._weights):,} pieces, about {_spelled(left)} left"
        self._engine.advance(text, self._done, self._total)
        if now - self._printed > _SECONDS_BETWEEN_LINES:  # a batch job's log has no bar
            self._printed = now
            print(f"{self._engine.job.id}: {text}", flush=True)


def _hand_out(engine: Engine, queue: _Queue, progress: _Progress, work: Work) -> None:
    answers = np.full((engine.ranks, 1), _NONE)
    requests: dict[int, Request] = {}

    def next_piece(rank: int, finished: int) -> int:
        if finished == _FAILED:
            queue.clear()
        elif finished != _NONE:
            progress.add(finished)
        return queue.take(rank)

    def begin(piece: int) -> Future[None] | None:
        return None if piece == _NONE else thread.submit(work, piece, queue.is_running_out(0))

    def serve(rank: int) -> None:
        piece = next_piece(rank, int(answers[rank, 0]))
        engine.isendrecv({rank: np.array([piece, queue.is_running_out(rank)])}, {}).wait()
        if piece != _NONE:
            requests[rank] = engine.isendrecv({}, {rank: answers[rank]})

    with ThreadPoolExecutor(1) as thread:
        piece, error = next_piece(0, _NONE), None
        own = begin(piece)
        for rank in range(1, engine.ranks):
            serve(rank)
        while own or requests:
            if own is None:
                time.sleep(_POLL_SECONDS)
            elif wait([own], _POLL_SECONDS if requests else None).done:
                piece = next_piece(0, _FAILED if (error := own.exception()) else piece)
                own = begin(piece)
            for rank in [rank for rank, request in requests.items() if request.test()]:
                del requests[rank]
                serve(rank)
    if error:
        raise error


def _ask_for_work(engine: Engine, work: Work) -> None:
    piece, error = np.array([_NONE, False]), None
    engine.isendrecv({}, {0: piece}).wait()
    while piece[0] != _NONE:
        try:
            work(int(piece[0]), bool(piece[1]))
        except Exception as raised:  # rank 0 must hear of it first, or it would wait for ever
            error = raised
        engine.isendrecv({0: np.array([_FAILED if error else piece[0]])}, {0: piece}).wait()
    if error:
        raise error


def _spelled(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
