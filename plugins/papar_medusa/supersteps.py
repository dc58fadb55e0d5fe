"""Runs an algorithm on a rank's share of the graph."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from papar_flows.api import Array, ConfigError, Dataset, Device, Engine, Kernel
from papar_medusa import csr, superstep_kernels
from papar_medusa.exchange import Exchange
from papar_medusa.functions import Functions
from papar_medusa.loading import Graph
from papar_medusa.superstep_kernels import (
    ACTIVE,
    CHANGED,
    COUNTERS,
    SHARES_PER_ITEM,
    TOUCHED,
    TOUCHED_REPLICAS,
    Links,
    State,
)

_STEPS_OF_WORK = 16
_MIN_WORK = 4096
# Few graphs need more supersteps, so few runs have to compile the kernel that loops over them.
_MANY_SUPERSTEPS = 64
_NO_LIMIT = 1 << 62


class Supersteps:
    """A superstep: masters' messages go out to their replicas, and along the edges; what the
    replicas have combined comes in; the masters take their next values.

    With several hops every vertex is computed where it is needed, and the replicas' values, which
    go stale from the outside in, are refreshed once in that many supersteps.

    A message of several words cannot be swapped atomically, so no two threads of a launch then have
    the same target: rows are whole, and what the ranks send is combined one rank at a time.
    """

    def __init__(
        self,
        functions: Functions,
        device: Device,
        graph: Graph,
        links: Links,
        runs: list[range],
        ids: Array,
    ) -> None:
        self._functions, self._device, self._graph, self._runs = functions, device, graph, runs
        self._bound = cache(functions.bound)
        self._links = Links(*map(device.put, links))
        count, queued = len(graph.numbers), functions.queued
        nothing = functions.message.words(functions.nothing)
        arrays: tuple[Array, ...] = (
            graph.numbers, graph.degrees, ids, np.zeros(count * functions.value.width, np.int64),
            np.tile(nothing, count), np.tile(nothing, count),
            np.zeros(count * queued, np.int32), np.zeros(count * queued, np.uint32),
            np.arange(count * queued, dtype=np.uint32), np.zeros(len(COUNTERS), np.int32),
        )  # fmt: skip
        self._state = State._make([*map(device.put, arrays), graph.masters])
        self._sums = device.empty(
            -(-graph.masters // SHARES_PER_ITEM) * functions.total.width, np.int64
        )
        default = int(nothing[0]) if nothing.any() or queued else None
        width = (functions.value if graph.hops > 1 else functions.message).width
        self._outward = [
            Exchange(device, r.down, r.up, default, width) for r in reversed(graph.outward)
        ]
        self._inward = [Exchange(device, r.up, r.down, default, width) for r in graph.inward]
        self._tables = {name: device.put(table) for name, table in functions.tables.items()}
        self._context = functions.context(self._tables)
        self._bytes_to = np.zeros(len(graph.hosts), np.int64)
        self._active = graph.masters
        self._is_on_host = device.free_memory() is None

    @classmethod
    def of(cls, engine: Engine, functions: Functions, graph: Graph, ids: Array) -> "Supersteps":
        """Drains the graph's edges. ``ids`` are those of its slots, if the functions see them."""
        is_wide = functions.message.is_wide
        if functions.queued:
            if is_wide and engine.device.free_memory() is not None:
                raise ConfigError("on a GPU, vectors and records as messages cannot have the queue")
            links = csr.by_source(engine, graph, functions.weighted)
            return cls(functions, engine.device, graph, links, [], ids)
        return cls(
            functions,
            engine.device,
            graph,
            *csr.by_target(engine, graph, functions.weighted, not is_wide),
            ids,
        )

    @classmethod
    def precompile(cls, functions: Functions, device: Device) -> None:
        """Compile the user's functions, by a superstep on no vertices."""
        numbers, offsets = np.zeros(0, np.uint32), np.zeros(1, np.int64)
        graph = Graph(numbers, offsets[:0], 0, Dataset([]), numbers)
        steps = cls(
            functions, device, graph, Links(numbers, offsets, numbers, np.zeros(0)), [], offsets[:0]
        )
        arguments = (0, 0, steps._context, steps._state)
        for step in (superstep_kernels.start, superstep_kernels.send, superstep_kernels.update):
            device.each(functions.bound(step), *arguments)
        along_edges = superstep_kernels.push if functions.queued else superstep_kernels.pull
        device.each(functions.bound(along_edges), *arguments, steps._links)
        if functions.has_total:
            device.each(functions.bound(superstep_kernels.add_shares), *arguments, steps._sums)

    def run(self, engine: Engine, limit: int | None) -> Array:
        """Collective. The words of the masters' last values."""
        started, graph, done = time.perf_counter(), self._graph, 0
        self._each(superstep_kernels.start, range(len(graph.numbers)))
        total, changed = _summed(engine.allgather(self._share())), True
        functions = self._functions
        is_alone = engine.ranks == 1 and self._is_on_host and not functions.has_total
        while changed if limit is None else done < limit:
            engine.advance(f"superstep {done + 1}", done, limit or 2 * done + 8)
            self._context = functions.context(self._tables, done, total)
            self._reset_counters()
            if is_alone and functions.queued and self._active and done >= _MANY_SUPERSTEPS:
                done = self._run_alone(limit or _NO_LIMIT)
                changed = bool(self._active)
                continue
            if graph.hops > 1:
                self._multi_hop_step(engine, refresh=done > 0 and done % graph.hops == 0)
            elif self._functions.queued:
                self._frontier_step(engine)
            else:
                self._dense_step(engine)
            done += 1
            if done % graph.hops == 0 or self._functions.has_total:
                reports = engine.allgather((self._share(), self._counter(CHANGED)))
                total, changed = _summed([r[0] for r in reports]), any(r[1] for r in reports)
        values = self._device.get(self._state.values)[: graph.masters * functions.value.width]
        self._report(engine, done, time.perf_counter() - started)
        return values

    def _run_alone(self, limit: int) -> int:
        loop = self._bound(superstep_kernels.run_alone)
        done: int = loop(limit, self._context, self._state, self._links)
        self._active = self._counter(ACTIVE)
        return done

    def _dense_step(self, engine: Engine) -> None:
        inner, arriving, leaving = (
            self._in_steps(superstep_kernels.pull, run) for run in self._runs
        )
        self._each(superstep_kernels.send, range(self._graph.masters))
        self._scatter(engine, inner)
        deque(chain(inner, leaving), 0)
        self._gather(engine, arriving)
        self._each(superstep_kernels.update, range(self._graph.masters))

    def _frontier_step(self, engine: Engine) -> None:
        self._each(superstep_kernels.send, range(self._active))
        self._scatter(
            engine, local_pushes := self._in_steps(superstep_kernels.push, range(self._active))
        )
        deque(local_pushes, 0)
        all_active = self._counter(ACTIVE)
        self._each(superstep_kernels.push, range(self._active, all_active), self._links)
        self._device.each(self._bound(superstep_kernels.clear_message), 0, all_active, self._state)
        self._gather(engine, iter(()))
        touched, self._active = self._counter(TOUCHED), 0
        self._reset_counters()
        self._each(superstep_kernels.update, range(touched))
        self._active = self._counter(ACTIVE)

    def _multi_hop_step(self, engine: Engine, refresh: bool) -> None:
        inner, *outer = (self._in_steps(superstep_kernels.pull, run) for run in self._runs)
        masters, count = self._graph.masters, len(self._graph.numbers)
        self._each(superstep_kernels.send, range(masters))
        words = self._state.values
        for exchange in self._outward if refresh else ():
            self._fill_outbox(exchange, exchange.select(), words)
            slots, inbox = exchange.transfer(engine, inner, self._bytes_to)
            self._each_slot(superstep_kernels.copy_in, slots, words, inbox, exchange.width)
        self._each(superstep_kernels.send, range(masters, count))
        deque(chain(inner, *outer), 0)
        self._each(superstep_kernels.update, range(count))

    def _scatter(self, engine: Engine, overlapped_work: Iterator[None]) -> None:
        state = self._state
        for exchange in self._outward:
            sent = exchange.select(self._queue(state.active, 0, ACTIVE))
            self._fill_outbox(exchange, sent, state.messages)
            slots, inbox = exchange.transfer(engine, overlapped_work, self._bytes_to)
            self._each_slot(self._bound(superstep_kernels.deliver), slots, state, inbox)

    def _gather(self, engine: Engine, overlapped_work: Iterator[None]) -> None:
        state, bound = self._state, self._bound
        for exchange in self._inward:
            sent = exchange.select(self._queue(state.touched, state.masters, TOUCHED_REPLICAS))
            self._each_slot(bound(superstep_kernels.export_combined), sent, state, exchange.outbox)
            # All the work is done on the slowest level, so that timing never changes a sum's order.
            work = overlapped_work if exchange is self._inward[-1] else iter(())
            slots, inbox = exchange.transfer(engine, work, self._bytes_to)
            deque(work, 0)
            step = bound(superstep_kernels.import_combined)
            is_whole = self._functions.message.is_wide and not self._is_on_host
            for run in exchange.senders() if is_whole else filter(None, [range(len(slots))]):
                self._device.each(step, run.start, run.stop, slots, self._context, state, inbox)

    def _fill_outbox(self, exchange: Exchange, slots: Array, words: Array) -> None:
        self._each_slot(superstep_kernels.copy_out, slots, words, exchange.outbox, exchange.width)

    def _queue(self, slots: Array, first: int, counter: int) -> Array | None:
        """The only slots that have something to send, where the host can see them."""
        is_known = self._functions.queued and self._is_on_host
        return slots[first : first + self._counter(counter)] if is_known else None

    def _each(self, step: Kernel[..., None], items: range, *more: Any) -> None:
        if items:
            self._device.each(
                self._bound(step), items.start, items.stop, self._context, self._state, *more
            )

    def _each_slot(self, step: Kernel[..., None], slots: Array, *more: Any) -> None:
        if len(slots):
            self._device.each(step, 0, len(slots), slots, *more)

    def _in_steps(self, step: Kernel[..., None], items: range) -> Iterator[None]:
        # A GPU works on while the host exchanges, so it gets all at once.
        size = max(_MIN_WORK, len(items) // _STEPS_OF_WORK + 1 if self._is_on_host else len(items))
        for first, stop in pairwise([*items[::size], items.stop]):
            self._each(step, range(first, stop), self._links)
            yield None

    def _share(self) -> list[float]:
        layout = self._functions.total
        if not self._functions.has_total:
            return [0.0] * layout.width
        self._each(superstep_kernels.add_shares, range(len(self._sums) // layout.width), self._sums)
        return [float(sums.sum()) for sums in layout.columns(self._device.get(self._sums))]

    def _counter(self, place: int) -> int:
        return int(self._device.get(self._state.counters)[place])

    def _reset_counters(self) -> None:
        counters = np.zeros(len(COUNTERS), np.int32)
        counters[ACTIVE] = self._active
        self._state = self._state._replace(
            counters=self._device.put(counters, self._state.counters)
        )

    def _report(self, engine: Engine, supersteps: int, seconds: float) -> None:
        graph, between = self._graph, Counter[tuple[str, str]]()
        ranks = engine.allgather(
            (self._bytes_to.tolist(), len(graph.numbers) - graph.masters, self._device.name)
        )
        for host, (sizes, _, _) in zip(graph.hosts, ranks, strict=True):
            for other, size in zip(graph.hosts, sizes, strict=True):
                between[host, other] += size
        engine.record(
            devices=[name for _, _, name in ranks],
            replicas=sum(replicas for _, replicas, _ in ranks),
            supersteps=supersteps,
            superstep_seconds=round(seconds, 4),
            superstep_bytes=between.total(),
            traffic=[{"from": a, "to": b, "bytes": size} for (a, b), size in (+between).items()],
        )


def _summed(shares: list[list[float]]) -> list[float]:
    return [sum(column) for column in zip(*shares, strict=True)]
