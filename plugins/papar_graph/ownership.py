"""The file in which a cut of vertices says which partition each is in."""

import io
from contextlib import suppress

import numpy as np

from papar_flows.api import Array, Column, InputError
from papar_flows.api.internal import checksum, locate
from papar_graph.npz import whole, write_npz
from papar_graph.vertex_ids import as_array

OWNERS = "vertices.npz"


def encoded(ids: Column, owners: Array) -> bytes:
    """The file's bytes."""
    file = io.BytesIO()
    write_npz(file, {"ids": whole(as_array(ids)), "partitions": whole(owners)})
    return file.getvalue()


def read_owners(cut: str, stated: str, ids: Column) -> Array:
    """The partition of each of ``ids``, from a file with the checksum ``stated``."""
    file, content = locate(cut) / OWNERS, b""
    with suppress(OSError):
        content = file.read_bytes()
    if checksum(content) != stated:
        raise InputError(f"{file}: this is missing or damaged; make the cut again")
    with np.load(io.BytesIO(content)) as arrays:
        stored, owners, wanted = arrays["ids"], arrays["partitions"], as_array(ids)
    if np.array_equal(stored, wanted):
        return np.asarray(owners)
    # A format may have left out the vertices without edges, or written numbers as names.
    stored, wanted = stored.astype(str), wanted.astype(str)
    order = np.argsort(stored)
    places = order[np.minimum(np.searchsorted(stored, wanted, sorter=order), len(order) - 1)]
    if not np.array_equal(stored[places], wanted):
        raise InputError(f"{file}: this lacks vertices that the partitions have, as they are read")
    return np.asarray(owners[places])
