from contextlib import chdir
from pathlib import Path

import pytest

import random_workflows
from support import mpi, papar, parts, run_here
from variants import slow


@pytest.mark.parametrize("seed", [*range(15), *slow(*range(15, 150))])
def test_a_random_workflow_equals_the_interpreter(seed, monkeypatch):
    expected = random_workflows.make(seed)
    run_here("flow.xml", "in.txt", "roomy")
    monkeypatch.setenv("PAPAR_PAYLOAD", "stream")
    run_here("flow.xml", "in.txt", "tight", memory="48K")
    assert parts("roomy") == expected
    assert parts("tight") == expected


@pytest.mark.parametrize(
    ("ranks", "memory", "payload", "seeds"),
    [
        (2, "200K", "stream", range(200, 206)),
        (3, "200K", "stream, apart", range(300, 304)),
        *slow(
            (2, "1G", "map", range(2000, 2030)),
            (3, "200K", "stream", range(3000, 3030)),
            (4, "200K", "stream, apart", range(3030, 3060)),
            (4, "256K", "map", range(4000, 4030)),
            (5, "1G", "stream", range(5000, 5030)),
        ),
    ],
)
def test_random_workflows_give_the_same_on_any_ranks(ranks, memory, payload, seeds, monkeypatch):
    expected = {}
    for seed in seeds:
        Path(str(seed)).mkdir()
        with chdir(str(seed)):
            expected[str(seed)] = random_workflows.make(seed)
    payload, _, apart = payload.partition(", ")
    monkeypatch.setenv("PAPAR_PAYLOAD", payload)
    monkeypatch.setenv("MPIR_CVAR_NOLOCAL", "1" if apart else "0")  # each rank as a host
    mpi(ranks, "-m", "random_workflows", "out", memory, *expected)
    assert {seed: parts(f"{seed}/out") for seed in expected} == expected


@pytest.mark.slow
@pytest.mark.xdist_group("server")
@pytest.mark.parametrize("seed", [7001, 7004, 7009, 7012])
def test_prefect_direct_and_generated_runs_agree(seed, server):
    expected = random_workflows.make(seed)
    papar("run", "flow.xml", "in.txt", "flow", "--ranks", 2, "--memory", "100K", env=server.env)
    papar("run", "flow.xml", "in.txt", "direct", "--ranks", 3, "--direct")
    papar("generate", "flow.xml", "-o", "program.py")
    for description in Path().glob("*.xml"):
        description.unlink()
    mpi(2, "program.py", "in.txt", "generated")
    assert [parts("flow"), parts("direct"), parts("generated")] == [expected] * 3
