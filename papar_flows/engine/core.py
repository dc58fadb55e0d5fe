"""The ``Engine`` that operators are given."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from papar_flows.api import (
    POSITION,
    SIZE,
    START,
    Array,
    Dataset,
    Device,
    InputError,
    PaparError,
    Payload,
    Placed,
    Records,
    SortKey,
    columns,
    open_device,
)
from papar_flows.api.plan import Job
from papar_flows.base.failures import as_papar_error
from papar_flows.engine.comm.shuffle import Shuffle, spread
from papar_flows.engine.context import Context, job_figures
from papar_flows.engine.io.reading import Origin
from papar_flows.engine.memory import batching
from papar_flows.engine.memory.batching import cost
from papar_flows.engine.meter import Meter
from papar_flows.engine.ops import ordering, sorting
from papar_flows.engine.ops.totals import Totals
from papar_flows.engine.worker import Worker

if TYPE_CHECKING:
    from mpi4py import MPI


class MpiEngine(Worker):
    """See ``papar_flows.api.Engine`` for what each method promises."""

    job: Context

    @contextmanager
    def running(self, job: Job, input: Origin | None) -> Iterator[None]:
        """Inside, ``job`` is a new context."""
        self.job = Context(job, input)
        try:
            yield
        finally:
            self.job = Context()

    @property
    def device(self) -> Device:
        wins = self.job.job is not None and self.job.job.operator.wins_on_gpu
        return self._open_device(wins)

    @cached_property
    def _open_device(self) -> Callable[[bool], Device]:
        return cache(partial(open_device, self.device_choice, self.local_rank))

    def warn(self, text: str) -> None:
        self.job.warnings.append(str(text))

    def record(self, **figures: Any) -> None:
        self.job.figures.update(job_figures(figures))

    def all_warnings(self) -> list[str]:
        """Collective. The job's warnings from all ranks, each once."""
        noted = job_figures(self.job.figures).get("warnings", ()) if self.rank == 0 else ()
        ranks = self.allgather([*noted, *self.job.warnings])
        return list(dict.fromkeys(text for rank in ranks for text in rank))

    def payload(self, records: Records) -> Payload:
        if self.job.input is None or not self.job.input.format.copies_bytes:
            source = self.job.input.format if self.job.input else "memory"
            raise LookupError(f"engine.payload() needs the records' bytes, but {source} has none")
        if START not in records or SIZE not in records:
            raise LookupError(
                "engine.payload() needs START and SIZE, which only the input's own records have, "
                "and only if you return them from reads()"
            )
        return self.job.input.payload(records)

    def error(self, records: Records, index: int, cause: str) -> InputError:
        if self.job.input is None:
            return InputError(cause)
        if START not in records:
            first, *others = self.job.input.sources
            more = f" and {len(others):,} more" if others else ""
            return InputError(f"{first.name}{more}: {cause}")
        return self.job.input.error(int(records.column(START)[index]), cause)

    def entries_by(self, data: Dataset, fields: Collection[str]) -> Dataset:
        if all(batch.shares(fields) for batch in data.batches):
            return data
        return self.dataset((batch.unpack() for batch in data.drain()), like=data)

    def rebatch(self, data: Dataset) -> Dataset:
        _, size = self.prefix_sum(sum(map(cost, data.batches)))
        target = self.round_bytes(size, batching.parts(data.batches))
        return self.dataset(batching.rebatch(data.drain(), target), like=data)

    def sort(self, data: Dataset, keys: Sequence[SortKey], compress: bool = False) -> Dataset:
        data = self.rebatch(self.entries_by(data, [key.field for key in keys]))
        return sorting.sort(self, data, keys, compress)

    def number(self, data: Dataset) -> Dataset:
        sizes = np.array([len(batch.entries) for batch in data.batches], np.int64)
        firsts = columns.offsets_of(sizes) + self.prefix_sum(int(sizes.sum()))[0]
        numbered = (
            batch.add_to_entries(POSITION, np.arange(firsts[i], firsts[i + 1]))
            for i, batch in enumerate(data.batches)
        )
        return self.dataset(numbered, like=data)

    def restore_order(self, batches: Iterable[Records], like: Dataset) -> Iterator[Records]:
        sizes = self.allgather([len(batch.entries) for batch in like.batches])
        firsts = columns.offsets_of(np.array([size for rank in sizes for size in rank], np.int64))
        shuffle = Shuffle(self, columns.offsets_of(np.array(list(map(len, sizes)))))
        shuffle.send(
            (batch, np.searchsorted(firsts[1:], np.asarray(batch.columns[POSITION]), "right"))
            for batch in batches
        )

        def arranged(number: int) -> Records:
            rows = shuffle.bucket(number)
            assert rows and len(rows) == firsts[number + 1] - firsts[number], "a row is missing"
            indices = np.empty(len(rows), np.int64)
            indices[rows.columns[POSITION] - firsts[number]] = np.arange(len(rows))
            return rows.drop(POSITION).take(indices)

        return map(arranged, shuffle.local_buckets)

    def group_starts(self, data: Dataset, fields: Sequence[str]) -> Iterator[Array]:
        rows = [batch.entries.select(fields) for batch in data.batches]
        ends = [batch.take(np.array([len(batch) - 1])) for batch in rows]
        earlier = [end for end in self.allgather(ends[-1] if ends else None)[: self.rank] if end]

        def starts(batch: Records, previous: Records | None) -> Array:
            first = np.array([True])
            if previous:
                first = ordering.differs(Records.concatenate([previous, batch.slice(0, 1)]), fields)
            return np.concatenate([first, ordering.differs(batch, fields)])

        return map(starts, rows, [earlier[-1] if earlier else None, *ends])

    def totals(
        self,
        data: Dataset,
        keys: Sequence[str],
        values: Callable[[Records], Array],
        combine: np.ufunc,
    ) -> Iterator[Array]:
        return Totals(self, keys, values, combine).of(data)

    def distribute(
        self,
        inputs: Iterable[Placed],
        partitions: int,
        final: bool = True,
        loads: Array | None = None,
    ) -> Dataset:
        firsts = spread(partitions, self.ranks)
        if loads is not None:
            firsts = np.searchsorted(batching.owners(loads, self.ranks), range(self.ranks + 1))
        shuffle = Shuffle(self, firsts)
        for placed in inputs:
            shuffle.send(
                (self._carried(batch) if final else batch, chosen) for batch, chosen in placed
            )
        counts, batches = shuffle.flatten()
        result = self.dataset(batches)
        result.partitions = dict(zip(shuffle.local_buckets, counts.tolist(), strict=True))
        return result

    def concatenate(self, inputs: Sequence[Dataset]) -> Dataset:
        """Collective, drains. One flat dataset of ``inputs`` in order, spread evenly."""
        spans = [self.prefix_sum(len(data)) for data in inputs]
        share = -(-sum(total for _, total in spans) // self.ranks)
        shuffle = Shuffle(self, spread(self.ranks, self.ranks))

        def placed(data: Dataset, first: int) -> Placed:
            for batch in data.drain():
                yield batch.unpack(), np.arange(first, first + len(batch)) // share
                first += len(batch)

        for i, data in enumerate(inputs):
            shuffle.send(placed(data, spans[i][0] + sum(total for _, total in spans[:i])))
        return self.dataset(shuffle.flatten()[1])

    def _carried(self, batch: Records) -> Records:
        return batch if self.job.carries is None else batch.select(self.job.carries)

    # The first release's names.
    gather, span, table, keep = (
        Worker.allgather,
        Worker.prefix_sum,
        Worker.zeros,
        Worker.hold_or_spill,
    )
    recut, restore, heads = rebatch, restore_order, group_starts

    @property
    def notes(self) -> dict[str, Any]:
        return self.job.figures

    @notes.setter
    def notes(self, figures: dict[str, Any]) -> None:
        self.job.figures = figures


@contextmanager
def open_engine(
    comm: "MPI.Intracomm",
    memory: int | None,
    scratch: Path,
    meter: Meter | None = None,
    device: str = "auto",
    on_error: Callable[[PaparError], None] | None = None,
) -> Iterator[MpiEngine]:
    """Collective. Whatever goes wrong inside is one ``PaparError``, the same on every rank."""
    engine = MpiEngine(comm, memory, scratch, meter, device)
    engine.job = Context()
    with closing(engine.pool), engine.failing_together():
        try:
            with as_papar_error(comm.rank):
                yield engine
        except PaparError as error:
            if on_error:
                on_error(error)
            raise
