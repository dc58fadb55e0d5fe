"""Commands whose options come from the workflow that they are given."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from papar_flows.api import ConfigError
from papar_flows.base.log import warn
from papar_flows.base.names import fold
from papar_flows.config.workflow import Argument, Workflow
from papar_flows.orchestration.request import find_workflow
from papar_flows.planning import format_options
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import texts_in
from papar_flows.runner.options import PREFIX

PLUGIN = click.Option(
    ["--plugin", "plugins"],
    multiple=True,
    metavar="PATH",
    help="A descriptor, or a folder of them.",
)
FORMATS = [
    click.Option(["--input-format"], metavar="ID", help="The input's format.  [default: detected]"),
    click.Option(
        ["--output-format"], metavar="ID", help="The output's format.  [default: the input's]"
    ),
]

_PREFIXED = "--" + PREFIX.replace("_", "-")

MORE_INPUTS = click.Option(
    [f"{_PREFIXED}more-inputs", "more_inputs"],
    multiple=True,
    hidden=True,
    help="Files, folders or globs to read after the first input.",
)
"""A form has one field for each argument, so it passes on the others of several inputs by this."""

Action = Callable[[Workflow, Registry, dict[str, Any], dict[str, Any]], None]
"""Is given the workflow, the plugins, the arguments that were set, and the options."""


class WorkflowCommand(click.Command):
    """``papar NAME WORKFLOW [INPUT OUTPUT] [--ARGUMENT VALUE ...] [options]``."""

    def __init__(
        self,
        name: str,
        help: str,
        options: Sequence[click.Option],
        action: Action,
        with_format_options: bool = False,
    ) -> None:
        """The formats' options reach the action among the arguments."""
        super().__init__(name, help=help, params=[*options, PLUGIN], options_metavar="")
        self._action = action
        self._with_format_options = with_format_options

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["WORKFLOW [INPUT... OUTPUT] [--ARGUMENT VALUE ...] [OPTIONS]"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = *self.find(ctx, args), args
        return []

    def find(self, ctx: click.Context, args: list[str]) -> tuple[Workflow, Registry]:
        """A first pass for the workflow and the plugins; the workflow's own options are not known yet."""
        lenient = click.Context(
            self, ignore_unknown_options=True, resilient_parsing=True, help_option_names=[]
        )
        prefixed = [_with_prefix(option, f"{PREFIX}{option.name}") for option in self.params]
        parser = click.Command(self.name, params=[*self.params, *prefixed]).make_parser(lenient)
        # What is a flag here may be an argument of the workflow, and have a value.
        flags = {n for o in self.params if getattr(o, "is_flag", False) for n in o.opts}
        words = [flag if (flag := word.partition("=")[0]) in flags else word for word in args]
        known, rest, _ = parser.parse_args(words)
        if not rest or rest[0].startswith("-"):
            if not args or set(rest) & set(ctx.help_option_names):
                click.echo(ctx.get_help())
                ctx.exit(0 if args else 2)
            raise click.UsageError("Name a workflow first; `papar list` shows them.", ctx)
        plugins = (known.get(name) for name in ("plugins", f"{PREFIX}plugins"))
        paths = (each if isinstance(each, list | tuple) else () for each in plugins)
        return find_workflow(rest[0], "plugin", *paths)

    def for_workflow(
        self, workflow: Workflow, registry: Registry, words: Sequence[str]
    ) -> tuple[click.Command, list[str]]:
        """The command with this workflow's arguments among its options, and the words as it takes them."""
        paths = [a for a in workflow.arguments if a.type.role == "path"][:2]
        of_formats = _format_options(registry, paths) if self._with_format_options else []
        options, words = _beside_arguments([*self.params, *of_formats], workflow, words)
        command = click.Command(
            self.name,
            help=f"{workflow.id}: {workflow.description or self.help}",
            params=[
                click.Argument(["_workflow"], metavar=workflow.id),
                click.Argument(
                    ["_paths"], nargs=-1, metavar=" ".join(a.name.upper() for a in paths)
                ),
                *(ArgumentOption(i, argument) for i, argument in enumerate(workflow.arguments)),
                *options,
                *[MORE_INPUTS] * bool(paths),
            ],
        )
        return command, words

    def invoke(self, ctx: click.Context) -> None:
        workflow, registry, args = ctx.obj
        command, args = self.for_workflow(workflow, registry, args)
        with command.make_context(self.name, [*args], parent=ctx.parent) as parsed:
            values = by_position(command, parsed.params)
            del values["_workflow"]
            arguments = {}
            for option in command.params:
                if isinstance(option, ArgumentOption):
                    arguments[option.argument.name] = values.pop(option.name)
                    _warn_of_repeats(option.argument, args)
                elif isinstance(option, _FormatOption):
                    arguments[f"{PREFIX}{option.name}"] = values.pop(option.name)
            if more := values.pop("more_inputs", ()):
                first = next(a for a in workflow.arguments if a.type.role == "path")
                arguments[first.name] = (*texts_in([arguments[first.name] or first.default]), *more)
            self._action(
                workflow, registry, {k: v for k, v in arguments.items() if v is not None}, values
            )


class ArgumentOption(click.Option):
    """The option that sets an argument of the workflow."""

    def __init__(self, number: int, argument: Argument) -> None:
        default = argument.default
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        note = "[required]" if default is None else f"[default: {shown}]"
        super().__init__(
            [argument.flag, f"_argument{number}"],
            metavar=argument.type.name.upper(),
            help=f"{argument.help}  {note}".strip(),
            # A boolean may stand alone, as in --undirected.
            **({"is_flag": False, "flag_value": "true"} if argument.type.python is bool else {}),  # type: ignore[arg-type]
        )
        self.argument = argument


class _FormatOption(click.Option):
    """The option that sets a parameter of a format."""


def by_position(command: click.Command, parsed: Mapping[Any, Any]) -> dict[Any, Any]:
    """The values, in which the paths that stood alone have gone to their arguments: any more to the first."""
    values = dict(parsed)
    given = values.pop("_paths", ())
    options = (option for option in command.params if isinstance(option, ArgumentOption))
    paths = [option.name for option in options if option.argument.type.role == "path"][:2]
    free = [name for name in paths if values.get(name) is None]
    if (extra := len(given) - len(free)) > 0:
        if paths[:1] != free[:1] or len(free) < 2:
            raise ConfigError(f'"{given[-1]}" is one path too many')
        given = (tuple(given[: extra + 1]), *given[extra + 1 :])
    return values | dict(zip(free, given, strict=False))


def _warn_of_repeats(argument: Argument, words: Sequence[str]) -> None:
    if argument.type.is_list and sum(w.partition("=")[0] == argument.flag for w in words) > 1:
        warn(f"only the last {argument.flag} counts; give it once, with commas between the values")


def _format_options(registry: Registry, paths: Sequence[Argument]) -> list[_FormatOption]:
    """Those of all formats. The help shows them if the workflow's input names their format."""
    declared = {fold(name) for argument in paths[:1] for name in argument.formats}
    options = {
        parameter.attribute: _FormatOption(
            [format_options.flag(parameter)],
            is_flag=parameter.type.python is bool,
            default=None,
            help=f"From {descriptor.id} to {parameter.option_for}. {parameter.help}",
            hidden=fold(descriptor.id) not in declared,
        )
        for descriptor, parameter in format_options.offered(registry)
    }
    return [*options.values()]


def _beside_arguments(
    options: Sequence[click.Parameter], workflow: Workflow, words: Sequence[str]
) -> tuple[list[click.Parameter], list[str]]:
    """The options and the words, such that ``--NAME`` is the argument and ``--papar-NAME`` the option."""
    taken = set(map(fold, workflow.argument_names))
    kept = [o for o in options if taken.isdisjoint(map(fold, _long_names(o)))]
    plain = {_PREFIXED + name[2:]: name for option in kept for name in _long_names(option)}
    plain = {prefixed: name for prefixed, name in plain.items() if fold(prefixed) not in taken}
    split = (word.partition("=") for word in words)
    return (
        [option if option in kept else _with_prefix(option, option.name) for option in options],
        [plain.get(flag, flag) + sign + value for flag, sign, value in split],
    )


def _long_names(option: click.Parameter) -> list[str]:
    return [name for name in option.opts if name.startswith("--")]


def _with_prefix(option: click.Parameter, destination: str | None) -> click.Parameter:
    renamed = copy.copy(option)
    renamed.opts = [_PREFIXED + name[2:] for name in _long_names(option)]
    renamed.name = destination or ""
    return renamed
