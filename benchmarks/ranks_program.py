"""A rank of ``ranks.py``: sorts and deals random keys, and counts what passes through MPI."""

import json
import pickle
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from mpi4py import MPI

from papar_flows.api import Records, SortKey
from papar_flows.engine.core import open_engine
from papar_flows.engine.ops import ordering

RECORDS = 1_000_000
COUNTS = Counter()


class Counting(MPI.Intracomm):
    def allgather(self, value):
        values = super().allgather(value)
        COUNTS["Calls of `allgather`"] += 1
        COUNTS["Bytes that they bring"] += sum(len(pickle.dumps(each)) for each in values)
        return values

    def Alltoallv(self, sent, received):
        COUNTS["Calls of `Alltoallv`"] += 1
        COUNTS["Messages that they send"] += sum(map(bool, sent[1][0]))
        COUNTS["Bytes that they send"] += sum(sent[1][0]) * sent[2].size
        super().Alltoallv(sent, received)


def counting(order):
    def counted(rows, keys):
        COUNTS["Rows sorted, samples included"] += len(rows)
        return order(rows, keys)

    return counted


def main(folder):
    ordering.order, world = counting(ordering.order), MPI.COMM_WORLD
    with open_engine(Counting(world), world.size << 28, folder) as engine:
        keys, values = np.random.default_rng(world.rank).integers(1 << 40, size=(2, RECORDS))
        data = engine.dataset([Records.of({"key": keys, "value": values})])
        ordered = engine.rebatch(engine.sort(data, [SortKey("key")]))
        placed = ((batch, np.arange(len(batch)) % world.size) for batch in ordered.drain())
        engine.distribute([placed], world.size)
    if everyone := world.gather(COUNTS):
        print(json.dumps({name: max(rank[name] for rank in everyone) for name in COUNTS}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
