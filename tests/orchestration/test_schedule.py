import os
import signal
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import blastplus
import faults
import reference
from support import PAPAR, alive, manifest, papar, parts, wait_for, write

pytestmark = pytest.mark.xdist_group("server")


@contextmanager
def serving(server, name, *words):
    with open("log", "w") as log:
        command = [PAPAR, "schedule", "--name", name, *map(str, words)]
        process = psutil.Popen(command, stdout=log, stderr=log, env={**os.environ, **server.env})
    try:
        named = {"deployments": {"name": {"any_": [name]}}}
        yield wait_for(lambda: server.post("deployments/filter", named))[0]
    finally:
        family = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        for survivor in psutil.wait_procs([process, *family], 30)[1]:
            survivor.kill()
        print(Path("log").read_text())


def runs(server, deployment, *states):
    wanted = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"type": {"any_": states}}}
    return server.post("flow_runs/filter", {"flow_runs": wanted})


def test_a_deployment_has_the_schedule_and_runs_the_command(server):
    write("in.fa", faults.FASTA)
    when = ["--cron", "0 2 29 2 *", "--timezone", "Asia/Tokyo"]
    words = ["run", "blast_block", "in.fa", "served", "--num-partitions", 3]
    with serving(server, "once", *when, "--", *words) as deployment:
        server.post(f"deployments/{deployment['id']}/create_flow_run")
        (run,) = wait_for(lambda: runs(server, deployment, "COMPLETED", "FAILED", "CRASHED"))
    assert run["state_type"] == "COMPLETED"
    assert parts("served") == reference.blast("blast_block", faults.FASTA, 3)
    (schedule,) = (entry["schedule"] for entry in deployment["schedules"])
    assert (schedule["cron"], schedule["timezone"]) == ("0 2 29 2 *", "Asia/Tokyo")


@pytest.mark.slow
def test_an_addresss_secrets_stay_out_of_the_description_and_bring_a_warning(server):
    address = "http://ann:secret@127.0.0.1:9/db-prot-metadata.json?token=secret"
    words = ["--cron", "0 2 29 2 *", "--", "blast", "refresh", address, "store"]
    with serving(server, "private", *words) as deployment:
        assert "secret" not in deployment["description"]
    assert "can go in ~/.netrc" in Path("log").read_text()


def test_scheduled_refreshes_publish_a_growing_source(server, need):
    need("blastdbcmd")
    records = blastplus.families(1, 200)
    write("in.fa", b"".join(records))
    with serving(
        server,
        "weekly",
        "--every",
        "5s",
        "--",
        "blast",
        "refresh",
        "in.fa",
        "store",
        "--num-partitions",
        2,
    ):
        wait_for(Path("store/current").exists)
        records += blastplus.families(2, 10)
        write("new.fa", b"".join(records)).replace("in.fa")
        wait_for(lambda: manifest("store/current")["generation"] == 2)
    assert manifest("store/current")["added"] == 10
    assert blastplus.dump("store/current/all") == blastplus.contents(records)


@pytest.mark.slow
def test_a_run_is_retried_never_overlaps_and_ends_when_cancelled(server):
    faults.prepare("raise")
    words = ["--cron", "0 2 29 2 *", "--retries", 50, "--retry-delay", "1s", "--", *faults.WORDS]
    with serving(server, "leap", *words) as deployment:

        def trigger():
            return server.post(f"deployments/{deployment['id']}/create_flow_run")

        first = trigger()
        wait_for(lambda: [log for log in server.logs(first) if "the real cause" in log["message"]])
        os.remove("fault")
        wait_for(lambda: runs(server, deployment, "COMPLETED"))
        assert manifest()["stages"][0]["reused"]
        published = manifest()
        for path in Path().glob("pid-*"):
            path.unlink()
        write("fault", "hang")
        hanging, ranks = trigger(), faults.hanging_ranks()
        overlapping = trigger()
        assert wait_for(lambda: runs(server, deployment, "CANCELLED"))[0]["id"] == overlapping["id"]
        server.post(f"flow_runs/{hanging['id']}/set_state", {"state": {"type": "CANCELLING"}})
        wait_for(lambda: not alive(ranks), 5)
        wait_for(lambda: len(runs(server, deployment, "CANCELLED")) == 2)
    assert manifest() == published


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "--cron soon -- verify x",
            'papar: --cron: "soon" is not minute, hour, day, month and weekday',
        ),
        (
            "--every 1h -- blast refesh a b",
            'papar: "blast refesh a b" is not a command that can be scheduled',
        ),
        ("--every 1h -- blast refresh a", "Error: Missing argument 'STORE'."),
        (
            "--every 1h -- run blast_block gone out --num-partitions 2",
            "papar: gone: No such file or directory",
        ),
    ],
)
@pytest.mark.slow
def test_a_mistake_shows_before_anything_is_served(words, message, tmp_path):
    home = tmp_path / "home"
    done = papar("schedule", *words.split(), status=2, env={"PREFECT_HOME": str(home)})
    assert done.stderr.splitlines()[-1] == message
    assert not (home / "prefect.db").exists()
