"""A command line as the values of a typed form, and those as a command line again."""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import click
import xxhash

from papar_flows.api import ConfigError
from papar_flows.base.frozen import frozen
from papar_flows.base.printing import without_secrets
from papar_flows.base.scheduling import Schedulable
from papar_flows.cli.workflow_options import (
    MORE_INPUTS,
    ArgumentOption,
    WorkflowCommand,
    by_position,
)
from papar_flows.orchestration.prefect import naming
from papar_flows.orchestration.prefect.forms import REQUIRED, Field, field_of

PUBLISHING = {"run": "--papar-", "shard": "--"}
"""The commands that have the options of a run, and how those begin."""

_NOT_SCHEDULED = ("alerts", "cancel", "schedule", "ui")
# They say how a result is shown, or where the command itself comes from.
_FIXED = ("quiet", "json", "as_json", "plugins")
_KINDS = {click.types.IntParamType: int, click.types.FloatParamType: float}


@frozen
class Form:
    """A command, and the values that a command line gives it."""

    name: str
    """Its flow's."""
    command: click.Command
    fixed: tuple[str, ...]
    """The words that no field stands for. They are enough to make the form again."""
    parameters: Mapping[str, click.Parameter]
    """By the name of each field."""
    values: Mapping[str, Any]
    places: tuple[str, ...]
    """The fields that say which files the command works on."""
    parent: click.Context

    @classmethod
    def of(cls, root: click.Group, words: Sequence[str]) -> Self:
        """From the words after ``papar``. They need not be complete."""
        parent = click.Context(root, info_name="papar")
        path: list[str] = []
        command: click.Command | None = root
        while isinstance(command, click.Group):
            word = words[len(path)] if len(words) > len(path) else ""
            if command is not root:
                parent = click.Context(command, parent, command.name)
            is_barred = command is root and word in _NOT_SCHEDULED
            command = command.get_command(parent, word) if word and not is_barred else None
            path.append(word)
        if command is None:
            raise ConfigError(f'"{shlex.join(words)}" is not a command that can be scheduled')
        rest, name, told = list(words[len(path) :]), "_".join(path), Schedulable.of(command)
        if isinstance(command, WorkflowCommand):
            workflow, registry = command.find(parent, rest)
            command, rest = command.for_workflow(workflow, registry, rest)
            given = _given(command, rest, parent)
            path.append(given.pop("_workflow"))
            given = by_position(command, given)
            for first in [p.name for p in command.params if isinstance(p, ArgumentOption)]:
                if isinstance(inputs := given.get(first), tuple):
                    given[first], *given[MORE_INPUTS.name] = inputs
            name, places = workflow.id, workflow.path_names
        else:
            given = _given(command, rest, parent)
            arguments = [p.name or "" for p in command.params if isinstance(p, click.Argument)]
            places = tuple(told.places or arguments)
        fields = {_field_name(p): p for p in command.params if _is_field(p)}
        fixed = [
            w for p in command.params if not _is_field(p) for w in _words(p, given.get(p.name))
        ]
        values = {n: _typed(p, given[p.name]) for n, p in fields.items() if p.name in given}
        return cls(name, command, (*path, *fixed), fields, values, places, parent)

    def fields(self) -> list[Field]:
        """With their types, defaults and descriptions."""
        about = Schedulable.of(self.command).arguments
        return [_field(name, p, about.get(name, "")) for name, p in self.parameters.items()]

    def words(self, values: Mapping[str, Any], *more: str) -> list[str]:
        """The command line, with the options ``more``."""
        for name in values.keys() - self.parameters.keys():
            raise ConfigError(f'{self.name} has no parameter "{name}"')
        options = list(more)
        arguments: list[str] = []
        for name, parameter in self.parameters.items():
            is_option = isinstance(parameter, click.Option)
            (options if is_option else arguments).extend(_words(parameter, values.get(name)))
        return [*self.fixed, *options, *(["--", *arguments] if arguments else [])]

    def digest(self, values: Mapping[str, Any], folder: str) -> str:
        """The same for the same command on the same files, however they are spelled from ``folder``."""
        given = (values.get(name, "") for name in self.places)
        each = (p for value in given for p in (value if isinstance(value, list) else [value]))
        texts = (without_secrets(str(place)) for place in each)
        paths = (t if "://" in t else os.path.normpath(os.path.join(folder, t)) for t in texts)
        return xxhash.xxh3_64_hexdigest(os.fsencode("\0".join([self.name, *paths])))

    def title(self) -> str:
        """``nr to store``."""
        return naming.run_name(map(self.values.get, self.places)) or self.name


