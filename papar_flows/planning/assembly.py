"""Settles the input's format and puts a plan together. No XML is involved by now."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from papar_flows.api import (
    ConfigError,
    Format,
    InputError,
    Measure,
    PaparError,
    Sample,
    component_name,
    logical,
)
from papar_flows.api.plan import Plan, Source
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.base.frozen import frozen
from papar_flows.base.printing import without_secrets
from papar_flows.outputs.manifest import HIDDEN_MANIFEST, MANIFEST
from papar_flows.planning import folder_fields, sources
from papar_flows.planning.analysis import Analysis, LogicalJob, UnknownFieldError, analyse
from papar_flows.planning.sources import Listing
from papar_flows.storage.disk import reading
from papar_flows.storage.location import Location

Formats = Mapping[str, Format]
"""Formats by id."""


@frozen
class FormatChoice:
    """The formats to consider. ``others`` is called only if no declared one fits."""

    declared: Formats
    others: Callable[[], Formats] = dict
    output: tuple[str, Format] | None = None
    installed: Callable[[str], Format | None] = lambda _: None

    def by_id(self, id: str) -> Format | None:
        """A format that an earlier output's manifest names."""
        return self.declared.get(id) or self.installed(id)


Inputs = Mapping[str, Sequence[Location]]
"""For each source, what its argument names."""


def assemble(
    workflow: str,
    arguments: Mapping[str, Any],
    jobs: Sequence[LogicalJob],
    inputs: Inputs,
    output: Location,
    choice: FormatChoice,
    measures: Sequence[Measure],
    keeps_attributes: bool = False,
    is_sharding: bool = False,
) -> Plan:
    """The plan for the first format that reads the input and has the workflow's fields.

    ``papar shard`` may need no field, so it tries only one. Its input may be empty.
    """
    listings, candidates = readers_of(inputs, choice, allows_empty=is_sharding)
    errors: dict[str, PaparError] = {}
    for id, candidate, inspect in islice(candidates, 1 if is_sharding else None):
        try:
            format = inspect()
            output_id, output_format = id, format
            if choice.output and choice.output != (id, candidate):
                output_id, output_format = choice.output[0], choice.output[1].written_from(format)
            in_folders = folder_types([*listings.values()], format)
            heads = [h for each in listings.values() if not each.earlier_output for h in each.heads]
            folder_fields.require_in_every_file(heads, candidate, format)
            if is_sharding and not format.fields():
                in_folders = _fields_of_nothing(jobs, listings.values()) | in_folders
            analysis = analyse(jobs, format, output_format, measures, in_folders, keeps_attributes)
            if is_sharding:
                _require_whole_records(format, output_format)
        except (ConfigError, InputError) as error:
            if isinstance(error, UnknownFieldError):
                error.args = (f"{error}{candidate.more_fields}",)
            errors[id] = error
            continue
        target = analysis.target
        warnings = [text for each in listings.values() for text in each.warnings]
        warnings += _keys_left_out(listings.values(), format) if output_format.open_fields else ()
        warnings += _losses(analysis, format, in_folders)
        if not target.verbatim and all(job.operator.keeps_records for job in analysis.jobs):
            format = format.for_rewriting()
        return Plan(
            workflow,
            _without_secrets(arguments, inputs),
            format,
            tuple(_source(n, each, format, analysis.columns[n]) for n, each in listings.items()),
            analysis.jobs,
            target,
            str(output.resolve()),
            (id, output_id),
            reads_bytes=analysis.reads_bytes,
            warnings=tuple(warnings),
            folder_fields=in_folders,
            manifest=HIDDEN_MANIFEST if is_sharding else MANIFEST,
            allows_empty=is_sharding,
        )
    raise next(
        (e for id, e in errors.items() if id in choice.declared), next(iter(errors.values()))
    )


def folder_types(listings: Sequence[Listing], format: Format) -> dict[str, str]:
    """The fields that only Hive's folders have, with their Arrow types."""
    files, made = [head.file for each in listings for head in each.heads], listings[0].manifest
    likely = made.content.get("folder_fields", {}) if made else {}
    in_files = folder_fields.names_in_files(format, folder_fields.keys_of(files))
    return folder_fields.types_of(files, in_files, likely)


def _require_whole_records(source: Format, output: Format) -> None:
    are_all_fields = source.open_fields or type(source).encode is not Format.encode
    if output.open_fields and source.copies_bytes and not are_all_fields:
        fields = ", ".join(source.fields())
        raise ConfigError(
            f"{output} would hold only {fields}, and lose the rest of each record of {source}"
        )


def _fields_of_nothing(jobs: Sequence[LogicalJob], listings: Collection[Listing]) -> dict[str, str]:
    """A blank input has any field that is asked for. Like a folder's, no file has to give it."""
    heads = (head for each in listings for head in each.heads)
    if not all(head.is_whole and not head.stored.strip() for head in heads):
        return {}
    asked = {name for job in jobs for name in job.operator.reads() if name[0] != "#"}
    return dict.fromkeys(sorted(asked), "int64")


