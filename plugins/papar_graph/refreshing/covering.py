"""Places a vertex's new edges together: in as few partitions as have its neighbours already."""

import numpy as np

from papar_flows.api import Array, kernel
from papar_flows.api.simd import lowest_bit
from papar_graph.cuts.expansion import LOW_32
from papar_graph.cuts.hdrf import Stream, record_edge
from papar_graph.refreshing.index import NEW


def cover(stream: Stream, sources: Array, targets: Array) -> Array:
    """Each edge's partition, by greedy set cover; or ``NEW`` where any choice would cost a replica."""
    ends = np.stack([sources, targets]).astype(np.int64)
    ranks = np.bincount(ends.ravel(), minlength=1)[ends] << 32 | ends
    centres, others = ranks.max(axis=0), ranks.min(axis=0) & LOW_32
    order = np.argsort(centres, kind="stable")
    chosen, places = np.full(len(order), NEW, np.int32), np.empty(len(order), np.int32)
    gains = np.zeros(len(stream.loads), np.int64)
    _cover(stream, centres[order] & LOW_32, others[order], gains, chosen)
    places[order] = chosen
    return places


@kernel
def _has(stream: Stream, vertex: int, partition: int) -> int:
    word: int = stream.bits[vertex * stream.words + (partition >> 6)]
    return word >> (partition & 63) & 1


@kernel
def _cover(stream: Stream, centres: Array, others: Array, gains: Array, places: Array) -> None:
    first = 0
    while first < len(centres):
        stop = first + 1
        while stop < len(centres) and centres[stop] == centres[first]:
            stop += 1
        best = _best(stream, centres[first], others, places, first, stop, gains)
        while best >= 0:
            for i in range(first, stop):
                has_room = stream.loads[best] < stream.capacity
                if places[i] == NEW and has_room and _has(stream, others[i], best):
                    places[i] = best
                    record_edge(stream, centres[i], others[i], best)
            best = _best(stream, centres[first], others, places, first, stop, gains)
        first = stop


@kernel
def _best(
    stream: Stream, centre: int, others: Array, places: Array, first: int, stop: int, gains: Array
) -> int:
    """The partition with room that has most of the waiting neighbours; one with the centre first."""
    for i in range(first, stop):
        for word in range(stream.words if places[i] == NEW else 0):
            left = stream.bits[others[i] * stream.words + word]
            while left:
                gains[64 * word + lowest_bit(left)] += 1
                left &= left - 1
    best, best_score = -1, 1.0
    for partition in range(len(gains)):
        room = stream.capacity - stream.loads[partition]
        if gains[partition] and room > 0:
            score = min(gains[partition], room) - 1 + room / (1 + stream.capacity)
            score += (stop - first + 1) * _has(stream, centre, partition)
            if score > best_score:
                best, best_score = partition, score
        gains[partition] = 0
    return best
