"""Everything that plugins have registered, by name: components, workflows and InputData files."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import xxhash

from papar_flows.api import ConfigError, suggest
from papar_flows.base.names import fold
from papar_flows.config.descriptor import KINDS, Descriptor, read_descriptors
from papar_flows.config.workflow import Workflow, read_workflow
from papar_flows.config.xml import Node, parse
from papar_flows.planning.plugins import installed

_ROOTS = ("prog", "plugin", "workflow", "input")


class Registry:
    """The installed plugins, and those at ``paths`` and in ``PAPAR_PLUGIN_PATH``."""

    def __init__(
        self, paths: Iterable[str | os.PathLike[str]] = (), bundled: Collection[str] = ()
    ) -> None:
        """Among the kinds of component in ``bundled``, a fallback wins over its namesakes."""
        self.descriptors: list[Descriptor] = []
        self.workflows: list[tuple[str, Path]] = []
        self.inputs: list[Node] = []
        self._plugins = installed()
        for hook, add in (
            ("register_descriptors", self._add),
            ("register_inputs", self._add),
            ("register_workflows", self._add_workflow),
        ):
            for name in self._plugins.names(hook):
                self._plugins.call(name, hook, register=partial(_each_file, partial(add, name)))
        listed = [*paths, *filter(None, os.environ.get("PAPAR_PLUGIN_PATH", "").split(os.pathsep))]
        self.paths = tuple(dict.fromkeys(Path(path).expanduser().resolve() for path in listed))
        seen: set[Path] = set()
        for path in self.paths:
            for file in _files(path):
                if file not in seen:
                    self._add(str(path), file)
                seen.add(file)
        self._settle_fallbacks(bundled)

    def find(self, kind: str, name: str) -> Descriptor | None:
        """The descriptor of this kind that has this name."""
        matches = [
            d
            for d in self.descriptors
            if d.kind == kind and fold(name) in map(fold, (d.id, *d.aliases))
        ]
        if len(matches) > 1:
            claims = " and ".join(f"{d.plugin} ({d.place})" for d in matches)
            raise ConfigError(
                f'the plugins {claims} each have the {KINDS[kind][1]} "{name}"; remove one'
            )
        return matches[0] if matches else None

    def require(self, kind: str, name: str, place: str) -> Descriptor:
        """The same, or an error at ``place``."""
        if descriptor := self.find(kind, name):
            return descriptor
        known = [d.id for d in self.descriptors if d.kind == kind and not d.is_internal]
        raise self.unknown(f'{place}: there is no {KINDS[kind][1]} "{name}"{suggest(name, known)}')

    def workflow(self, name: str | os.PathLike[str]) -> Workflow:
        """A workflow by its bundled name or its file."""
        text = os.fspath(name)
        matches = [
            (plugin, path) for plugin, path in self.workflows if fold(path.stem) == fold(text)
        ]
        if len(matches) > 1:
            firm = [m for m in matches if parse(m[1], "workflow").get("fallback") != "true"]
            matches = firm or matches
        if len(matches) > 1:
            claims = " and ".join(plugin for plugin, _ in matches)
            raise ConfigError(
                f'the plugins {claims} each have the workflow "{text}"; give its file'
            )
        if matches:
            return read_workflow(matches[0][1])
        if os.path.isfile(text) or os.sep in text or text.lower().endswith(".xml"):
            return read_workflow(Path(text))
        known = [path.stem for _, path in self.workflows]
        raise self.unknown(f'there is no workflow "{text}"{suggest(text, known)}')

    def version(self, descriptor: Descriptor) -> str:
        """The descriptor's plugin and what tells its releases apart."""
        version = self._plugins.version(descriptor.plugin)
        if version is None:
            folder = descriptor.classpath or Path(descriptor.place.rpartition(":")[0]).parent
            top = descriptor.module.partition(".")[0]
            sources = sorted([*folder.glob("*.py"), *(folder / top).rglob("*.py")])
            version = xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))
        return f"{descriptor.plugin} {version}"

    def unknown(self, message: str) -> ConfigError:
        """An error about an unknown name, which a plugin that did not load may have had."""
        broken = ", ".join(self._plugins.broken)
        return ConfigError(f"{message} (not loaded: {broken})" if broken else message)

    def _settle_fallbacks(self, bundled: Collection[str]) -> None:
        def names(d: Descriptor) -> set[tuple[str, str]]:
            return {(d.kind, fold(name)) for name in (d.id, *d.aliases)}

        def yields(d: Descriptor) -> bool:
            return d.is_fallback != (d.kind in bundled)

        taken = {name for d in self.descriptors if not yields(d) for name in names(d)}
        taken |= {("input_format", fold(root.get("id") or "")) for root in self.inputs}
        self.descriptors = [
            d for d in self.descriptors if not yields(d) or taken.isdisjoint(names(d))
        ]

    def _add(self, plugin: str, path: Path) -> None:
        root = parse(path, *_ROOTS)
        if root.tag == "workflow":
            self._add_workflow(plugin, path)
        elif root.tag == "input":
            self.inputs.append(root)
        else:
            self.descriptors += read_descriptors(root, path, plugin)

    def _add_workflow(self, plugin: str, path: Path) -> None:
        self.workflows.append((plugin, path))


def _files(path: Path) -> Iterator[Path]:
    yield from sorted(path.glob("[!.]*.[xX][mM][lL]")) if path.is_dir() else [path]


def _each_file(add: Callable[[Path], None], path: Path) -> None:
    for file in _files(Path(path)):
        add(file)