def _without_secrets(arguments: Mapping[str, Any], inputs: Inputs) -> dict[str, Any]:
    """An input's address loses them. Another argument may only look like an address."""
    places = {without_secrets(str(each)).lower() for named in inputs.values() for each in named}

    def shown(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(shown, value))
        plain = without_secrets(value) if isinstance(value, str) else ""
        return plain if plain.lower().partition("#")[0].removesuffix("/") in places else value

    return {name: shown(value) for name, value in arguments.items()}


def _keys_left_out(listings: Collection[Listing], format: Format) -> Iterator[str]:
    for key in dict.fromkeys(key for each in listings for key in each.keys_above):
        if key not in folder_fields.names_in_files(format, [key]):
            yield (
                f'"{key}" is no field, since only folders below the input count; '
                f"a wildcard in that folder's name, as in [{key[0]}]{key[1:]}=..., makes it one"
            )


def _losses(analysis: Analysis, source: Format, in_folders: Collection[str]) -> Iterator[str]:
    """Warnings of what the output's format cannot keep."""
    output, read = analysis.target.format, {c for each in analysis.columns.values() for c in each}
    for name, kind in source.fields().items() if output.is_text() else ():
        if isinstance(kind, logical.Counted) and name in read:
            yield f'in text, the field "{name}" is a bare count of {kind.unit}; parquet keeps its type'
    if not output.open_fields and all(job.operator.keeps_records for job in analysis.jobs):
        for key in [key for key in in_folders if key not in analysis.target.folder_fields][:1]:
            yield f'{output} has no place for the folders\' field "{key}"'


def readers_of(
    inputs: Inputs, choice: FormatChoice, allows_empty: bool = False
) -> tuple[dict[str, Listing], Iterator[tuple[str, Format, Callable[[], Format]]]]:
    """Each input's files; and the formats to try, at least one, each with a call that inspects it."""
    with reading():
        listings, located = _list_inputs(inputs, choice, allows_empty)
    first, *others = listings.values()
    sample = cache(partial(first.sample, beside=others, allows_empty=allows_empty))
    first_file = sample(False).path

    def recognises(format: Format) -> bool:
        # What is no text may still be another format.
        with as_papar_error(), calling(component_name(format)), suppress(InputError):
            return format.recognises(sample(format.is_text()))
        return False

    def inspected(format: Format) -> Format:
        first.require_one_kind(format)
        return _inspected(format, sample(format.is_text()))

    def candidates() -> Iterator[tuple[str, Format, Callable[[], Format]]]:
        id = None
        for id, format in [located] if located else _candidates(choice, recognises):
            yield id, format, partial(inspected, format)
        if id is None:
            sample(True)  # this names an archive
            raise InputError(
                f"{first_file}:1: the format is not one that can be detected; give --input-format, "
                "such as csv for a table"
            )

    return listings, candidates()


def _inspected(candidate: Format, sample: Sample) -> Format:
    name = component_name(candidate)
    with as_papar_error(), calling(name), reading():
        format: object = candidate.inspect(sample)
        if not isinstance(format, Format) or not isinstance(format.fields(), Mapping):
            raise ConfigError(f"{name} must return a format from inspect, and a dict from fields")
    return format


def _source(name: str, listing: Listing, format: Format, columns: tuple[str, ...]) -> Source:
    earlier = str(listing.earlier_output) if listing.earlier_output else None
    return Source(name, listing.files_for(format), columns, earlier)


def _list_inputs(
    inputs: Inputs, choice: FormatChoice, allows_empty: bool
) -> tuple[dict[str, Listing], tuple[str, Format] | None]:
    """Each input's files; and their format, if it took one to find them."""
    insist = len(choice.declared) == 1
    plain = all(location.kind() == "file" for named in inputs.values() for location in named)
    formats = choice.declared if plain else {**choice.others(), **choice.declared}

    def groups_of(id: str, named: Sequence[Location]) -> list[list[Path]]:
        found = [
            (path := each.local_path) and formats[id].locate(path, insist and id in choice.declared)
            for each in named
        ]
        if len(named) > 1 and all(found):
            raise InputError(
                f"{named[1]}: this is a second database of {id}; an input can be only one, "
                "which may be an alias of several"
            )
        return (found[0] or []) if len(named) == 1 else []

    for id, format in formats.items():
        databases = {name: groups_of(id, named) for name, named in inputs.items()}
        if all(databases.values()):
            listings = {
                name: sources.list_database(inputs[name][0].local_path, groups)
                for name, groups in databases.items()
            }
            return listings, (id, format)
    return {
        n: sources.list_input(each, choice.by_id, allows_empty) for n, each in inputs.items()
    }, None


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
