"""Descriptor XML: the name, class and parameters of an operator or another component."""

import re
from pathlib import Path
from typing import Any

from papar_flows.api import (
    AddOn,
    Backend,
    Component,
    Format,
    FormatOperator,
    Measure,
    Observer,
    Operator,
    Policy,
    SearchProgram,
    SplitPolicy,
    suggest,
)
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.values import TYPES, Type, parsed, type_of
from papar_flows.config.xml import Node

KINDS: dict[str, tuple[type[Component], str]] = {
    "operator": (Operator, "operator"),
    "addon": (AddOn, "add-on"),
    "format_operator": (FormatOperator, "format operator"),
    "policy": (Policy, "distribution policy"),
    "split_policy": (SplitPolicy, "split policy"),
    "input_format": (Format, "format"),
    "measure": (Measure, "measure"),
    "observer": (Observer, "observer"),
    "backend": (Backend, "back end"),
    "search_program": (SearchProgram, "search program"),
}
"""Each ``type`` of descriptor: its base class, and its name in messages."""

INPUTS = ("inputpath", "inputpathlist")
OUTPUTS = ("outputpath", "ouputpath", "outputpathlist", "ouputpathlist")
_PARAMETER_ATTRIBUTES = (
    "name", "type", "default", "optional", "aliases", "min", "max", "inline", "help", "optionfor",
    "choices",
)  # fmt: skip


@frozen
class Parameter:
    """A parameter that a component takes."""

    name: str
    aliases: tuple[str, ...]
    type: Type
    required: bool
    default: Any
    least: float | None
    most: float | None
    inline: str | None
    """For a policy: the one that takes the text as its first parameter, if the text is no name."""
    help: str
    place: str
    option_for: str = ""
    """For an input format: the output format with which this is an option of ``papar run``."""
    choices: tuple[str, ...] = ()
    """The only values that it takes, if it is a keyword."""

    @property
    def attribute(self) -> str:
        """The parameter's name in Python."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|-", "_", self.name).lower()


@frozen
class Descriptor:
    """A ``<prog>``."""

    id: str
    aliases: tuple[str, ...]
    kind: str
    description: str
    module: str
    class_name: str
    classpath: Path | None
    parameters: tuple[Parameter, ...]
    plugin: str
    place: str
    is_internal: bool
    """Whether it only serves its plugin's commands, and so is not listed."""
    is_fallback: bool = False
    """Whether it gives way to another of its name, and as a format is tried after the others."""


def read_descriptors(root: Node, path: Path, plugin: str) -> list[Descriptor]:
    """The descriptors in a ``<prog>``, or in a ``<plugin>`` of several."""
    if root.tag == "plugin":
        root.allow(children=["prog"])
    return [
        _descriptor(n, path, plugin) for n in (root.children if root.tag == "plugin" else [root])
    ]


def _descriptor(node: Node, path: Path, plugin: str) -> Descriptor:
    node.allow(["id", "type", "name", "aliases", "internal", "fallback"], ["import", "arguments"])
    written = node.require("type")
    kind = next((kind for kind in KINDS if fold(kind) == fold(written)), None)
    if kind is None:
        raise node.error(f'"{written}" is not a type of descriptor{suggest(written, KINDS)}')
    if (source := node.child("import")) is None:
        raise node.error("<prog> needs an <import> that names its package and class")
    source.allow(["classpath", "package", "class"])
    classpath = source.get("classpath")
    parameters = map(_parameter, node.listed("arguments", "param"))
    return Descriptor(
        node.require("id"),
        _words(node, "aliases"),
        kind,
        node.get("name") or "",
        source.require("package"),
        source.require("class"),
        (path.parent / classpath).resolve() if classpath else None,
        # The paper lists the paths too. They are the framework's business.
        tuple(p for p in parameters if fold(p.name) not in INPUTS + OUTPUTS),
        plugin,
        source.place,
        parsed(node, TYPES["boolean"], node.get("internal") or "false"),
        parsed(node, TYPES["boolean"], node.get("fallback") or "false"),
    )


def _parameter(node: Node) -> Parameter:
    node.allow(_PARAMETER_ATTRIBUTES)
    kind, default = type_of(node), node.attributes.get("default")
    optional = parsed(node, TYPES["boolean"], node.get("optional") or "false")
    if (node.get("min") or node.get("max")) and (kind.python not in (int, float) or kind.is_list):
        raise node.error("only a number has a min or a max")
    least, most = (
        parsed(node, kind, b) if (b := node.get(end)) else None for end in ("min", "max")
    )
    if (choices := _words(node, "choices")) and kind != TYPES["string"]:
        raise node.error("only a String has choices")
    if choices and default not in (None, *choices):
        raise node.error(f'the default is "{default}"{suggest(str(default), choices)}')
    return Parameter(
        node.require("name"),
        _words(node, "aliases"),
        kind,
        default is None and not optional,
        None if default is None else parsed(node, kind, default),
        least,
        most,
        node.get("inline"),
        node.get("help") or "",
        node.place,
        node.get("optionfor") or "",
        choices,
    )


def _words(node: Node, attribute: str) -> tuple[str, ...]:
    return tuple((node.get(attribute) or "").replace(",", " ").split())
