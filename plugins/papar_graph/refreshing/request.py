"""What a user asks of a refresh, typed and checked, and what the store remembers of it."""

from typing import Any, Self

from papar_flows.api import ConfigError
from papar_flows.api.internal import (
    KEEP,
    MOST_PARTITIONS,
    Generation,
    frozen,
    require_limits,
    require_made_by,
    typed,
)

WORKFLOW = "graph_refresh"
BALANCE, MAX_LOSS = 1.05, 0.5
PLAIN = "off"
"""As ``compress``, it ends what the store remembers."""

_REMEMBERED = {
    "num_partitions": int,
    "balance": float,
    "input_format": str,
    "output_format": str,
    "compress": str,
}


@frozen
class Request:
    """No file has been looked at yet."""

    edges: tuple[str, ...]
    store: str
    given: dict[str, Any]
    """Those of the settings that a store remembers."""
    max_moved: float
    max_loss: float
    keep: int
    force: bool
    rebuild: bool
    dry_run: bool

    @classmethod
    def of(cls, edges: list[str], store: str, **asked: Any) -> Self:
        """From the keywords of ``refresh``, which may be text."""

        def value(name: str, kind: type, default: Any = None) -> Any:
            return typed(name.replace("_", "-"), asked[name], kind, default)

        if not edges:
            raise ConfigError("the list of the graph's files is empty")
        given = {n: v for n, kind in _REMEMBERED.items() if (v := value(n, kind)) is not None}
        force, rebuild, dry_run = (
            value(name, bool, False) for name in ("force", "rebuild", "dry_run")
        )
        moved, keep = value("max_moved", float, 0.0), value("keep", int, KEEP)
        loss = value("max_loss", float, 1.0 if rebuild else MAX_LOSS)
        require_limits(keep, max_moved=moved, max_loss=loss)
        if not 1 <= (count := given.get("num_partitions", 1)) <= MOST_PARTITIONS:
            raise ConfigError(
                f"--num-partitions is {count}, but must be from 1 to {MOST_PARTITIONS:,}"
            )
        if not 1 <= (balance := given.get("balance", BALANCE)) < float("inf"):
            raise ConfigError(f"--balance is {balance:g}, but must be a number from 1 up")
        return cls(
            tuple(edges), store, given, moved, 1.0 if force else loss, keep, force, rebuild, dry_run
        )

    def settings(self, current: Generation | None) -> dict[str, Any]:
        """What was given, and else what was before."""
        require_made_by(WORKFLOW, current, self.store)
        old = {
            k: v
            for k, v in (current.manifest.arguments if current else {}).items()
            if k in _REMEMBERED
        }
        settings = {"balance": BALANCE} | old | self.given
        if settings.get("compress") == PLAIN:
            del settings["compress"]
        if "num_partitions" not in settings:
            raise ConfigError("a new store needs --num-partitions")
        if old and old["num_partitions"] != settings["num_partitions"] and not self.rebuild:
            raise ConfigError(
                f"{self.store}: it has {old['num_partitions']} partitions; another number moves most "
                "edges, so it needs --rebuild"
            )
        return settings
