"""The libraries that partition vertices: Mt-KaHyPar and METIS."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from papar_flows.api import Array, ConfigError, kernel
from papar_flows.api.internal import cores, writing
from papar_flows.api.text import NEWLINE, SPACE
from papar_graph.formats.edge_text import put_number
from papar_graph.mincut.simple_graph import SimpleGraph

PARTITIONERS = {"mtkahypar": "mtkahypar", "metis": "pymetis"}
"""Each one's module, the better first. Its name is that of an extra too."""

_BLOCK_BYTES = 8 << 20
_NUMBER_BYTES = 11


def installed(name: str) -> str:
    """The partitioner of this name; for ``auto``, the best one here."""
    wanted = [each for each in PARTITIONERS if name in ("auto", each)]
    if found := next((each for each in wanted if find_spec(PARTITIONERS[each])), None):
        return found
    extras = " or ".join(f".[{each}]" for each in wanted)
    raise ConfigError(f"there is no partitioner: install PaPar Flows with its extra, as {extras}")


def partition(
    name: str, graph: SimpleGraph, weights: Array, parts: int, limit: int, seed: int, folder: Path
) -> Array:
    """Each vertex's part. The library aims for at most ``limit`` of the vertices' ``weights`` in any."""
    total = int(weights.sum())
    if parts == 1 or len(weights) <= parts or not len(graph.neighbours):
        return np.asarray((np.cumsum(weights) - weights) * parts // (total + 1), np.int32)
    if name == "metis":
        import pymetis

        options = pymetis.Options(seed=seed, ufactor=max(1, 1000 * limit * parts // total - 1000))
        _, chosen = pymetis.part_graph(
            parts, pymetis.CSRAdjacency(graph.offsets, graph.neighbours.astype(np.int64)),
            vweights=weights.astype(np.int64), eweights=graph.weights.astype(np.int64),
            recursive=False, options=options,
        )  # fmt: skip
        return np.array(chosen, np.int32)
    import mtkahypar

    library = _mtkahypar()
    context = library.context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
    slack = (limit + 0.5) / -(-total // parts) - 1
    context.set_partitioning_parameters(parts, slack, mtkahypar.Objective.CUT)
    context.logging = False
    mtkahypar.set_seed(seed)
    # From Python it would take a tuple for each edge.
    _write_metis(path := folder / "graph.metis", graph, weights)
    loaded = library.graph_from_file(str(path), context)
    path.unlink()
    return np.array(loaded.partition(context).get_partition(), np.int32)


@cache
def _mtkahypar() -> Any:
    import mtkahypar

    return mtkahypar.initialize(cores(), False)


def _write_metis(path: Path, graph: SimpleGraph, weights: Array) -> None:
    most = _NUMBER_BYTES * (2 * int(np.diff(graph.offsets).max()) + 2)
    lines, done = np.empty(_BLOCK_BYTES + most, np.uint8), 0
    with writing(path), path.open("wb") as file:
        file.write(f"{len(weights)} {len(graph.neighbours) // 2} 11\n".encode())
        while done < len(weights):
            done += _format_vertices(graph, weights, done, lines, size := np.zeros(1, np.int64))
            file.write(lines[: size[0]].data)


@kernel
def _format_vertices(
    graph: SimpleGraph, weights: Array, first: int, lines: Array, size: Array
) -> int:
    """Fill a block with the lines from the ``first`` vertex on; return how many those are."""
    vertex, at = first, 0
    while vertex < len(weights) and at < _BLOCK_BYTES:
        at = put_number(lines, at, np.uint64(weights[vertex]))
        for link in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
            lines[at] = SPACE
            at = put_number(lines, at + 1, np.uint64(graph.neighbours[link] + 1))
            lines[at] = SPACE
            at = put_number(lines, at + 1, np.uint64(graph.weights[link]))
        lines[at] = NEWLINE
        vertex, at = vertex + 1, at + 1
    size[0] = at
    return vertex - first
