"""PaPar Flows inside other people's flows and work pools."""

import os
import subprocess
import sys

import pytest

import blastplus
import faults
import reference
from support import BIN, alive, parts, wait_for, write

pytestmark = [pytest.mark.xdist_group("server"), pytest.mark.slow]


def python(server, script):
    command = [sys.executable, write("script.py", script)]
    return subprocess.Popen(command, env={**os.environ, **server.env})


def test_the_tasks_run_refresh_search_and_verify(server, blast):
    records = blastplus.families(1, 40)
    write("in.fa", b"".join(records))
    write("query.fa", records[0])
    write("edges.txt", "1 2\n2 3\n")
    script = """
import pathlib, pytest
from prefect import flow
from papar_flows import PaparError, tasks

@flow(flow_run_name="theirs")
def weekly():
    made = tasks.run.submit("blast_block", input_path="in.fa", output_path="out", num_partitions=2)
    assert tasks.refresh("in.fa", "store", 2)["generation"] == 1
    assert tasks.refresh("in.fa", "store") is None
    assert tasks.refresh_graph("edges.txt", "graph", 2)["added"] == 2
    assert len(tasks.search("store", "query.fa", "hits")) == 2
    assert tasks.verify("out", wait_for=[made])["records"] == made.result()["records"] == 40
    pathlib.Path("store/current/all.pal").unlink()
    with pytest.raises(PaparError, match="all.pal: No such file"):
        tasks.verify("store")

weekly()
"""
    assert python(server, script).wait(200) == 0
    assert parts() == reference.blast("blast_block", b"".join(records), 2)
    assert os.path.getsize("hits")
    run = server.flow_run("theirs")
    ours = {f"papar {name}" for name in ("run", "refresh", "graph refresh", "search", "verify")}
    kinds = wait_for(lambda: len(tasks := server.tasks(run)) == 10 and tasks)
    assert {name.split("-")[0] for name in kinds} == {*ours, "distr", "reconcile", "search"}


def test_cancelling_their_flow_ends_the_ranks_of_a_submitted_task(server):
    faults.prepare("hang")
    script = """
from prefect import flow
from papar_flows import tasks

@flow(flow_run_name="theirs, cancelled")
def weekly():
    tasks.run.submit("flow.xml", input_path="in.fa", output_path="out", ranks=2, plugins="plugin").wait()

weekly(return_state=True)
"""
    with python(server, script) as process:
        try:
            ranks, run = faults.hanging_ranks(), server.flow_run("theirs, cancelled")
            server.post(f"flow_runs/{run['id']}/set_state", {"state": {"type": "CANCELLING"}})
            wait_for(lambda: not alive(ranks))
        finally:
            os.remove("fault")
        process.wait(60)
    assert not os.path.exists("out")


def test_a_recorded_command_whose_own_request_fails_does_not_pass_for_done(server):
    script = """
import httpx, papar_flows, pytest
tries = []
def work():
    tries.append(1)
    raise httpx.ConnectError("theirs")
with pytest.raises(httpx.ConnectError, match="theirs"):
    papar_flows.record_run("fetching", work, {"source": "here", "target": "there"})
assert tries == [1]
"""
    assert python(server, script).wait(200) == 0
    assert server.flow_run("here to there")["state_type"] == "FAILED"


def test_a_worker_runs_the_flow_of_as_flow(server):
    source = write("in.fa", faults.FASTA).resolve()
    faults.prepare("raise")
    server.post("work_pools/", {"name": "cluster", "type": "process"})
    script = """
import papar_flows
from prefect.types.entrypoint import EntrypointType

for workflow, options in (("blast_partition", {"ranks": 2}), ("flow.xml", {"plugins": "plugin"})):
    papar_flows.as_flow(workflow, **options).to_deployment(
        "pooled", work_pool_name="cluster", entrypoint_type=EntrypointType.MODULE_PATH
    ).apply()
"""
    assert python(server, script).wait(200) == 0
    os.remove("flow.xml")
    paths = {"input_path": str(source), "output_path": str(source.with_name("pooled"))}
    for deployment in server.post(
        "deployments/filter", {"work_pools": {"name": {"any_": ["cluster"]}}}
    ):
        body = {"parameters": {**paths, "num_partitions": 2}}
        server.post(f"deployments/{deployment['id']}/create_flow_run", body)
    worker = [BIN / "prefect", "worker", "start", "--pool", "cluster", "--run-once"]
    worker += ["--install-policy", "never"]
    environment = {**os.environ, **server.env, "PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(worker, env=environment, check=True, timeout=200)
    runs = server.post("flow_runs/filter", {"work_pools": {"name": {"any_": ["cluster"]}}})
    states = {run["state_type"]: run["state"]["message"] for run in runs}
    assert states.keys() == {"COMPLETED", "FAILED"} and "flow.xml: No such file" in states["FAILED"]
    assert parts("pooled") == reference.blast("blast_partition", faults.FASTA, 2)
