"""The plan: everything the ranks need to know, as plain data that can be saved as JSON."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import field, fields, is_dataclass
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from papar_flows.api.components import (
    AddOn,
    Component,
    Fields,
    FormatOperator,
    Measure,
    Observer,
    Operator,
    Policy,
)
from papar_flows.api.formats import Format
from papar_flows.base.frozen import frozen
from papar_flows.outputs.manifest import MANIFEST
from papar_flows.storage.local import PLAN_FILE as PLAN_FILE


@frozen
class SourceFile:
    """An input file as it was when the plan was made."""

    name: str
    path: str
    size: int
    stamp: str
    """Changes when the file is written to or replaced."""
    compression: str | None
    companions: int | None = 0
    """How many of the files after it are its companions; None if it is one itself."""
    partition: int = 0
    """In an earlier output, the partition that it belongs to."""
    encoding: str | None = None
    """That of a text which must be recoded."""
    has_ranges: bool = True
    """See ``Status``."""
    folder_values: tuple[tuple[str, str | None], ...] = ()
    """The keys and values of Hive's folders around it."""
    is_spooled: bool = False
    """Whether ``path`` is the copy of a stream, which ``name`` only describes."""

    def constants(self, folder_fields: Mapping[str, str]) -> dict[str, tuple[str | None, str]]:
        """See ``InputFile`` and ``Plan``."""
        values = dict(self.folder_values)
        return {key: (values.get(key), kind) for key, kind in folder_fields.items()}


@frozen
class Source:
    """The files that one path argument stands for, and the columns to read from them."""

    name: str
    files: tuple[SourceFile, ...]
    columns: tuple[str, ...] = ()
    earlier_output: str | None = None
    """The folder, if the files are its partitions."""


@frozen
class Output:
    """A dataset that a job makes, with the columns that later jobs need."""

    name: str
    shape: FormatOperator | None = None
    columns: tuple[str, ...] = ()


@frozen
class Job:
    """One operator, run from datasets to datasets."""

    id: str
    operator: Operator
    inputs: tuple[str, ...]
    outputs: tuple[Output, ...]
    before: tuple[AddOn, ...] = ()
    after: tuple[AddOn, ...] = ()
    carries: tuple[str, ...] = ()
    """The columns that are still needed once the operator has chosen each record's place."""
    ranks_hint: int | None = None


@frozen
class Target:
    """How the last job's records are written."""

    format: Format
    fields: Fields
    columns: tuple[str, ...]
    verbatim: bool
    weight: str | None
    measures: tuple[Measure, ...] = ()
    key: str | None = None
    """The field whose distribution the manifest shows."""
    added: tuple[str, ...] = ()
    """Of verbatim records: the fields that are appended to their bytes."""
    arrow_types: Mapping[str, str] = field(default_factory=dict)
    """See ``Format.arrow_types``: for the fields that are new to the output's format."""
    folder_fields: Mapping[str, str] = field(default_factory=dict)
    """Those by which it has Hive's folders, with their Arrow types."""


@frozen
class Plan:
    """Jobs in an order in which they can run."""

    workflow: str
    arguments: Mapping[str, Any]
    format: Format
    sources: tuple[Source, ...]
    jobs: tuple[Job, ...]
    target: Target
    output: str
    formats: tuple[str, str] = ("", "")
    """The ids of the input's and the output's format."""
    plugins: tuple[str, ...] = ()
    """The name and version of each plugin that the plan uses."""
    import_paths: tuple[str, ...] = ()
    owners: Mapping[str, str] = field(default_factory=dict)
    """For each component's class, by its full name, the plugin that it came in."""
    observers: tuple[Observer, ...] = ()
    side_files: tuple[SourceFile, ...] = ()
    """Other files that arguments name. A job that was done before one changed is not reused."""
    reads_bytes: bool = False
    """Whether any component asks for the records' bytes, so that references must travel."""
    warnings: tuple[str, ...] = ()
    """Of the input, as it was listed."""
    side_folders: tuple[str, ...] = ()
    """Folders that components are given. Nothing shows whether their content has changed."""
    folder_fields: Mapping[str, str] = field(default_factory=dict)
    """Those that only the input's folders have, with their Arrow types."""
    manifest: str = MANIFEST
    """Its name."""
    allows_empty: bool = False
    """Whether an input without records is no error."""

    @property
    def output_name(self) -> str:
        """``output``, as short as it can be written from here."""
        path, here = Path(self.output), Path.cwd()
        return str(path.relative_to(here)) if path.is_relative_to(here) else self.output

    def files(self) -> Iterator[SourceFile]:
        """The files of all sources."""
        return (file for source in self.sources for file in source.files)

    def key_fields(self) -> set[str]:
        """The fields that records are grouped, placed or sorted by."""
        parts: list[Component] = [
            part for job in self.jobs for part in (job.operator, *job.before, *job.after)
        ]
        parts += [p for part in parts for p in part.parameters().values() if isinstance(p, Policy)]
        return {key for part in parts for key in part.keys} | {*self.target.folder_fields}

    def sort_fields(self) -> set[str]:
        """Those whose order the user relies on."""
        return {key for job in self.jobs if job.operator.sorts_by_key for key in job.operator.keys}

    def to_json(self) -> str:
        """The plan as text."""
        return json.dumps({"import_paths": self.import_paths, "plan": _plain(self)}, indent=1)


def load_plan(text: str) -> Plan:
    """Read a saved plan. This imports the modules that it names, so it must be one's own."""
    saved = json.loads(text)
    sys.path.extend(folder for folder in saved["import_paths"] if folder not in sys.path)
    plan: Plan = _typed(saved["plan"])
    return plan


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        kind = type(value)
        arguments = {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.init}
        return {"#class": f"{kind.__module__}:{kind.__qualname__}", **arguments}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value


def _typed(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_typed, value))
    if not isinstance(value, dict):
        return value
    items = {key: _typed(item) for key, item in value.items()}
    if "#class" not in items:
        return items
    module, _, name = items.pop("#class").partition(":")
    kind: Any = reduce(getattr, name.split("."), import_module(module))
    return kind(**items)
