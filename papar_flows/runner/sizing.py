"""How many ranks a launch is worth."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from papar_flows.base import host

if TYPE_CHECKING:
    from papar_flows.api.plan import Job, Plan

# Below this much input, one more rank costs more to start than it saves.
_BYTES_PER_RANK = 32 << 20
_TYPICAL_COMPRESSION = 3


def suggested_ranks(plan: "Plan", jobs: Sequence["Job"]) -> int:
    """By the jobs' hints or else the input's size, up to this host's cores."""
    justified = ranks_for((file.size, bool(file.compression)) for file in plan.files())
    return min(host.cores(), max(job.ranks_hint or justified for job in jobs))


def ranks_for(files: Iterable[tuple[int, bool]]) -> int:
    """By each file's size and whether it is compressed, up to this host's cores."""
    total = sum(size * (_TYPICAL_COMPRESSION if is_packed else 1) for size, is_packed in files)
    return min(host.cores(), -(-total // _BYTES_PER_RANK))
