"""Settles the input's format and puts a plan together. No XML is involved by now."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from papar_flows.api import ConfigError, Format, InputError, Measure, PaparError, Sample
from papar_flows.api.files import MANIFEST
from papar_flows.plan import Plan, Source, SourceFile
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
    with _reading():
        found, located = _find_files(inputs, choice)

    @cache
    def seen(as_text: bool) -> tuple[dict[str, tuple[SourceFile, ...]], Sample]:
        with _reading():
            files = {name: sources.as_text(own) if as_text else own for name, own in found.items()}
            return files, sources.sample(next(iter(files.values())))

    def recognises(format: Format) -> bool:
        with suppress(InputError):  # what is no text may still be another format
            return format.recognises(seen(format.is_text())[1])
        return False

    errors: dict[str, PaparError] = {}
    first_file = seen(False)[1].path
    for id, candidate in [located] if located else _candidates(choice, recognises):
        try:
            files, sample = seen(candidate.is_text())
            format = candidate.inspect(sample)
            output_id, output_format = id, format
            if choice.output and choice.output != (id, candidate):
                output_id, output_format = choice.output[0], choice.output[1].written_from(format)
            analysis = analyse(stages, format, output_format, measures)
        except (ConfigError, InputError) as error:
            errors[id] = error
            continue
        return Plan(
            workflow,
            arguments,
            format,
            tuple(
                Source(
                    name, files[name], analysis.columns[name], None if located else _manifest(path)
                )
                for name, path in inputs.items()
            ),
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
        f"{first_file}:1: the format is not one that can be detected; give --input-format"
    )


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _manifest(path: Path) -> str | None:
    return os.path.realpath(path / MANIFEST) if sources.earlier_manifest(path) else None


def _find_files(
    inputs: Mapping[str, Path], choice: FormatChoice
) -> tuple[dict[str, tuple[SourceFile, ...]], tuple[str, Format] | None]:
    """Each input's files; and their format, if it took one to find them."""
    insist = len(choice.declared) == 1
    plain = all(path.is_file() for path in inputs.values())
    formats = choice.declared if plain else {**choice.others(), **choice.declared}
    for id, format in formats.items():
        found = {
            name: format.locate(path, insist and id in choice.declared)
            for name, path in inputs.items()
        }
        if all(found.values()):
            return {name: sources.located_files(f or []) for name, f in found.items()}, (id, format)
    return {name: sources.list_files(path) for name, path in inputs.items()}, None


def _candidates(
    choice: FormatChoice, recognises: Callable[[Format], bool]
) -> Iterator[tuple[str, Format]]:
    recognised = [(id, f) for id, f in choice.declared.items() if recognises(f)]
    yield from recognised
    if not recognised:
        for id, format in sorted(choice.others().items(), key=lambda f: not f[1].has_signature):
            if (format.has_signature or not choice.declared) and recognises(format):
                yield id, format
        yield from list(choice.declared.items())[:1]
