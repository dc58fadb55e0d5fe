"""Fetches records' bytes by reading the input in file order only.

A gather from the mapped input jumps about, which is ruinous when the input is larger than memory
or lies on a network. Here the references are sorted by offset, each rank reads its stretch of the
input front to back, and the bytes travel to their writers through the shuffle and its spill files.
"""

import os
from collections.abc import Iterator

import numpy as np

from papar_flows.api import (
    POSITION,
    SIZE,
    SIZE_2,
    START,
    START_2,
    Array,
    ConfigError,
    Dataset,
    Payload,
    Records,
    SortKey,
)
from papar_flows.base import host
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.io.reading import Input
from papar_flows.engine.memory import batching
from papar_flows.storage.mapping import on_network

BYTES = ("#bytes", "#bytes 2")


def is_needed(engine: MpiEngine, input: Input) -> bool:
    """Collective. Whether to stream, rather than gather."""
    choice = os.environ.get("PAPAR_PAYLOAD", "auto")
    if choice not in ("auto", "map", "stream"):
        raise ConfigError(f'PAPAR_PAYLOAD is "{choice}"; choose from auto, map, stream')
    if choice == "auto":
        folders = {file.path.parent for file in input.files.values()}
        crowded = len(input.space) > host.available_memory() * 2 // 3
        choice = "stream" if crowded or any(map(on_network, folders)) else "map"
    return "stream" in engine.allgather(choice)


def with_bytes(engine: MpiEngine, input: Input, data: Dataset, second: bool) -> Iterator[Records]:
    """Collective, drains. The records in order, with their bytes in the columns ``BYTES``.

    A record larger than a batch comes alone and without them: reading it in place is sequential.
    """
    target = engine.round_bytes(len(input.space))
    windows = engine.dataset(_windows(batching.rebatch(data.drain(), target), target))
    fetched = []
    for start, size in ((START, SIZE), (START_2, SIZE_2))[: 1 + second]:
        pieces = [
            Records.of({START: b.columns[start], SIZE: b.columns[size]}) for b in windows.batches
        ]
        in_file_order = engine.sort(engine.number(Dataset(pieces)), [SortKey(START)])
        fetched.append(engine.restore_order(_fetch(engine, input, in_file_order, target), windows))

    def joined(batch: Records, *pieces: Records) -> Records:
        for name, rows in zip(BYTES, pieces, strict=False):
            batch = batch if _sizes(batch)[0] > target else batch.add(name, rows.columns[BYTES[0]])
        return batch

    return map(joined, windows.drain(), *fetched)


def _sizes(batch: Records) -> Array:
    sizes: Array = batch[SIZE] + (batch[SIZE_2] if SIZE_2 in batch else 0)
    return sizes


def _windows(batches: Iterator[Records], target: int) -> Iterator[Records]:
    for batch in batches:
        for start, stop in batching.stretches(_sizes(batch), target):
            yield batch.slice(start, stop)


def _fetch(engine: MpiEngine, input: Input, data: Dataset, target: int) -> Iterator[Records]:
    total, done = len(data), 0
    for batch in _windows(data.drain(), target):
        sizes = np.where(batch[SIZE] > target, 0, batch[SIZE])
        with engine.meter.phase("reading"):
            text = Payload(input.space, batch[START], sizes).text()
        yield batch.select([POSITION]).add(BYTES[0], text)
        done += len(batch)
        engine.meter.advance("fetching", done, total)
