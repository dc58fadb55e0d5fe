"""Resolves ``$argument``, ``$operator.param`` and ``$operator.$attribute`` in a workflow."""

import re
from collections.abc import Mapping
from typing import Any

from papar_flows.api import ConfigError, suggest
from papar_flows.base.names import fold
from papar_flows.config.descriptor import OUTPUTS
from papar_flows.config.workflow import Argument, JobDefinition, Param, Workflow

MARK = "\0"
"""Stands on both sides of the name of an argument whose value is left open."""

_REFERENCE = re.compile(r"\$(?:\$|\{(?P<braced>[^}]*)\}|(?P<bare>\w[\w-]*\.\$?\w+|\w+))")


class References:
    """The values of references. An argument that is missing from ``values`` is left open."""

    def __init__(self, workflow: Workflow, values: Mapping[str, Any]) -> None:
        self.arguments = {fold(argument.name): argument for argument in workflow.arguments}
        self._values = values
        self._jobs = workflow.jobs
        self._earlier: dict[str, JobDefinition] = {}

    def passed(self, job: JobDefinition) -> None:
        """Let later operators refer to this one."""
        self._earlier[fold(job.id)] = job

    def resolve(self, param: Param, as_names: bool = False) -> str:
        """A parameter's text. With ``as_names`` every argument is left open, as paths are."""

        def replacement(match: re.Match[str]) -> str:
            if match[0] == "$$":
                return "$"
            name, dot, member = (match["bare"] or match["braced"]).partition(".")
            if dot and fold(name) in self._earlier:
                return self._member(self._earlier[fold(name)], member, param, as_names)
            first, dash, rest = name.partition("-")
            if argument := self.arguments.get(fold(first)):
                return self._argument(argument, as_names) + dash + rest + dot + member
            raise self._unknown(name, member, param)

        return _REFERENCE.sub(replacement, param.value)

    def origin(self, param: Param) -> str:
        """For a message: the option that a parameter's value came from."""
        argument = self.arguments.get(fold(param.value.strip().strip("${}")))
        return f" (from {argument.flag})" if argument and "$" in param.value else ""

    def _argument(self, argument: Argument, as_names: bool) -> str:
        if as_names or argument.name not in self._values:
            return f"{MARK}{argument.name}{MARK}"
        value = self._values[argument.name]
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

    def _member(self, job: JobDefinition, member: str, param: Param, as_names: bool) -> str:
        written = f'{param.place}: "${job.id}.{member}"'
        # Only operators before that one can be named in it, so this ends.
        earlier, self._earlier = self._earlier, _before(self._earlier, job)
        try:
            if member.startswith("$"):
                attributes = [
                    self.resolve(p).strip()
                    for addon in job.addons
                    for p in addon.params
                    if fold(p.name) == "attr"
                ]
                if member[1:] in attributes:
                    return member[1:]
                nearest = suggest(member[1:], attributes)
                raise ConfigError(f"{written} names no attribute that {job.id} adds{nearest}")
            for candidate in job.operator.params:
                if _same_parameter(candidate.name, member):
                    return self.resolve(candidate, as_names)
        finally:
            self._earlier = earlier
        nearest = suggest(member, (p.name for p in job.operator.params))
        raise ConfigError(f"{written} names no parameter of {job.id}{nearest}")

    def _unknown(self, name: str, member: str, param: Param) -> ConfigError:
        if not member:
            known = [f"${argument.name}" for argument in self.arguments.values()]
            return ConfigError(
                f'{param.place}: "${name}" names no argument{suggest("$" + name, known)}'
            )
        written = f"${name}.{member}"
        if any(fold(job.id) == fold(name) for job in self._jobs):
            return ConfigError(f'{param.place}: "{written}" names an operator that has not run yet')
        known = [f"${job.id}.{member}" for job in self._earlier.values()]
        return ConfigError(f'{param.place}: "{written}" names no operator{suggest(written, known)}')


def _before(jobs: dict[str, JobDefinition], job: JobDefinition) -> dict[str, JobDefinition]:
    return dict(list(jobs.items())[: list(jobs).index(fold(job.id))])


def _same_parameter(one: str, other: str) -> bool:
    return fold(one) == fold(other) or (fold(one) in OUTPUTS and fold(other) in OUTPUTS)
