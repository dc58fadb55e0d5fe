"""Connects a workflow's operators by their paths, which are names within a run."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from papar_flows.api import ConfigError, suggest
from papar_flows.base.frozen import frozen
from papar_flows.base.names import fold
from papar_flows.config.descriptor import INPUTS, OUTPUTS
from papar_flows.config.workflow import Argument, JobDefinition, Param, Workflow
from papar_flows.planning.analysis import LogicalJob
from papar_flows.planning.references import MARK, References
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Matcher, Spec

_WIRING_PARAMETERS = (*INPUTS, *OUTPUTS, "numreducers", "inputformat", "outputformat")


@frozen
class JobSpec:
    """A job whose names are all resolved."""

    id: str
    operator: Spec
    addons: tuple[Spec, ...]
    inputs: tuple[str, ...]
    outputs: Mapping[str, Spec | None]
    """Each output's name, and its format operator."""
    ranks_hint: int | None

    def specs(self) -> Iterator[Spec]:
        """All components of the job."""
        for spec in (self.operator, *self.addons, *self.outputs.values()):
            yield from spec.tree() if spec else ()

    def logical(self) -> LogicalJob:
        """The job with its components made."""
        shapes = {name: spec.build() if spec else None for name, spec in self.outputs.items()}
        addons = tuple(addon.part() for addon in self.addons)
        return LogicalJob(
            self.id, self.operator.part(), addons, self.inputs, shapes, self.ranks_hint
        )


class Wiring:
    """A workflow's jobs, the arguments that they read from, and the one that they write to."""

    def __init__(self, workflow: Workflow, values: Mapping[str, Any], registry: Registry) -> None:
        self.workflow = workflow
        self.jobs: list[JobSpec] = []
        self.sources: dict[str, Argument] = {}
        self.open_names: list[str] = []
        """Arguments without a value that name a format."""
        self._references = References(workflow, values)
        self._matcher = Matcher(registry, self._references)
        self._outputs: dict[str, Param] = {}
        self._read: set[str] = set()
        self._declared: dict[str, tuple[str, ...]] = {}
        for job in workflow.jobs:
            self.jobs.append(self._wire(job))
            self._references.passed(job)
        self.output = self._output_argument()
        first = next(iter(self.sources.values()))
        self.input_formats = self._declared.get("input", first.formats)
        self.output_formats = self._declared.get("output", self.output.formats)
        self.format_place = first.place

    def specs(self) -> Iterator[Spec]:
        """All components of the workflow."""
        return (spec for job in self.jobs for spec in job.specs())

    def _wire(self, job: JobDefinition) -> JobSpec:
        call, matcher = job.operator, self._matcher
        params = [param for param in call.params if fold(param.name) not in _WIRING_PARAMETERS]
        operator = matcher.spec("operator", call.name, params, call.place)
        addons = tuple(matcher.spec("addon", a.name, a.params, a.place) for a in job.addons)
        reads, writes = (
            self._path(job, INPUTS, "inputPath"),
            self._path(job, OUTPUTS, "outputPath"),
        )
        inputs = tuple(name for path in self._names(reads) for name in self._inputs(path, reads))
        if (declared := _param(job, "inputformat")) and set(inputs) & set(self.sources):
            self._declared["input"] = (self._references.resolve(declared).strip(),)
        names = self._names(writes)
        for name in names:
            if name in self._outputs or name in self.sources:
                raise ConfigError(
                    f'{writes.place}: "{name}" is in use already; give this output another name'
                )
            self._outputs[name] = writes
        outputs = dict(zip(names, self._shapes(job, writes, len(names)), strict=True))
        return JobSpec(job.id, operator, addons, inputs, outputs, self._ranks_hint(job))

    def _path(self, job: JobDefinition, names: tuple[str, ...], shown: str) -> Param:
        if param := _param(job, *names):
            return param
        raise ConfigError(f'{job.operator.place}: {job.id} needs the parameter "{shown}"')

    def _names(self, param: Param) -> list[str]:
        parts = self._references.resolve(param, as_names=True).split(MARK)
        text = "".join(f"${part}" if i % 2 else part for i, part in enumerate(parts))
        if names := [posixpath.normpath(path.strip()) for path in text.split(",") if path.strip()]:
            return names
        raise ConfigError(f"{param.place}: {param.name} is empty")

    def _inputs(self, path: str, param: Param) -> list[str]:
        inside = [name for name in self._outputs if name.startswith(path.rstrip("/") + "/")]
        names = [path] if path in self._outputs else inside
        if not names and (argument := self._argument(path)):
            names, self.sources[path] = [path], argument
        if not names:
            raise ConfigError(
                f'{param.place}: "{path}" is neither an argument nor an earlier output'
                + suggest(path, self._outputs)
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

    def _shapes(self, job: JobDefinition, writes: Param, count: int) -> list[Spec | None]:
        param = _param(job, "outputformat") or Param(
            "format", writes.format or "", None, writes.place
        )
        text = self._references.resolve(param)
        names = [name.strip() for name in text.split(",") if name.strip()]
        self.open_names += text.split(MARK)[1::2]
        if not names or MARK in text:
            return [None] * count
        is_shape = self._matcher.registry.find("format_operator", names[0])
        if job is self.workflow.jobs[-1] and param.name != "format" and not is_shape:
            self._declared["output"] = (names[0],)
            return [None] * count
        if len(names) not in (1, count):
            raise ConfigError(f"{param.place}: there are {len(names)} formats for {count} outputs")
        shapes = [self._matcher.spec("format_operator", name, (), param.place) for name in names]
        return [*shapes] * (count // len(shapes))

    def _ranks_hint(self, job: JobDefinition) -> int | None:
        param = _param(job, "numreducers")
        if param is None or MARK in (text := self._references.resolve(param).strip()):
            return None
        if not (text.isascii() and text.isdigit() and int(text)):
            origin = self._references.origin(param)
            raise ConfigError(
                f'{param.place}: num_reducers{origin} is "{text}", but must be at least 1'
            )
        return int(text)

    def _output_argument(self) -> Argument:
        final = list(self.jobs[-1].outputs)
        for name, param in self._outputs.items():
            if name not in self._read and name not in final:
                raise ConfigError(
                    f'{param.place}: nothing reads "{name}", so its records would be lost'
                )
        matches = {self._argument(name.partition("/")[0]) for name in final}
        argument = matches.pop()
        if matches or argument is None or argument in self.sources.values():
            raise ConfigError(
                f"{self._outputs[final[0]].place}: the last operator must write to an argument, "
                'such as "$output_path"'
            )
        return argument


def _param(job: JobDefinition, *names: str) -> Param | None:
    matches = [param for param in job.operator.params if fold(param.name) in names]
    if len(matches) > 1:
        raise ConfigError(f'{matches[1].place}: "{matches[1].name}" repeats "{matches[0].name}"')
    return matches[0] if matches else None
