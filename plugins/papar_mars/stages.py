"""A program's map, combine and reduce on one device. A workflow and a stream both run these."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from papar_flows.api import Array, Device, Records, bundle, open_device
from papar_mars import grouping
from papar_mars.buffers import Buffers
from papar_mars.combining import GroupCombiner, HashCombiner
from papar_mars.emitting import Emitter
from papar_mars.partial_combining import PartialCombiner
from papar_mars.slots import Allocate, Slot, Values, records_of

T = TypeVar("T")

Chunk = tuple[int, Sequence[Values]]
"""A number of records, and their values for each parameter of ``map``."""

# A chunk of pairs this large is still in the processor's cache when it is combined.
_CPU_CHUNK_BYTES = 4 << 20
# Combining takes seven times a chunk, and several ranks may share a GPU.
_GPU_SHARES = 128
# A core does in a given time what about this many of a GPU's threads do.
_THREADS_PER_CORE = 128


@dataclass(frozen=True)
class Functions:
    """What the stages need of a program: its functions, slots and constants."""

    map: FunctionType
    combine: FunctionType | None
    reduce: FunctionType | None
    inputs: tuple[Slot, ...]
    pairs: tuple[Slot, ...]
    results: tuple[Slot, ...]
    constants: Mapping[str, Any]


class Stages:
    """Keeps the kernels and the device's buffers from chunk to chunk, and from round to round."""

    def __init__(self, functions: Functions, device: Device, memory: int) -> None:
        self.functions, self._device, self._memory = functions, device, memory
        self.figures: Counter[str] = Counter()
        self.seconds = dict.fromkeys(("map", "combine", "group", "reduce"), 0.0)
        free, pairs = device.free_memory(), functions.pairs
        chunk_bytes = min(memory // 16, _CPU_CHUNK_BYTES if free is None else free // _GPU_SHARES)
        self._map = Emitter(functions.map, functions.inputs, pairs, False, device, chunk_bytes)
        self._get, combine = Buffers(device).get, functions.combine
        self._hash_combiner = combine and HashCombiner(combine, pairs)
        self._group_combiner = combine and GroupCombiner(combine, device)
        self._partial_combiner = (
            PartialCombiner(combine, pairs, device) if combine and free is not None else None
        )
        self._reduce = functions.reduce and Emitter(
            functions.reduce, pairs, functions.results, True, device, chunk_bytes
        )
        self._reduce_on_host = None
        if functions.reduce and free is not None:
            host, most = open_device("cpu"), min(chunk_bytes, _CPU_CHUNK_BYTES)
            self._reduce_on_host = Emitter(
                functions.reduce, pairs, functions.results, True, host, most
            )

    def share(self, tables: Mapping[str, Array]) -> None:
        """Set what the functions find in ``self``. Do it before they run."""
        context = {
            **self.functions.constants,
            **{k: np.ascontiguousarray(t) for k, t in tables.items()},
        }
        self._host_context = bundle(**context)
        self._device_context = bundle(
            **{
                k: self._device.put(v) if isinstance(v, np.ndarray) else v
                for k, v in context.items()
            }
        )

    def precompile(self) -> None:
        """Compile the functions, by running them on empty input."""
        pairs: list[Any] = [slot.zeros(0) for slot in self.functions.pairs]
        offsets = np.zeros(1, np.int64)
        list(
            self._map.run(
                self._device_context, 0, [slot.zeros(0) for slot in self.functions.inputs]
            )
        )
        if self._hash_combiner is not None:
            self._hash_combiner.add(self._host_context, pairs)
        list(self._reduced(offsets, pairs))

    def map(self, chunks: Iterable[Chunk]) -> Iterator[Records]:
        """The pairs; with a combiner, one for each key as far as the memory allows."""
        combiner = self._hash_combiner
        for count, arguments in chunks:
            self.figures["records"] += count
            for pairs in self._timed("map", self._map.run(self._device_context, count, arguments)):
                self.figures["pairs"] += len(getattr(pairs[0], "starts", pairs[0]))
                if combiner is None:
                    yield records_of(self.functions.pairs, [*map(self._get, pairs)])
                    continue
                with self.timing("combine"):
                    if self._partial_combiner:
                        pairs = self._partial_combiner.combined(self._device_context, pairs)
                    combiner.add(self._host_context, pairs)
                if combiner.nbytes > self._memory // 8:
                    yield combiner.take()
        if combiner:
            yield combiner.take()

    def reduce(
        self, batches: Iterable[Records], allocate: Allocate = np.empty
    ) -> Iterator[Records]:
        """The results of grouped pairs that have ``FIRST``. Many groups go to the device at once."""
        key, *values = self.functions.pairs
        for pieces in grouping.whole_groups(batches):
            starts, keys, count = [], [], 0
            for piece in pieces:
                firsts = np.flatnonzero(piece.columns[grouping.FIRST])
                keys.append(piece.select(key.fields).take(firsts))
                starts.append(firsts + count)
                count += len(piece)
            offsets = np.concatenate([*starts, [count]])
            self.figures["groups"] += len(offsets) - 1
            arguments = [key.values(keys), *(slot.values(pieces, allocate) for slot in values)]
            yield from self._timed("reduce", self._reduced(offsets, arguments))

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Charge the time inside to a stage."""
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started

    def _reduced(self, offsets: Array, arguments: list[Values]) -> Iterator[Records]:
        groups, functions, context = len(offsets) - 1, self.functions, self._device_context
        if combiner := self._group_combiner:
            key, *values = arguments
            slots = zip(functions.pairs[1:], values, strict=True)
            arguments = [key, *(combiner.fold(context, offsets, *slot) for slot in slots)]
            offsets = np.arange(groups + 1)
        if self._reduce_on_host and _is_skewed(offsets):
            self.figures["groups_on_host"] += groups
            chunks = self._reduce_on_host.run(
                self._host_context, groups, arguments, offsets=offsets
            )
            yield from (records_of(functions.results, results) for results in chunks)
        elif self._reduce:
            for results in self._reduce.run(context, groups, arguments, offsets=offsets):
                yield records_of(functions.results, [*map(self._get, results)])
        elif groups:
            yield records_of(functions.pairs, arguments)

    def _timed(self, stage: str, items: Iterator[T]) -> Iterator[T]:
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item


def _is_skewed(offsets: Array) -> bool:
    """Whether one of a GPU's threads would need longer for the largest group than a core for all."""
    largest = int(np.diff(offsets).max(initial=0))
    return largest > max(_THREADS_PER_CORE, int(offsets[-1]) // _THREADS_PER_CORE)
