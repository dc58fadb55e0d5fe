"""PowerLyra's own rule for the hybrid-cut."""

import numpy as np

from papar_flows.api import Array, Entries, Policy, columns
from papar_operators import hash_partitions


class PowerLyra(Policy):
    """An edge follows its target, unless the target's in-degree is above the threshold."""

    degree: str
    threshold: int = 200

    def reads(self) -> tuple[str, ...]:
        return ("vertex_a", "vertex_b", self.degree)

    def assign(self, entries: Entries) -> Array:
        source, target, degree = (entries.rows.columns[name] for name in self.reads())
        high = columns.as_numbers(degree, self.degree) > self.threshold
        by_source, by_target = (hash_partitions(v, entries.partitions) for v in (source, target))
        # Arithmetic, because np.where would mispredict a branch for every other edge.
        chosen: Array = by_target + (by_source - by_target) * high.view(np.int8)
        return chosen
