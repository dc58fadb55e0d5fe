"""Where a volume ends."""

from collections.abc import Iterable

import numpy as np

from papar_flows.api import SIZE, SIZE_2, Array, Engine, Records
from papar_flows.api.internal import frozen

OPEN_FILES = 6
"""How many files of each volume BLAST may keep open."""
MAX_VOLUMES = 160
"""That many can be open under the usual ``ulimit -n 1024``."""
WHOLE = "extent of the store"
"""In a job's state: the ``Extent`` of a store, of which the job writes only a part."""
USUAL_BYTES = 1_000_000_000

_USUAL_RECORDS = 1 << 20
_MAX_BYTES = 3_900_000_000  # a volume's offsets have 32 bits
_MIN_BYTES = 1 << 25
_HEADER_OVERHEAD = 128
# A store has between these many full volumes: one is little to compact, and all can be open.
_FEWEST, _MOST = 12, MAX_VOLUMES // 2


def sizes(records: Records) -> Array:
    """What each record adds to the largest file of its volume, with room for a header's markup."""
    if SIZE_2 not in records:
        whole: Array = records[SIZE] + _HEADER_OVERHEAD
        return whole
    larger: Array = np.maximum(records[SIZE], records[SIZE_2] + _HEADER_OVERHEAD)
    return larger


@frozen
class Extent:
    """A number of records, and the sum of their ``sizes``."""

    records: int
    bytes: int

    @classmethod
    def of(cls, engine: Engine, batches: Iterable[Records]) -> "Extent":
        """Collective. Of the batches of all ranks."""
        totals = np.zeros(2, np.int64)
        for batch in batches:
            totals += len(batch), sizes(batch).sum()
        return cls(*engine.allreduce(totals, np.add).tolist())

    def share_in(self, capacity: "Extent") -> float:
        """How much of this one volume holds."""
        return min(capacity.records / max(self.records, 1), capacity.bytes / max(self.bytes, 1))


def capacity(whole: Extent, is_compacted: bool) -> Extent:
    """What a volume of this database holds."""
    usual = USUAL_BYTES
    if is_compacted:
        usual = min(usual, max(_MIN_BYTES, whole.bytes // _FEWEST * 21 // 20))
    size = min(max(usual, whole.bytes // _MOST), _MAX_BYTES)
    return Extent(max(_USUAL_RECORDS, 2 * whole.records // _MOST), size)


def of_size(size: int = USUAL_BYTES) -> Extent:
    """The capacity of a volume whose size the user has chosen."""
    return Extent(_USUAL_RECORDS, size)
