"""Degree-based hashing (Xie et al., NIPS 2014)."""

from collections.abc import Sequence

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Placed, Policy, Records
from papar_graph.numbering import ENDS, Vertices, looked_up
from papar_operators import hash_partitions


class Dbh(Policy):
    """An edge follows the hash of its end with fewer edges; on a tie, its target's."""

    def reads(self) -> tuple[str, ...]:
        return ENDS

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        vertices = Vertices.of(engine, inputs)
        degrees, homes = vertices.degrees(engine, inputs), hash_partitions(vertices.ids, partitions)

        def placed(batch: Records) -> tuple[Records, Array]:
            sources, targets = vertices.ends(batch)
            lower = looked_up(degrees, sources) < looked_up(degrees, targets)
            return batch, looked_up(homes, np.where(lower, sources, targets))

        return [map(placed, data.drain()) for data in inputs]
