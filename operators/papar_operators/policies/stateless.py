"""Distribution policies that place each entry on its own."""

import numpy as np

from papar_flows.api import HEAD, Array, Entries, Policy
from papar_operators.policies.hashing import hash_partitions


class Cyclic(Policy):
    """Entry i goes to i mod P: the stride permutation."""

    def assign(self, entries: Entries) -> Array:
        return _round_robin(entries, entries.earlier_inputs)


class GraphVertexCut(Policy):
    """As cyclic, from partition 0 again for each input."""

    def assign(self, entries: Entries) -> Array:
        return _round_robin(entries, 0)


class Block(Policy):
    """Contiguous runs; the first n mod P hold one entry more."""

    def assign(self, entries: Entries) -> Array:
        size, longer = divmod(entries.total, entries.partitions)
        index = entries.index
        chosen: Array = np.maximum(index // (size + 1), (index - longer) // size if size else 0)
        return chosen


class Hash(Policy):
    """A fixed hash of the key, mod P."""

    key: str

    def assign(self, entries: Entries) -> Array:
        return hash_partitions(entries.rows.columns[self.key], entries.partitions)


def _round_robin(entries: Entries, skipped: int) -> Array:
    count = entries.partitions
    if HEAD in entries.rows:
        return np.asarray((entries.index_in_input + skipped) % count)
    # Repeating one round is much quicker than a division for each entry.
    one_round = np.roll(np.arange(count, dtype=np.int32), -(entries.first + skipped))
    return np.tile(one_round, -(-len(entries) // count))[: len(entries)]
