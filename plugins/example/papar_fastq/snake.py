"""A policy."""

import numpy as np

from papar_flows.api import Array, Entries, Policy


class Snake(Policy):
    """Deals there and back again, so that no partition gets the largest entry of every round."""

    def assign(self, entries: Entries) -> Array:
        step = entries.index % (2 * entries.partitions)
        return np.asarray(np.minimum(step, 2 * entries.partitions - 1 - step))
