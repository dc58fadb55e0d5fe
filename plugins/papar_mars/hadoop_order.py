"""Hadoop promises no order among a key's values, so each pair says where in the input it is from."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from papar_flows.api import Records, columns
from papar_mars import grouping
from papar_mars.hadoop_split import Split
from papar_mars.slots import Slot

_FILE, _SPLIT, _PAIR = "#file", "#split", "#pair"
SLOTS = Slot.each_of({_FILE: bytes, _SPLIT: int, _PAIR: int})
"""They follow the values."""


def tagged(pairs: Records, split: Split, earlier: int) -> Records:
    """A mapper's pairs, of which ``earlier`` came before."""
    count, path = len(pairs), split.file.encode(errors="surrogateescape")
    pairs = pairs.add(_FILE, pa.repeat(pa.scalar(path, pa.large_binary()), count))
    pairs = pairs.add(_SPLIT, np.full(count, split.start))
    return pairs.add(_PAIR, np.arange(earlier, earlier + count))


def in_input_order(batches: Iterable[Records]) -> Iterator[Records]:
    """Grouped pairs that have ``FIRST``, with each group put in order."""
    for pieces in grouping.whole_groups(batches):
        pairs = Records.concatenate(pieces)
        firsts = pairs.columns[grouping.FIRST]
        tags = {name: pairs.columns[name] for name in (_FILE, _SPLIT, _PAIR)}
        table = pa.table({"group": np.cumsum(firsts), **tags})
        order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
        yield pairs.take(columns.from_arrow(order).view(np.int64)).add(grouping.FIRST, firsts)
