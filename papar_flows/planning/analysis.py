"""Follows the fields through a workflow: forwards to check them, backwards to drop the unused.

A column that no later job and no writer needs is never read, sent or saved.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from papar_flows.api import (
    SIZE,
    START,
    AddOn,
    Component,
    ConfigError,
    Fields,
    Format,
    FormatOperator,
    Measure,
    Operator,
    Policy,
    suggest,
)
from papar_flows.plan import Job, Output, Target

C = TypeVar("C", bound=Component)

_BYTES = {START: "integer", SIZE: "integer"}
_NUMBERS = ("integer", "float", "id")


@dataclass(frozen=True)
class Use:
    """A field, where a parameter names it."""

    field: str
    place: str
    numeric: bool = False


@dataclass(frozen=True)
class Part(Generic[C]):
    """A component, and where it is written."""

    component: C
    place: str
    uses: tuple[Use, ...] = ()

    def all_uses(self) -> tuple[Use, ...]:
        """Every field that the component reads."""
        return (*self.uses, *(Use(field, self.place) for field in fields_read(self.component)))

    def reads(self) -> set[str]:
        """The names of those fields."""
        return {use.field for use in self.all_uses()}


@dataclass(frozen=True)
class Stage:
    """A job before its fields are known."""

    id: str
    operator: Part[Operator]
    addons: tuple[Part[AddOn], ...]
    inputs: tuple[str, ...]
    outputs: Mapping[str, FormatOperator | None]
    ranks_hint: int | None = None


@dataclass(frozen=True)
class Analysis:
    """The jobs, what is written, and the columns to read from each source."""

    jobs: tuple[Job, ...]
    target: Target
    columns: Mapping[str, tuple[str, ...]]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put ``place`` before a component's complaint."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None


def fields_read(component: Component) -> Iterator[str]:
    """The fields that a component and its policies say they read."""
    yield from (*component.keys, *component.reads())
    for value in component.parameters().values():
        if isinstance(value, Component):
            yield from fields_read(value)


def analyse(
    stages: Sequence[Stage], source: Format, output: Format, measures: Sequence[Measure] = ()
) -> Analysis:
    """Check ``stages`` on records of the format ``source`` that end in the format ``output``."""
    original = source.fields()
    stages = [_weighed(stage, source.weight()) for stage in stages]
    known: dict[str, Fields] = {}
    referenced = source.copies_bytes
    for i, stage in enumerate(stages):
        inputs = [known.get(name, original) for name in stage.inputs]
        given = {n: kind for n, kind in inputs[0].items() if all(f.get(n) == kind for f in inputs)}
        with located(stage.operator.place):
            operator = stage.operator.component.fitted(given | (_BYTES if referenced else {}))
        referenced &= operator.keeps_records
        stages[i] = replace(stage, operator=replace(stage.operator, component=operator))
        fields = _follow(stages[i], given)
        known.update(dict.fromkeys(stage.outputs, fields))
    with located(stages[-1].operator.place):
        target = _target(stages, source, output, fields)
    measures = tuple(m for m in measures if set(m.reads()) <= set(target.fields) & set(fields))
    keys = [key for stage in reversed(stages) for key in stage.operator.component.keys]
    # An id is shown only if it travels anyway; it may turn out to be a name.
    free = {*target.columns, *(name for m in measures for name in m.reads())}
    numeric = (
        k
        for k in (*keys, target.weight)
        if k in original and k and (k in free or original[k] != "id")
    )
    key = next((k for k in numeric if fields.get(k) in _NUMBERS), None)
    target = replace(target, key=key, columns=(*target.columns, *([key] if key else [])))
    measured = dict.fromkeys((*target.columns, *(name for m in measures for name in m.reads())))
    target = replace(target, measures=measures, columns=tuple(measured))
    needed = dict.fromkeys(stages[-1].outputs, target.columns)
    jobs = []
    for stage in reversed(stages):
        job, columns = _prune(stage, needed)
        jobs.append(job)
        needed.update(dict.fromkeys(stage.inputs, columns))
    return Analysis(
        tuple(reversed(jobs)), target, {n: c for n, c in needed.items() if n not in known}
    )


def _weighed(stage: Stage, weight: str | None) -> Stage:
    operator = stage.operator.component
    parameters = {
        name: value.weighed_by(weight) if isinstance(value, Policy) else value
        for name, value in operator.parameters().items()
    }
    return replace(stage, operator=replace(stage.operator, component=type(operator)(**parameters)))


def _early(stage: Stage) -> int:
    """Add-ons follow their operator, except up to the last one whose attribute it reads."""
    wanted = stage.operator.reads()
    makers = [
        i + 1
        for i, addon in enumerate(stage.addons)
        if wanted.intersection(addon.component.writes())
    ]
    return max(makers, default=0)


def _follow(stage: Stage, fields: Fields) -> Fields:
    early, operator = _early(stage), stage.operator.component
    parts: list[Part[AddOn] | Part[Operator]]
    parts = [*stage.addons[:early], stage.operator, *stage.addons[early:]]
    for part in parts:
        for use in part.all_uses():
            if use.field not in fields and not (use.field[:1] == "#" and use not in part.uses):
                nearest = suggest(use.field, fields)
                raise ConfigError(f'{use.place}: there is no field "{use.field}"{nearest}')
            if use.numeric and fields[use.field] not in _NUMBERS:
                raise ConfigError(f'{use.place}: the field "{use.field}" is not a number')
        with located(part.place):
            fields = part.component.fields(fields)
    with located(stage.operator.place):
        if operator.outputs() != len(stage.outputs):
            raise ConfigError(
                f"{stage.id} makes {operator.outputs()} outputs, but names {len(stage.outputs)}"
            )
        for shape in stage.outputs.values():
            if shape and shape.needs_key and not operator.keys:
                raise ConfigError(f"{stage.id} has no key to {type(shape).__name__.lower()} by")
    return fields


def _target(stages: Sequence[Stage], source: Format, output: Format, final: Fields) -> Target:
    original = source.fields()
    same_records = all(stage.operator.component.keeps_records for stage in stages)
    written = {name for stage in stages for a in stage.addons for name in a.component.writes()}
    intact = same_records and all(name in final and name not in written for name in original)
    verbatim = intact and output == source and source.copies_bytes
    if output.open_fields:
        fields = {n: kind for n, kind in final.items() if n in original or not same_records}
    else:
        fields = dict(output.fields())
    columns = list(output.needs(source, fields, verbatim))
    if not fields:
        raise ConfigError("no field is left to write")
    for name in columns:
        if name.startswith("#"):
            if not (same_records and source.copies_bytes):
                raise ConfigError(f"{output} needs the input's own records, which are not there")
        elif name not in final:
            raise ConfigError(f'{output} needs the field "{name}"{suggest(name, final)}')
        elif fields.get(name) in ("integer", "float") and final[name] not in _NUMBERS:
            raise ConfigError(f'{output} needs a number, but the field "{name}" is not one')
    weight = next((w for w in (output.weight(), source.weight()) if w in final), None)
    columns += [weight] if weight else []
    return Target(output, fields, tuple(dict.fromkeys(columns)), verbatim, weight)


def _prune(stage: Stage, needed: Mapping[str, tuple[str, ...]]) -> tuple[Job, tuple[str, ...]]:
    operator, early = stage.operator.component, _early(stage)
    columns = {column for name in stage.outputs for column in needed[name]}
    after = _useful(stage.addons[early:], columns)
    if any(shape and shape.needs_key for shape in stage.outputs.values()):
        columns.update(operator.keys)
    carries = tuple(sorted(columns))
    columns = stage.operator.reads() | (columns if operator.keeps_records else set())
    before = _useful(stage.addons[:early], columns)
    outputs = tuple(Output(name, shape, needed[name]) for name, shape in stage.outputs.items())
    job = Job(stage.id, operator, stage.inputs, outputs, before, after, carries, stage.ranks_hint)
    return job, tuple(sorted(columns))


def _useful(addons: Sequence[Part[AddOn]], columns: set[str]) -> tuple[AddOn, ...]:
    """The add-ons that make any of ``columns``, which become what is needed before them."""
    useful = []
    for addon in reversed(addons):
        if columns.intersection(addon.component.writes()):
            useful.append(addon.component)
            columns.difference_update(addon.component.writes())
            columns.update(addon.reads())
    return tuple(reversed(useful))
