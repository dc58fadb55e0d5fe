"""Writes a workflow as the source of an MPI program. Users' text appears only as literals."""

import builtins
import keyword
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from papar_flows.api import ConfigError
from papar_flows.base.frozen import frozen
from papar_flows.config.workflow import Argument, Workflow
from papar_flows.planning import format_options
from papar_flows.planning.analysis import fields_read, located
from papar_flows.planning.format_lookup import parameterless_components
from papar_flows.planning.planner import FormatSpecs, argument_values
from papar_flows.planning.references import MARK
from papar_flows.planning.registry import Registry
from papar_flows.planning.specs import Open, Spec
from papar_flows.planning.wiring import JobSpec, Wiring

_WIDTH = 96
_TOP = '''#!/usr/bin/env python3
"""A partitioner, written by `papar generate`.

Start it {how} THIS_FILE INPUT OUTPUT. It has --help.
"""
'''


@frozen
class _Brackets:
    """Source text with brackets, which goes on several lines if one is too short."""

    opening: str
    items: list["_Brackets | str"]
    closing: str = ")"

    def __str__(self) -> str:
        single = "," if self.opening.rpartition("=")[2] == "(" and len(self.items) == 1 else ""
        return f"{self.opening}{', '.join(map(str, self.items))}{single}{self.closing}"


def generate(
    workflow: Workflow,
    arguments: Mapping[str, Any],
    registry: Registry,
    input_format: str | None = None,
    output_format: str | None = None,
    engine: Spec | None = None,
) -> str:
    """The program. ``arguments`` become its defaults; those that name things are fixed.

    With an ``engine``, it hands its jobs to that back end.
    """
    values = argument_values(workflow, arguments)
    fixed: dict[str, Any] = {}
    while needed := set(_naming_arguments(wiring := Wiring(workflow, fixed, registry))):
        for argument in workflow.arguments:
            if argument.name in needed and argument.name not in values:
                raise ConfigError(
                    f"{argument.place}: give {argument.flag} now; it decides what the code is"
                )
        fixed.update({name: values[name] for name in needed})
    if engine:
        backend = engine.build()
        for job in wiring.jobs:
            with located(job.operator.place):
                backend.check_operator(job.operator.cls)
    formats = FormatSpecs(wiring, registry, input_format, output_format)
    for id, spec in formats.declared.items():
        format_options.check(registry, {}, spec, (id, formats.output[0] if formats.output else id))
    writer = _Writer(wiring)
    body: list[_Brackets | str] = [
        *(
            writer.argument(a, values.get(a.name))
            for a in workflow.arguments
            if a.name not in fixed
        ),
        "arguments = program.parse()\n",
        *(
            f"{writer.variable(name)} = program.read(arguments.{a.name})"
            for name, a in wiring.sources.items()
        ),
        *map(writer.job, wiring.jobs),
        writer.write(
            formats,
            *(
                list(parameterless_components(registry, k).values())
                for k in ("measure", "observer")
            ),
        ),
    ]
    body.insert(0, writer.program(engine))
    how = "without a launcher: python" if engine else "with an MPI launcher: mpiexec -n 4 python"
    lines = ["def main() -> None:", *(line for part in body for line in _lines(part, "    ", ""))]
    return "\n".join(
        [
            _TOP.format(how=how),
            *writer.imports(),
            "\n",
            *lines,
            "\n",
            'if __name__ == "__main__":\n    main()\n',
        ]
    )


def _naming_arguments(wiring: Wiring) -> Iterator[str]:
    """The open arguments that choose a policy, a field or a shape, or that are part of a value."""
    types = {argument.name: argument.type for argument in wiring.workflow.arguments}
    yield from wiring.open_names
    for spec in wiring.specs():
        for value in spec.values.values():
            if isinstance(value, Open):
                parts, kind = value.text.split(MARK), value.parameter.type
                whole = value.whole() and (kind.python, kind.is_list) == (
                    types[parts[1]].python,
                    types[parts[1]].is_list,
                )
                text = (
                    kind.python is str
                    and not kind.is_list
                    and not any(types[n].is_list for n in parts[1::2])
                )
                inline = value.parameter.inline and "{" in value.text
                if (kind.role not in ("", "path") and not inline) or not (whole or text):
                    yield from parts[1::2]


