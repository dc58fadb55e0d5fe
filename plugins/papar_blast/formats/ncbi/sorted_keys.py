"""Sorts a volume's ids outside memory: a volume of nr has tens of millions."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Records, columns

_SAMPLE_STEP = 1 << 9
_SAMPLES_PER_PIECE = 1 << 7


class SortedKeys:
    """Rows of a ``key`` and a ``record``. Each batch becomes a sorted run in the file ``path``."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Any = None
        self._samples: list[bytes] = []

    def __bool__(self) -> bool:
        return self._writer is not None

    def add(self, keys: Records) -> None:
        """Take in rows whose records no other batch has."""
        import pyarrow as pa

        if not len(keys):
            return
        rows = distinct(keys, "key", "record")
        run = pa.record_batch({name: columns.as_arrow(rows[name]) for name in ("key", "record")})
        self._writer = self._writer or pa.ipc.new_file(str(self._path), run.schema)
        self._writer.write(run)
        self._samples += rows.take(np.arange(0, len(rows), _SAMPLE_STEP))["key"].to_pylist()

    def pieces(self) -> Iterator[Records]:
        """All distinct rows in order, some ten thousands at a time. Nothing can be added after."""
        import pyarrow as pa

        self._writer.close()
        splitters = sorted(self._samples)[_SAMPLES_PER_PIECE::_SAMPLES_PER_PIECE]
        with pa.memory_map(str(self._path)) as mapped:
            file = pa.ipc.open_file(mapped)
            runs = map(file.get_batch, range(file.num_record_batches))
            for slices in zip(*(_cut(run, splitters) for run in runs), strict=True):
                if len(table := pa.Table.from_batches(slices)):
                    yield _records(table.sort_by([("key", "ascending"), ("record", "ascending")]))


def distinct(rows: Records, *order: str) -> Records:
    """The columns ``key`` and ``record``, sorted by both, without repeated rows."""
    import pyarrow as pa
    import pyarrow.compute as pc

    table = pa.table({name: columns.as_arrow(rows[name]) for name in order})
    ordered = _records(table.sort_by([(name, "ascending") for name in order]))
    keys, is_new = ordered["key"], np.diff(ordered["record"], prepend=-1) != 0
    is_new[1:] |= columns.from_arrow(pc.not_equal(keys[1:], keys[:-1]).cast("uint8")) != 0
    return ordered.take(np.flatnonzero(is_new))


def _cut(run: Any, splitters: list[bytes]) -> Iterator[Any]:
    keys = run["key"]
    cuts = [bisect_left(keys, splitter, key=lambda key: key.as_py()) for splitter in splitters]
    return (run[start:stop] for start, stop in pairwise([0, *cuts, len(run)]))


def _records(table: Any) -> Records:
    return Records.of({name: columns.from_arrow(table[name]) for name in ("key", "record")})
