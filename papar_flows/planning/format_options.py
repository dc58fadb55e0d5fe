"""Parameters of input formats that their descriptors offer as options of a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from papar_flows.api import ConfigError
from papar_flows.base.names import OPTION_PREFIX, fold
from papar_flows.config.descriptor import Descriptor, Parameter
from papar_flows.config.workflow import Workflow
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Spec


def offered(registry: Registry) -> list[tuple[Descriptor, Parameter]]:
    """Each such parameter, with its format."""
    formats = (d for d in registry.descriptors if d.kind == "input_format")
    return [(d, parameter) for d in formats for parameter in d.parameters if parameter.option_for]


def flag(parameter: Parameter) -> str:
    """The option's name on the command line."""
    return "--" + parameter.attribute.replace("_", "-")


def split(
    workflow: Workflow, registry: Registry, keywords: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[Parameter, Any]]:
    """The keywords that are no such options, and the value of each option that is set."""
    taken, arguments, chosen = set(map(fold, workflow.argument_names)), dict(keywords), {}
    for _, parameter in offered(registry):
        names = {fold(prefix + parameter.attribute) for prefix in ("", OPTION_PREFIX)} - taken
        for name in (name for name in keywords if fold(name) in names):
            arguments.pop(name, None)
            # A template renders None as "None" or as nothing.
            if (text := str(keywords[name])).strip() in ("", "None"):
                continue
            try:
                value = parameter.type.parse(text)
            except ValueError as error:
                raise ConfigError(f"{flag(parameter)}: {error}") from None
            if value is not False:
                chosen[parameter] = value
    return arguments, chosen


def applied(spec: Spec, chosen: Mapping[Parameter, Any]) -> Spec:
    """An input format with those of the options that are its own."""
    values = {p.attribute: value for p, value in chosen.items() if p in spec.descriptor.parameters}
    return replace(spec, values={**spec.values, **values})


def check(
    registry: Registry, chosen: Mapping[Parameter, Any], read: Spec, formats: tuple[str, str]
) -> None:
    """Raise if an option does not fit the ``formats``, of which the first is ``read``."""
    own = [p for p in read.descriptor.parameters if p.option_for and read.values.get(p.attribute)]
    for descriptor, parameter in offered(registry):
        if parameter in chosen and parameter.attribute not in read.values:
            raise ConfigError(
                f"{flag(parameter)} is for an input in the format {descriptor.id}, "
                f"but this one is {formats[0]}"
            )
    for parameter in own:
        if fold(parameter.option_for) != fold(formats[1]):
            raise ConfigError(
                f"{flag(parameter)} is for an output in the format {parameter.option_for}, "
                f"but this one is {formats[1]}; give --output-format {parameter.option_for}"
            )
