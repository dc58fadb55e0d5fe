"""Matches what a workflow says of a component with the parameters that its descriptor declares."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from papar_flows.api import ConfigError, suggest
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.descriptor import Descriptor, Parameter
from papar_flows.config.workflow import Param, Workflow
from papar_flows.planning.analysis import Part, Use, located
from papar_flows.planning.classes import load_class
from papar_flows.planning.references import MARK, References
from papar_flows.planning.registry import Registry

# A comma is a value only where it stands alone, as in "separator=,".
_SETTING = re.compile(r"[^,]+=,(?=,|$)|[^,]+")


@frozen
class Open:
    """A value that depends on arguments which are not known yet."""

    text: str
    parameter: Parameter

    def whole(self) -> str | None:
        """The argument's name, if the value is that argument and nothing more."""
        parts = self.text.strip().split(MARK)
        return parts[1] if len(parts) == 3 and not parts[0] + parts[2] else None


@frozen
class Spec:
    """A component that is ready to be made. A value may be a ``Spec`` itself, or ``Open``."""

    descriptor: Descriptor
    cls: Any
    values: Mapping[str, Any]
    uses: tuple[Use, ...]
    place: str

    def build(self) -> Any:
        """The component."""
        values = {k: v.build() if isinstance(v, Spec) else v for k, v in self.values.items()}
        with located(self.place):
            return self.cls(**values)

    def part(self) -> Part[Any]:
        """The component, with where it and the fields that it names are written."""
        return Part(self.build(), self.place, tuple(u for spec in self.tree() for u in spec.uses))

    def free_texts(self) -> Iterator[str]:
        """The values that may be paths, unlike the names of fields and policies, and keywords."""
        for parameter in self.descriptor.parameters:
            value, role = self.values.get(parameter.attribute), parameter.type.role
            # For a format, "." and "/" are marks within the text, unless they are declared a path.
            marks = "./" if self.descriptor.kind.endswith("format") and not role else ""
            if role in ("", "path") and not parameter.choices:
                yield from (text for text in texts_in([value]) if text.strip(marks))

    def tree(self) -> Iterator["Spec"]:
        """This, and the components that are its parameters."""
        yield self
        for value in self.values.values():
            if isinstance(value, Spec):
                yield from value.tree()


