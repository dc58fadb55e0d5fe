"""What a user asks of a refresh, typed and checked."""

from typing import Any, Self

from papar_blast.refreshing import settings
from papar_blast.refreshing.settings import KEEP, MAX_IMBALANCE, MAX_LOSS, Settings
from papar_flows.api import ConfigError
from papar_flows.api.internal import frozen, typed

_REMEMBERED = (
    "num_partitions", "shard_size", "output_format", "dbtype", "parse_seqids", "taxid_map", "mirror",
)  # fmt: skip


@frozen
class Request:
    """No file has been looked at yet."""

    source: str
    store: str
    given: Settings
    """Those of the settings that a store remembers."""
    max_imbalance: float
    max_loss: float
    is_guarded: bool
    """Whether ``max_loss`` holds even if all is written anew."""
    keep: int
    force: bool
    rebuild: bool
    dry_run: bool

    @classmethod
    def of(cls, source: str, store: str, **asked: Any) -> Self:
        """From the keywords of ``refresh``, which may be text."""
        given = settings.requested(*(asked[name] for name in _REMEMBERED))
        imbalance = typed("max-imbalance", asked["max_imbalance"], float, MAX_IMBALANCE)
        force, rebuild, dry_run = (
            typed(flag, asked[flag], bool, False) for flag in ("force", "rebuild", "dry_run")
        )
        loss = typed("max-loss", asked["max_loss"], float)
        is_guarded, loss = loss is not None or not rebuild, MAX_LOSS if loss is None else loss
        if not 0 <= loss <= 1:
            raise ConfigError(f"--max-loss is {loss:g}, but must be a fraction from 0 to 1")
        if (keep := typed("keep", asked["keep"], int, KEEP)) < 1:
            raise ConfigError(f"--keep is {keep}, but the current generation must be kept")
        return cls(source, store, given, imbalance, loss, is_guarded, keep, force, rebuild, dry_run)
