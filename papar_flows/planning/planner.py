"""Makes the plan of a run. Everything that can be checked without reading the data is, here."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from papar_flows.api import ConfigError, Format, suggest
from papar_flows.api.plan import Plan
from papar_flows.base.names import fold
from papar_flows.config.descriptor import Parameter
from papar_flows.config.workflow import Argument, Workflow
from papar_flows.planning import format_options
from papar_flows.planning.analysis import analyse
from papar_flows.planning.assembly import FormatChoice, assemble
from papar_flows.planning.format_lookup import FormatFinder, parameterless_components
from papar_flows.planning.registry import Registry
from papar_flows.planning.sources import describe
from papar_flows.planning.specs import Open, Spec, texts_in
from papar_flows.planning.wiring import Wiring
from papar_flows.storage.local import LocalFile
from papar_flows.storage.schemes import locate
from papar_flows.storage.spooling import Spool, is_stream


class FormatSpecs:
    """The formats that the options name, or else the workflow."""

    def __init__(
        self,
        wiring: Wiring,
        registry: Registry,
        input: str | None = None,
        output: str | None = None,
        options: Mapping[Parameter, Any] | None = None,
    ) -> None:
        self._options = options or {}
        self._finder = FormatFinder(registry, wiring.workflow)
        self._forced = input is not None
        place = "--input-format" if input else wiring.format_place
        names = [input] if input else wiring.input_formats
        self.declared = self._with_options(dict(self._finder.find(name, place) for name in names))
        self.output: tuple[str, Spec] | None = None
        if output:
            self.output = self._finder.find(output, "--output-format")
        elif wiring.output_formats and wiring.output_formats != wiring.input_formats:
            self.output = self._finder.find(wiring.output_formats[0], wiring.output.place)

    def others(self) -> dict[str, Spec]:
        """The formats that the input may turn out to have instead."""
        specs = (
            {} if self._forced else parameterless_components(self._finder.registry, "input_format")
        )
        return self._with_options({i: spec for i, spec in specs.items() if i not in self.declared})

    def _with_options(self, specs: Mapping[str, Spec]) -> dict[str, Spec]:
        return {id: format_options.applied(spec, self._options) for id, spec in specs.items()}

    def choice(self) -> FormatChoice:
        """The formats, made."""

        def built(specs: Mapping[str, Spec]) -> dict[str, Format]:
            return {id: spec.build() for id, spec in specs.items()}

        output = (self.output[0], self.output[1].build()) if self.output else None
        return FormatChoice(
            built(self.declared), lambda: built(self.others()), output, self._installed
        )

    def _installed(self, id: str) -> Format | None:
        spec = parameterless_components(self._finder.registry, "input_format").get(id)
        return spec.build() if spec else None

    def used(self, plan: Plan) -> list[Spec]:
        """The specs of the formats that a plan settled on."""
        read = self.declared.get(plan.formats[0]) or self.others()[plan.formats[0]]
        return [read, self.output[1]] if self.output else [read]


def formats_without_a_name(inputs: Sequence[str]) -> tuple[str, ...]:
    """A stream has no extension to show that it is CSV, so that is what it is if it is nothing else."""
    is_nameless = any(is_stream(name) or name.startswith("/dev/") for name in inputs[:1])
    return ("csv", "jsonl") if is_nameless else ()


def input_choice(
    registry: Registry, workflow: str | None, name: str | None, inputs: Sequence[str] = ()
) -> FormatChoice:
    """The formats for the first input of a workflow, or of none, unless one has the ``name``."""
    model = registry.workflow(workflow) if workflow else Workflow("", "", (), (), Path("-"))
    paths = [argument for argument in model.arguments if argument.type.role == "path"]
    declared = paths[0].formats if paths else formats_without_a_name(inputs)
    names, place = ([name], "--input-format") if name else (declared, model.id)
    found = (FormatFinder(registry, model).find(each, place) for each in names)
    installed = {
        i: s.build() for i, s in parameterless_components(registry, "input_format").items()
    }
    others = {} if name else installed
    return FormatChoice(
        {id: spec.build() for id, spec in found}, lambda: others, None, installed.get
    )


def make_plan(
    workflow: Workflow,
    arguments: Mapping[str, Any],
    registry: Registry,
    input_format: str | None = None,
    output_format: str | None = None,
    *,
    spool: Spool | None = None,
    keeps_attributes: bool = False,
    is_sharding: bool = False,
) -> Plan:
    """The plan of ``workflow`` with these arguments, on the input as it is now.

    Among the arguments may be those of ``format_options``. Without a ``spool``, no input may be a stream.
    """
    arguments, options = format_options.split(workflow, registry, arguments)
    values = argument_values(workflow, arguments)
    require_arguments(workflow.arguments, values)
    wiring = Wiring(workflow, values, registry)
    formats = FormatSpecs(wiring, registry, input_format, output_format, options)
    jobs = [job.logical() for job in wiring.jobs]
    for argument in (a for a in workflow.arguments if a not in wiring.sources.values()):
        if argument.type.role == "path" and isinstance(values[argument.name], tuple):
            raise ConfigError(f"{argument.flag} takes one path")
    output, choice = locate(values[wiring.output.name]), formats.choice()
    inputs = {
        name: [spool.locate(t, output) if spool else locate(t) for t in texts_in([values[a.name]])]
        for name, a in wiring.sources.items()
    }
    measures = parameterless_components(registry, "measure").values()
    plan = assemble(
        workflow.id, values, jobs, inputs, output, choice, [m.build() for m in measures],
        keeps_attributes, is_sharding,
    )  # fmt: skip
    format_options.check(registry, options, formats.used(plan)[0], plan.formats)
    specs = (*wiring.specs(), *formats.used(plan))
    descriptors = [spec.descriptor for spec in specs]
    descriptors += [m.descriptor for m in measures if m.build() in plan.target.measures]
    observers = parameterless_components(registry, "observer").values()
    descriptors += [observer.descriptor for observer in observers]
    classes = [(spec.cls, spec.descriptor) for spec in (*specs, *measures)]
    given = [text for spec in specs for text in spec.free_texts()]
    # An argument may also reach a component as a part of a longer text.
    whole = {text for spec in specs for text in texts_in(spec.values.values())}
    parts = (t for t in texts_in(values.values()) if t not in whole or any(t in g for g in given))
    named = map(LocalFile, dict.fromkeys((*parts, *given)))
    read = {location for each in inputs.values() for location in each}
    side_files = [f for f in named if f not in read and os.path.isfile(f.text)]
    return replace(
        plan,
        owners={
            f"{cls.__module__}.{cls.__name__}": f"{d.id}, of the plugin {d.plugin}"
            for cls, d in classes
        },
        side_files=tuple(map(describe, side_files)),
        side_folders=tuple(filter(os.path.isdir, given)),
        observers=tuple(observer.build() for observer in observers),
        plugins=tuple(sorted({registry.version(d) for d in descriptors})),
        import_paths=tuple(sorted({str(d.classpath) for d in descriptors if d.classpath})),
    )


def check(
    workflow: Workflow,
    arguments: Mapping[str, Any],
    registry: Registry,
    input_format: str | None = None,
    output_format: str | None = None,
) -> str | None:
    """Check a workflow as far as its arguments are given. Returns what is left unchecked."""
    values = argument_values(workflow, arguments)
    if len(values) == len(workflow.arguments):
        with Spool() as spool:
            make_plan(workflow, arguments, registry, input_format, output_format, spool=spool)
        return None
    wiring = Wiring(workflow, values, registry)
    choice = FormatSpecs(wiring, registry, input_format, output_format).choice()
    # The fields do not depend on which number an argument is.
    stand_ins = {a.name: 1 for a in workflow.arguments if a.type.python is not str}
    with suppress(ConfigError):
        wiring = Wiring(workflow, {**stand_ins, **values}, registry)
    if any(isinstance(value, Open) for spec in wiring.specs() for value in spec.values.values()):
        return "the fields, and the parameters that come from arguments"
    jobs = [job.logical() for job in wiring.jobs]
    format = next(iter(choice.declared.values()), None)
    if format is None or not format.fields():
        return "the fields"
    analyse(jobs, format, choice.output[1] if choice.output else format)
    return None


def argument_values(workflow: Workflow, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The typed value of each argument that is given or has a default."""
    declared = {fold(argument.name): argument for argument in workflow.arguments}
    values = {a.name: a.default for a in workflow.arguments if a.default is not None}
    for name, value in arguments.items():
        if (argument := declared.get(fold(name))) is None:
            nearest = suggest(name, (a.name for a in workflow.arguments))
            raise ConfigError(f'{workflow.path}: there is no argument "{name}"{nearest}')
        if value is not None:
            values[argument.name] = _typed(argument, value)
    return {a.name: values[a.name] for a in workflow.arguments if a.name in values}


def require_arguments(arguments: Iterable[Argument], values: Mapping[str, Any]) -> None:
    """Raise if an argument has no value."""
    for argument in arguments:
        if argument.name not in values:
            raise ConfigError(
                f"{argument.place}: the argument {argument.name} ({argument.flag}) is missing"
            )


def _typed(argument: Argument, value: Any) -> Any:
    if argument.type.role == "path":
        paths = tuple(map(os.fspath, value if isinstance(value, list | tuple) else [value]))
        if not paths or not all(paths):
            raise ConfigError(f"{argument.flag}: the path is empty")
        return paths if len(paths) > 1 else paths[0]
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    try:
        return argument.type.parse(text)
    except ValueError as error:
        raise ConfigError(f"{argument.flag}: {error}") from None
