"""How many ranks a launch is worth."""

from collections.abc import Sequence

from papar_flows.api.plan import Job, Plan
from papar_flows.base import host

# Below this much input, one more rank costs more to start than it saves.
_BYTES_PER_RANK = 32 << 20
_TYPICAL_COMPRESSION = 3


def suggested_ranks(plan: Plan, jobs: Sequence[Job]) -> int:
    """By the jobs' hints or else the input's size, up to this host's cores."""
    size = sum(
        file.size * (_TYPICAL_COMPRESSION if file.compression else 1) for file in plan.files()
    )
    justified = -(-size // _BYTES_PER_RANK)
    return min(host.cores(), max(job.ranks_hint or justified for job in jobs))
