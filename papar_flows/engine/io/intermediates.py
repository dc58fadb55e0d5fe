"""The files by which one job hands a dataset to the next, which may have other ranks.

Each rank writes its columns' raw bytes to one file. An index, written last, lists all batches.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from papar_flows.api import Array, Dataset, PaparError, Records
from papar_flows.engine import serialization
from papar_flows.engine.memory import batching
from papar_flows.engine.worker import Worker
from papar_flows.storage import disk
from papar_flows.storage.mapping import map_file


def save(worker: Worker, data: Dataset, work: Path, name: str) -> str:
    """Collective. Write the dataset ``name``; return the name of its index file."""
    path = _index(work, name).with_suffix(f".rank-{worker.rank}")
    batches, at = [], 0
    with worker.meter.phase("writing"), disk.writing(work), path.open("wb") as file:
        for batch in data.batches:
            layout, buffers = serialization.encode(batch)
            extents = []
            for buffer in buffers:
                extents.append((at, len(buffer), xxhash.xxh3_64_intdigest(buffer.data)))
                at = disk.aligned(disk.write_at(file.fileno(), buffer, at))
            batches.append({"file": path.name, "layout": layout, "extents": extents})
    everything = [batch for rank in worker.allgather(batches) for batch in rank]
    if worker.rank == 0:
        index = json.dumps({"name": name, "grouped_by": data.grouped_by, "batches": everything})
        with disk.writing(work):
            _index(work, name).write_text(f"{xxhash.xxh3_64_hexdigest(index.encode())}\n{index}")
    return _index(work, name).name


def load(worker: Worker, work: Path, name: str) -> Dataset:
    """This rank's slice of a saved dataset, mapped, and checked against its checksums."""
    path = _index(work, name)
    try:
        checksum, _, text = path.read_bytes().partition(b"\n")
        if checksum != xxhash.xxh3_64_hexdigest(text).encode():
            raise _DamageError(0, "", path)
        index = json.loads(text)
        sizes = np.array([batch["layout"]["count"] for batch in index["batches"]], np.int64)
        local = np.flatnonzero(batching.owners(sizes, worker.ranks) == worker.rank)
        with worker.meter.phase("reading"):
            batches = list(_mapped(work, [index["batches"][i] for i in local]))
    except (FileNotFoundError, _DamageError) as error:
        path.unlink(missing_ok=True)  # so that resuming makes the dataset again
        raise PaparError(
            f"{error.filename}: this intermediate file is damaged or gone; run again"
        ) from None
    return Dataset(batches, tuple(index["grouped_by"]))


def _mapped(work: Path, batches: list[dict[str, Any]]) -> Iterator[Records]:
    mapped = cache(map_file)
    for batch in batches:
        path = work / batch["file"]
        buffers: list[Array] = []
        for at, size, checksum in batch["extents"]:
            buffers.append(mapped(path)[at : at + size])
            if xxhash.xxh3_64_intdigest(buffers[-1].data) != checksum:
                raise _DamageError(0, "", path)
        yield serialization.decode(batch["layout"], iter(buffers))


class _DamageError(OSError):
    pass


def _index(work: Path, name: str) -> Path:
    return work / f"data-{xxhash.xxh3_64_hexdigest(name.encode())}.index"
