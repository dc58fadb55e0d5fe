import numpy as np
import pyarrow as pa
import pytest
from mpi4py import MPI

import papar_flows
from support import mpi, operator, workflow, write

PROGRAM = """
import numpy as np, pyarrow as pa, pytest, papar_flows
from mpi4py import MPI
comm = MPI.COMM_WORLD
everything = np.zeros(1000, [("seq_size", ">i4"), ("name", "U5"), ("at", "f4", (2, 3)), ("ok", "?")])
everything["seq_size"] = np.random.default_rng(1).integers(0, 40, 1000)
everything["name"] = [f"é{i}" for i in range(1000)]
everything["at"] = np.arange(6000).reshape(1000, 2, 3)
mine = np.split(everything, [700, 700])[comm.rank]
expected = everything[np.argsort(everything["seq_size"], kind="stable")][comm.rank :: 3]
result = papar_flows.repartition(mine, "blast_partition", comm, memory="100K")
assert result.dtype == everything.dtype and np.array_equal(result, expected)

def table(rows):
    lists = pa.array(rows["at"][:, 0].tolist(), pa.list_(pa.float32()))
    return pa.table({"seq_size": rows["seq_size"].astype("i4"), "name": rows["name"].astype(str), "at": lists})
assert papar_flows.repartition(table(mine), "blast_partition", comm).equals(table(expected))

with pytest.raises(papar_flows.InputError, match="meets none"):
    papar_flows.repartition(mine[:1], "flow.xml", comm)
print("done")
"""


def test_records_are_redistributed_inside_the_users_program():
    split = operator("s", "Split", target="a", key="name", policy="{==, é0}")
    workflow(split, operator("d", "Distribute", "a", policy="block"))
    assert mpi(3, write("program.py", PROGRAM)).stdout.count("done") == 3


def test_a_record_batch_comes_back_as_one_with_its_types():
    batch = pa.record_batch(
        {"seq_size": [3, None, 1], "tag": pa.array(["a", "b", "a"]).dictionary_encode()}
    )
    result = papar_flows.repartition(batch, "blast_partition", MPI.COMM_SELF)
    assert result.schema == batch.schema
    assert result.to_pydict() == {"seq_size": [1, 3, None], "tag": ["a", "a", "b"]}


def test_a_missing_field_is_named():
    with pytest.raises(papar_flows.ConfigError, match='no field "seq_size"'):
        papar_flows.repartition(np.zeros(3, [("x", "i4")]), "blast_partition", MPI.COMM_SELF)
