"""Finds a format by its id: an InputData file beside the workflow, or else an installed one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from papar_flows.api import ConfigError, suggest
from papar_flows.config.descriptor import Descriptor
from papar_flows.config.inputdata import read_input_data
from papar_flows.config.xml import Node, fold, parse
from papar_flows.planning.classes import load_class
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Spec


@dataclass(frozen=True)
class FormatFinder:
    """The formats that one workflow can use."""

    registry: Registry
    workflow: Path

    def find(self, name: str, place: str) -> tuple[str, Spec]:
        """A format's id and spec. ``name`` may also be an InputData file."""
        if name.lower().endswith(".xml"):
            return self._described(parse(Path(name), "input"))
        for root in self._beside(name):
            if fold(root.get("id") or "") == fold(name):
                return self._described(root)
        installed = [
            root for root in self.registry.inputs if fold(root.require("id")) == fold(name)
        ]
        descriptor = self.registry.find("input_format", name)
        claims = [root.place for root in installed] + ([descriptor.place] if descriptor else [])
        if len(claims) > 1:
            raise ConfigError(f'{" and ".join(claims)} each have the format "{name}"; remove one')
        if installed:
            return self._described(installed[0])
        if descriptor and _takes_layout(descriptor, required=True):
            raise ConfigError(f'{place}: the format "{name}" needs an InputData file; give its id')
        if descriptor:
            return descriptor.id, _spec(descriptor, descriptor.place)
        known = [
            *(root.get("id") or "" for root in (*self._beside(name), *self.registry.inputs)),
            *standing(self.registry, "input_format"),
        ]
        raise self.registry.unknown(f'{place}: there is no format "{name}"{suggest(name, known)}')

    def _beside(self, name: str) -> Iterator[Node]:
        files = self.workflow.parent.glob("[!.]*.[xX][mM][lL]")
        for path in sorted(files, key=lambda path: (fold(path.stem) != fold(name), path)):
            try:
                yield parse(path, "input")
            except ConfigError:
                if _meant(path, name):
                    raise

    def _described(self, root: Node) -> tuple[str, Spec]:
        reader, layout = read_input_data(root)
        descriptor = self.registry.require("input_format", reader.text, reader.place)
        if not _takes_layout(descriptor, required=False):
            raise reader.error(f'the format "{descriptor.id}" takes no InputData')
        return layout.id, _spec(descriptor, root.place, layout)


def standing(registry: Registry, kind: str) -> dict[str, Spec]:
    """The components of a kind that need no parameter, by id. One that is broken is left out."""
    found = {}
    for descriptor in sorted(registry.descriptors, key=lambda d: d.id):
        if descriptor.kind == kind and not any(p.required for p in descriptor.parameters):
            with suppress(ConfigError):
                found[descriptor.id] = _spec(descriptor, descriptor.place)
    return found


def _meant(path: Path, name: str) -> bool:
    """Whether a file that could not be parsed looks like the InputData ``name``."""
    with suppress(OSError), path.open("rb") as file:
        head = file.read(4096).replace(b"\0", b"").lower()
        return b"<workflow" not in head and b"<input" in head and name.lower().encode() in head
    return False


def _takes_layout(descriptor: Descriptor, required: bool) -> bool:
    return any(
        p.type.role == "layout" and (p.required or not required) for p in descriptor.parameters
    )


def _spec(descriptor: Descriptor, place: str, layout: object = None) -> Spec:
    values = {
        p.attribute: layout if p.type.role == "layout" else p.default for p in descriptor.parameters
    }
    given = {name: value for name, value in values.items() if value is not None}
    return Spec(descriptor, load_class(descriptor), given, (), place)
