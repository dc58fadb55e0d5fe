"""Repartitions records that are in memory, inside the user's own MPI program."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from papar_flows.api import (
    Array,
    Column,
    ConfigError,
    Dataset,
    Fields,
    Format,
    InputError,
    Records,
    columns,
)
from papar_flows.api.scales import Scales
from papar_flows.base.names import fold
from papar_flows.engine import jobs
from papar_flows.engine.core import MpiEngine, open_engine
from papar_flows.engine.io import reading
from papar_flows.engine.memory import batching
from papar_flows.orchestration.request import RunRequest
from papar_flows.planning.analysis import Analysis, analyse
from papar_flows.planning.planner import argument_values, require_arguments
from papar_flows.planning.wiring import Wiring

if TYPE_CHECKING:
    from mpi4py import MPI


class InMemory(Format):
    """Records that are columns and nothing else."""

    types: Fields
    label: ClassVar[str] = "the result"
    copies_bytes: ClassVar[bool] = False
    open_fields: ClassVar[bool] = True

    def fields(self) -> Fields:
        return self.types

    def needs(self, source: Format, fields: Fields, verbatim: bool) -> tuple[str, ...]:
        return tuple(fields)


def repartition(
    records: Any, workflow: str | os.PathLike[str], comm: "MPI.Intracomm", /, **arguments: Any
) -> Any:
    """Collective. Run a workflow on the ranks' ``records``, and return this rank's partitions.

    ``records`` is a structured NumPy array, or an Arrow table or record batch, with the same fields
    on every rank; the result is of the same kind. ``num_partitions`` is by default the number of
    ranks, so that rank *r* gets partition *r*; of more, each rank gets a run, one after another.
    Paths are not needed. The options ``memory``, ``work_dir`` and ``plugins`` apply. An error is
    raised on every rank.
    """
    with _duplicate(comm) as private:
        with open_engine(private, None, Path()):  # so that a bad workflow fails every rank alike
            request = RunRequest.of(workflow, arguments)
        options = request.options
        scratch = Path(options.work_dir or tempfile.gettempdir())
        with open_engine(private, options.memory_bytes(), scratch, None, options.device) as engine:
            container = _Structured(records) if isinstance(records, np.ndarray) else _Arrow(records)
            batch = container.batch()
            types = {
                name: columns.type_of(column).replace("unsigned", "integer")
                for name, column in batch.columns.items()
            }
            if any(other != types for other in engine.allgather(types)):
                raise InputError("the records do not have the same fields on every rank")
            analysis = analyse_in_memory(request, InMemory(types=types), comm.size)
            result = run_in_memory(engine, analysis, batch)
            return container.like(result.batches, list(analysis.target.fields))


@contextmanager
def _duplicate(comm: "MPI.Intracomm") -> Iterator["MPI.Intracomm"]:
    """Our messages must not meet the program's."""
    private = comm.Dup()
    try:
        yield private
    finally:
        private.Free()


def run_in_memory(
    engine: MpiEngine, analysis: Analysis, batch: Records, scales: Scales | None = None
) -> Dataset:
    """Collective. This rank's partitions of the records that the ranks have in ``batch``."""
    ((source, needed),) = analysis.columns.items()
    pieces = batching.rebatch([batch.select(needed)] if len(batch) else [], engine.batch_bytes)
    held = {source: reading.unify(engine, Dataset(list(pieces)))}
    for job in analysis.jobs:
        with engine.running(job, None):
            engine.job.scales = scales
            outputs = jobs.run_job(engine, job, [held.pop(name) for name in job.inputs])
            warnings = engine.all_warnings()
        for warning in warnings if engine.rank == 0 else ():
            logging.getLogger("papar_flows").warning("%s", warning)
        held.update(zip((output.name for output in job.outputs), outputs, strict=True))
    return jobs.as_partitions(engine, outputs)


def analyse_in_memory(
    request: RunRequest, format: InMemory, ranks: int, output: InMemory | None = None
) -> Analysis:
    """The workflow's jobs, on records that neither come from files nor go to any."""
    model, registry = request.workflow, request.registry
    values = argument_values(model, request.arguments)
    for argument in model.arguments:
        if fold(argument.name) == "numpartitions":
            values.setdefault(argument.name, ranks)
    wiring = Wiring(model, values, registry)
    if len(wiring.sources) > 1:
        raise ConfigError(
            f"{model.path}: the workflow has several inputs, but there is one set of records"
        )
    paths = [*wiring.sources.values(), wiring.output]
    require_arguments((argument for argument in model.arguments if argument not in paths), values)
    return analyse([job.logical() for job in wiring.jobs], format, output or format)


class _Structured:
    def __init__(self, array: Array) -> None:
        if array.ndim != 1 or not array.dtype.names:
            raise InputError("a NumPy array of records has one dimension and named fields")
        if array.dtype.hasobject:
            raise InputError("the records hold Python objects; use fixed-width strings, or Arrow")
        self._array = array

    def batch(self) -> Records:
        return Records.of(
            {name: self._column(self._array[name]) for name in self._array.dtype.names or ()}
        )

    def like(self, batches: list[Records], names: list[str]) -> Array:
        dtype = self._array.dtype
        if tuple(names) != dtype.names:
            dtype = np.dtype([(name, dtype[name]) for name in names])
        result = np.zeros(sum(map(len, batches)), dtype)
        ends = columns.offsets_of(np.array([*map(len, batches)], np.int64))
        for batch, start, stop in zip(batches, ends, ends[1:], strict=False):
            for name in names:
                result[name][start:stop] = self._values(batch.columns[name], dtype[name])
        return result

    @staticmethod
    def _column(values: Array) -> Column:
        if values.ndim > 1 or values.dtype.kind in "Vc":
            width = values.dtype.itemsize * int(np.prod(values.shape[1:]))
            return np.ascontiguousarray(values).reshape(-1).view(np.uint8).view(f"V{width}")
        if values.dtype.kind in "SU":
            return columns.fixed_as_text(
                values if values.dtype.kind == "S" else np.strings.encode(values)
            )
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))

    @staticmethod
    def _values(column: Column, dtype: np.dtype[Any]) -> Array:
        if columns.is_text(column):
            fixed = columns.text_as_fixed(column, dtype.itemsize)
            return fixed if dtype.kind == "S" else np.strings.decode(fixed)
        values: Array = np.ascontiguousarray(column)
        if values.dtype.kind == "V":
            return values.view(np.uint8).view(dtype.base).reshape(-1, *dtype.shape)
        return values


class _Arrow:
    def __init__(self, records: Any) -> None:
        import pyarrow as pa

        if not isinstance(records, pa.Table | pa.RecordBatch):
            raise InputError(
                f"records are a structured NumPy array or Arrow, not a {type(records).__name__}"
            )
        self._records = records

    def batch(self) -> Records:
        named = zip(self._records.schema.names, self._records.columns, strict=True)
        return Records.of({name: columns.from_arrow(array) for name, array in named})

    def like(self, batches: list[Records], names: list[str]) -> Any:
        import pyarrow as pa

        schema = self._records.select(names).schema
        arrays = [
            pa.chunked_array(
                [columns.cast(b.columns[f.name], f.type, f.name) for b in batches], f.type
            )
            for f in schema
        ]
        if isinstance(self._records, pa.Table):
            return pa.table(arrays, schema=schema)
        return pa.record_batch([array.combine_chunks() for array in arrays], schema=schema)