def _given(command: click.Command, words: list[str], parent: click.Context) -> dict[Any, Any]:
    """What the words set, as text. The parser has a mark of its own for an argument that they lack."""
    context = click.Context(command, parent, command.name, **command.context_settings)
    parsed, extra, seen = command.make_parser(context).parse_args(list(words))
    if extra and not command.allow_extra_args:
        raise click.UsageError(f"Got unexpected extra argument ({extra[0]})", context)
    if any(parameter not in command.params for parameter in seen):
        raise click.UsageError("--help cannot be scheduled", context)
    given = {p.name: p.consume_value(context, parsed)[0] for p in seen}
    return {k: v for k, v in given.items() if isinstance(v, str | int | list | tuple) and v != ()}


def _is_field(parameter: click.Parameter) -> bool:
    is_fixed = parameter.name in _FIXED or getattr(parameter, "hidden", False)
    is_given = isinstance(parameter, ArgumentOption) or parameter is MORE_INPUTS
    return is_given or not (is_fixed or (parameter.name or "_")[0] == "_")


def _field_name(parameter: click.Parameter) -> str:
    if isinstance(parameter, ArgumentOption):
        return parameter.argument.name
    is_prefixed = parameter.opts[0].startswith("--papar-")
    return f"papar_{parameter.name}" if is_prefixed else parameter.name or ""


def _is_list(parameter: click.Parameter) -> bool:
    return parameter.multiple or parameter.nargs != 1


def _kind(parameter: click.Parameter) -> Any:
    if isinstance(parameter.type, click.types.BoolParamType):
        return bool
    return next((kind for of, kind in _KINDS.items() if isinstance(parameter.type, of)), str)


def _field(name: str, parameter: click.Parameter, about: str) -> Field:
    if isinstance(parameter, ArgumentOption):
        return field_of(parameter.argument)
    kind, default = _kind(parameter), parameter.default
    if isinstance(parameter.type, click.Choice):
        kind = Literal[tuple(parameter.type.choices)]
    help = getattr(parameter, "help", None) or about
    if _is_list(parameter):
        return Field(name, list[kind], REQUIRED if parameter.required else [], help)  # type: ignore[valid-type]
    if parameter.required:
        return Field(name, kind, REQUIRED, help)
    if isinstance(default, str | int | float):
        return Field(name, kind, default, help)
    if kind is bool and not parameter.secondary_opts:
        return Field(name, bool, False, help)
    return Field(name, kind | None, None, help)


def _typed(parameter: click.Parameter, given: Any) -> Any:
    """Text that does not fit stays text, for the command to refuse in its own words."""
    try:
        if isinstance(parameter, ArgumentOption):
            value = parameter.argument.type.parse(given)
            return list(value) if isinstance(value, tuple) else value
        kind = _kind(parameter)
        convert = kind if kind in _KINDS.values() else lambda value: value
        return list(map(convert, given)) if _is_list(parameter) else convert(given)
    except (ValueError, TypeError):
        return given


def _words(parameter: click.Parameter, value: Any) -> list[str]:
    if value is None:
        return []
    values = list(value) if isinstance(value, list | tuple) else [value]
    texts = [str(each).lower() if isinstance(each, bool) else str(each) for each in values]
    if not isinstance(parameter, click.Option):
        return texts
    flag = max(parameter.opts, key=len)
    if isinstance(parameter, ArgumentOption):
        return [f"{flag}={','.join(texts)}"]
    if parameter.is_flag or parameter.count:
        return [flag] * int(value) if value else parameter.secondary_opts[:1]
    return [flag, *texts] if parameter.nargs > 1 else [f"{flag}={text}" for text in texts]
