"""Finds a format by its id: an InputData file beside the workflow, or else an installed one."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from papar_flows.api import ConfigError, InputError, suggest
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.descriptor import Descriptor
from papar_flows.config.inputdata import read_input_data
from papar_flows.config.workflow import Workflow
from papar_flows.config.xml import Node, parse
from papar_flows.planning.classes import load_class
from papar_flows.planning.references import References
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Matcher, Spec, inline_params
from papar_flows.storage.decoding import as_lines, decode


@frozen
class FormatFinder:
    """The formats that one workflow can use."""

    registry: Registry
    workflow: Workflow

    def find(self, name: str, place: str) -> tuple[str, Spec]:
        """A format's id and spec. ``name`` may also be an InputData file, or ``ID:NAME=VALUE,...``."""
        if name.lower().endswith(".xml"):
            return self._from_input_data(parse(Path(name), "input"))
        name, _, settings = name.partition(":")
        for root in self._beside_workflow(name):
            if (root.get("id") or "").lower() == name.lower():
                return self._from_input_data(root)
        installed = [
            root for root in self.registry.inputs if root.require("id").lower() == name.lower()
        ]
        # Here underscores count: blast_db is the paper's index, and blastdb is NCBI's database.
        descriptor = self.registry.find("input_format", name)
        if installed and descriptor and descriptor.id.lower() != name.lower():
            descriptor = None
        claims = [root.place for root in installed] + ([descriptor.place] if descriptor else [])
        if len(claims) > 1:
            raise ConfigError(f'{" and ".join(claims)} each have the format "{name}"; remove one')
        if installed:
            return self._from_input_data(installed[0])
        if descriptor and _takes_layout(descriptor, required=True):
            raise ConfigError(f'{place}: the format "{name}" needs an InputData file; give its id')
        if descriptor:
            params = inline_params(descriptor, settings, place)
            matcher = Matcher(self.registry, References(self.workflow, {}))
            return descriptor.id, matcher.spec("input_format", name, params, place)
        known = [
            *(
                root.get("id") or ""
                for root in (*self._beside_workflow(name), *self.registry.inputs)
            ),
            *(
                id
                for id, spec in parameterless_components(self.registry, "input_format").items()
                if not spec.descriptor.is_internal
            ),
        ]
        raise self.registry.unknown(f'{place}: there is no format "{name}"{suggest(name, known)}')

    def _beside_workflow(self, name: str) -> Iterator[Node]:
        files = self.workflow.path.parent.glob("[!.]*.[xX][mM][lL]")
        for path in sorted(files, key=lambda path: (fold(path.stem) != fold(name), path)):
            try:
                yield parse(path, "input")
            except ConfigError:
                if _looks_like_input_data(path, name):
                    raise

    def _from_input_data(self, root: Node) -> tuple[str, Spec]:
        reader, layout = read_input_data(root)
        descriptor = self.registry.require("input_format", reader.text, reader.place)
        if not _takes_layout(descriptor, required=False):
            raise reader.error(f'the format "{descriptor.id}" takes no InputData')
        return layout.id, _spec(descriptor, root.place, layout)


def parameterless_components(registry: Registry, kind: str) -> dict[str, Spec]:
    """The components of a kind that need no parameter, by id. One that is broken is left out."""
    specs = {}
    for descriptor in sorted(registry.descriptors, key=lambda d: (d.is_fallback, d.id)):
        if descriptor.kind == kind and not any(p.required for p in descriptor.parameters):
            try:
                specs[descriptor.id] = _spec(descriptor, descriptor.place)
            except ConfigError as error:
                if kind != "input_format":  # a format says so when it is asked for
                    logging.getLogger("papar_flows").warning("%s", error)
    return specs


def _looks_like_input_data(path: Path, name: str) -> bool:
    """Whether a file that could not be parsed looks like the InputData ``name``."""
    with suppress(OSError, InputError), path.open("rb") as file:
        head = decode(as_lines(file.read(4096), str(path), whole=False)).lower()
        return "<workflow" not in head and "<input" in head and name.lower() in head
    return False


def _takes_layout(descriptor: Descriptor, required: bool) -> bool:
    return any(
        p.type.role == "layout" and (p.required or not required) for p in descriptor.parameters
    )


def _spec(descriptor: Descriptor, place: str, layout: object = None) -> Spec:
    values = {
        p.attribute: layout if p.type.role == "layout" else p.default for p in descriptor.parameters
    }
    set_values = {name: value for name, value in values.items() if value is not None}
    return Spec(descriptor, load_class(descriptor), set_values, (), place)
