"""Distribution policies that place each entry on its own."""

import numpy as np

from papar_flows.api import Array, Entries, Policy
from papar_operators.hashing import hash_partitions


class Cyclic(Policy):
    """Entry i goes to i mod P: the stride permutation."""

    def assign(self, entries: Entries) -> Array:
        return _modulo(entries.index, entries.partitions)


class GraphVertexCut(Policy):
    """As cyclic, from partition 0 again for each input."""

    def assign(self, entries: Entries) -> Array:
        return _modulo(entries.index_in_input, entries.partitions)


class Block(Policy):
    """Contiguous runs; the first n mod P hold one entry more."""

    def assign(self, entries: Entries) -> Array:
        size, longer = divmod(entries.total, entries.partitions)
        index = entries.index
        return np.maximum(index // (size + 1), (index - longer) // size if size else 0)


class Hash(Policy):
    """A fixed hash of the key, mod P."""

    key: str

    def assign(self, entries: Entries) -> Array:
        return hash_partitions(entries.rows.columns[self.key], entries.partitions)


def _modulo(numbers: Array, divisor: int) -> Array:
    # NumPy vectorises division by a constant, but not the remainder.
    multiples = numbers // divisor
    multiples *= divisor
    remainders: Array = np.subtract(numbers, multiples, out=multiples)
    return remainders
