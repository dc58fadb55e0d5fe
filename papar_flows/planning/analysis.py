"""Follows the fields through a workflow: forwards to check them, backwards to drop the unused.

A column that no later job and no writer needs is never read, sent or saved.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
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
    component_name,
    hive,
    logical,
    suggest,
)
from papar_flows.api.plan import Job, Output, Target
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.base.frozen import frozen
from papar_flows.planning.target import NUMBERS, Ending, target_of

C = TypeVar("C", bound=Component)

_BYTES = {START: "integer", SIZE: "integer"}


class UnknownFieldError(ConfigError):
    """A parameter names a field that the records lack."""


@frozen
class Use:
    """A field, where a parameter names it."""

    field: str
    place: str
    numeric: bool = False


@frozen
class Part(Generic[C]):
    """A component, and where it is written."""

    component: C
    place: str
    uses: tuple[Use, ...] = ()

    def all_uses(self) -> tuple[Use, ...]:
        """Every field that the component reads."""
        with located(self.place):
            return (*self.uses, *(Use(field, self.place) for field in fields_read(self.component)))

    def reads(self) -> set[str]:
        """The names of those fields."""
        return {use.field for use in self.all_uses()}


@frozen
class LogicalJob:
    """A job whose components are made, before its fields are known."""

    id: str
    operator: Part[Operator]
    addons: tuple[Part[AddOn], ...]
    inputs: tuple[str, ...]
    outputs: Mapping[str, FormatOperator | None]
    ranks_hint: int | None = None


@frozen
class Analysis:
    """The jobs, what is written, and the columns to read from each source."""

    jobs: tuple[Job, ...]
    target: Target
    columns: Mapping[str, tuple[str, ...]]
    reads_bytes: bool
    """Whether any component asks for the records' bytes."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put ``place`` before a component's complaint, or its accident."""
    try:
        with as_papar_error(kind=ConfigError):
            yield
    except ConfigError as error:
        located_error = ConfigError(f"{place}: {error}")
        for note in getattr(error, "__notes__", ()):
            located_error.add_note(note)
        raise located_error from None


def fields_read(component: Component) -> Iterator[str]:
    """The fields that a component and its policies say they read."""
    with as_papar_error(kind=ConfigError), calling(name := component_name(component)):
        read: object = component.reads()
        if (isinstance(read, str) and len(read) > 1) or not isinstance(read, Iterable):
            raise ConfigError(f"{name} must return a tuple of field names from reads")
        names = (*component.keys, *read)
    yield from names
    for value in component.parameters().values():
        if isinstance(value, Component):
            yield from fields_read(value)


def input_fields(source: Format, in_folders: Mapping[str, str]) -> Fields:
    """Those of the format, and those of Hive's folders."""
    return {**source.fields(), **{key: hive.field_type(kind) for key, kind in in_folders.items()}}


