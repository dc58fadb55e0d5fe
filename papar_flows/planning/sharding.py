"""Compiles the choices of ``papar shard`` to an ordinary workflow."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from papar_flows.base.errors import ConfigError
from papar_flows.base.frozen import frozen
from papar_flows.base.sizes import parse_size
from papar_flows.config.values import TYPES
from papar_flows.config.workflow import Argument, Call, JobDefinition, Param, Workflow

Keys = str | Sequence[str] | None
"""Names of fields: one, a list, or a text with commas between them."""

NAME = "shard"
_DIRECTED = re.compile(r"(?is)(.+?)(?::(asc|desc))?")


@frozen
class Sharding:
    """Choices that have a meaning together."""

    num_partitions: int | None
    size: int | None
    rows: int | None
    by: tuple[str, ...]
    sort: tuple[str, ...]
    weight: str | None
    hive: tuple[str, ...]

    @classmethod
    def of(
        cls,
        num_partitions: int | None = None,
        size: int | str | None = None,
        rows: int | None = None,
        by: Keys = None,
        sort: Keys = None,
        weight: str | None = None,
        hive: Keys = None,
    ) -> Self:
        """From the options' values."""
        keys = _names("--by", by), _names("--sort", sort)
        limit = None if size is None else parse_size("--size", str(size))
        field = None if weight is None else str(weight)
        chosen = cls(num_partitions, limit, rows, *keys, field, _names("--hive", hive))
        chosen._check()
        return chosen

    @property
    def fields(self) -> tuple[str, ...]:
        """Those that it names."""
        return (*self.by, *self.sorted_by, *self.hive, *filter(None, [self.weight]))

    @property
    def sorted_by(self) -> list[str]:
        """Without their directions."""
        return [name for name, _ in self._directed]

    def workflow(self, formats: Sequence[str] = ()) -> Workflow:
        """The place of each parameter is the option that it comes from."""
        jobs, source = [], "$input_path"
        if self.sort:
            names, ascending = zip(*self._directed, strict=True)
            directions = () if all(ascending) else tuple(str(up).lower() for up in ascending)
            order = _params("--sort", key=names, ascending=directions)
            jobs.append(_job("sort", "Sort", "--sort", source, source := "sorted", order))
        params = [
            *_params("--num-partitions", numPartitions=self.num_partitions),
            *_params("--size", maxBytes=self.size),
            *_params("--rows", maxRecords=self.rows),
            *_params("--hive", hive=self.hive),
            *_params("--by", key=self.by),
            *_params("--weight", weight=self.weight),
        ]
        place = " and ".join(param.place for param in params if param.name in ("hive", "key"))
        if self.hive or not self.num_partitions:
            jobs.append(_job(NAME, "Shard", place or NAME, source, "$output_path", params))
        else:
            params[1:1] = _params(NAME, policy=self._policy)
            jobs.append(_job(NAME, "Distribute", place or NAME, source, "$output_path", params))
        arguments = (
            Argument("input_path", TYPES["path"], None, tuple(formats), "The table.", "INPUT"),
            Argument("output_path", TYPES["path"], None, (), "The folder to publish.", "OUTPUT"),
        )
        return Workflow(NAME, "Shards a table.", arguments, tuple(jobs), Path(NAME))

    @property
    def _policy(self) -> str:
        if self.by:
            return "keys"
        return ("ranges" if self.sort else "balanced") if self.weight else "block"

    @property
    def _directed(self) -> list[tuple[str, bool]]:
        matches = filter(None, map(_DIRECTED.fullmatch, self.sort))
        return [(match[1], (match[2] or "asc").lower() == "asc") for match in matches]

    def _check(self) -> None:
        amounts = {
            "--num-partitions": self.num_partitions,
            "--size": self.size,
            "--rows": self.rows,
        }
        given = [flag for flag, value in amounts.items() if value is not None]
        if len(given) > 1:
            raise ConfigError(f"{given[0]} and {given[1]} each say how many shards; give one")
        if not (given or self.hive):
            raise ConfigError(
                "say how many shards: give --num-partitions, --size, --rows or --hive"
            )
        for flag in given:
            if not re.fullmatch("[0-9]+", text := str(amounts[flag])) or not int(text):
                raise ConfigError(f"{flag} is {text}, but must be a whole number from 1 up")
        if self.weight == "":
            raise ConfigError("--weight has an empty name")
        if self.weight is not None and not self.num_partitions:
            raise ConfigError("--weight evens out a given number of shards; give --num-partitions")
        if self.by and self.hive and not self.num_partitions:
            raise ConfigError(
                "--by beside --hive gives a key the same share of every folder, "
                "so it needs --num-partitions"
            )


def _names(flag: str, keys: Keys) -> tuple[str, ...]:
    if keys is None:
        return ()
    is_one = isinstance(keys, str) or not isinstance(keys, Iterable)  # pandas may name a column 0
    listed = str(keys).split(",") if is_one else list(map(str, keys))
    if any("," in name for name in listed):
        raise ConfigError(f"{flag}: a field whose name has a comma cannot be a key; rename it")
    if not all(names := tuple(name.strip() for name in listed)):
        raise ConfigError(f"{flag} has an empty name")
    return names


def _params(place: str, **values: object) -> list[Param]:
    texts = {n: ", ".join(v) if isinstance(v, tuple) else v for n, v in values.items()}
    return [Param(n, str(v).replace("$", "$$"), None, place) for n, v in texts.items() if v]


def _job(
    id: str, operator: str, place: str, source: str, target: str, params: Sequence[Param]
) -> JobDefinition:
    paths = Param("inputPath", source, None, place), Param("outputPath", target, None, place)
    return JobDefinition(id, Call(operator, (*paths, *params), place), ())
