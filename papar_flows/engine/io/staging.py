"""Brings records' bytes to their writers by reading the input in file order only.

A gather from the mapped input jumps about, which is ruinous when the input is larger than memory
or lies on a network. Here the input is cut into *stretches*, and each rank's output into *windows*,
both small enough for the page cache. A rank goes through its stretches, and sends each writer the
bytes that it needs of them, in the order of its output. The writer stages them window by window,
and within a window stretch by stretch. A record's place there follows from the sizes of those
before it, so nothing is sorted, and the writer gathers from one window at a time.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise, product, zip_longest

import numpy as np

from papar_flows.api import (
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    ConfigError,
    Dataset,
    Payload,
    Records,
    columns,
    kernel,
)
from papar_flows.base import host
from papar_flows.engine.comm import rounds
from papar_flows.engine.comm.shuffle import Shuffle, spread
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.io.reading import Input
from papar_flows.engine.memory import batching
from papar_flows.engine.memory.scratch import Scratch
from papar_flows.storage.mapping import read_ahead
from papar_flows.storage.mounts import on_network

STAGED = ("#staged", "#staged 2")
"""Where a record's first and second piece start among the staged bytes."""

_REFERENCES = ((START, SIZE), (START_2, SIZE_2))
# Of a rank's share of the free memory. Two are held at once, beside what waits to be written.
_STRETCH_SHARE = 1 / 8
_FEWEST_STRETCHES = 4
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 12, 1 << 19
_SPARE_BYTES = 64  # for the kernels' wide loads

Window = list[Records]


def is_needed(engine: MpiEngine, input: Input) -> bool:
    """Collective. Whether to stage the bytes, rather than gather them from the input."""
    choice = os.environ.get("PAPAR_PAYLOAD", "auto")
    if choice not in ("auto", "map", "stream"):
        raise ConfigError(f'PAPAR_PAYLOAD is "{choice}"; choose from auto, map, stream')
    if choice == "auto":
        folders = {file.path.parent for file in input.files.values()}
        crowded = len(input.space) > host.available_memory() * 2 // 3
        choice = "stream" if crowded or any(map(on_network, folders)) else "map"
    return "stream" in engine.allgather(choice)


