"""A plugin in the first release's words. It stands for users' code: never update it."""

import numpy as np
from mpi4py import MPI

from papar_flows.api import POSITION, Dataset, Operator, Policy, Records, SortKey, kernel
from papar_medusa import Components


@kernel
def count_odd(keys):
    odd = 0
    for key in keys:
        odd += key % 2
    return odd


class Ranked(Operator):
    key: str
    is_numeric: bool = False

    def fitted(self, given):
        return type(self)(key=self.key, is_numeric=given[self.key] != "string")

    def run(self, engine, data):
        data = engine.number(engine.recut(data))
        shape = Dataset([Records({}, len(batch)) for batch in data.batches])
        odd = engine.table(1, np.int64)
        odd += sum(count_odd(np.asarray(batch[self.key], np.int64)) for batch in data.batches)
        engine.gather(None)
        with engine.exchanging(odd.nbytes):
            engine.comm.Allreduce(MPI.IN_PLACE, odd, MPI.SUM)
        ordered = engine.sort(data, [SortKey(self.key)])
        distinct = engine.span(sum(int(h.sum()) for h in engine.heads(ordered, [self.key])))[1]
        engine.notes.update(odd=int(odd[0]), distinct=distinct, is_numeric=self.is_numeric)
        engine.notes["warnings"] = ["the records were sorted in vain"]
        restored = engine.restore((engine.keep(batch) for batch in ordered.drain()), shape)
        return engine.dataset(batch.drop(POSITION) for batch in restored)


class ByTarget(Policy):
    def reads(self):
        return ("vertex_a",)

    def sees(self):
        return ()  # so that groups stay whole

    def place(self, engine, inputs, partitions):
        def placed(batch):
            return batch, (batch.groups["vertex_b"] % partitions).astype(int)

        return [map(placed, data.drain()) for data in inputs]


class Islands(Components):
    def fitted(self, given):
        return (
            super().fitted(given) if self.undirected else type(self)(undirected=True).fitted(given)
        )
