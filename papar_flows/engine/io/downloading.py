"""Copies plain files from a server into the work folder. Each rank fetches its own ranges."""

import os
import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from papar_flows.api import PaparError
from papar_flows.api.plan import SourceFile
from papar_flows.base.threaded import Pipeline
from papar_flows.engine.memory import batching
from papar_flows.engine.worker import Worker
from papar_flows.storage import disk
from papar_flows.storage.schemes import locate

# Multiples of any page, so that two hosts never write to the same one.
_LEAST_RANGE, _MOST_RANGE = 1 << 16, 16 << 20
_CONNECTIONS = 3


def download(worker: Worker, copies: Mapping[Path, SourceFile]) -> None:
    """Collective. A copy gets its name only when it is whole."""
    wanted = worker.allgather({path: file for path, file in copies.items() if not path.exists()})[0]
    if not wanted:
        return
    total = sum(file.size for file in wanted.values())
    if worker.rank == 0:
        _make_room(worker.scratch, wanted, total)
    worker.barrier()
    share = min(total // worker.ranks, worker.memory // 32, _MOST_RANGE)
    step = max(_LEAST_RANGE, share - share % _LEAST_RANGE)
    ranges = [
        (path, start, min(start + step, file.size))
        for path, file in wanted.items()
        for start in range(0, file.size, step)
    ]
    owners = batching.owners(np.array([stop - start for _, start, stop in ranges]), worker.ranks)
    local = [ranges[i] for i in np.flatnonzero(owners == worker.rank)]

    def fetch(extent: tuple[Path, int, int]) -> None:
        path, start, stop = extent
        content = locate(wanted[path].path).read_range(start, stop)
        with disk.writing(worker.scratch), _draft(path).open("r+b", buffering=0) as copy:
            disk.write_at(copy.fileno(), content, start)

    with closing(Pipeline(fetch, _CONNECTIONS)) as fetching:
        for done, extent in enumerate(local):
            worker.advance("downloading", done, len(local))
            fetching.feed(extent)
        list(fetching.drain())
    worker.barrier()
    for path in wanted if worker.rank == 0 else ():
        _draft(path).rename(path)


def _make_room(folder: Path, wanted: Mapping[Path, SourceFile], total: int) -> None:
    for path in wanted:
        _draft(path).unlink(missing_ok=True)
    if total > (free := shutil.disk_usage(folder).free):
        raise PaparError(
            f"{next(iter(wanted.values())).name}: the input's copy needs {total / 1e6:,.0f} MB, but "
            f"{folder} has {free / 1e6:,.0f} MB free; give a --work-dir with room"
        )
    for path, file in wanted.items():
        with disk.writing(folder):
            _draft(path).touch()
            os.truncate(_draft(path), file.size)


def _draft(path: Path) -> Path:
    return path.with_suffix(".part")
