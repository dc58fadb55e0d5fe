"""What a user asks of a refresh, typed and checked."""

from collections.abc import Sequence
from typing import Any, Self

from papar_blast.refreshing import settings
from papar_blast.refreshing.settings import MAX_IMBALANCE, MAX_LOSS, Settings
from papar_flows.api import ConfigError
from papar_flows.api.internal import KEEP, frozen, require_limits, typed

_REMEMBERED = (
    "num_partitions", "shard_size", "output_format", "dbtype", "parse_seqids", "taxid_map", "mirror",
)  # fmt: skip


@frozen
class Request:
    """No file has been looked at yet."""

    sources: tuple[str, ...]
    """If there are several, all are FASTA."""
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

    @property
    def source(self) -> str:
        """The first, and usually the only one."""
        return self.sources[0]

    @classmethod
    def of(cls, source: str | Sequence[str], store: str, **asked: Any) -> Self:
        """From the keywords of ``refresh``, which may be text."""
        if not (sources := (source,) if isinstance(source, str) else tuple(source)):
            raise ConfigError("the list of sources is empty")
        given = settings.requested(*(asked[name] for name in _REMEMBERED))
        imbalance = typed("max-imbalance", asked["max_imbalance"], float, MAX_IMBALANCE)
        force, rebuild, dry_run = (
            typed(flag, asked[flag], bool, False) for flag in ("force", "rebuild", "dry_run")
        )
        loss = typed("max-loss", asked["max_loss"], float)
        is_guarded, loss = loss is not None or not rebuild, MAX_LOSS if loss is None else loss
        require_limits(keep := typed("keep", asked["keep"], int, KEEP), max_loss=loss)
        return cls(
            sources, store, given, imbalance, loss, is_guarded, keep, force, rebuild, dry_run
        )
