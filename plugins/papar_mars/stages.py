"""A program's map, combine and reduce on one device. A workflow and a stream both run these."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from papar_flows.api import Array, Device, Records, bundle
from papar_mars import grouping
from papar_mars.combining import Folder, Partial
from papar_mars.emitting import Emitter
from papar_mars.slots import Allocate, Slot, Values, records_of

T = TypeVar("T")

Chunk = tuple[int, Sequence[Values]]
"""A number of records, and their values for each parameter of ``map``."""

# A chunk of pairs this large is still in the processor's cache when it is combined.
_CPU_ROOM = 4 << 20


@dataclass(frozen=True)
class Functions:
    """A program, as far as the stages need it."""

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
        room = min(memory // 16, _CPU_ROOM if free is None else free // 16)
        self._map = Emitter(functions.map, functions.inputs, pairs, False, device, room)
        self._partial = Partial(functions.combine, pairs) if functions.combine else None
        self._folder = Folder(functions.combine, device) if functions.combine else None
        self._reduce = functions.reduce and Emitter(
            functions.reduce, pairs, functions.results, True, device, room
        )

    def share(self, tables: Mapping[str, Array]) -> None:
        """Set what the functions find in ``self``. Do it before they run."""
        own = {
            **self.functions.constants,
            **{k: np.ascontiguousarray(t) for k, t in tables.items()},
        }
        self._on_host = bundle(**own)
        self._own = bundle(
            **{k: self._device.put(v) if isinstance(v, np.ndarray) else v for k, v in own.items()}
        )

    def rehearse(self) -> None:
        """Compile the functions, by running them on nothing."""
        pairs: list[Any] = [slot.zeros(0) for slot in self.functions.pairs]
        offsets = np.zeros(1, np.int64)
        list(self._map.run(self._own, 0, [slot.zeros(0) for slot in self.functions.inputs]))
        if self._partial is not None:
            self._partial.add(self._on_host, pairs)
        list(self._reduced(offsets, pairs))

    def map(self, chunks: Iterable[Chunk]) -> Iterator[Records]:
        """The pairs; with a combiner, one for each key as far as the memory allows."""
        partial = self._partial
        for count, given in chunks:
            self.figures["records"] += count
            for pairs in self._timed("map", self._map.run(self._own, count, given)):
                self.figures["pairs"] += len(getattr(pairs[0], "starts", pairs[0]))
                if partial is None:
                    yield records_of(self.functions.pairs, pairs)
                    continue
                with self.timing("combine"):
                    partial.add(self._on_host, pairs)
                if partial.nbytes > self._memory // 8:
                    yield partial.take()
        if partial:
            yield partial.take()

    def reduce(
        self, batches: Iterable[Records], allocate: Allocate = np.empty
    ) -> Iterator[Records]:
        """The results of grouped pairs that have ``FIRST``. Many groups go to the device at once."""
        key, *values = self.functions.pairs
        for pieces in grouping.whole(batches):
            starts, keys, count = [], [], 0
            for piece in pieces:
                firsts = np.flatnonzero(piece.columns[grouping.FIRST])
                keys.append(piece.select(key.fields).take(firsts))
                starts.append(firsts + count)
                count += len(piece)
            offsets = np.concatenate([*starts, [count]])
            self.figures["groups"] += len(offsets) - 1
            given = [key.values(keys), *(slot.values(pieces, allocate) for slot in values)]
            yield from self._timed("reduce", self._reduced(offsets, given))

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Charge the time inside to a stage."""
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started

    def _reduced(self, offsets: Array, given: list[Values]) -> Iterator[Records]:
        groups, functions = len(offsets) - 1, self.functions
        if self._folder:
            slots = zip(functions.pairs[1:], given[1:], strict=True)
            given = [given[0], *(self._folder.fold(self._own, offsets, *slot) for slot in slots)]
            offsets = np.arange(groups + 1)
        if self._reduce:
            for results in self._reduce.run(self._own, groups, given, offsets=offsets):
                yield records_of(functions.results, results)
        elif groups:
            yield records_of(functions.pairs, given)

    def _timed(self, stage: str, items: Iterator[T]) -> Iterator[T]:
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item
