"""The types of arguments and parameters, and how their text becomes a value."""

import re
from collections.abc import Callable
from typing import Any

from papar_flows.api import suggest
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.xml import Node


def _integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        raise ValueError(f'"{text}" is not an integer')
    return int(text)


def _float(text: str) -> float:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        raise ValueError(f'"{text}" is not a number')
    return float(text)


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError(f'"{text}" is neither true nor false')
    return text.lower() in ("true", "yes", "1")


@frozen
class Type:
    """A type. ``role`` is what its text names, if it is more than a value."""

    name: str
    item: Callable[[str], Any] = str
    python: type = str
    is_list: bool = False
    role: str = ""

    def parse(self, text: str) -> Any:
        """The value, or a ``ValueError`` that says what is wrong."""
        if self.is_list:
            return tuple(self.item(part.strip()) for part in text.split(",") if part.strip())
        return self.item(text if self.item is str and not self.role else text.strip())


_TYPES = [
    Type("String"),
    Type("StringList", is_list=True),
    Type("integer", _integer, int),
    Type("IntegerList", _integer, int, is_list=True),
    Type("float", _float, float),
    Type("boolean", _boolean, bool),
    Type("BooleanList", _boolean, bool, is_list=True),
    Type("path", role="path"),
    Type("KeyId", role="field"),
    Type("KeyIdList", is_list=True, role="field"),
    Type("ValueId", role="number field"),
    Type("DistrPolicy", role="policy"),
    Type("SplitPolicy", role="split_policy"),
    Type("SearchProgram", role="search_program"),
    Type("InputData", role="layout"),
]
TYPES = {fold(kind.name): kind for kind in _TYPES}
_OTHER_NAMES = {
    "hdfs": "path",
    "int": "integer",
    "long": "integer",
    "double": "float",
    "bool": "boolean",
    "class": "string",
    "format": "string",
}


def type_of(node: Node, default: str = "String") -> Type:
    """The type that an element's attribute ``type`` names."""
    name = node.get("type") or default
    if kind := TYPES.get(_OTHER_NAMES.get(fold(name), fold(name))):
        return kind
    raise node.error(f'"{name}" is not a type{suggest(name, (kind.name for kind in _TYPES))}')


def parsed(node: Node, kind: Type, text: str) -> Any:
    """A value that is written in an element."""
    try:
        return kind.parse(text)
    except ValueError as error:
        raise node.error(str(error)) from None
