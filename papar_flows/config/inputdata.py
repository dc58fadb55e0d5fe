"""InputData XML: a record layout, without any code."""

import re
from collections.abc import Iterator
from dataclasses import replace

from papar_flows.api import InputData, Value, suggest
from papar_flows.base.names import fold
from papar_flows.config.values import TYPES, parsed
from papar_flows.config.xml import Node

_DTYPES = {
    **{f"int{bits}": f"i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits // 8}" for bits in (8, 16, 32, 64)},
    "byte": "i1",
    "short": "i2",
    "integer": "i4",
    "int": "i4",
    "long": "i8",
    "float": "f4",
    "float32": "f4",
    "double": "f8",
    "float64": "f8",
    "string": "S",
}
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "0": "\0", "\\": "\\"}
_SETTINGS = ("input_format", "start_position", "byte_order", "header", "comment", "weight")
_MAX_VALUES = 10_000


def read_input_data(root: Node) -> tuple[Node, InputData]:
    """The element that names the format which reads the layout, and the layout."""
    root.allow(["id", "name"], [*_SETTINGS, "element"])
    reader, element = root.child("input_format"), root.child("element")
    if reader is None or element is None:
        raise root.error("<input> needs an <input_format> and an <element>")
    values = _values(element)
    layout = InputData(root.require("id"), values)
    if node := root.child("start_position"):
        layout = replace(layout, start_position=_count(node, _setting(node), least=0))
    if node := root.child("byte_order"):
        order = fold(_setting(node)).removesuffix("endian")
        if order not in ("big", "little"):
            raise node.error(f'"{_setting(node)}" is no byte order; choose from little, big')
        layout = replace(layout, big_endian=order == "big")
    if node := root.child("header"):
        layout = replace(layout, header=parsed(node, TYPES["boolean"], _setting(node) or "true"))
    if marks := [
        _unescaped(node, _setting(node)) for node in root.children if node.tag == "comment"
    ]:
        layout = replace(layout, comments=tuple(filter(None, marks)), states_comments=True)
    if node := root.child("weight"):
        weight, numbers = _setting(node), [value.name for value in values if value.type != "string"]
        if weight not in numbers:
            raise node.error(f'"{weight}" is not a numeric field{suggest(weight, numbers)}')
        layout = replace(layout, weight=weight)
    return reader, layout


def _setting(node: Node) -> str:
    node.allow(["value"])
    return node.attributes.get("value", node.text)


def _values(element: Node) -> tuple[Value, ...]:
    values: dict[str, Value] = {}
    for node, prefix in _leaves(element, ""):
        if node.tag == "delimiter":
            delimiter = _unescaped(node, _setting(node))
            if not values or not delimiter:
                raise node.error("a delimiter is one or more characters that follow a <value>")
            last = values[next(reversed(values))]
            values[last.name] = replace(last, delimiter=last.delimiter + delimiter)
            continue
        value = _value(node, prefix)
        if value.name in values:
            raise node.error(f'there is a second value called "{value.name}"')
        if len(values) == _MAX_VALUES:
            raise node.error(f"a record may have {_MAX_VALUES:,} values at most")
        values[value.name] = value
    if not values:
        raise element.error("<element> has no <value>")
    return tuple(values.values())


def _leaves(element: Node, prefix: str) -> Iterator[tuple[Node, str]]:
    element.allow(["name"], ["value", "delimiter", "element"])
    for child in element.children:
        if child.tag == "element":
            name = child.get("name")
            yield from _leaves(child, f"{prefix}{name}." if name else prefix)
        else:
            yield child, prefix


def _value(node: Node, prefix: str) -> Value:
    node.allow(["name", "type", "length"])
    name, kind = node.require("name"), node.require("type")
    if not re.fullmatch(r"[^#,$\s][^,$]*", name):
        raise node.error(f'"{name}" cannot name a field: it starts with # or holds a comma or $')
    if fold(kind) not in _DTYPES:
        raise node.error(f'"{kind}" is not a type of value{suggest(kind, _DTYPES)}')
    dtype = _DTYPES[fold(kind)]
    if length := node.get("length"):
        if dtype != "S":
            raise node.error("only a string has a length")
        dtype += str(_count(node, length, least=1, most=1 << 30))
    return Value(prefix + name, dtype)


def _count(node: Node, text: str, least: int, most: int = 1 << 62) -> int:
    count: int = parsed(node, TYPES["integer"], text)
    if not least <= count <= most:
        raise node.error(f"{count} is not in {least} to {most:,}")
    return count


def _unescaped(node: Node, text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if re.fullmatch(r"x[0-7][0-9a-fA-F]", escape[1]):
            return chr(int(escape[1][1:], 16))
        if escape[1] not in _ESCAPES:
            raise node.error(
                rf'"{escape[0]}" is no escape; there are \t, \n, \r, \0, \\ and \x00 to \x7f'
            )
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(x..|.?)", character, text)