def analyse(
    jobs: Sequence[LogicalJob],
    source: Format,
    output: Format,
    measures: Sequence[Measure] = (),
    in_folders: Mapping[str, str] = {},
    keeps_attributes: bool = False,
) -> Analysis:
    """Check ``jobs`` on records of the format ``source`` that end in the format ``output``.

    They have the fields ``in_folders`` too; see ``Plan.folder_fields``.
    """
    jobs = [_with_weight(job, source.weight()) for job in jobs]
    original = input_fields(source, in_folders)
    named = (name for job in jobs for part in _parts(job) for name in part.reads())
    members = source.members() if any("." in n and n not in original for n in named) else {}
    original = {**original, **members}
    known: dict[str, Fields] = {}
    added: dict[str, list[set[str]]] = {}
    referenced, markers = source.copies_bytes, dict.fromkeys(source.marker_columns(), "integer")
    for i, job in enumerate(jobs):
        inputs = [known.get(name, original) for name in job.inputs]
        common = {n: kind for n, kind in inputs[0].items() if all(f.get(n) == kind for f in inputs)}
        jobs[i] = job = _bound(job, common | (_BYTES if referenced else {}) | markers)
        if not job.operator.component.keeps_records:
            referenced, markers = False, {}
        fields, added[job.id] = _follow(job, common)
        known.update(dict.fromkeys(job.outputs, fields))
    with located(jobs[-1].operator.place):
        ending = Ending(
            fields,
            same_records=all(job.operator.component.keeps_records for job in jobs),
            rewritten={name for job in jobs for a in job.addons for name in a.component.writes()},
            hive_keys=jobs[-1].operator.component.hive_keys(),
            balanced=_balanced_field(jobs[-1]),
            members=members,
        )
        target = target_of(ending, source, output, in_folders, keeps_attributes)
    measurable = set(target.fields) & set(fields) | set(_BYTES if referenced else ())
    measures = tuple(m for m in measures if set(fields_read(m)) <= measurable)
    keys = [key for job in reversed(jobs) for key in job.operator.component.keys]
    # An id is shown only if it travels anyway; it may turn out to be a name.
    free = {*target.columns, *(name for m in measures for name in m.reads())}
    numeric = (
        k
        for k in (*keys, target.weight)
        if k in original and k and (k in free or original[k] != "id")
    )
    key = next((k for k in numeric if fields.get(k) in NUMBERS), None)
    target = replace(target, key=key, columns=(*target.columns, *([key] if key else [])))
    measured = dict.fromkeys((*target.columns, *(name for m in measures for name in m.reads())))
    target = replace(target, measures=measures, columns=tuple(measured))
    needed = dict.fromkeys(jobs[-1].outputs, target.columns)
    pruned = []
    for job in reversed(jobs):
        physical, columns = _prune(job, needed, added[job.id])
        pruned.append(physical)
        needed.update(dict.fromkeys(job.inputs, columns))
    parts = [part for job in jobs for part in _parts(job)]
    read = {name for part in parts for name in part.reads()}
    others = [*measures, *(shape for job in jobs for shape in job.outputs.values() if shape)]
    read.update(name for component in others for name in component.reads())
    # Without bytes, engine.error() names no place and engine.payload() says why it cannot work.
    absent = () if source.copies_bytes else _BYTES
    from_sources = {
        name: tuple(column for column in columns if column not in absent)
        for name, columns in needed.items()
        if name not in known
    }
    return Analysis(tuple(reversed(pruned)), target, from_sources, not read.isdisjoint(_BYTES))


def _with_weight(job: LogicalJob, weight: str | None) -> LogicalJob:
    operator = job.operator.component
    with located(job.operator.place):
        parameters = {
            name: _weighed(value, weight) if isinstance(value, Policy) else value
            for name, value in operator.parameters().items()
        }
        return replace(job, operator=replace(job.operator, component=type(operator)(**parameters)))


def _weighed(policy: Policy, weight: str | None) -> Policy:
    with calling(name := component_name(policy)):
        weighed: object = policy.weighed_by(weight)
    if not isinstance(weighed, Policy):
        raise ConfigError(f"{name} must return a policy from weighed_by")
    return weighed


def _bound(job: LogicalJob, schema: Fields) -> LogicalJob:
    name = component_name(job.operator.component)
    with located(job.operator.place), calling(name):
        operator: object = job.operator.component.fitted(schema)
        if not isinstance(operator, Operator):
            raise ConfigError(f"{name} must return an operator from bind_schema")
    return replace(job, operator=replace(job.operator, component=operator))


def _addons_before(job: LogicalJob) -> int:
    """Add-ons follow their operator, except up to the last one whose attribute it reads."""
    read = job.operator.reads()
    makers = [
        i + 1 for i, addon in enumerate(job.addons) if read.intersection(addon.component.writes())
    ]
    return max(makers, default=0)


def _parts(job: LogicalJob) -> list[Part[AddOn] | Part[Operator]]:
    """In the order in which they run."""
    early = _addons_before(job)
    return [*job.addons[:early], job.operator, *job.addons[early:]]


