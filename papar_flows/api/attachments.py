"""What the last job's operator adds to the output, beside its records. This promises nothing."""

from dataclasses import dataclass, field
from typing import Any

from papar_flows.api.engine import Engine


@dataclass
class Attachments:
    """Rank 0's count."""

    figures: dict[str, Any] = field(default_factory=dict)
    """For the manifest, as a measure's are."""
    partitions: dict[str, list[Any]] = field(default_factory=dict)
    """Figures with a value for each partition. A ``weight`` is what ``imbalance`` then measures."""
    files: dict[str, Any] = field(default_factory=dict)
    """Bytes or arrays, by name. They have the role ``index``."""


def attachments_of(engine: Engine) -> Attachments:
    """Those of the job that is running."""
    attached: Attachments = engine.job.state.setdefault(__name__, Attachments())
    return attached