class _Writer:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._classes: dict[type, str] = {}
        self._variables: dict[str, str] = {}
        self._paths: set[str] = set()

    def program(self, engine: Spec | None) -> _Brackets:
        """Last, when the plugins are known."""
        workflow = self._wiring.workflow
        items: list[_Brackets | str] = [_literal(workflow.id), _literal(workflow.description)]
        items += [self._value(engine, "engine=")] if engine else []
        items += (
            [self._value(sorted(self._paths), "import_paths=")] if engine and self._paths else []
        )
        return _Brackets("program = Program(", items)

    def argument(self, argument: Argument, default: Any) -> _Brackets:
        kind = "Path" if argument.type.role == "path" else argument.type.python.__name__
        items: list[_Brackets | str] = [_literal(argument.name), kind]
        bounded = [
            value.parameter
            for spec in self._wiring.specs()
            for value in spec.values.values()
            if isinstance(value, Open) and value.whole() == argument.name
        ]
        settings = {
            "default": default,
            "help": argument.help or None,
            "many": argument.type.is_list or None,
            "least": max((p.least for p in bounded if p.least is not None), default=None),
            "most": min((p.most for p in bounded if p.most is not None), default=None),
        }
        items += [self._value(v, f"{k}=") for k, v in settings.items() if v is not None]
        return _Brackets("program.argument(", items)

    def variable(self, dataset: str) -> str:
        if dataset not in self._variables:
            name = re.sub(r"[^a-z0-9]+", "_", dataset.rpartition("/")[2].lower()).strip("_")
            name = name if name[:1].isalpha() else f"data_{name}"
            taken = {"program", "arguments", "main", *self._variables.values(), *dir(builtins)}
            while name in taken or keyword.iskeyword(name):
                name += "_records"
            self._variables[dataset] = name
        return self._variables[dataset]

    def job(self, job: JobSpec) -> _Brackets:
        items = [_literal(job.id), self._value(job.operator), *map(self.variable, job.inputs)]
        if job.addons:
            items.append(self._value(list(job.addons), "addons="))
        if any(job.outputs.values()):
            items.append(self._value(list(job.outputs.values()), "shapes="))
        if undeclared := sorted(
            {field for spec in job.specs() for field in _undeclared_fields(spec)}
        ):
            items.append(self._value(undeclared, "reads="))
        if job is self._wiring.jobs[-1]:
            return _Brackets("program.job(", items)
        return _Brackets(f"[{', '.join(map(self.variable, job.outputs))}] = program.job(", items)

    def write(self, formats: FormatSpecs, measures: list[Spec], observers: list[Spec]) -> _Brackets:
        candidates = formats.declared or formats.others()
        items = [f"arguments.{self._wiring.output.name}", self._value(candidates, "formats=")]
        if formats.output:
            items.append(self._value(formats.output, "output_format="))
        written = [
            spec.build()
            for spec in ([formats.output[1]] if formats.output else candidates.values())
        ]
        measures = [
            measure
            for measure in measures
            if any(
                f.open_fields or set(measure.build().reads()) <= set(f.fields()) for f in written
            )
        ]
        for prefix, specs in (("measures=", measures), ("observers=", observers)):
            items += [self._value(specs, prefix)] if specs else []
        return _Brackets("program.write(", items)

    def imports(self) -> list[str]:
        by_module = defaultdict(list, {"papar_flows.program": ["Program"]})
        for cls, name in self._classes.items():
            by_module[_public_module(cls)].append(
                cls.__name__ + (f" as {name}" if name != cls.__name__ else "")
            )
        lines = ["import sys"] * bool(self._paths) + ["from pathlib import Path", ""]
        if self._paths:
            lines += [
                f"sys.path += {sorted(self._paths)!r}  # the plugins that are not installed",
                "",
            ]
        return lines + [
            f"from {m} import {', '.join(sorted(names))}" for m, names in sorted(by_module.items())
        ]

    def _value(self, value: Any, prefix: str = "") -> _Brackets | str:
        if isinstance(value, Open):
            return prefix + self._open(value)
        if isinstance(value, Spec):
            if value.descriptor.classpath:
                self._paths.add(str(value.descriptor.classpath))
            return self._call(value.cls, value.values, prefix)
        if is_dataclass(value):
            return self._call(
                type(value), {f.name: getattr(value, f.name) for f in fields(value)}, prefix
            )
        if isinstance(value, dict):
            return _Brackets(
                prefix + "{", [self._value(v, f"{_literal(k)}: ") for k, v in value.items()], "}"
            )
        if isinstance(value, list | tuple):
            opening, closing = "[]" if isinstance(value, list) else "()"
            return _Brackets(prefix + opening, [self._value(item) for item in value], closing)
        return prefix + _literal(value)

    def _call(self, cls: Any, values: Mapping[str, Any], prefix: str) -> _Brackets:
        if cls not in self._classes:
            taken = cls.__name__ in ("Path", "Program", *self._classes.values())
            self._classes[cls] = cls.__name__ + (str(len(self._classes)) if taken else "")
        defaults = {f.name: f.default for f in fields(cls) if f.default is not MISSING}
        items = [
            self._value(v, f"{k}=")
            for k, v in values.items()
            if k not in defaults or defaults[k] != v
        ]
        return _Brackets(f"{prefix}{self._classes[cls]}(", items)

    def _open(self, value: Open) -> str:
        kind = value.parameter.type
        if value.whole() and (kind.python is not str or kind.is_list):
            return f"arguments.{value.whole()}"
        parts = value.text.split(MARK)
        pieces = [f"str(arguments.{p})" if i % 2 else _literal(p) for i, p in enumerate(parts) if p]
        return " + ".join(pieces)


def _undeclared_fields(spec: Spec) -> set[str]:
    """Fields that the descriptor knows a component reads, and its class does not say."""
    named = {use.field for use in spec.uses}
    if named and not any(isinstance(v, Open) for s in spec.tree() for v in s.values.values()):
        return named - set(fields_read(spec.build()))
    key = spec.values.get("key", ())
    return named - ({key} if isinstance(key, str) else set(key))


def _public_module(cls: type) -> str:
    """The shortest module path that exports the class."""
    parts = cls.__module__.split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next(home for home in homes if getattr(sys.modules[home], cls.__name__, None) is cls)


def _literal(value: Any) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not set(value) & set("\"'") else text


def _lines(part: _Brackets | str, indent: str, comma: str) -> Iterator[str]:
    if isinstance(part, str) or len(f"{indent}{part}{comma}") <= _WIDTH:
        yield f"{indent}{part}{comma}"
        return
    yield indent + part.opening
    for item in part.items:
        yield from _lines(item, indent + "    ", ",")
    yield indent + part.closing + comma
