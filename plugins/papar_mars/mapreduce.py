"""The classes that a MapReduce program inherits."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np

from papar_flows.api import (
    Array,
    ConfigError,
    Dataset,
    Engine,
    Fields,
    InputError,
    Operator,
    Records,
    open_device,
)
from papar_mars import grouping, map_arguments
from papar_mars.rewriting import parameters_of, source_location
from papar_mars.slots import TYPE_NAMES, Kinds, Slot, Strings, Values, records_of
from papar_mars.stages import Chunk, Functions, Stages

Tables = dict[str, Array]
_TRIAL_MEMORY = 1 << 30


class MapReduce(Operator):
    """Define ``pairs`` and ``map``, and perhaps ``combine`` and ``reduce``.

    ``map(self, FIELD, ...)`` yields a key and its values. ``combine(self, one, other)`` returns one
    number in place of two; it is applied to each value, and each place of a vector, in any grouping.
    ``reduce(self, key, VALUES, ...)`` gets each value's list in input order, and yields results.

    These are compiled. Their ``self`` has the numeric parameters, the strings as bytes, and the
    ``tables``. ``map`` and ``reduce`` run twice, to count and to emit, and must do the same each time.
    """

    columns: tuple[str, ...] = ()
    """The fields that make up ``row``; by default all numeric ones."""
    compress_shuffle: bool = False
    inputs: tuple[Slot, ...] = field(default=(), repr=False)
    """Internal: what the parameters of ``map`` stand for."""

    groups: ClassVar[bool] = False
    """Without ``combine`` and ``reduce``: whether to pack the pairs by key, or leave them in order."""
    passages: ClassVar[str] = "lines"
    """How ``papar stream map`` cuts its input into records; see ``Passages``."""
    keeps_records: ClassVar[bool] = False

    def pairs(self) -> Kinds:
        """What ``map`` yields, by name: the key, then the values. Each is int, float, bytes or a Vector."""
        raise ConfigError(f'{type(self).__name__} must define "pairs"')

    def results(self) -> Kinds:
        """What ``reduce`` yields."""
        return self.pairs()

    def tables(self) -> Tables:
        """Arrays for the compiled functions to read. Every rank calls this, as does the check."""
        return {}

    def width(self, parameter: str) -> int:
        """How many numbers a vector that ``map`` takes has."""
        return next((len(slot.fields) for slot in self.inputs if slot.name == parameter), 0)

    def reads(self) -> tuple[str, ...]:
        return tuple(name for slot in self.inputs for name in slot.fields)

    def bind_schema(self, given: Fields) -> Self:
        if not hasattr(self, "map"):
            raise ConfigError(f'{type(self).__name__} must define "map"')
        bound = replace(self, inputs=map_arguments.slots(type(self).map, given, self.columns))
        # Compiled now, a fault in the functions shows before any data is read.
        stages = Stages(functions_of(bound), open_device("cpu"), _TRIAL_MEMORY)
        stages.share(bound._trial_tables())
        stages.precompile()
        return bound

    def fields(self, given: Fields) -> Fields:
        slots = Slot.each_of(self._written())
        return {name: TYPE_NAMES[slot.dtype] for slot in slots for name in slot.fields}

    def run(self, engine: Engine, *given: Dataset) -> Dataset:
        stages = Stages(functions_of(self), engine.device, engine.memory)
        result = self._run(
            engine, stages, map_arguments.chunks(engine, given[0], self.inputs, "mapping")
        )
        ranks = engine.allgather((stages.seconds, stages.figures, engine.device.name))
        counted = ["pairs", "pairs_shuffled", "groups"]
        if any(rank[2] != "cpu" for rank in ranks):
            counted.append("groups_on_host")
        engine.record(
            **{f"{s}_seconds": round(max(rank[0][s] for rank in ranks), 4) for s in stages.seconds},
            **{n: sum(rank[1][n] for rank in ranks) for n in counted},
            devices=[rank[2] for rank in ranks],
        )
        return result

    def _run(self, engine: Engine, stages: Stages, chunks: Iterator[Chunk]) -> Dataset:
        stages.share(self.tables())
        return self._round(engine, stages, chunks)

    def _round(self, engine: Engine, stages: Stages, chunks: Iterable[Chunk]) -> Dataset:
        functions, pairs = stages.functions, engine.dataset(stages.map(chunks))
        keys, reduces = functions.pairs[0].fields, functions.combine or functions.reduce
        if not (reduces or self.groups):
            return pairs
        stages.figures["pairs_shuffled"] += len(pairs)
        with stages.timing("group"):
            pairs = grouping.grouped(engine, pairs, keys, self.compress_shuffle)
            if not reduces:
                first = grouping.FIRST
                packed = (
                    batch.drop(first).pack(keys, batch.columns[first]) for batch in pairs.drain()
                )
                return engine.dataset(packed, like=pairs)
            pairs = grouping.on_one_rank(engine, pairs)

        def allocate(count: int, dtype: Any) -> Array:
            small = count * np.dtype(dtype).itemsize < engine.memory // 8
            return np.empty(count, dtype) if small else engine.zeros(count, dtype)

        return engine.dataset(stages.reduce(pairs.drain(), allocate))

    def _written(self) -> Kinds:
        return self.results() if hasattr(self, "reduce") else self.pairs()

    def _trial_tables(self) -> Tables:
        return self.tables()


class Iterative(MapReduce):
    """Runs round after round on records that stay loaded; only the tables change.

    A round's result has the fields of ``pairs``, and must be small: every rank gets all of it.
    ``results`` describes what ``conclude`` returns.
    """

    def begin(self, first: Callable[[int], list[Array]]) -> Tables:
        """The first tables. ``first(n)`` gives the numbers that ``map`` takes of the first records."""
        return self.tables()

    def advance(self, tables: Tables, result: Mapping[str, Array], rounds: int) -> bool:
        """Change the tables by a round's result; return whether to go on. ``rounds`` have been run."""
        raise NotImplementedError

    def conclude(self, tables: Tables) -> list[Array]:
        """The output: an array for each of ``results``."""
        raise NotImplementedError

    def _run(self, engine: Engine, stages: Stages, chunks: Iterator[Chunk]) -> Dataset:
        loaded = [
            (count, [_held_or_spilled(engine, values) for values in arguments])
            for count, arguments in chunks
        ]
        tables, rounds = self.begin(lambda count: self._first(engine, loaded, count)), 0
        loaded = [
            (count, [_resident(engine, values) for values in arguments])
            for count, arguments in loaded
        ]
        while True:
            stages.share(tables)
            engine.advance(f"round {(rounds := rounds + 1)}", rounds, rounds + 8)
            local_batches = self._round(engine, stages, loaded).batches
            pieces = [batch.unpack() for rank in engine.allgather(local_batches) for batch in rank]
            if not self.advance(tables, round_result(stages, pieces), rounds):
                break
        engine.record(rounds=rounds)
        output = conclusion(self, tables)
        return engine.dataset([output] if engine.rank == 0 else [])

    def _first(
        self, engine: Engine, loaded: list[tuple[int, list[Any]]], needed: int
    ) -> list[Array]:
        earlier, total = engine.prefix_sum(sum(count for count, _ in loaded))
        if total < needed:
            raise InputError(
                f"the input has {total:,} records, but {needed:,} are needed to start from"
            )
        local_chunks, numeric = [], [k for k, slot in enumerate(self.inputs) if not slot.is_bytes]
        for count, arguments in loaded:
            local_chunks += (
                [[arguments[k][: needed - earlier] for k in numeric]] if earlier < needed else []
            )
            earlier += count
        all_chunks = [chunk for rank in engine.allgather(local_chunks) for chunk in rank]
        return [np.concatenate(parts) for parts in zip(*all_chunks, strict=True)]

    def _written(self) -> Kinds:
        return self.results()

    def _trial_tables(self) -> Tables:
        numeric = [slot for slot in self.inputs if not slot.is_bytes]
        return self.begin(
            lambda count: [np.zeros(slot.shape(count), slot.dtype) for slot in numeric]
        )


