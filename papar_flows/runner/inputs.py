"""Keeps a run from replacing or removing what it reads."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from papar_flows.api import ConfigError
from papar_flows.api.plan import Plan
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import Manifest
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate


def require_spared(plan: Plan, work_dir: str | None) -> None:
    """Raise if a file that the run reads lies in its output, or in a folder that it empties."""
    output = locate(plan.output)
    sources = {file.path: file.name for file in plan.files()}
    named = {os.path.realpath(t): t for t in _texts(_settings(plan)) if os.path.isfile(t)}
    for folder in output.scratch(work_dir):
        if name := _first_within(locate(folder).resolve(), sources | named):
            raise ConfigError(f"{name}: the run reads this, but empties {folder}; move it first")
    if name := _first_within(output, named if _is_in_place(plan) else sources | named):
        raise ConfigError(
            f"{name}: the run reads this, so it cannot replace {output}; name another output"
        )


def require_all_records(plan: Plan, written: Manifest) -> None:
    """Raise if an output is to replace the one that it was made from, but has other records."""
    earlier = manifest.find(locate(plan.output)) if _is_in_place(plan) else None
    if earlier and earlier.records != written.records:
        raise ConfigError(
            f"{plan.output}: the result has {written.records:,} of its {earlier.records:,} "
            "records, so it cannot replace it; name another output"
        )


def _is_in_place(plan: Plan) -> bool:
    """Whether an output is partitioned again into itself, with its records as they are."""
    scheme = plan.output.partition("/")[0]  # of a local output, none
    texts = _texts(plan.arguments)
    folders = (t for t in texts if (t.startswith(f"{scheme}//") if scheme else os.path.isdir(t)))
    paths = [str(locate(folder).resolve()) for folder in folders]
    return (
        paths.count(plan.output) > 1
        and (plan.target.verbatim or _keeps_values(plan))
        and all(os.path.dirname(file.path) == plan.output for file in plan.files())
    )


def _keeps_values(plan: Plan) -> bool:
    """Whether records that have no bytes to copy, such as Parquet's, keep their format and fields."""
    source, target = plan.format, plan.target
    addons = (addon for job in plan.jobs for addon in (*job.before, *job.after))
    return (
        not source.copies_bytes
        and type(target.format) is type(source)
        and all(job.operator.keeps_records for job in plan.jobs)
        and target.fields.keys() == source.fields().keys()
        and all(target.fields.keys().isdisjoint(addon.writes()) for addon in addons)
    )


def _first_within(folder: Location, names: Mapping[str, str]) -> str | None:
    return next((name for path, name in names.items() if path.startswith(f"{folder}/")), None)


def _settings(plan: Plan) -> list[Any]:
    components = [(job.operator, job.before, job.after) for job in plan.jobs]
    return [plan.arguments, components, plan.format, plan.target.format]


def _texts(value: Any) -> Iterator[str]:
    """Every string in some arguments or components. Any of them may name a file."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts(list(value.values()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _texts(item)
    elif is_dataclass(value):
        yield from _texts([getattr(value, field.name) for field in fields(value) if field.init])
