"""From records of edges to a rank's share of the graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Placed, Records, columns
from papar_graph import Vertices, edges_of, looked_up, tally
from papar_graph.edge_weights import weights_of
from papar_medusa import placement, routes
from papar_medusa.routes import Route

SOURCE, TARGET, WEIGHT = "source", "target", "weight"
# What a vertex costs a superstep, in edges.
_VERTEX_COST = 4


@dataclass(eq=False)
class Graph:
    """A rank's vertices are in *slots*: first those that it is master of, then its replicas."""

    numbers: Array
    degrees: Array
    """With one hop, only the masters' are sure to be whole."""
    masters: int
    edges: Dataset
    """Between vertices' numbers."""
    slots: Array
    """For each vertex's number, its slot."""
    hops: int = 1
    outward: list[Route] = field(default_factory=list)
    """For the replicas that have out-edges here, or with several hops for all."""
    inward: list[Route] = field(default_factory=list)
    """For the replicas that have in-edges here."""
    hosts: list[str] = field(default_factory=list)
    owners: Array | None = None
    """If messages are combined along a tree: for each vertex's number, its master's rank."""


def numbered(
    engine: Engine,
    data: Dataset,
    vertices: Vertices,
    undirected: bool,
    least_weight: float = -np.inf,
) -> Dataset:
    """Drains. The edges between numbers, where they are. A loop is not doubled."""

    def batches() -> Iterator[Records]:
        for batch in filter(len, (edges_of(each.unpack()) for each in data.drain())):
            sources, targets = vertices.ends(batch)
            edges = Records.of({SOURCE: sources, TARGET: targets})
            if WEIGHT in batch:
                edges = edges.add(WEIGHT, weights_of(engine, batch, least_weight))
            yield edges
            if undirected:
                yield reversed_edges(edges).take(np.flatnonzero(sources != targets))

    return engine.dataset(batches(), like=Dataset([], partitions=data.partitions))


def reversed_edges(edges: Records) -> Records:
    """The edges with their ends exchanged."""
    return edges.add(SOURCE, edges.columns[TARGET]).add(TARGET, edges.columns[SOURCE])


def load(engine: Engine, edges: Dataset, vertices: Vertices, hops: int, by_tree: bool) -> Graph:
    """Collective, drains. Partitions stay where they are; other edges go to their targets."""
    count, sites, is_cut = len(vertices), placement.sites(engine), edges.partitions is not None
    levels = placement.levels(sites) if by_tree else []
    # Then bits go to all in place of tables, and degrees only from replicas to their masters.
    is_sparing = bool(levels) and is_cut and hops == 1
    if is_sparing:
        degrees = engine.zeros(count, np.int64)
        for sources in _column(edges, SOURCE):
            tally(sources, degrees)
    else:
        degrees = vertices.count(engine, _column(edges, SOURCE))
        masters = (
            _elect_masters(engine, edges, count) if is_cut else ranges(engine, edges, vertices)
        )
        if hops > 1 or not is_cut:
            edges = replicated(engine, edges, masters, hops)
    sending, receiving = (_touched(edges, end, count) for end in (SOURCE, TARGET))
    senders, receivers = (
        routes.holders(engine, held) if levels else [] for held in (sending, receiving)
    )
    if is_sparing:
        masters = _masters_among(senders, receivers, count)
    is_master = masters == engine.rank
    numbers = np.flatnonzero(is_master | sending | receiving)
    # The messages that are read most lie together, and stay in the cache.
    order = np.argsort(
        (~is_master[numbers] * 64 - np.frexp(degrees[numbers])[1]).astype(np.int8), kind="stable"
    )
    numbers, slots = numbers[order], np.zeros(len(vertices), np.uint32)
    slots[numbers] = np.arange(len(numbers), dtype=np.uint32)
    outward = routes.plan(engine, sending, senders, masters, slots, levels)
    inward = routes.plan(engine, receiving, receivers, masters, slots, levels) if hops == 1 else []
    degrees = degrees[numbers]
    if is_sparing:
        routes.add_up(engine, outward, degrees)
    return Graph(
        numbers.astype(np.uint32), degrees, int(is_master.sum()), edges, slots, hops,
        outward, inward, [site["host"] for site in sites], masters if levels else None,
    )  # fmt: skip


def ranges(engine: Engine, edges: Dataset, vertices: Vertices) -> Array:
    """Collective. A rank for each vertex: runs of numbers with about as many in-edges."""
    costs = columns.offsets_of(vertices.count(engine, _column(edges, TARGET)) + _VERTEX_COST)
    return np.asarray(costs[:-1] * engine.ranks // max(costs[-1], 1), np.int32)


def replicated(engine: Engine, edges: Dataset, masters: Array, hops: int) -> Dataset:
    """Collective, drains. All paths of up to ``hops`` edges that end at this rank's vertices."""
    to_masters = ((batch, looked_up(masters, batch.columns[TARGET])) for batch in edges.drain())
    local_edges = fetched = engine.distribute([to_masters], engine.ranks, final=False)
    batches, complete = list(local_edges.batches), masters == engine.rank
    for _ in range(hops - 1):
        requested = _touched(fetched, SOURCE, len(masters)) & ~complete
        complete |= requested
        fetched = engine.distribute(
            [_requested_edges(local_edges, engine.allgather(np.packbits(requested)))],
            engine.ranks,
            final=False,
        )
        batches += fetched.batches
    return Dataset(batches)


def _requested_edges(edges: Dataset, requests: list[Array]) -> Placed:
    for rank, bits in enumerate(requests):
        requested = np.unpackbits(bits)
        for batch in edges.batches:
            if len(rows := np.flatnonzero(looked_up(requested, batch.columns[TARGET]))):
                yield batch.take(rows), np.full(len(rows), rank, np.int32)


def _elect_masters(engine: Engine, edges: Dataset, count: int) -> Array:
    """Collective. A master for each vertex."""
    claims = _claims(_touched(edges, SOURCE, count), _touched(edges, TARGET, count), engine.rank)
    return np.asarray(engine.allreduce(claims, np.maximum) & 0xFFFF, np.int32)


def _masters_among(senders: list[Array], receivers: list[Array], count: int) -> Array:
    """The same, from every rank's bits."""
    best = np.zeros(count, np.uint32)
    for rank, bits in enumerate(zip(senders, receivers, strict=True)):
        sending, receiving = (np.unpackbits(each, count=count, bitorder="little") for each in bits)
        np.maximum(best, _claims(sending, receiving, rank), out=best)
    return np.asarray(best & 0xFFFF, np.int32)


def _claims(sending: Array, receiving: Array, rank: int) -> Array:
    """A rank with both in-edges and out-edges of a vertex saves a transfer each way."""
    roles: Array = sending.astype(np.uint32) + receiving
    held = np.flatnonzero(roles)
    lots = routes.priority(held, rank).astype(np.uint32) >> 17
    roles[held] = (roles[held] << 14 | lots) << 16 | rank
    return roles


def _column(edges: Dataset, name: str) -> Iterator[Array]:
    return (batch.columns[name] for batch in edges.batches)


def _touched(edges: Dataset, end: str, count: int) -> Array:
    touched = np.zeros(count, bool)
    for numbers in _column(edges, end):
        touched[numbers] = True
    return touched
