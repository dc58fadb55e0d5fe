"""The replication factor: the mean number of partitions that touch a vertex."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Measure, Records, SortKey, columns, kernel
from papar_graph.numbering import ENDS, common_type, table_size


class Replication(Measure):
    """Counts the vertices, and their copies in all partitions."""

    def reads(self) -> tuple[str, ...]:
        return ENDS

    def measure(self, engine: Engine, data: Dataset) -> dict[str, Any]:
        ends = [batch.columns[end] for batch in data.batches for end in ENDS]
        size = table_size(engine, ends)
        if size <= min(engine.memory // 8, 64 * engine.prefix_sum(len(data))[1] + (1 << 16)):
            vertices, replicas = _by_table(engine, data, int(size))
        else:
            vertices, replicas = _by_sorting(engine, data, common_type(engine, ends))
        return {"vertices": vertices, "replication_factor": replicas / max(vertices, 1)}


def _by_table(engine: Engine, data: Dataset, size: int) -> tuple[int, int]:
    # A byte for each vertex says which partition touched it last; 1 means one before those.
    stamps = np.zeros(size, np.uint8)
    replicas, current, stamp = 0, -1, 1
    for number, piece in data.by_partition():
        if number != current:
            if stamp == 255:
                np.minimum(stamps, stamp := 1, out=stamps)
            current, stamp = number, stamp + 1
        for end in ENDS:
            ids = np.ascontiguousarray(
                piece.columns[end], np.uint32 if size <= 1 << 32 else np.uint64
            )
            replicas += _stamp(ids, stamps, stamp)
    seen = engine.allreduce(np.packbits(stamps), np.bitwise_or)
    return int(np.bitwise_count(seen).sum()), engine.prefix_sum(replicas)[1]


@kernel
def _stamp(ids: Array, stamps: Array, stamp: int) -> int:
    new = 0
    for i in range(len(ids)):
        new += stamps[ids[i]] != stamp
        stamps[ids[i]] = stamp
    return new


def _by_sorting(engine: Engine, data: Dataset, dtype: Any) -> tuple[int, int]:
    def copies() -> Iterator[Records]:
        for number, piece in data.by_partition():
            ends = [piece.columns[end] for end in ENDS]
            if dtype is None:
                ids = columns.concatenate([columns.as_text(end) for end in ends]).unique()
            else:
                ids = np.concatenate([np.asarray(end, dtype) for end in ends])
            yield Records.of({"vertex": ids, "partition": np.full(len(ids), number, np.int32)})

    # The partitions are in order already, and the sort is stable.
    rows = engine.sort(engine.dataset(copies()), [SortKey("vertex")])
    vertices, replicas = (
        engine.prefix_sum(sum(int(starts.sum()) for starts in engine.group_starts(rows, fields)))[1]
        for fields in (["vertex"], ["vertex", "partition"])
    )
    return vertices, replicas