def _follow(job: LogicalJob, fields: Fields) -> tuple[Fields, list[set[str]]]:
    """The fields after the job; and for each of its parts, the fields that are new."""
    operator, added = job.operator.component, []
    for part in _parts(job):
        name = component_name(part.component)
        for use in part.all_uses():
            if use.field not in fields and not (use.field[:1] == "#" and use not in part.uses):
                nearest = suggest(use.field, filter(str.isprintable, fields))
                outer = fields.get(root := use.field.partition(".")[0])
                if isinstance(outer, logical.Nested) and "did you mean" not in nearest:
                    nearest = f'; "{root}" is {outer.noun}, and has no such member'
                raise UnknownFieldError(f'{use.place}: there is no field "{use.field}"{nearest}')
            if use.numeric and not _may_be_number(fields[use.field]):
                kinds = " of a kind that can be added up: an integer or a float" * (
                    fields[use.field] == "other"
                )
                raise ConfigError(f'{use.place}: the field "{use.field}" is not a number{kinds}')
        with located(part.place), calling(name):
            after: object = part.component.fields(fields)
            if not isinstance(after, Mapping):
                raise ConfigError(f"{name} must return the fields and their types from fields")
        added.append(set(after) - set(fields))
        fields = after
    with located(job.operator.place):
        if operator.outputs() != len(job.outputs):
            raise ConfigError(
                f"{job.id} makes {operator.outputs()} outputs, but names {len(job.outputs)}"
            )
        for shape in filter(None, job.outputs.values()):
            list(fields_read(shape))  # for its complaints, while the place is known
            if shape.needs_key and not operator.keys:
                raise ConfigError(f"{job.id} has no key to {type(shape).__name__.lower()} by")
    return fields, added


def _may_be_number(kind: str) -> bool:
    return kind in NUMBERS or isinstance(kind, logical.Untyped)


def _balanced_field(job: LogicalJob) -> str | None:
    """What the job's policy evens out, unless an add-on gives it other values afterwards."""
    later = {name for a in job.addons[_addons_before(job) :] for name in a.component.writes()}
    operator = job.operator.component
    policies = (p for p in operator.parameters().values() if isinstance(p, Policy))
    fields = (getattr(each, "balanced_field", None) for each in (*policies, operator))
    return next((field for field in fields if field and field not in later), None)


def _prune(
    job: LogicalJob, needed: Mapping[str, tuple[str, ...]], added: list[set[str]]
) -> tuple[Job, tuple[str, ...]]:
    """The job without the add-ons that nothing needs, and the columns that it needs itself."""
    operator, early = job.operator.component, _addons_before(job)
    columns = {column for name in job.outputs for column in needed[name]}
    after = _needed_addons(job.addons[early:], added[early + 1 :], columns)
    for shape in filter(None, job.outputs.values()):
        columns.update(shape.reads(), operator.keys if shape.needs_key else ())
    carries = tuple(sorted(columns))
    columns = job.operator.reads() | (columns - added[early] if operator.keeps_records else set())
    before = _needed_addons(job.addons[:early], added[:early], columns)
    outputs = tuple(Output(name, shape, needed[name]) for name, shape in job.outputs.items())
    physical = Job(job.id, operator, job.inputs, outputs, before, after, carries, job.ranks_hint)
    return physical, tuple(sorted(columns))


def _needed_addons(
    addons: Sequence[Part[AddOn]], added: Sequence[set[str]], columns: set[str]
) -> tuple[AddOn, ...]:
    """The add-ons that make any of ``columns``, which become what is needed before them."""
    useful = []
    for addon, new in reversed([*zip(addons, added, strict=True)]):
        if not columns.isdisjoint(written := new.union(addon.component.writes())):
            useful.append(addon.component)
            columns.difference_update(written)
            columns.update(addon.reads())
    return tuple(reversed(useful))
