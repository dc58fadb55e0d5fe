"""Connects a workflow's operators by their paths, which are names within a run."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from papar_flows.api import ConfigError, suggest
from papar_flows.config.descriptor import INPUTS, OUTPUTS
from papar_flows.config.workflow import Argument, Param, Step, Workflow
from papar_flows.config.xml import fold
from papar_flows.planning.analysis import Stage
from papar_flows.planning.references import MARK, References
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Matcher, Spec

_OWN = (*INPUTS, *OUTPUTS, "numreducers", "inputformat", "outputformat")


@dataclass(frozen=True)
class WiredStep:
    """An operator whose names are all resolved."""

    id: str
    operator: Spec
    addons: tuple[Spec, ...]
    inputs: tuple[str, ...]
    outputs: Mapping[str, Spec | None]
    """Each output's name, and its format operator."""
    ranks_hint: int | None

    def specs(self) -> Iterator[Spec]:
        """All components of the step."""
        for spec in (self.operator, *self.addons, *self.outputs.values()):
            yield from spec.tree() if spec else ()

    def stage(self) -> Stage:
        """The step with its components made."""
        shapes = {name: spec.build() if spec else None for name, spec in self.outputs.items()}
        addons = tuple(addon.part() for addon in self.addons)
        return Stage(self.id, self.operator.part(), addons, self.inputs, shapes, self.ranks_hint)


class Wiring:
    """A workflow's steps, the arguments that they read from, and the one that they write to."""

    def __init__(self, workflow: Workflow, values: Mapping[str, Any], registry: Registry) -> None:
        self.workflow = workflow
        self.steps: list[WiredStep] = []
        self.sources: dict[str, Argument] = {}
        self.open_names: list[str] = []
        """Arguments without a value that name a format."""
        self._references = References(workflow, values)
        self._matcher = Matcher(registry, self._references)
        self._made: dict[str, Param] = {}
        self._read: set[str] = set()
        self._declared: dict[str, tuple[str, ...]] = {}
        for step in workflow.steps:
            self.steps.append(self._wire(step))
            self._references.passed(step)
        self.output = self._output_argument()
        first = next(iter(self.sources.values()))
        self.input_formats = self._declared.get("input", first.formats)
        self.output_formats = self._declared.get("output", self.output.formats)
        self.format_place = first.place

    def specs(self) -> Iterator[Spec]:
        """All components of the workflow."""
        return (spec for step in self.steps for spec in step.specs())

    def _wire(self, step: Step) -> WiredStep:
        call, matcher = step.operator, self._matcher
        given = [param for param in call.params if fold(param.name) not in _OWN]
        operator = matcher.spec("operator", call.name, given, call.place)
        addons = tuple(matcher.spec("addon", a.name, a.params, a.place) for a in step.addons)
        reads, writes = (
            self._path(step, INPUTS, "inputPath"),
            self._path(step, OUTPUTS, "outputPath"),
        )
        inputs = tuple(name for path in self._names(reads) for name in self._inputs(path, reads))
        if (declared := _param(step, "inputformat")) and set(inputs) & set(self.sources):
            self._declared["input"] = (self._references.resolve(declared).strip(),)
        names = self._names(writes)
        for name in names:
            if name in self._made or name in self.sources:
                raise ConfigError(
                    f'{writes.place}: "{name}" is in use already; give this output another name'
                )
            self._made[name] = writes
        outputs = dict(zip(names, self._shapes(step, writes, len(names)), strict=True))
        return WiredStep(step.id, operator, addons, inputs, outputs, self._ranks_hint(step))

    def _path(self, step: Step, names: tuple[str, ...], shown: str) -> Param:
        if param := _param(step, *names):
            return param
        raise ConfigError(f'{step.operator.place}: {step.id} needs the parameter "{shown}"')

    def _names(self, param: Param) -> list[str]:
        parts = self._references.resolve(param, as_names=True).split(MARK)
        text = "".join(f"${part}" if i % 2 else part for i, part in enumerate(parts))
        if names := [posixpath.normpath(path.strip()) for path in text.split(",") if path.strip()]:
            return names
        raise ConfigError(f"{param.place}: {param.name} is empty")

    def _inputs(self, path: str, param: Param) -> list[str]:
        inside = [name for name in self._made if name.startswith(path.rstrip("/") + "/")]
        names = [path] if path in self._made else inside
        if not names and (argument := self._argument(path)):
            names, self.sources[path] = [path], argument
        if not names:
            raise ConfigError(
                f'{param.place}: "{path}" is neither an argument nor an earlier output'
                + suggest(path, self._made)
            )
        for name in names:
            if name in self._read:
                raise ConfigError(
                    f'{param.place}: "{name}" is read twice, which would double its records'
                )
            self._read.add(name)
        return names

    def _argument(self, path: str) -> Argument | None:
        return self._references.arguments.get(fold(path[1:])) if path.startswith("$") else None

    def _shapes(self, step: Step, writes: Param, count: int) -> list[Spec | None]:
        param = _param(step, "outputformat") or Param(
            "format", writes.format or "", None, writes.place
        )
        text = self._references.resolve(param)
        names = [name.strip() for name in text.split(",") if name.strip()]
        self.open_names += text.split(MARK)[1::2]
        if not names or MARK in text:
            return [None] * count
        is_shape = self._matcher.registry.find("format_operator", names[0])
        if step is self.workflow.steps[-1] and param.name != "format" and not is_shape:
            self._declared["output"] = (names[0],)
            return [None] * count
        if len(names) not in (1, count):
            raise ConfigError(f"{param.place}: there are {len(names)} formats for {count} outputs")
        shapes = [self._matcher.spec("format_operator", name, (), param.place) for name in names]
        return [*shapes] * (count // len(shapes))

    def _ranks_hint(self, step: Step) -> int | None:
        param = _param(step, "numreducers")
        if param is None or MARK in (text := self._references.resolve(param).strip()):
            return None
        if not (text.isascii() and text.isdigit() and int(text)):
            origin = self._references.origin(param)
            raise ConfigError(
                f'{param.place}: num_reducers{origin} is "{text}", but must be at least 1'
            )
        return int(text)

    def _output_argument(self) -> Argument:
        final = list(self.steps[-1].outputs)
        for name, param in self._made.items():
            if name not in self._read and name not in final:
                raise ConfigError(
                    f'{param.place}: nothing reads "{name}", so its records would be lost'
                )
        found = {self._argument(name.partition("/")[0]) for name in final}
        argument = found.pop()
        if found or argument is None or argument in self.sources.values():
            raise ConfigError(
                f"{self._made[final[0]].place}: the last operator must write to an argument, "
                'such as "$output_path"'
            )
        return argument


def _param(step: Step, *names: str) -> Param | None:
    found = [param for param in step.operator.params if fold(param.name) in names]
    if len(found) > 1:
        raise ConfigError(f'{found[1].place}: "{found[1].name}" repeats "{found[0].name}"')
    return found[0] if found else None
