"""The classes that descriptors name: operators, add-ons, format operators and policies."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from inspect import isfunction, signature
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from papar_flows.api.columns import Array, Column
from papar_flows.api.dataset import Dataset, Placed
from papar_flows.api.engine import Engine
from papar_flows.api.records import HEAD, Records
from papar_flows.base.errors import PaparError
from papar_flows.base.frozen import frozen

Fields = Mapping[str, str]
"""Each field's type, in order: ``integer``, ``float``, ``string``, ``id`` or ``other``.

An ``id`` is an integer if all of its values are, and otherwise a string.
"""

_RENAMED = (("bind_schema", "fitted", 2), ("required_fields", "sees", 1))


def _takes(method: object, count: int) -> bool:
    """Whether a class's member can be called with ``count`` arguments, ``self`` among them."""
    with suppress(TypeError):
        bound = count - isinstance(method, staticmethod)
        signature(getattr(method, "__func__", method)).bind(*range(bound))  # type: ignore[arg-type]
        return True
    return False


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Component:
    """Subclasses are frozen dataclasses. Their attributes are their descriptor's parameters,
    in snake case; raise ``ConfigError`` from ``__post_init__`` to refuse some.
    """

    _noun: ClassVar[str] = "component"

    def __init_subclass__(cls) -> None:
        frozen(cls, kw_only=True)
        # Whichever of a method's two names a class defines, it answers to both. The old one is what
        # gets called, since a class may have had a parameter or a helper under the new one.
        for new, old, arity in _RENAMED:
            nearest: Mapping[str, Any] = next(
                (vars(b) for b in cls.__mro__ if new in vars(b) or old in vars(b)), {}
            )
            if old not in nearest and _takes(nearest.get(new), arity):
                setattr(cls, old, nearest[new])
            elif new not in nearest and isfunction(nearest.get(old)):
                setattr(cls, new, nearest[old])

    @property
    def keys(self) -> tuple[str, ...]:
        """The field or fields that the parameter ``key`` names."""
        return _names(getattr(self, "key", None))

    def reads(self) -> tuple[str, ...]:
        """The fields needed beyond those that KeyId and ValueId parameters name."""
        return ()

    def parameters(self) -> dict[str, Any]:
        """The arguments that make this component again."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}  # type: ignore[arg-type]


def component_name(component: Component) -> str:
    """For a message: ``the policy module.Class``. The runner adds the plugin that it came in."""
    return f"the {component._noun} {type(component).__module__}.{type(component).__name__}"


def undefined(component: Component, method: str) -> PaparError:
    """The error for a component that lacks a method which its kind needs."""
    return _UndefinedError(f'{component_name(component)} must define "{method}"')


class _UndefinedError(PaparError, NotImplementedError):
    pass


def _names(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


class Operator(Component):
    """A basic operator: one job of a workflow."""

    _noun: ClassVar[str] = "operator"
    separate_inputs: ClassVar[bool] = False
    """Whether ``run`` takes one dataset for each input. Otherwise they are joined, in order."""
    keeps_records: ClassVar[bool] = True
    """Whether the records that go in come out, each once. The engine checks their number."""
    may_omit_records: ClassVar[bool] = False
    """Whether only some of them may."""
    sorts_by_key: ClassVar[bool] = False
    """Whether the user relies on the order of its keys, so that numbers read as text would mislead."""
    wins_on_gpu: ClassVar[bool] = False
    """Whether it was measured to be faster on a GPU, so that ``--device auto`` gives it one."""

    def outputs(self) -> int:
        """How many datasets ``run`` returns."""
        return 1

    def bind_schema(self, given: Fields) -> Self:
        """This operator with what it learns from its input's fields, before any rank starts.

        ``START`` and ``SIZE`` are among them if the records still have bytes in the input.
        """
        return self

    fitted = bind_schema

    def hive_keys(self) -> tuple[str, ...]:
        """The fields by which its output has ``Dataset.folders``."""
        return ()

    def readers(self, engine: Engine, manifest: Mapping[str, Any]) -> Sequence[int] | None:
        """If the input is an earlier output: the rank to read each partition, whatever the order.

        Every rank calls this. The dataset then has its ``partitions``.
        """
        return None

    def fields(self, given: Fields) -> Fields:
        """The output's fields. Raise ``ConfigError`` if the operator cannot work on ``given``."""
        return given

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset | Sequence[Dataset]:
        """Do the job. Every rank calls this, with its slice of each input."""
        raise undefined(self, "run")


