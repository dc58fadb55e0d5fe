"""Settles the input's format and puts a plan together. No XML is involved by now."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from papar_flows.api import ConfigError, Format, InputError, Measure, PaparError, Sample
from papar_flows.plan import Plan, Source
from papar_flows.planning import sources
from papar_flows.planning.analysis import Stage, analyse

Formats = Mapping[str, Format]
"""Formats by id."""


@dataclass(frozen=True)
class FormatChoice:
    """The formats to consider. ``others`` is called only if no declared one fits."""

    declared: Formats
    others: Callable[[], Formats] = dict
    output: tuple[str, Format] | None = None


def assemble(
    workflow: str,
    arguments: Mapping[str, Any],
    stages: Sequence[Stage],
    inputs: Mapping[str, Path],
    output: Path,
    choice: FormatChoice,
    measures: Sequence[Measure],
) -> Plan:
    """The plan for the first format that reads the input and has the workflow's fields."""
    files = {name: sources.list_files(path) for name, path in inputs.items()}
    sample = sources.sample(next(iter(files.values())))
    errors: dict[str, PaparError] = {}
    for id, candidate in _candidates(choice, sample):
        try:
            format = candidate.inspect(sample)
            same = choice.output is None or choice.output[0] == id
            output_id, output_format = (id, format) if same or not choice.output else choice.output
            analysis = analyse(stages, format, output_format, measures)
        except (ConfigError, InputError) as error:
            errors[id] = error
            continue
        return Plan(
            workflow,
            arguments,
            format,
            tuple(Source(name, files[name], analysis.columns[name]) for name in inputs),
            analysis.jobs,
            analysis.target,
            os.path.realpath(output),
            (id, output_id),
        )
    if errors:
        raise next(
            (e for id, e in errors.items() if id in choice.declared), next(iter(errors.values()))
        )
    raise InputError(
        f"{sample.path}:1: the format is not one that can be detected; give --input-format"
    )


def _candidates(choice: FormatChoice, sample: Sample) -> Iterator[tuple[str, Format]]:
    recognised = [(id, f) for id, f in choice.declared.items() if f.recognises(sample)]
    yield from recognised
    if not recognised:
        for id, format in choice.others().items():
            if (format.has_signature or not choice.declared) and format.recognises(sample):
                yield id, format
        yield from list(choice.declared.items())[:1]
