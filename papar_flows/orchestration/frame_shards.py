"""Shards of a table in memory. The engine places the keys alone, and the table's library takes the rows."""

import tempfile
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from papar_flows.api import Array, Dataset, Records, columns, footprint, logical
from papar_flows.base import host
from papar_flows.base.failures import as_papar_error
from papar_flows.engine.solo import SoloEngine
from papar_flows.orchestration.frames import Frame
from papar_flows.orchestration.repartition import InMemory, analyse_in_memory, run_in_memory
from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.sharding import Sharding

_ROW = "(row number)"


class _RowNumbers(InMemory):
    open_fields: ClassVar[bool] = False


class _MemoryScales:
    """``Scales`` for what the rows take as Arrow's."""

    is_exact = True

    def __init__(self, table: Any) -> None:
        self._sizes = np.zeros(len(table), np.int64)
        for column in table.columns:
            ends = accumulate(map(len, column.chunks))
            for chunk, end in zip(column.chunks, ends, strict=True):
                is_view = str(chunk.type).endswith(("string_view", "binary_view"))
                sizes = footprint.row_bytes(columns.from_arrow(chunk) if is_view else chunk)
                self._sizes[end - len(chunk) : end] += sizes
        np.maximum(self._sizes, 1, out=self._sizes)

    def tare(self, data: Dataset) -> int:
        return 0

    def sizes(self, records: Records) -> Array:
        return np.asarray(self._sizes.take(records[_ROW]))

    def weigh(self, data: Dataset) -> Array:
        raise NotImplementedError("exact sizes need no trial")


@as_papar_error()
def shards_of(frame: Frame, sharding: Sharding, request: RunRequest) -> list[Any]:
    """In this process, without MPI."""
    table = frame.as_arrow([name for name in frame.names if name in sharding.fields])
    keys = {name: _key(table[name], name == sharding.weight) for name in table.column_names}
    numbers = {_ROW: "integer"}
    types = dict.fromkeys(frame.names, "other") | {name: _field_type(keys[name]) for name in keys}
    analysis = analyse_in_memory(
        request, InMemory(types=types | numbers), 1, _RowNumbers(types=numbers)
    )
    scales, options = _MemoryScales(frame.as_arrow()) if sharding.size else None, request.options
    budget = options.memory_bytes() or host.available_memory() // 2
    engine = SoloEngine(budget, Path(options.work_dir or tempfile.gettempdir()))
    with closing(engine.pool):
        batch = Records.of({**keys, _ROW: np.arange(len(frame))})
        result = run_in_memory(engine, analysis, batch, scales)
        rows = np.concatenate([np.zeros(0, np.int64), *(each[_ROW] for each in result.batches)])
    counts = np.array(list((result.partitions or {}).values()), np.int64)
    return frame.shards(rows, columns.offsets_of(counts).tolist())


def _key(column: Any, is_weight: bool) -> Any:
    """Categories that have an order compare by it."""
    if getattr(column.type, "ordered", False) and not is_weight:
        column = column.combine_chunks().indices
    return columns.from_arrow(column)


def _field_type(column: Any) -> str:
    if not isinstance(column, np.ndarray) and logical.is_nested(column.type):
        return logical.Nested.of(column.type)
    return columns.type_of(column).replace("unsigned", "integer")