def stage(
    engine: MpiEngine, space: Array, data: Dataset, second: bool, read_once: bool
) -> tuple[Array, Iterator[Records]]:
    """Collective, drains. The staged bytes, and the records in order with the columns ``STAGED``.

    ``read_once`` promises that a batch's bytes are done with when the next batch is taken. Their
    room then returns as the output grows, and pages that were never flushed need not be.
    """
    # On one host the page cache shares a stretch, so each rank takes its own bytes from them all.
    readers = 1 if engine.host_ranks == engine.ranks else engine.ranks
    free = min(engine.allgather(host.available_memory() // engine.host_ranks))
    most = max(1, int(free * _STRETCH_SHARE))
    each = max(_FEWEST_STRETCHES, -(-len(space) // (readers * most)))
    cuts = _Cuts(-(-len(space) // (readers * each)), readers * each, _REFERENCES[: 1 + second])
    windows = deque(cuts.windows(engine.rebatch(data).drain()))
    sizes = np.array([cuts.sizes(window) for window in windows], np.int64).reshape(-1, cuts.count)
    offsets = columns.offsets_of(sizes.ravel())
    starts = offsets[:-1].reshape(sizes.shape)
    requests = Shuffle(engine, spread(each * engine.ranks, engine.ranks))
    own_buckets = requests.local_buckets.start if readers == 1 else 0
    requests.send(cuts.requests(chain.from_iterable(windows), own_buckets))
    bounds = offsets[:: cuts.count].tolist()
    with closing(engine.pool.scratch(bounds[-1] + _SPARE_BYTES)) as scratch:
        scratch.write(np.zeros(_SPARE_BYTES, np.uint8), bounds[-1])
        inlets = [
            _Inlet(scratch, starts[:, first : first + each], sizes[:, first : first + each])
            for first in range(0, cuts.count, each)
        ]
        served = _served(engine, space, cuts, requests, inlets[engine.rank % readers])
        for reader, block in rounds.exchange(engine, served):
            inlets[reader].write(block)

    def located() -> Iterator[Records]:
        ready = read_ahead(scratch.array[start:stop] for start, stop in pairwise(bounds))
        for _, cursors in zip(ready, starts, strict=True):
            if read_once:
                scratch.discard_before(int(cursors[0]))
            yield from (cuts.located(batch, cursors) for batch in windows.popleft())

    return scratch.array, located()


@dataclass(frozen=True)
class _Cuts:
    """The input as ``count`` stretches of ``size`` bytes. A piece belongs to the one that it begins in."""

    size: int
    count: int
    references: Sequence[tuple[str, str]]

    def windows(self, batches: Iterable[Records]) -> Iterator[Window]:
        """Records with about a stretch's worth of bytes."""
        window: Window = []
        held = 0
        for batch in batches:
            total = sum(int(batch.columns[size].sum()) for _, size in self.references)
            for part, size in [(batch, total)] if total <= self.size else self._parts(batch):
                if window and held + size > self.size:
                    yield window
                    window, held = [], 0
                window.append(part)
                held += size
        if window:
            yield window

    def sizes(self, window: Window) -> Array:
        """How many bytes the records have in each stretch."""
        sizes = np.zeros(self.count, np.int64)
        for batch, (start, size) in product(window, self.references):
            _add_sizes(self._stretches(batch, start), batch[size].view(np.int64), sizes)
        return sizes

    def requests(self, batches: Iterable[Records], first: int) -> Iterator[tuple[Records, Array]]:
        """The references alone, each with its stretch's bucket, counting from ``first``."""
        for batch in batches:
            for start, size in self.references:
                pieces = {START: batch.columns[start], SIZE: batch.columns[size]}
                yield Records.of(pieces), self._stretches(batch, start) + first

    def located(self, batch: Records, cursors: Array) -> Records:
        """The batch with each piece placed at its stretch's cursor, which moves on."""
        for name, (start, size) in zip(STAGED, self.references, strict=False):
            places = np.empty(len(batch), np.int64)
            _place(self._stretches(batch, start), batch[size].view(np.int64), cursors, places)
            batch = batch.add(name, places)
        return batch

    def _stretches(self, batch: Records, start: str) -> Array:
        stretches: Array = (batch.columns[start] // self.size).astype(np.int32)
        return stretches

    def _parts(self, batch: Records) -> Iterator[tuple[Records, int]]:
        sizes = np.sum([batch[size].view(np.int64) for _, size in self.references], axis=0)
        for start, stop in batching.stretches(sizes, self.size):
            yield batch.slice(start, stop), int(sizes[start:stop].sum())


@kernel
def _add_sizes(stretches: Array, sizes: Array, totals: Array) -> None:
    for i in range(len(sizes)):
        totals[np.uint32(stretches[i])] += sizes[i]


@kernel
def _place(stretches: Array, sizes: Array, cursors: Array, places: Array) -> None:
    for i in range(len(sizes)):
        stretch = np.uint32(stretches[i])
        places[i] = cursors[stretch]
        cursors[stretch] += sizes[i]


class _Inlet:
    """Takes one reader's bytes as they come: stretch by stretch, and within one, window by window."""

    def __init__(self, scratch: Scratch, starts: Array, sizes: Array) -> None:
        self._scratch, filled = scratch, sizes.T > 0
        self._cells = zip(map(int, starts.T[filled]), map(int, sizes.T[filled]), strict=True)
        self._at = self._left = 0

    def write(self, block: Array) -> None:
        while len(block):
            if not self._left:
                self._at, self._left = next(self._cells)
            part, block = block[: self._left], block[self._left :]
            self._scratch.write(part, self._at)
            self._at, self._left = self._at + len(part), self._left - len(part)


def _served(
    engine: MpiEngine, space: Array, cuts: _Cuts, requests: Shuffle, own: _Inlet
) -> Iterator[rounds.Round]:
    """A block for each writer in each round. This rank's own go straight to its inlet."""
    block_bytes = min(_LARGEST_BLOCK, max(_SMALLEST_BLOCK, engine.memory // 16 // engine.ranks))

    def blocks(pieces: list[Records]) -> Iterator[Array]:
        for piece in pieces:
            yield from Payload(space, piece[START], piece[SIZE].view(np.int64)).chunks(block_bytes)

    numbers = requests.local_buckets
    stretches = read_ahead(space[n % cuts.count * cuts.size :][: cuts.size] for n in numbers)
    with engine.meter.phase("reading"):
        for number, _ in zip(numbers, stretches, strict=True):
            wanted = requests.by_sender(number)
            for gathered in zip_longest(*map(blocks, wanted.values())):
                engine.advance("fetching", number - numbers.start, len(numbers))
                pairs = zip(wanted, gathered, strict=True)
                outgoing = {writer: [block] for writer, block in pairs if block is not None}
                for block in outgoing.pop(engine.rank, ()):
                    own.write(block)
                if outgoing:
                    yield outgoing
            yield {}  # ranks that share a stretch stay in step