def round_result(stages: Stages, pieces: list[Records]) -> Any:
    """What ``Iterative.advance`` takes, from all of a round's pairs."""
    return {slot.name: slot.values(pieces) for slot in stages.functions.pairs}


def conclusion(program: Iterative, tables: Tables) -> Records:
    """Its output."""
    return records_of(Slot.each_of(program.results()), program.conclude(tables))


def functions_of(program: MapReduce) -> Functions:
    """A program's functions, checked against what they take and yield."""
    kind: Any = type(program)
    combine, reduce = getattr(kind, "combine", None), getattr(kind, "reduce", None)
    pairs = Slot.each_of(program.pairs())
    if combine and any(slot.is_bytes for slot in pairs[1:]):
        raise ConfigError(
            f"{source_location(combine)}: only numbers can be combined; use reduce for bytes"
        )
    if reduce and len(parameters_of(reduce)) != len(pairs):
        raise ConfigError(
            f"{source_location(reduce)}: reduce must take {', '.join(program.pairs())}"
        )
    constants = {
        name: np.frombuffer(value.encode(errors="surrogateescape"), np.uint8).copy()
        if isinstance(value, str)
        else value
        for name, value in program.parameters().items()
        if isinstance(value, int | float | str)
    }
    reduces = reduce and not isinstance(program, Iterative)
    results = Slot.each_of(program.results()) if reduces else pairs
    return Functions(kind.map, combine, reduce, program.inputs, pairs, results, constants)


def _held_or_spilled(engine: Engine, values: Values) -> Values:
    """The values in memory while the budget allows, and otherwise spilled to disk."""
    if isinstance(values, Strings):
        return Strings._make(_held_or_spilled(engine, array) for array in values)
    kept: Array = engine.hold_or_spill(Records.of({"flat": values.reshape(-1)})).columns["flat"]
    return kept.reshape(values.shape)


def _resident(engine: Engine, values: Values) -> Any:
    """On the GPU while it has room; the rest is copied there in each round."""
    if isinstance(values, Strings):
        return Strings._make(_resident(engine, array) for array in values)
    free = engine.device.free_memory()
    return engine.device.put(values) if free and free > values.nbytes + (2 << 30) else values
