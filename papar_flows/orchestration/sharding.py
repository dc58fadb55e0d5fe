"""``papar_flows.shard``, and what ``papar shard`` shares with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from types import GeneratorType
from typing import Any, TypedDict, TypeVar, Unpack, overload

from papar_flows.api import ConfigError, suggest
from papar_flows.base.templated import typed
from papar_flows.orchestration.entry import execute
from papar_flows.orchestration.request import RunRequest
from papar_flows.outputs.manifest import Json
from papar_flows.planning.planner import formats_without_a_name
from papar_flows.planning.registry import Registry
from papar_flows.planning.sharding import Keys, Sharding
from papar_flows.report.terminal import Terminal
from papar_flows.runner.options import Options
from papar_flows.storage.spooling import STANDARD_INPUT

Table = TypeVar("Table")
Place = str | os.PathLike[str]

_TABLE = "<table>"
_IN_MEMORY_OPTIONS = ("memory", "work_dir", "direct", "quiet")


class Choices(TypedDict, total=False):
    """Those of ``papar shard``, and the options of a run."""

    num_partitions: int | None
    size: int | str | None
    rows: int | None
    by: Keys
    sort: Keys
    weight: str | None
    hive: Keys
    ranks: int | None
    memory: str | None
    direct: bool
    input_format: str | None
    output_format: str | None
    compress: str | None
    engine: str | None
    launcher: str | None
    plugins: Place | Sequence[Place]
    work_dir: str | None
    keep_work: bool
    resume: bool
    force: bool
    alert_imbalance: float
    time_limit: str | None
    skip_unchanged: bool
    quiet: bool


@overload
def shard(table: Table, output: None = None, **choices: Unpack[Choices]) -> list[Table]: ...
@overload
def shard(table: object, output: Place, **choices: Unpack[Choices]) -> Json: ...
def shard(table: Any, output: Place | None = None, **choices: Unpack[Choices]) -> list[Any] | Json:
    """Shard a DataFrame of pandas or Polars, or a table of Arrow's, as ``papar shard`` does.

    ``shard(frame, num_partitions=8, by="user_id")`` returns the shards in the table's own type.
    With an ``output`` it writes them there, as Parquet by default, and returns the manifest; the
    ``table`` may then also be one or more paths. It starts no server, unless ``direct`` is false.
    Raises ``PaparError``, or its subclasses ``ConfigError`` and ``InputError``.
    """
    keywords: dict[str, Any] = dict(choices)
    for name in sorted(keywords.keys() - Choices.__annotations__.keys()):
        raise ConfigError(f'shard has no keyword "{name}"{suggest(name, Choices.__annotations__)}')
    sharding = take_sharding(keywords)
    if not isinstance(output, str | os.PathLike | None):
        raise ConfigError(f"the output is {output!r}, but must be a path; choices are keywords")
    paths = [*table] if isinstance(table, list | tuple | GeneratorType | map) else [table]
    is_on_disk = all(isinstance(path, str | os.PathLike) for path in paths)
    if output is None:
        for name in sorted(keywords.keys() - {*_IN_MEMORY_OPTIONS}):
            raise ConfigError(f'"{name}" is for shards that are written; give an output')
        if is_on_disk:
            raise ConfigError("the shards of a file are written; give an output")
    options, rest = Options.split({"direct": True, **keywords})
    if is_on_disk:
        request = request_for(sharding, list(map(os.fspath, paths)), output, options)
    else:
        from papar_flows.orchestration.frames import frame_of

        frame, request = frame_of(table), request_for(sharding, [_TABLE], output, options)
        if output is None:
            from papar_flows.orchestration.frame_shards import shards_of

            return shards_of(frame, sharding, request)
        frame.require_sortable_in_files(sharding.sorted_by)
        request = replace(request, producers={_TABLE: frame.save})
    with Terminal() as terminal:
        is_quiet = typed("quiet", rest.get("quiet", True), bool)
        return execute(request, None if is_quiet else terminal)[1].content


def take_sharding(keywords: dict[str, Any]) -> Sharding:
    """Remove its choices from among the options."""
    return Sharding.of(**{name: keywords.pop(name, None) for name in Sharding.__annotations__})


def request_for(
    sharding: Sharding, inputs: Sequence[str], output: Place | None, options: Options
) -> RunRequest:
    """A run of the workflow that the choices compile to."""
    if output == STANDARD_INPUT:
        raise ConfigError("shards are files in a folder, so they cannot go to standard output")
    workflow = sharding.workflow(formats_without_a_name(inputs))
    arguments = {"input_path": tuple(inputs), "output_path": output}
    return RunRequest(
        workflow,
        Registry(options.plugins, bundled=("operator", "policy")),
        arguments,
        options,
        is_sharding=True,
    )
