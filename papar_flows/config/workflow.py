"""Workflow XML: arguments, and operators with their parameters."""

import keyword
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.values import Type, parsed, type_of
from papar_flows.config.xml import Node, parse

# The commas among a format's parameters, as in "csv:separator=,,skip=2", do not end it.
_BETWEEN_FORMATS = re.compile(r"(?<!=),(?![\w-]+=)")


@frozen
class Argument:
    """A value that the user gives. It is required if it has no default."""

    name: str
    type: Type
    default: Any
    formats: tuple[str, ...]
    help: str
    place: str

    @property
    def flag(self) -> str:
        """The argument on the command line."""
        return "--" + re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", self.name).lower()


@frozen
class Param:
    """A parameter as it is written, references and all."""

    name: str
    value: str
    format: str | None
    place: str


@frozen
class Call:
    """An operator or an add-on, by name, with its parameters."""

    name: str
    params: tuple[Param, ...]
    place: str


@frozen
class JobDefinition:
    """A job as an ``<operator>`` has it."""

    id: str
    operator: Call
    addons: tuple[Call, ...]


@frozen
class Workflow:
    """A workflow file."""

    id: str
    description: str
    arguments: tuple[Argument, ...]
    jobs: tuple[JobDefinition, ...]
    path: Path

    @property
    def argument_names(self) -> tuple[str, ...]:
        """These win over options of the same names."""
        return tuple(argument.name for argument in self.arguments)

    @property
    def path_names(self) -> tuple[str, ...]:
        """Those of the arguments that are paths. An input comes first, and then the output."""
        names = [argument.name for argument in self.arguments if argument.type.role == "path"]
        last = (param for job in self.jobs[-1:] for param in job.operator.params)
        written = {fold(p.value.strip("${} ")) for p in last if fold(p.name).startswith("output")}
        inputs = [name for name in names if fold(name) not in written]
        return (*inputs[:1], *(name for name in names if name not in inputs), *inputs[1:])


def read_workflow(path: Path) -> Workflow:
    """Read a workflow. Its names and references are resolved when it is planned."""
    root = parse(path, "workflow")
    root.allow(["id", "name", "fallback"], ["arguments", "operators"])
    arguments, operators = root.listed("arguments", "param"), root.listed("operators", "operator")
    if not operators:
        raise root.error("the workflow has no <operator> in <operators>")
    _require_distinct(arguments, "name", "argument")
    _require_distinct(operators, "id", "operator")
    return Workflow(
        root.require("id"),
        root.get("name") or "",
        tuple(map(_argument, arguments)),
        tuple(map(_job, operators)),
        path,
    )


def _require_distinct(nodes: Iterable[Node], attribute: str, what: str) -> None:
    seen = set()
    for node in nodes:
        name = node.require(attribute)
        if fold(name) in seen:
            raise node.error(f'there is a second {what} "{name}"')
        seen.add(fold(name))


def _argument(node: Node) -> Argument:
    node.allow(["name", "type", "value", "default", "format", "help"])
    name, kind = node.require("name"), type_of(node)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
        raise node.error(
            f'"{name}" cannot name an argument: use letters, digits and _, and no Python keyword'
        )
    text = node.attributes.get("value", node.attributes.get("default"))
    formats = tuple(filter(None, map(str.strip, _BETWEEN_FORMATS.split(node.get("format") or ""))))
    default = None if text is None else parsed(node, kind, text)
    return Argument(name, kind, default, formats, node.get("help") or "", node.place)


def _job(node: Node) -> JobDefinition:
    node.allow(["id", "operator", "num_reducers"], ["param", "addon"])
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,99}", node.require("id")):
        raise node.error(f'"{node.require("id")}" cannot be an id: use letters, digits, _ and -')
    addons = [child for child in node.children if child.tag == "addon"]
    for addon in addons:
        addon.allow(None, ["param"])
    return JobDefinition(node.require("id"), _call(node), tuple(map(_call, addons)))


def _call(node: Node) -> Call:
    elements = [child for child in node.children if child.tag == "param"]
    _require_distinct(elements, "name", "parameter")
    params = [
        Param(name, value, None, node.place)
        for name, value in node.attributes.items()
        if name not in ("id", "operator")
    ]
    for element in elements:
        element.allow(["name", "type", "value", "format"])
        type_of(element)
        if "value" not in element.attributes:
            raise element.error('<param> needs the attribute "value"')
        value, shape = element.attributes["value"], element.get("format")
        params.append(Param(element.require("name"), value, shape, element.place))
    return Call(node.require("operator"), tuple(params), node.place)
