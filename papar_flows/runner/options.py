"""How a run is carried out. None of this changes which record goes where."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from papar_flows import compression
from papar_flows.api import ConfigError
from papar_flows.api.devices import DEVICES

MAX_RANKS = 65_536


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of ``papar run``, which are also keyword arguments in Python."""

    ranks: int | None = None
    memory: str | None = None
    direct: bool = False
    input_format: str | None = None
    output_format: str | None = None
    compress: str | None = None
    launcher: str | None = None
    device: str = "auto"
    plugins: tuple[str, ...] = ()
    work_dir: str | None = None
    keep_work: bool = False
    resume: bool = False
    force: bool = False
    alert_imbalance: float = 1.05

    def __post_init__(self) -> None:
        if self.ranks is not None and not 1 <= self.ranks <= MAX_RANKS:
            raise ConfigError(f"--ranks is {self.ranks}, but must be 1 to {MAX_RANKS:,}")
        if self.compress not in (None, *compression.WRITABLE):
            raise ConfigError(f'--compress is "{self.compress}"; choose from gzip, zstd')
        if self.device not in DEVICES:
            raise ConfigError(f'--device is "{self.device}"; choose from {", ".join(DEVICES)}')
        self.memory_bytes()

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple["Options", dict[str, Any]]:
        """The options among some keyword arguments, and the rest, which are the workflow's."""
        names = {field.name for field in fields(cls)}
        chosen = {k: v for k, v in given.items() if k in names and v is not None}
        for name in ("memory", "work_dir", "input_format", "output_format"):
            if name in chosen:
                chosen[name] = str(chosen[name])
        plugins = chosen.get("plugins", ())
        plugins = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
        chosen["plugins"] = tuple(map(os.path.abspath, plugins))
        chosen.setdefault(
            "direct", os.environ.get("PAPAR_DIRECT", "").lower() in ("1", "true", "yes")
        )
        return cls(**chosen), {k: v for k, v in given.items() if k not in names}

    def memory_bytes(self) -> int | None:
        """The budget of one host."""
        if self.memory is None:
            return None
        found = re.fullmatch(r"\s*([0-9]+\.?[0-9]*)\s*(?:([KMGT])I?)?B?\s*", self.memory.upper())
        size = int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else 0
        if size < 1024:
            raise ConfigError(f'--memory is "{self.memory}"; give a size such as 512M or 16G')
        return size
