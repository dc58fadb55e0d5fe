"""Cuts the input's files into splits, and gives each rank its own."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

import numpy as np

from papar_flows.api import FileSplit, Format, InputFile
from papar_flows.api.plan import Source, SourceFile
from papar_flows.engine.memory import batching
from papar_flows.engine.worker import Worker

_SPLITS_PER_RANK = 16
# Records that travel whole are exchanged in larger batches, which would else have to be joined.
_WHOLE_RECORDS_BYTES = 16 << 20


def local_splits(
    worker: Worker,
    format: Format,
    opened: Mapping[SourceFile, InputFile],
    source: Source,
    readers: Sequence[int] | None,
) -> list[tuple[int, FileSplit]]:
    """Collective. This rank's splits, each with the number of its file in the source."""
    files = [opened[file] for file in source.files]
    share = sum(map(len, files)) // worker.ranks
    most = worker.batch_bytes
    if not format.copies_bytes:
        most = max(most, min(_WHOLE_RECORDS_BYTES, worker.memory // 64))
    size = max(1, min(most, share // _SPLITS_PER_RANK))
    main_files = [i for i, file in enumerate(source.files) if file.companions is not None]
    can_guess = type(format).guess_splits is not Format.guess_splits
    large = [i for i in main_files if can_guess and len(files[i]) > share]
    others = [i for i in main_files if i not in large]
    found = chain(
        [(i, _split_together(worker, format, files[i], size)) for i in large],
        ((i, format.splits(files[i], size)) for i in others[worker.rank :: worker.ranks]),
    )
    local = [(i, s.start, s.stop, s.bytes, s.extra) for i, splits in found for s in splits]
    splits = sorted(split for rank in worker.allgather(local) for split in rank)
    owners = batching.owners(np.array([split[3] for split in splits], np.int64), worker.ranks)
    if readers:
        owners = np.array([readers[source.files[split[0]].partition] for split in splits])
    assigned = (splits[i] for i in np.flatnonzero(owners == worker.rank))
    return [(split[0], FileSplit(*split[1:])) for split in assigned]


def _split_together(worker: Worker, format: Format, file: InputFile, size: int) -> list[FileSplit]:
    """Collective. Those of a file's splits that this rank has found; see ``Format.guess_splits``."""
    sure = iter(format.splits(file, size) if worker.rank == 0 else ())
    if (first := worker.allgather(next(sure, None))[0]) is None:
        return []
    head, rest = [first] if worker.rank == 0 else [], len(file) - first.stop
    start, stop = (first.stop + rest * r // worker.ranks for r in (worker.rank, worker.rank + 1))
    guessed = list(format.guess_splits(file, size, first, range(start, stop)))
    spans = worker.allgather((guessed[0].start, guessed[-1].stop) if guessed else None)
    chained = [(0, first.stop), *filter(None, spans), (len(file), 0)]
    if all(before[1] == after[0] for before, after in pairwise(chained)):
        return head + guessed
    return [*head, *sure]
