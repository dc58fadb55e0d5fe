"""Finds by trial where partitions of a compressed format must end to come near a size.

All folders' records lie on one line, at the sum of the weights before them. From the last end that is
settled, each trial writes some partitions ahead. Those that come out right are settled; the first that does
not narrows the interval in which its end must lie.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from papar_flows.api import Array, Dataset, Engine, Records
from papar_flows.api.scales import Scales
from papar_operators.sharding import runs
from papar_operators.sharding.folders import require_few

AIM, LEAST_FULL = 0.96, 0.9
_FIRST_AHEAD, _LEAST_AHEAD, _GROWTH = 4, 2, 4
_PLACE = "#place"


class _Probe(NamedTuple):
    end: int
    records: int
    size: int


@dataclass
class _Folder:
    start: int
    """Of what is not settled."""
    stop: int
    length: float
    """What a partition's is thought to be."""
    ends: list[int] = field(default_factory=list)
    ahead: int = _FIRST_AHEAD
    short: _Probe | None = None
    long: _Probe | None = None
    misses: int = 0

    def proposed(self) -> list[int]:
        step = max(1, int(self.length))
        return [
            min(at + step, self.stop) for at in range(self.start, self.stop, step)[: self.ahead]
        ]

    def settle(self, probe: _Probe) -> None:
        self.ends += [probe.end] if probe.records else []
        self.start, self.short, self.long, self.misses = probe.end, None, None, 0


class Probing:
    """Every rank has all ends, and decides the same."""

    def __init__(self, engine: Engine, scales: Scales, limit: int, tare: int) -> None:
        self._engine, self._scales, self._limit, self._tare = engine, scales, limit, tare
        self._room = AIM * (limit - tare)
        self._batches: Sequence[Records] = ()

    def cut(self, data: Dataset, count: int) -> tuple[list[Array], Array]:
        """Collective. For each batch its records' partitions, and the folder of each partition."""
        places, bounds = runs.places(self._engine, data, count)
        self._batches = [b.add(_PLACE, each) for b, each in zip(data.batches, places, strict=True)]
        folders = [_Folder(start, stop, self._room) for start, stop in pairwise(bounds.tolist())]
        while unsettled := [folder for folder in folders if folder.start < folder.stop]:
            proposals = [folder.proposed() for folder in unsettled]
            spans = [
                span
                for f, ends in zip(unsettled, proposals, strict=True)
                for span in pairwise([f.start, *ends])
            ]
            probes = iter(self._probe(np.array(spans)))
            for folder, ends in zip(unsettled, proposals, strict=True):
                self._learn(folder, [next(probes) for _ in ends])
            made = sum(len(folder.ends) for folder in folders)
            require_few(made, f"the size would make {made:,} partitions or more")
        all_ends = np.array([end for folder in folders for end in folder.ends])
        chosen = [np.searchsorted(all_ends, each, "right").astype(np.int32) for each in places]
        return chosen, np.arange(count).repeat([len(folder.ends) for folder in folders])

    def _probe(self, spans: Array) -> Iterator[_Probe]:
        counts = np.zeros(len(spans), np.int64)

        def placed() -> Iterator[tuple[Records, Array]]:
            for batch in self._batches:
                places = batch.columns[_PLACE]
                if places.max() < spans[0, 0] or places.min() >= spans[-1, 1]:
                    continue
                edges = np.asarray(np.searchsorted(spans.ravel(), places, "right"))
                if len(rows := np.flatnonzero(edges & 1)):
                    counts[:] += np.bincount(chosen := edges[rows] >> 1, minlength=len(spans))
                    yield batch if len(rows) == len(batch) else batch.take(rows), chosen

        sizes = self._scales.weigh(self._engine.distribute([placed()], len(spans)))
        self._engine.allreduce(counts, np.add)
        return map(_Probe, spans[:, 1].tolist(), counts.tolist(), sizes.tolist())

    def _learn(self, folder: _Folder, probes: Sequence[_Probe]) -> None:
        for probe in probes:
            start, is_enough = folder.start, probe.size >= LEAST_FULL * self._limit
            if probe.size > self._limit or not (is_enough or probe.end == folder.stop):
                folder.ahead = _LEAST_AHEAD
                self._narrow(folder, probe)
                return
            folder.settle(probe)
            folder.length = self._extrapolated(probe.end - start, probe.size)
        folder.ahead *= _GROWTH

    def _narrow(self, folder: _Folder, probe: _Probe) -> None:
        folder.misses += 1
        if probe.size > self._limit:
            folder.long = probe
        else:
            folder.short = probe
        short, long = folder.short or _Probe(folder.start, 0, self._tare), folder.long
        if long is None:
            folder.length = self._extrapolated(short.end - folder.start, short.size)
        elif long.records - short.records > 1:
            share = (self._tare + self._room - short.size) / (long.size - short.size)
            share = share if folder.misses % 3 else 0.5  # a size need not grow evenly
            folder.length = (
                short.end
                - folder.start
                + min(max(1, share * (long.end - short.end)), long.end - short.end - 1)
            )
        elif short.records:
            self._engine.warn(
                f"some partitions have less than {LEAST_FULL:.0%} of the size, as one more record would not fit"
            )
            folder.settle(short)
        else:
            self._refuse(folder.start, long)

    def _extrapolated(self, length: int, size: int) -> float:
        return length * min(self._room / max(size - self._tare, 1), 64)

    def _refuse(self, start: int, lone: _Probe) -> None:
        for batch in self._batches:
            places = batch.columns[_PLACE]
            for at in np.flatnonzero((places >= start) & (places < lone.end)).tolist():
                raise too_large(self._engine, batch, at, lone.size, self._limit)
        self._engine.barrier()  # where the rank that has it says so


def too_large(engine: Engine, batch: Records, at: int, size: int, limit: int) -> Exception:
    """The error for a record that fits no partition."""
    cause = f"one record alone makes a partition of {size:,} bytes, but the limit is {limit:,}"
    return engine.error(batch, at, cause)
