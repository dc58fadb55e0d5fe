"""The ``Engine`` that operators are given."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from papar_flows.api import (
    POSITION,
    SIZE,
    START,
    Array,
    Dataset,
    InputError,
    Payload,
    Placed,
    Records,
    SortKey,
    columns,
)
from papar_flows.engine import batching, ordering, sorting
from papar_flows.engine.reading import Input
from papar_flows.engine.shuffle import Shuffle, spread
from papar_flows.engine.team import Team, cost
from papar_flows.engine.totals import Totals


class MpiEngine(Team):
    """See ``papar_flows.api.Engine`` for what each method promises."""

    carries: Collection[str] | None = None
    """The columns that anything needs after the current operator; ``distribute`` sends no others."""

    input: Input

    def payload(self, records: Records) -> Payload:
        return Payload(self.input.space, records[START], records[SIZE].view(np.int64))

    def error(self, records: Records, index: int, cause: str) -> InputError:
        if START not in records:
            return InputError(cause)
        return self.input.error(int(records.column(START)[index]), cause)

    def entries_by(self, data: Dataset, fields: Collection[str]) -> Dataset:
        if all(batch.shares(fields) for batch in data.batches):
            return data
        return self.dataset((batch.unpack() for batch in data.drain()), like=data)

    def recut(self, data: Dataset) -> Dataset:
        _, size = self.span(sum(map(cost, data.batches)))
        return self.dataset(batching.rebatch(data.drain(), self.round_bytes(size)), like=data)

    def sort(self, data: Dataset, keys: Sequence[SortKey], compress: bool = False) -> Dataset:
        data = self.recut(self.entries_by(data, [key.field for key in keys]))
        return sorting.sort(self, data, keys, compress)

    def number(self, data: Dataset) -> Dataset:
        sizes = np.array([len(batch.entries) for batch in data.batches], np.int64)
        firsts = columns.offsets_of(sizes) + self.span(int(sizes.sum()))[0]
        numbered = (
            batch.add_to_entries(POSITION, np.arange(firsts[i], firsts[i + 1]))
            for i, batch in enumerate(data.batches)
        )
        return self.dataset(numbered, like=data)

    def restore(self, batches: Iterable[Records], like: Dataset) -> Iterator[Records]:
        sizes = self.gather([len(batch.entries) for batch in like.batches])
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

        return map(arranged, shuffle.mine)

    def heads(self, data: Dataset, fields: Sequence[str]) -> Iterator[Array]:
        rows = [batch.entries.select(fields) for batch in data.batches]
        ends = [batch.take(np.array([len(batch) - 1])) for batch in rows]
        earlier = [end for end in self.gather(ends[-1] if ends else None)[: self.rank] if end]

        def heads(batch: Records, previous: Records | None) -> Array:
            first = np.array([True])
            if previous:
                first = ordering.differs(Records.concatenate([previous, batch.slice(0, 1)]), fields)
            return np.concatenate([first, ordering.differs(batch, fields)])

        return map(heads, rows, [earlier[-1] if earlier else None, *ends])

    def totals(
        self,
        data: Dataset,
        keys: Sequence[str],
        values: Callable[[Records], Array],
        combine: np.ufunc,
    ) -> Iterator[Array]:
        return Totals(self, keys, values, combine).of(data)

    def distribute(self, inputs: Iterable[Placed], partitions: int, final: bool = True) -> Dataset:
        shuffle = Shuffle(self, spread(partitions, self.ranks))
        for placed in inputs:
            shuffle.send(
                (self._carried(batch) if final else batch, chosen) for batch, chosen in placed
            )
        counts, batches = shuffle.flatten()
        result = self.dataset(batches)
        result.partitions = dict(zip(shuffle.mine, counts.tolist(), strict=True))
        return result

    def concatenate(self, inputs: Sequence[Dataset]) -> Dataset:
        """Collective, drains. One flat dataset of ``inputs`` in order, spread evenly."""
        spans = [self.span(len(data)) for data in inputs]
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
        return batch if self.carries is None else batch.select(self.carries)
