"""How a run is carried out. None of this changes which record goes where."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from papar_flows.api import ConfigError
from papar_flows.base.durations import parse_duration
from papar_flows.base.host import DEVICES
from papar_flows.base.names import OPTION_PREFIX, fold
from papar_flows.base.sizes import parse_size
from papar_flows.base.templated import typed
from papar_flows.storage import compression

MAX_RANKS = 65_536
PREFIX = OPTION_PREFIX

_TYPES: dict[str, type] = {
    "ranks": int,
    "alert_imbalance": float,
    **dict.fromkeys(("direct", "keep_work", "resume", "force", "skip_unchanged"), bool),
    "keep_attributes": bool,
    **dict.fromkeys(("memory", "work_dir", "input_format", "output_format"), str),
    **dict.fromkeys(("compress", "engine", "launcher", "device", "time_limit"), str),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of ``papar run``, which are also keyword arguments in Python."""

    ranks: int | None = None
    memory: str | None = None
    direct: bool = False
    input_format: str | None = None
    output_format: str | None = None
    compress: str | None = None
    engine: str | None = None
    launcher: str | None = None
    device: str = "auto"
    plugins: tuple[str, ...] = ()
    work_dir: str | None = None
    keep_work: bool = False
    resume: bool = False
    force: bool = False
    alert_imbalance: float = 1.05
    time_limit: str | None = None
    skip_unchanged: bool = False
    keep_attributes: bool = False

    def __post_init__(self) -> None:
        if self.ranks is not None and not 1 <= self.ranks <= MAX_RANKS:
            raise ConfigError(f"--ranks is {self.ranks}, but must be 1 to {MAX_RANKS:,}")
        if self.compress not in (None, *compression.WRITABLE):
            raise ConfigError(f'--compress is "{self.compress}"; choose from gzip, zstd')
        if self.device not in DEVICES:
            raise ConfigError(f'--device is "{self.device}"; choose from {", ".join(DEVICES)}')
        self.memory_bytes()
        if self.time_limit_seconds() == 0:
            raise ConfigError(f"--time-limit is {self.time_limit}, which leaves no time")

    @classmethod
    def split(
        cls, keywords: Mapping[str, Any], arguments: Iterable[str] = ()
    ) -> tuple["Options", dict[str, Any]]:
        """The options among some keywords, and the rest. The names in ``arguments`` are no options."""
        taken = set(map(fold, arguments))
        spellings = {p + f.name: f.name for f in fields(cls) for p in ("", PREFIX)}
        spellings = {key: name for key, name in spellings.items() if fold(key) not in taken}
        chosen = {n: keywords[k] for k, n in spellings.items() if keywords.get(k) is not None}
        chosen = {name: typed(name, value, _TYPES.get(name)) for name, value in chosen.items()}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        chosen["plugins"] = cls.plugin_paths(chosen.get("plugins"))
        chosen.setdefault(
            "direct", os.environ.get("PAPAR_DIRECT", "").lower() in ("1", "true", "yes")
        )
        return cls(**chosen), {k: v for k, v in keywords.items() if k not in spellings}

    @staticmethod
    def plugin_paths(plugins: Any) -> tuple[str, ...]:
        """The option ``plugins``, from one path or several or none."""
        paths = [plugins] if isinstance(plugins, str | os.PathLike) else plugins or ()
        return tuple(map(os.path.abspath, paths))

    def flow_parameters(self, arguments: Iterable[str]) -> dict[str, Any]:
        """The options that a flow has, named so that ``split`` tells them from ``arguments``."""
        names, values = tuple(arguments), asdict(self)
        return {self.keyword(name, names): values[name] for name in values if name != "direct"}

    @staticmethod
    def keyword(option: str, arguments: Iterable[str]) -> str:
        """How to spell an option beside a workflow's ``arguments``."""
        return PREFIX + option if fold(option) in map(fold, arguments) else option

    @classmethod
    def flag(cls, option: str, arguments: Iterable[str]) -> str:
        """The same on the command line."""
        return "--" + cls.keyword(option, arguments).replace("_", "-")

    @property
    def replaces(self) -> bool:
        """Whether an earlier output may be replaced."""
        return self.force or self.skip_unchanged

    def memory_bytes(self) -> int | None:
        """The budget of one host."""
        return None if self.memory is None else parse_size("--memory", self.memory)

    def time_limit_seconds(self) -> float | None:
        """How long one job may take."""
        return None if self.time_limit is None else parse_duration("--time-limit", self.time_limit)
