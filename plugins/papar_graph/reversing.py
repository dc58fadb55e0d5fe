"""Makes edges run both ways."""

import numpy as np

from papar_flows.api import SIZE, START, Column, Records, columns
from papar_graph.numbering import ENDS


def with_reverses(edges: Records, negates: bool = False) -> Records:
    """Each edge that is no loop followed by its reverse, whose weight is the same or negated."""
    ends = [edges.columns[end] for end in ENDS]
    if all(isinstance(end, np.ndarray) for end in ends):
        differs = ends[0] != ends[1]
    else:
        import pyarrow.compute as pc

        texts = [columns.as_text(end) for end in ends]
        differs = columns.from_arrow(pc.not_equal(*texts).cast("uint8")).view(bool)
        ends = texts if any(map(columns.is_text, ends)) else ends
    forward = {n: c for n, c in edges.columns.items() if n not in (START, SIZE)}
    forward |= dict(zip(ENDS, ends, strict=True))
    reverse = forward | dict(zip(ENDS, ends[::-1], strict=True))
    if negates and "weight" in forward:
        reverse["weight"] = 0.0 - forward["weight"]
    both = Records.of({name: _in_turns(forward[name], reverse[name]) for name in forward})
    if differs.all():
        return both
    return both.take(np.flatnonzero(_in_turns(np.ones_like(differs), differs)))


def _in_turns(first: Column, second: Column) -> Column:
    if isinstance(first, np.ndarray):
        return np.column_stack([first, second]).ravel().view(type(first))
    rows = np.arange(len(first))
    return columns.take(columns.concatenate([first, second]), _in_turns(rows, rows + len(rows)))
