"""The format ``graph_npz``: a partition with its halo, as NumPy's arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from papar_flows.api import Array, Column, ConfigError, Fields, Format, Partition, Sample, columns
from papar_graph.edge_weights import WEIGHT
from papar_graph.npz import Pieces, whole, write_npz
from papar_graph.vertex_ids import as_array
from papar_graph.vertex_tables import VertexTable

LOCAL_ENDS = ("local_source", "local_target")
LAYOUT = __name__
"""Where in the job's state the operator leaves its ``Layout``."""

_PIECE_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class Layout:
    """What this rank's partitions hold beside their edges."""

    ids: Column
    members: Mapping[int, tuple[Array, int]]
    """For each partition: its vertices' numbers, and how many of them are its own."""
    features: VertexTable | None


class GraphArrays(Format):
    """It is written by Export alone, and is no input."""

    label: ClassVar[str] = "graph_npz"
    has_signature: ClassVar[bool] = True
    open_fields: ClassVar[bool] = True
    compressible: ClassVar[bool] = False

    def extension(self) -> str:
        return "npz"

    def recognises(self, sample: Sample) -> bool:
        return (sample.manifest or {}).get("format") == self.label

    def inspect(self, sample: Sample) -> "GraphArrays":
        raise ConfigError(f"{self} is only written; read the cut that it was exported from")

    def fields(self) -> Fields:
        return {}

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> Sequence[str]:
        if not {*LOCAL_ENDS} <= {*fields}:
            raise ConfigError(f"{self} is written only by papar graph export")
        return tuple(fields)

    def write(self, partition: Partition) -> None:
        if (layout := partition.state.get(LAYOUT)) is None:
            raise ConfigError(f"{self} is written only if Export is the last operator")
        numbers, owned = layout.members[partition.number]
        batches, count = list(partition.batches()), partition.count
        ends = (batch.columns[end] for end in LOCAL_ENDS for batch in batches)
        ids = as_array(columns.take(layout.ids, numbers))
        is_huge = ids.dtype.kind == "i" and int(layout.ids[-1]) >= 1 << 63
        arrays = {
            "global_ids": whole(ids.astype(np.uint64) if is_huge else ids),
            "owned": whole(np.array(owned, np.int64)),
            "edge_index": Pieces((2, count), np.dtype(np.int64), ends),
        }
        if WEIGHT in partition.fields:
            weights = (batch.columns[WEIGHT] for batch in batches)
            arrays["edge_weight"] = Pieces((count,), np.dtype(np.float64), weights)
        if table := layout.features:
            shape, rows = (len(numbers), *table.values.shape[1:]), table.rows[numbers]
            dtype = table.values.dtype.newbyteorder("=")
            arrays["features"] = Pieces(shape, dtype, _rows(table.values, rows))
        write_npz(partition.create(self.extension()), arrays)

    def format_version(self, verbatim: bool, partitions: Sequence[Mapping[str, Any]]) -> int:
        return 2


def _rows(values: Array, rows: Array) -> Iterator[Array]:
    step = max(1, _PIECE_BYTES // max(1, values[:1].nbytes))
    return (values[rows[first : first + step]] for first in range(0, len(rows), step))
