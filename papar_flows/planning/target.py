"""Settles what is written of the last job's records: their bytes, their fields, or both."""

from collections.abc import Collection, Mapping, Sequence

from papar_flows.api import ConfigError, Fields, Format, suggest
from papar_flows.api.plan import Target
from papar_flows.base.frozen import frozen

NUMBERS = ("integer", "float", "id")
_ARROW_TYPES = {"integer": "int64", "float": "double"}


@frozen
class Ending:
    """What the jobs make of the records."""

    fields: Fields
    same_records: bool
    rewritten: Collection[str]
    """The fields that add-ons give values."""
    hive_keys: Sequence[str]
    balanced: str | None
    """The field that the partitions are even in."""
    members: Collection[str] = ()
    """Those of the input's fields that lie within others, and are written only there."""


def target_of(
    ending: Ending,
    source: Format,
    output: Format,
    in_folders: Mapping[str, str],
    keeps_attributes: bool,
) -> Target:
    """Raise ``ConfigError`` if ``output`` cannot hold the records."""
    final, own = ending.fields, source.fields()
    if ending.hive_keys and not output.open_fields and type(output).write is not Format.write:
        raise ConfigError(f"{output} cannot be written in Hive's folders")
    fields = _written(ending, own, output, in_folders, keeps_attributes)
    intact = ending.same_records and all(n in final and n not in ending.rewritten for n in own)
    verbatim = intact and output == source and source.copies_bytes and source.files_are_alike()
    added = tuple(name for name in fields if name not in own) if verbatim else ()
    if added and not output.can_append():
        verbatim, added = False, ()
    columns = [*output.needs(source, fields, verbatim), *added]
    if not fields and not verbatim:
        raise ConfigError("no field is left to write")
    if not ending.same_records:
        columns = [name for name in columns if name not in source.marker_columns()]
    for name in (name for name in columns if name not in source.marker_columns()):
        if name.startswith("#"):
            if not (ending.same_records and source.copies_bytes):
                raise ConfigError(f"{output} needs the input's own records, which are not there")
        elif name not in final:
            raise ConfigError(f'{output} needs the field "{name}"{suggest(name, final)}')
        elif fields.get(name) in ("integer", "float") and final[name] not in NUMBERS:
            raise ConfigError(f'{output} needs a number, but the field "{name}" is not one')
    weight = ending.balanced or next(
        (w for w in (output.weight(), source.weight()) if w in final), None
    )
    columns += [weight] if weight else []
    known = {**source.arrow_types(), **in_folders}
    types = {
        n: kind for n, kind in known.items() if ending.same_records and n not in ending.rewritten
    }
    return Target(
        output,
        fields,
        tuple(dict.fromkeys(columns)),
        verbatim,
        weight,
        added=added,
        arrow_types={
            n: t for n, t in types.items() if n in in_folders or type(output) is not type(source)
        },
        folder_fields={
            k: types.get(k) or _ARROW_TYPES.get(final[k], "string") for k in ending.hive_keys
        },
    )


def _written(
    ending: Ending, own: Fields, output: Format, in_folders: Collection[str], keeps_attributes: bool
) -> dict[str, str]:
    within = {n for n in ending.members if ending.same_records and n not in ending.rewritten}
    given = {*own, *in_folders, *within}
    new = [name for name in ending.fields if name not in given]
    attributes = [name for name in new if ending.same_records or name in ending.rewritten]
    if not output.open_fields:
        for name in (n for n in attributes if keeps_attributes and n not in output.fields()):
            raise ConfigError(
                f'--keep-attributes: {output} has no place for "{name}"; '
                "give --output-format csv, jsonl or parquet"
            )
        return dict(output.fields())
    left_out = within.union(attributes if ending.same_records and not keeps_attributes else ())
    # As Hive does. Rows of text keep what they have, since not every reader of those knows folders.
    left_out |= {k for k in ending.hive_keys if k not in own or not output.is_text()}
    return {name: kind for name, kind in ending.fields.items() if name not in left_out}
