import os
import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import faults
import reference
from support import alive, papar, parts, start, wait_for, write

EXPECTED = reference.blast("blast_partition", faults.FASTA, 2)
on_server = pytest.mark.xdist_group("server")


@pytest.mark.slow
def test_the_embedded_server_needs_no_set_up_and_records_every_task(tmp_path):
    write("in.fa", faults.FASTA)
    words = ["run", "blast_partition", "in.fa", "out", "--num-partitions", 2]
    said = papar(*words, env={"PREFECT_HOME": str(tmp_path / "home")}).stderr
    assert said.count("--direct avoids") == 1
    assert parts() == EXPECTED
    recorded = sqlite3.connect("home/prefect.db").execute("select name, state_type from task_run")
    assert sorted(recorded) == [("distr", "COMPLETED"), ("sort", "COMPLETED")]


@on_server
def test_a_run_has_a_task_for_each_operator_with_the_real_dependencies(server):
    write("g.txt", "1 2\n3 2\n")
    papar("run", "hybrid_cut", "g.txt", "cut", "--num-partitions", 2, env=server.env)
    run = server.flow_run("g.txt to cut")
    tasks = wait_for(lambda: len(recorded := server.tasks(run)) == 3 and recorded)
    names = {task["id"]: name for name, task in tasks.items()}
    edges = {
        (names[i["id"]], name)
        for name, task in tasks.items()
        for i in task["task_inputs"]["upstream"]
    }
    assert edges == {("group", "split"), ("split", "distr")}
    assert (run["state_type"], run["parameters"]["threshold"]) == ("COMPLETED", 200)


@pytest.mark.slow
@on_server
def test_a_failed_run_shows_its_cause_first_and_resumes(server):
    faults.prepare("raise")
    words = [*faults.WORDS[:3], "failing", *faults.WORDS[4:]]
    assert papar(*words, env=server.env, status=1).stderr.count("the real cause") == 1
    run = server.flow_run("in.fa to failing")
    assert run["state_type"] == "FAILED"
    assert "the real cause" in run["state"]["message"]
    errors = wait_for(lambda: [log for log in server.logs(run) if log["level"] >= 40])
    assert errors[0]["message"].endswith("ZeroDivisionError: the real cause")
    os.remove("fault")
    assert "Reusing the finished job sort" in papar(*words, "--resume", env=server.env).stderr
    assert parts("failing") == EXPECTED


@pytest.mark.slow
@on_server
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_the_flow_ends_the_ranks(server, number):
    faults.prepare("hang")
    with start(*faults.WORDS, "--quiet", env=server.env) as run:
        faults.hanging_ranks()
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
        wait_for(lambda: not alive(family), 5)
        said = run.communicate(timeout=60)[1]
    assert (run.returncode, said) == ((-9, "") if number == 9 else (130, "papar: interrupted\n"))
    assert not Path("out").exists()


@on_server
def test_as_flow_has_typed_parameters_and_a_retry_reuses_finished_jobs(server):
    faults.prepare("raise")
    script = """
import glob, os, threading, time, papar_flows
flow = papar_flows.as_flow("flow.xml", plugins=["plugin"], ranks=2)
assert flow.parameters.properties["num_partitions"]["type"] == "integer"
assert flow.parameters.required == ["input_path", "output_path"]
def watch():
    while not glob.glob("pid-*"):
        time.sleep(0.05)
    time.sleep(0.5)
    os.remove("fault")
threading.Thread(target=watch).start()
done = flow.with_options(retries=1, retry_delay_seconds=1)(input_path="in.fa", output_path="out", num_partitions="2")
assert done["stages"][0]["reused"]
assert papar_flows.run("blast_block", input_path="out", output_path="again", num_partitions=3)["records"] == 200
"""
    subprocess.run(
        [sys.executable, write("s.py", script)],
        env={**os.environ, **server.env},
        check=True,
        timeout=200,
    )
    assert parts() == EXPECTED


@pytest.mark.slow
@on_server
def test_a_server_that_cannot_be_used_is_a_clear_error(server):
    write("in.fa", faults.FASTA)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        closed = {"PREFECT_API_URL": f"http://127.0.0.1:{silent.getsockname()[1]}/api"}
        for settings in (closed, {**server.env, "PREFECT_API_AUTH_STRING": "wrong:word"}):
            words = ["run", "blast_block", "in.fa", "out", "--num-partitions", 2]
            (message,) = papar(*words, env=settings, status=1).stderr.splitlines()
            url = settings["PREFECT_API_URL"]
            assert message.startswith(f"papar: cannot use the Prefect server at {url}: ")
            assert ("refused" if settings is closed else "401 Unauthorized") in message
            assert message.endswith("or run without Prefect with --direct")
    assert os.listdir() == ["in.fa"]