class AddOn(Component):
    """Adds or deletes attributes, leaving the records in place. Define ``compute``, or ``apply``."""

    _noun: ClassVar[str] = "add-on"
    type: ClassVar[str] = "float"
    """The type of the attribute that ``compute`` makes."""

    def writes(self) -> tuple[str, ...]:
        """The fields that get new values; by default the one that the parameter ``attr`` names."""
        return _names(getattr(self, "attr", None))

    def fields(self, given: Fields) -> Fields:
        """The fields afterwards."""
        return {**given, **dict.fromkeys(self.writes(), self.type)}

    def compute(self, records: Records) -> Column:
        """The attribute's value for each record."""
        raise undefined(self, "compute")

    def apply(self, engine: Engine, data: Dataset) -> Iterator[Records]:
        """A new batch for each of ``data``. Every rank calls this."""
        (attribute,) = self.writes()
        return (batch.add(attribute, _computed(self, batch)) for batch in data.drain())


def _computed(addon: AddOn, batch: Records) -> Column:
    column = addon.compute(batch)
    count = len(column) if isinstance(column, Sized) and getattr(column, "shape", None) != () else 0
    if count != len(batch):
        raise PaparError(
            f"{component_name(addon)} returned {count} values for a batch of {len(batch)}; "
            "it must return one for each record"
        )
    return column


class Aggregate(AddOn):
    """An add-on whose attribute is a total over all the records that share ``key``."""

    attr: str
    key: tuple[str, ...] = ()
    combine: ClassVar[np.ufunc] = np.add

    def values(self, records: Records) -> Array:
        """What each record contributes."""
        raise undefined(self, "values")

    def totals(self, engine: Engine, data: Dataset) -> Iterator[Array]:
        """The attribute for each batch, as ``Engine.totals`` gives it."""
        return engine.totals(data, self.keys, self.values, type(self).combine)

    def apply(self, engine: Engine, data: Dataset) -> Iterator[Records]:
        totals = self.totals(engine, data)
        return (
            (batch.add_to_entries if batch.shares(self.keys) else batch.add)(self.attr, total)
            for batch, total in zip(data.drain(), totals, strict=True)
        )


class FormatOperator(Component):
    """Changes the shape of a job's output, and neither its order nor its fields."""

    _noun: ClassVar[str] = "format operator"
    needs_key: ClassVar[bool] = False

    def apply(self, engine: Engine, data: Dataset, keys: Sequence[str]) -> Dataset:
        """Reshape ``data``; ``keys`` are the job's. Every rank calls this."""
        raise undefined(self, "apply")


@dataclass(frozen=True, eq=False)
class Entries:
    """A batch of entries for a policy to place. ``entries["field"]`` has a value for each."""

    rows: Records
    first: int
    """How many entries of this input began before the batch."""
    earlier_inputs: int
    """How many entries the earlier inputs have."""
    total: int
    """How many entries all the inputs have."""
    partitions: int

    @classmethod
    def of(
        cls, engine: Engine, inputs: Sequence[Dataset], partitions: int
    ) -> list[Iterator[tuple[Records, "Entries"]]]:
        """Collective, drains. For each input, its batches with their entries."""
        spans = [engine.prefix_sum(sum(map(new_entries, data.batches))) for data in inputs]
        total = sum(count for _, count in spans)

        def numbered(data: Dataset, first: int, earlier: int) -> Iterator[tuple[Records, Entries]]:
            for batch in data.drain():
                yield batch, cls(batch.entries, first, earlier, total, partitions)
                first += new_entries(batch)

        return [
            numbered(data, spans[i][0], sum(count for _, count in spans[:i]))
            for i, data in enumerate(inputs)
        ]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        return self.rows[name]

    @cached_property
    def index_in_input(self) -> Array:
        """Each entry's number within its input."""
        if HEAD in self.rows:
            return np.asarray(np.cumsum(self.rows.columns[HEAD]) + (self.first - 1))
        return np.arange(self.first, self.first + len(self.rows))

    @property
    def index(self) -> Array:
        """Each entry's number, counted through all the inputs."""
        within = self.index_in_input
        return within + self.earlier_inputs if self.earlier_inputs else within


