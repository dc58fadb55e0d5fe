"""HDRF (Petroni et al., CIKM 2015): an edge goes where its ends are, the lower degree's first."""

from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, Engine, kernel
from papar_flows.api.simd import lowest_bit, prefetch

_PREFETCH_DISTANCE = 8
_LIGHTEST, _MIN_LOAD, _MAX_LOAD = range(3)


class Stream(NamedTuple):
    """The state of a streaming cut: a bit for each vertex and partition, and the loads."""

    degrees: Array
    bits: Array
    words: int
    loads: Array
    extremes: Array
    capacity: int

    @classmethod
    def of(cls, engine: Engine, degrees: Array, partitions: int, capacity: int) -> "Stream":
        """An empty state, in which no partition will get over ``capacity`` edges."""
        words = -(-partitions // 64)
        bits = engine.zeros(len(degrees) * words, np.int64)
        return cls(
            degrees, bits, words, np.zeros(partitions, np.int64), np.zeros(3, np.int64), capacity
        )

    def record(self, sources: Array, targets: Array, places: Array) -> None:
        """Add edges that another cut has placed, but none whose place is negative."""
        _record_all(self, sources, targets, places)

    def place(self, sources: Array, targets: Array) -> Array:
        """Each edge's partition."""
        places = np.empty(len(sources), np.int32)
        _place(self, sources, targets, places)
        return places


@kernel
def record_edge(stream: Stream, source: int, target: int, partition: int) -> None:
    """Note that a partition has one more."""
    for vertex in (source, target):
        stream.bits[vertex * stream.words + (partition >> 6)] |= 1 << (partition & 63)
    stream.loads[partition] += 1
    stream.extremes[_MAX_LOAD] = max(stream.extremes[_MAX_LOAD], stream.loads[partition])


@kernel
def _record_all(stream: Stream, sources: Array, targets: Array, places: Array) -> None:
    for i in range(len(sources)):
        if places[i] >= 0:
            record_edge(stream, sources[i], targets[i], places[i])


@kernel
def _place(stream: Stream, sources: Array, targets: Array, places: Array) -> None:
    degrees, bits, words, loads, extremes, capacity = stream
    for i in range(len(sources)):
        ahead = min(i + _PREFETCH_DISTANCE, len(sources) - 1)
        for vertex in (sources[ahead], targets[ahead]):
            prefetch(bits, vertex * words)
            prefetch(degrees, vertex)
        while loads[extremes[_LIGHTEST]] > extremes[_MIN_LOAD]:
            extremes[_LIGHTEST] = (extremes[_LIGHTEST] + 1) % len(loads)
            extremes[_MIN_LOAD] += extremes[_LIGHTEST] == 0
        source, target = sources[i], targets[i]
        share = degrees[source] / (degrees[source] + degrees[target])
        # Of the partitions without either end only the lightest can win.
        spread = 1 / (1 + extremes[_MAX_LOAD] - extremes[_MIN_LOAD])
        best, best_score = extremes[_LIGHTEST], -extremes[_MIN_LOAD] * spread
        for word in range(words):
            with_source, with_target = bits[source * words + word], bits[target * words + word]
            left = with_source | with_target
            while left:
                bit = lowest_bit(left)
                left &= left - 1
                load = loads[64 * word + bit]
                score = (with_source >> bit & 1) * (2 - share) + (with_target >> bit & 1) * (
                    1 + share
                )
                if (score - load * spread > best_score) & (load < capacity):
                    best, best_score = 64 * word + bit, score - load * spread
        places[i] = best
        record_edge(stream, source, target, best)