@frozen
class Matcher:
    """Makes specs for one workflow."""

    registry: Registry
    references: References

    def spec(self, kind: str, name: str, params: Sequence[Param], place: str) -> Spec:
        """The component ``name``. Its policy's parameters stand among its own."""
        unused = list(params)
        spec = self._take(self.registry.require(kind, name, place), unused, place)
        if unused:
            known = [p.name for each in spec.tree() for p in each.descriptor.parameters]
            if kind == "operator":
                known += ["inputPath", "outputPath"]
            raise self._unknown(unused[0], spec.descriptor, known)
        return spec

    def _take(self, descriptor: Descriptor, unused: list[Param], place: str) -> Spec:
        written = {}
        for parameter in descriptor.parameters:
            names = set(map(fold, (parameter.name, *parameter.aliases)))
            matches = [param for param in unused if fold(param.name) in names]
            if len(matches) > 1:
                raise ConfigError(
                    f'{matches[1].place}: "{matches[1].name}" repeats "{matches[0].name}"'
                )
            if matches:
                unused.remove(matches[0])
                written[parameter.name] = matches[0]
        values, uses = {}, []
        for parameter in descriptor.parameters:
            param = written.get(parameter.name)
            if param is None and parameter.required:
                raise self._missing(descriptor, parameter, unused, place)
            value = self._value(parameter, param) if param else parameter.default
            at, role = param.place if param else place, parameter.type.role
            if value is None:
                continue
            if role in ("policy", "split_policy"):
                value = self._policy(parameter, value, unused, at)
            elif role == "search_program" and not isinstance(value, Open):
                value = named_spec(self.registry, role, value, at)
            elif role.endswith("field") and not isinstance(value, Open):
                fields = value if parameter.type.is_list else [value]
                uses += [Use(field, at, role == "number field") for field in fields]
            values[parameter.attribute] = value
        return Spec(descriptor, load_class(descriptor), values, tuple(uses), place)

    def _value(self, parameter: Parameter, param: Param) -> Any:
        if parameter.type.role == "layout":
            raise ConfigError(
                f"{param.place}: {param.name} comes from an InputData file; name that as the format"
            )
        text = self.references.resolve(param)
        if MARK in text:
            return Open(text, parameter)
        where = f"{param.place}: {param.name}{self.references.origin(param)}"
        try:
            value = parameter.type.parse(text)
        except ValueError as error:
            raise ConfigError(f"{where}: {error}") from None
        if value == () and parameter.required:
            raise ConfigError(f"{where} is empty")
        if parameter.choices and value not in parameter.choices:
            raise ConfigError(f'{where} is "{value}"{suggest(value, parameter.choices)}')
        if parameter.least is not None and value < parameter.least:
            raise ConfigError(f"{where} is {value}, but must be at least {parameter.least:,}")
        if parameter.most is not None and value > parameter.most:
            raise ConfigError(f"{where} is {value}, but may be {parameter.most:,} at most")
        return value

    def _policy(self, parameter: Parameter, value: str | Open, unused: list[Param], at: str) -> Any:
        kind, text = parameter.type.role, value.text if isinstance(value, Open) else value
        if parameter.inline and not text.replace("-", "").replace(MARK, "").isidentifier():
            descriptor = self.registry.require(kind, parameter.inline, at)
            first = descriptor.parameters[0]
            return Spec(descriptor, load_class(descriptor), {first.attribute: value}, (), at)
        if isinstance(value, Open):
            unused.clear()  # they may be the policy's, which is not known yet
            return value
        return self._take(self.registry.require(kind, value, at), unused, at)

    def _missing(
        self, descriptor: Descriptor, parameter: Parameter, unused: list[Param], place: str
    ) -> ConfigError:
        for param in unused:
            if "did you mean" in suggest(param.name, [parameter.name, *parameter.aliases]):
                return self._unknown(param, descriptor, [parameter.name, *parameter.aliases])
        return ConfigError(f'{place}: {descriptor.id} needs the parameter "{parameter.name}"')

    @staticmethod
    def _unknown(param: Param, descriptor: Descriptor, known: list[str]) -> ConfigError:
        nearest = suggest(param.name, known)
        return ConfigError(
            f'{param.place}: {descriptor.id} has no parameter "{param.name}"{nearest}'
        )


def texts_in(values: Iterable[Any]) -> Iterator[str]:
    """The strings among some values of parameters, and in those that are lists."""
    items = (
        item for value in values for item in (value if isinstance(value, tuple | list) else [value])
    )
    return (item for item in items if isinstance(item, str))


def inline_params(descriptor: Descriptor, settings: str, place: str) -> list[Param]:
    """The parameters in ``NAME=VALUE,...``, as it follows an id and a colon."""
    first = next((p.name for p in descriptor.parameters[:1] if p.type.role != "layout"), None)
    params: list[Param] = []
    for setting in _SETTING.findall(settings):
        name, _, value = setting.partition("=") if "=" in setting else ("", "", setting)
        if name or first or not params:  # a bare value is the first parameter's
            params.append(Param(name or first or value, value, None, place))
        else:  # or where that takes no text, it goes on with a list
            params[-1] = replace(params[-1], value=f"{params[-1].value},{value}")
    return params


def named_spec(registry: Registry, kind: str, text: str, place: str) -> Spec:
    """The component that an option names as ``ID``, or as ``ID:NAME=VALUE,...``."""
    name, _, settings = text.partition(":")
    params = inline_params(registry.require(kind, name, place), settings, place)
    return standalone_spec(registry, kind, name, params, place)


def standalone_spec(
    registry: Registry, kind: str, name: str, params: Sequence[Param], place: str
) -> Spec:
    """A component outside any workflow, so that ``$`` refers to nothing."""
    literal = [replace(param, value=param.value.replace("$", "$$")) for param in params]
    nowhere = References(Workflow(name, "", (), (), Path()), {})
    return Matcher(registry, nowhere).spec(kind, name, literal, place)
