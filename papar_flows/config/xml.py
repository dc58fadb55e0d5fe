"""Reads an XML file into nodes that know their place. No entity is expanded, and nothing fetched."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from lxml import etree

from papar_flows.api import ConfigError, suggest
from papar_flows.base.frozen import frozen
from papar_flows.storage.decoding import decode, read_small

MAX_BYTES = 4 << 20
MAX_DEPTH = 64

_DECLARATION = re.compile(r"\A(\s*)<\?xml\s[^>]*\?>")
_ENCODING = re.compile(r"""(?i)\s*<\?xml\s[^>]*encoding\s*=\s*["'](?!utf)([\w.-]+)""")
# The paper writes a split condition as "{<, 4}", which is how people will type it.
_BARE_LESS = re.compile(r"(?<=\{)(\s*)<(?=[=>]?\s*,)")


@frozen
class Node:
    """An element. Its tag and the names of its attributes are in lower case."""

    tag: str
    attributes: Mapping[str, str]
    text: str
    children: tuple["Node", ...]
    place: str

    def error(self, cause: str) -> ConfigError:
        """An error at this element."""
        return ConfigError(f"{self.place}: {cause}")

    def allow(
        self, attributes: Collection[str] | None = (), children: Collection[str] = ()
    ) -> None:
        """Refuse other children, and other attributes unless those are ``None``."""
        for name in self.attributes:
            if attributes is not None and name not in attributes:
                raise self.error(
                    f'<{self.tag}> has no attribute "{name}"{suggest(name, attributes)}'
                )
        for child in self.children:
            if child.tag not in children:
                raise child.error(
                    f"<{child.tag}> does not belong in <{self.tag}>{suggest(child.tag, children)}"
                )

    def get(self, attribute: str) -> str | None:
        """An attribute without the blanks around it."""
        value = self.attributes.get(attribute)
        return None if value is None else value.strip()

    def require(self, attribute: str) -> str:
        """An attribute that must be there, and not empty."""
        if value := self.get(attribute):
            return value
        raise self.error(f'<{self.tag}> needs the attribute "{attribute}"')

    def child(self, tag: str) -> "Node | None":
        """The child with this tag, of which there may be one at most."""
        matches = [child for child in self.children if child.tag == tag]
        if len(matches) > 1:
            raise matches[1].error(f"<{self.tag}> has a second <{tag}>")
        return matches[0] if matches else None

    def listed(self, container: str, tag: str) -> tuple["Node", ...]:
        """The ``tag`` elements inside the optional child ``container``."""
        if (node := self.child(container)) is None:
            return ()
        node.allow(children=[tag])
        return node.children


def parse(path: Path, *roots: str) -> Node:
    """The file's root element, which must be one of ``roots``."""
    text = _read(path).replace("\r\n", "\n").replace("\r", "\n")
    text = _BARE_LESS.sub(r"\1&lt;", _DECLARATION.sub(r"\1", text))
    if doctype := re.match(r"(\s|<!--.*?-->|<\?.*?\?>)*+<!DOCTYPE", text, re.DOTALL):
        line = text.count("\n", 0, doctype.end()) + 1
        raise ConfigError(f"{path}:{line}: a DOCTYPE and its entities are not allowed")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = _node(etree.fromstring(text.encode(), parser), path)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r", line \d+, column \d+$", "", error.msg).strip()
        raise ConfigError(f"{path}:{error.lineno or 1}: malformed XML: {cause}") from None
    if root.tag not in roots:
        expected = " or ".join(f"<{tag}>" for tag in roots)
        raise root.error(f"the root element is <{root.tag}>, but should be {expected}")
    return root


def _read(path: Path) -> str:
    text = decode(content := read_small(path, MAX_BYTES, ConfigError))
    # Editors save as UTF-8 and leave the declaration as it was, so it counts only for other files.
    if text.encode() != content:
        declared = _ENCODING.match(text)
        with suppress(LookupError, UnicodeError):
            return content.decode(declared[1] if declared else "windows-1252")
    return text


def _node(element: etree._Element, path: Path, depth: int = 1) -> Node:
    place = f"{path}:{element.sourceline}"
    if depth > MAX_DEPTH:
        raise ConfigError(f"{place}: elements may be nested {MAX_DEPTH} deep at most")
    # Attributes in a namespace, such as xsi:schemaLocation, are for editors.
    attributes = {k.lower(): v for k, v in element.attrib.items() if not k.startswith("{")}
    children = tuple(_node(child, path, depth + 1) for child in element)
    tag = str(element.tag).rpartition("}")[2].lower()
    return Node(tag, attributes, (element.text or "").strip(), children, place)
