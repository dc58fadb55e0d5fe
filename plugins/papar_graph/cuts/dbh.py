"""Degree-based hashing (Xie et al., NIPS 2014)."""

from collections.abc import Sequence

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Placed, Policy, Records, kernel
from papar_graph.numbering import ENDS, Vertices
from papar_operators import hash_partitions


class Dbh(Policy):
    """An edge follows the hash of its end with fewer edges; on a tie, its target's."""

    def reads(self) -> tuple[str, ...]:
        return ENDS

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        vertices = Vertices.of(engine, inputs)
        degrees, homes = vertices.degrees(engine, inputs), hash_partitions(vertices.ids, partitions)
        # Side by side and narrow, both of a vertex take one miss of the cache.
        table = np.empty(
            (len(vertices), 2), np.uint32 if degrees.max(initial=0) < 1 << 32 else np.int64
        )
        table[:, 0], table[:, 1] = degrees, homes

        def placed(batch: Records) -> tuple[Records, Array]:
            chosen = np.empty(len(batch), np.int32)
            _choose(table, *vertices.ends(batch), chosen)
            return batch, chosen

        return [map(placed, data.drain()) for data in inputs]


@kernel
def _choose(table: Array, sources: Array, targets: Array, chosen: Array) -> None:
    """A row of ``table`` has a vertex's degree and its partition."""
    for i in range(len(chosen)):
        source, target = sources[i], targets[i]
        chosen[i] = table[source if table[source, 0] < table[target, 0] else target, 1]