class Policy(Component):
    """Chooses each entry's partition. Define ``assign``, or ``place`` to see all entries first."""

    _noun: ClassVar[str] = "policy"

    def weighed_by(self, weight: str | None) -> "Policy":
        """This policy for a format whose measure of work is the field ``weight``."""
        return self

    def check(self, partitions: int) -> None:
        """Before any rank starts: raise ``ConfigError`` if the policy cannot work."""

    def required_fields(self) -> tuple[str, ...]:
        """The fields that ``assign`` looks at. Groups that do not share them are unpacked first."""
        return (*self.keys, *self.reads())

    sees = required_fields

    def assign(self, entries: Entries) -> Array:
        """A partition number for each entry, depending on nothing but that entry."""
        raise undefined(self, "assign")

    def place(self, engine: Engine, inputs: Sequence[Dataset], partitions: int) -> list[Placed]:
        """For each input, its batches with their entries' partitions. Every rank calls this."""
        return [
            ((batch, self.assign(entries)) for batch, entries in batches)
            for batches in Entries.of(engine, inputs, partitions)
        ]


def new_entries(batch: Records) -> int:
    """How many entries begin in the batch."""
    return len(batch) if batch.groups is None else int(batch.groups.columns[HEAD].sum())


class SplitPolicy(Component):
    """Chooses each entry's output of a Split."""

    _noun: ClassVar[str] = "policy"

    def outputs(self) -> int:
        """How many outputs there are."""
        raise undefined(self, "outputs")

    def check(self, key_type: str) -> None:
        """Raise ``ConfigError`` if the policy cannot work on a key of this type."""

    def choose(self, entries: Records, key: str) -> Array:
        """An output's number for each entry."""
        raise undefined(self, "choose")


class Measure(Component):
    """Adds figures to the manifest of every output that has the fields which ``reads`` names."""

    _noun: ClassVar[str] = "measure"

    def measure(self, engine: Engine, data: Dataset) -> dict[str, Any]:
        """The figures of the distributed, flat ``data``, left as it is. Every rank calls this."""
        raise undefined(self, "measure")


class Observer(Component):
    """Hears of every run, in the process that starts the ranks. What it raises is a warning."""

    _noun: ClassVar[str] = "observer"

    def job_started(self, workflow: str, job: str) -> None:
        """The ranks have begun the job with this id."""

    def job_finished(self, workflow: str, stage: Mapping[str, Any]) -> None:
        """A job has ended, with this entry for the manifest."""

    def published(self, workflow: str, output: Path, manifest: Mapping[str, Any]) -> None:
        """The output is in place."""

    def failed(self, workflow: str, error: BaseException) -> None:
        """The run has ended without an output."""


def checked_choices(chooser: Component, chosen: Array, entries: int, limit: int) -> Array:
    """A policy's answer, if it is a number below ``limit`` for each entry."""
    chosen = np.asarray(chosen)
    name = component_name(chooser)
    if chosen.shape != (entries,) or chosen.dtype.kind not in "iub":
        raise PaparError(
            f"{name} returned {chosen.size} values of type {chosen.dtype} for {entries} entries; "
            "it must return one integer for each"
        )
    for extreme in (chosen.min(), chosen.max()):
        if not 0 <= int(extreme) < limit:
            raise PaparError(f"{name} returned {extreme}, which is not in 0 to {limit - 1}")
    return chosen
