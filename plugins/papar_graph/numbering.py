"""Gives a graph's vertices the numbers 0, 1, 2 and so on, which can index tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Dataset,
    Engine,
    InputError,
    Records,
    columns,
    kernel,
)
from papar_operators import Dictionary

ENDS = ("vertex_a", "vertex_b")
MAX_VERTICES = (1 << 31) - 1


@dataclass(frozen=True, eq=False)
class Vertices:
    """Every rank knows every vertex. They are numbered in the order that Group gives their ids."""

    ids: Column
    number: Callable[[Column], Array]
    """The numbers, as uint32, of ids that this rank's edges have."""

    @classmethod
    def of(cls, engine: Engine, inputs: Sequence[Dataset]) -> "Vertices":
        """Collective. The vertices of the ranks' edges."""
        ends = [batch.column(end) for data in inputs for batch in data.batches for end in ENDS]
        if any(getattr(end, "null_count", 0) for end in ends):
            raise InputError("an edge has no source or no target")
        size = table_size(engine, ends)
        dense = size <= 2 * engine.prefix_sum(sum(map(len, ends)))[1] + (1 << 16)
        vertices = _by_table(engine, ends, int(size)) if dense else _by_dictionary(engine, ends)
        if len(vertices) > MAX_VERTICES:
            raise InputError(f"the graph has {len(vertices):,} vertices, over {MAX_VERTICES:,}")
        return vertices

    def __len__(self) -> int:
        return len(self.ids)

    def ends(self, batch: Records) -> tuple[Array, Array]:
        """The numbers of the sources and of the targets."""
        return self.number(batch.column(ENDS[0])), self.number(batch.column(ENDS[1]))

    def numbered(self, batch: Records) -> Records:
        """The edges with those numbers for their ends, and no other field."""
        return Records.of(dict(zip(ENDS, self.ends(batch), strict=True)))

    def find(self, id: str) -> int | None:
        """The number of the vertex that is written so, if there is one."""
        if not isinstance(self.ids, np.ndarray):
            index = self.ids.index(id.encode(errors="surrogateescape")).as_py()
            return None if index < 0 else int(index)
        plain = id.isascii() and id.removeprefix("-").isdigit() and len(id) <= 20
        matches: Any = np.flatnonzero(self.ids == int(id)) if plain and str(int(id)) == id else []
        return int(matches[0]) if len(matches) else None

    def require(self, id: str) -> int:
        """The same, or a ``ConfigError``."""
        if (number := self.find(id)) is None:
            raise ConfigError(f'the source "{id}" is not a vertex: no edge of the input has it')
        return number

    def degrees(self, engine: Engine, inputs: Sequence[Dataset]) -> Array:
        """Collective. How many edges begin or end at each vertex."""
        batches = (batch for data in inputs for batch in data.batches)
        return self.count(engine, (end for batch in batches for end in self.ends(batch)))

    def count(self, engine: Engine, numbers: Iterable[Array]) -> Array:
        """Collective. How often each vertex occurs among all ranks' ``numbers``."""
        counts = engine.zeros(len(self), np.int64)
        for part in numbers:
            tally(part, counts)
        return allreduce_counts(engine, counts)


def allreduce_counts(engine: Engine, table: Array) -> Array:
    """Collective. Replace each rank's ``table`` of counts by the sum of all."""
    # In the narrowest type that holds the sums, since all of it crosses the slowest link.
    narrow = table.astype(np.min_scalar_type(sum(engine.allgather(int(table.max(initial=0))))))
    table[:] = engine.allreduce(narrow, np.add)
    return table


def table_size(engine: Engine, ends: list[Column]) -> float:
    """Collective. The size of a table that all ids can index, or infinity."""

    def limit(ids: Column) -> float:
        if not isinstance(ids, np.ndarray) or ids.dtype.kind not in "iu":
            return np.inf
        return int(ids.max()) + 1 if ids.dtype.kind == "u" or ids.min() >= 0 else np.inf

    return max(engine.allgather(max(map(limit, ends), default=0)))


def common_type(engine: Engine, ends: list[Column]) -> np.dtype[Any] | None:
    """Collective. An integer type that holds sources and targets alike, if there is one."""
    local = {end.dtype if isinstance(end, np.ndarray) else np.dtype(object) for end in ends}
    common = np.result_type(*set().union(*engine.allgather(local)))
    return np.dtype(f"{common.kind}8") if common.kind in "iu" else None


@kernel
def tally(numbers: Array, counts: Array) -> None:
    """Add one to ``counts`` at each of ``numbers``."""
    for i in range(len(numbers)):
        counts[numbers[i]] += 1


@kernel
def mark(ids: Array, seen: Array) -> None:
    """Set ``seen`` to 1 at each of ``ids``."""
    for i in range(len(ids)):
        seen[ids[i]] = 1


@kernel
def _look_up(table: Array, ids: Array, values: Array) -> None:
    for i in range(len(ids)):
        values[i] = table[ids[i]]


def looked_up(table: Array, numbers: Array) -> Array:
    """``table[numbers]``, without the copy and the checks that NumPy makes of narrow numbers."""
    values = np.empty(len(numbers), table.dtype)
    _look_up(table, np.ascontiguousarray(numbers), values)
    return values


def _by_table(engine: Engine, ends: list[Column], size: int) -> Vertices:
    seen = np.zeros(size, np.uint8)
    for end in ends:
        mark(np.ascontiguousarray(end), seen)
    bits = engine.allreduce(np.packbits(seen), np.bitwise_or)
    ids, table = np.flatnonzero(np.unpackbits(bits).view(bool)), engine.zeros(size, np.uint32)
    table[ids] = np.arange(len(ids), dtype=np.uint32)
    return Vertices(ids.view(np.uint64), lambda column: looked_up(table, column))


def _by_dictionary(engine: Engine, ends: list[Column]) -> Vertices:
    dtype = common_type(engine, ends)
    local, merged = (Dictionary(8 if dtype else 0) for _ in range(2))

    def enter(column: Column) -> Array:
        if dtype:
            return local.number(np.ascontiguousarray(column, dtype).view(np.uint8))
        return local.number(*columns.text_buffers(column)[::-1])

    for end in ends:
        enter(end)
    for rank, (offsets, data) in enumerate(_broadcast_each(engine, local.keys())):
        places = merged.number(data, None if dtype else offsets)
        if rank == engine.rank:
            local_to_merged = places
    offsets, data = merged.keys()
    if dtype:
        ids = data.view(dtype)
        order = np.argsort(ids)
    else:
        import pyarrow.compute as pc

        ids = columns.text_column(offsets, data)
        order = columns.from_arrow(pc.array_sort_indices(ids)).view(np.int64)
        order = order[np.argsort(np.diff(offsets)[order], kind="stable")]
    numbers = np.empty(len(order), np.uint32)
    numbers[order] = np.arange(len(order), dtype=np.uint32)
    numbers = numbers[local_to_merged]
    return Vertices(columns.take(ids, order), lambda column: looked_up(numbers, enter(column)))


def _broadcast_each(engine: Engine, arrays: tuple[Array, Array]) -> Iterator[list[Array]]:
    """Each rank's ``arrays``, one rank at a time."""
    for rank, sizes in enumerate(engine.allgather([*map(len, arrays)])):
        buffers = [
            local if rank == engine.rank else np.empty(size, local.dtype)
            for local, size in zip(arrays, sizes, strict=True)
        ]
        yield [engine.bcast(array, rank) for array in buffers]
