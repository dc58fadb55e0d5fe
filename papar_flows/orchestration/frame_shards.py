"""Shards of a table in memory. The engine places the keys alone, and the table's library takes the rows."""

import tempfile
from collections.abc import Collection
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

_ROW = "\0row"  # which no message offers as a field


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
    named = _named_columns(frame, sharding.fields)
    keys = {n: _key(named[n], n == sharding.weight) for n in named if n in sharding.fields}
    numbers = {_ROW: "integer"}
    types = dict.fromkeys([*frame.names, *named], "other")
    types |= {name: columns.field_type(columns.as_arrow(key).type) for name, key in keys.items()}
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


def _named_columns(frame: Frame, wanted: Collection[str]) -> dict[str, Any]:
    """Those that are or may hold what is ``wanted``, and their members."""
    dotted = [name for name in wanted if name not in frame.names]
    outer = [n for n in frame.names if any(each.startswith(f"{n}.") for each in dotted)]
    table = frame.as_arrow([name for name in frame.names if name in wanted or name in outer])
    within = logical.members({name: table[name].type for name in outer})
    members = {name: member.of(table[member.column]) for name, member in within.items()}
    if not len(table):  # pandas knows what objects hold only from its rows
        empty = (each for each in dotted for n in outer if str(table[n].type) == "null")
        members |= {each: columns.as_arrow(np.zeros(0, np.int64)) for each in empty}
    return members | dict(zip(table.column_names, table.columns, strict=True))


def _key(column: Any, is_weight: bool) -> Any:
    """Categories that have an order compare by it."""
    if getattr(column.type, "ordered", False) and not is_weight:
        column = column.combine_chunks().indices
    return columns.from_arrow(column)
