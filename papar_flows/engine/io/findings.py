"""Joins what the ranks' formats have noted while they read an input."""

from collections import Counter
from collections.abc import Sequence

from papar_flows.api import Format, InputFile
from papar_flows.api.readlog import LINE_KINDS
from papar_flows.base.frozen import frozen
from papar_flows.engine.worker import Worker


@frozen
class Findings:
    """Of one input."""

    lines: dict[str, int]
    """Empty if the format counts none."""
    warnings: list[str]
    """On rank 0."""


def collect(worker: Worker, format: Format, files: Sequence[InputFile]) -> Findings:
    """Collective. Empty the files' logs, and have the format check each file's totals."""
    local = [
        (i, file.log.totals(), dict(file.log.warnings))
        for i, file in enumerate(files)
        if file.log.counts or file.log.warnings
    ]
    totals: dict[int, Counter[str]] = {}
    first: dict[str, tuple[int, int, str]] = {}
    for i, counts, warnings in (entry for rank in worker.allgather(local) for entry in rank):
        files[i].log.clear()
        totals.setdefault(i, Counter()).update(counts)
        for topic, (at, cause) in warnings.items():
            first[topic] = min(first.get(topic, (i, at, cause)), (i, at, cause))
    for i in sorted(totals):
        format.check_totals(files[i], totals[i])
        for topic, (at, cause) in files[i].log.warnings.items():
            first.setdefault(topic, (i, at, cause))
        files[i].log.clear()
    lines = {kind: sum(counts[kind] for counts in totals.values()) for kind in LINE_KINDS}
    shown = sorted(first.values()) if worker.rank == 0 else []
    return Findings(
        lines if any(lines.values()) else {},
        [str(format.error(files[i], at, cause)) for i, at, cause in shown],
    )
