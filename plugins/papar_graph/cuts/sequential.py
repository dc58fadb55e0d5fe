"""The cuts in which each choice depends on the last. Rank 0 makes them, from vertex numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from papar_flows.api import POSITION, Array, Dataset, Engine, Placed, Policy, Records, columns
from papar_graph.cuts import expansion, refinement
from papar_graph.cuts.hdrf import Stream
from papar_graph.cuts.prng import fill_random
from papar_graph.numbering import ENDS, Vertices, allreduce_counts, looked_up, tally
from papar_operators.policies.restoring import restore_placement

# Edges are streamed in this many random samples, one after another: in the order of a sorted file,
# a partition would fill up before the next began.
_PASSES = 256
# Of half the budget: the ends, both links, the partition, and the lists of replicas.
_BYTES_PER_EDGE = 44
_SOURCE, _TARGET, _PLACE = "#source", "#target", "#place"


class Sequential(Policy):
    """Some edges are placed in memory, and the others are streamed afterwards."""

    balance: float = 1.05
    seed: int = 0

    def reads(self) -> tuple[str, ...]:
        return ENDS

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        vertices = Vertices.of(engine, inputs)
        degrees = vertices.degrees(engine, inputs)
        high = degrees > self._stream_above(engine, inputs, vertices, degrees)
        # Positions run rank after rank for ``restore_order``; the order of the edges is input after input.
        spans = [engine.prefix_sum(len(data)) for data in inputs]
        position, total = sum(first for first, _ in spans), sum(count for _, count in spans)

        def rows(data: Dataset, index: int) -> Placed:
            nonlocal position
            for batch in data.batches:
                sources, targets = vertices.ends(batch)
                passes = np.empty(len(batch), np.int32)
                fill_random((self.seed << 32) + index, _PASSES, passes)
                passes = (passes + 1) * (looked_up(high, sources) & looked_up(high, targets))
                places = np.arange(position, position + len(batch), dtype=np.min_scalar_type(total))
                yield Records.of({_SOURCE: sources, _TARGET: targets, POSITION: places}), passes
                index, position = index + len(batch), position + len(batch)

        firsts = (first + sum(n for _, n in spans[:i]) for i, (first, _) in enumerate(spans))
        buckets = (_PASSES + 1) * engine.ranks  # the first of them are rank 0's
        edges = engine.distribute(map(rows, inputs, firsts), buckets, final=False)
        sizes = [len(batch) for data in inputs for batch in data.batches]
        choices = self._decide(engine, edges, degrees, partitions) if len(edges) else iter(())
        return restore_placement(engine, inputs, sizes, choices, _PLACE)

    def _stream_above(
        self, engine: Engine, inputs: Sequence[Dataset], vertices: Vertices, degrees: Array
    ) -> int:
        """Collective. Edges whose ends both have a higher degree are streamed."""
        raise NotImplementedError

    def _in_memory(
        self, engine: Engine, edges: list[tuple[Array, Array]], vertices: int, partitions: int
    ) -> Array:
        """The partitions of the other edges."""
        raise NotImplementedError

    def _decide(
        self, engine: Engine, edges: Dataset, degrees: Array, partitions: int
    ) -> Iterator[Records]:
        assert edges.partitions is not None
        total, done, stream = len(edges), 0, None
        in_memory = [piece for number, piece in edges.by_partition() if not number]
        if edges.partitions[0] < total:
            stream = Stream.of(
                engine, degrees, partitions, capacity_of(self.balance, total, partitions)
            )
        if in_memory:
            places = self._in_memory(engine, [*map(_ends, in_memory)], len(degrees), partitions)
        for number, piece in edges.by_partition():
            if number and stream:
                engine.advance("streaming", done, total)
                chosen = stream.place(*_ends(piece))
            else:
                chosen = places[done : done + len(piece)]
                if stream:
                    stream.record(*_ends(piece), chosen)
            done += len(piece)
            yield piece.select([POSITION]).add(_PLACE, chosen)
        edges.batches.clear()


class Hdrf(Sequential):
    """Every edge is streamed."""

    def _stream_above(
        self, engine: Engine, inputs: Sequence[Dataset], vertices: Vertices, degrees: Array
    ) -> int:
        return 0


class NeighbourExpansion(Sequential):
    """As HEP (Mayer and Jacobsen, SIGMOD 2021): what does not fit is streamed afterwards."""

    effort: float = 1.0
    stream_above: int = -1

    def _stream_above(
        self, engine: Engine, inputs: Sequence[Dataset], vertices: Vertices, degrees: Array
    ) -> int:
        room = min(engine.host_memory // 2 // _BYTES_PER_EDGE, expansion.MAX_EDGES)
        limit, greatest = self.stream_above, int(degrees.max(initial=0))
        if limit < 0 and degrees.sum() // 2 > room:
            # In powers of two, so that a little more or less memory seldom changes the result.
            bits, counts = np.frexp(degrees)[1].astype(np.uint8), np.zeros(65, np.int64)
            for data in inputs:
                for ends in map(vertices.ends, data.batches):
                    tally(np.minimum(*(looked_up(bits, end) for end in ends)), counts)
            fitting = np.count_nonzero(
                columns.offsets_of(allreduce_counts(engine, counts))[1:] <= room
            )
            limit = (1 << int(fitting) - 1) - 1
            engine.warn(
                f"the graph is too large for --memory, so edges between degrees above {limit} "
                "were streamed, which makes more replicas"
            )
        limit = greatest if limit < 0 else limit
        engine.record(stream_above=limit)
        return limit

    def _in_memory(
        self, engine: Engine, edges: list[tuple[Array, Array]], vertices: int, partitions: int
    ) -> Array:
        count = sum(len(sources) for sources, _ in edges)
        graph = expansion.Adjacency.of(edges, vertices)
        places = expansion.expand(engine, graph, count, partitions, self.seed)
        capacity = capacity_of(self.balance, count, partitions)
        if partitions > 1 and self.effort:
            bounds = refinement.bounds_of(count, partitions, capacity)
            refinement.refine(
                engine,
                graph,
                places,
                np.zeros(partitions, np.int64),
                bounds,
                self.seed,
                self.effort,
            )
        return places


def capacity_of(balance: float, total: int, partitions: int) -> int:
    """The most that a partition may have of ``total``."""
    return max(-(-total // partitions), int(min(total, balance * total / partitions)))


def _ends(piece: Records) -> tuple[Array, Array]:
    return piece.columns[_SOURCE], piece.columns[_TARGET]
