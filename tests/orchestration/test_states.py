"""A run's last state is true, and says why."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import faults
import reference
from orchestration.relay import relay, webhook
from papar_flows.orchestration.prefect import connection, journal
from papar_flows.orchestration.prefect.server import Address
from support import alive, papar, parts, start, wait_for, write

pytestmark = pytest.mark.xdist_group("server")
EXPECTED = reference.blast("blast_partition", faults.FASTA, 2)


def hanging(output, env, *more):
    faults.prepare("hang")
    return start(*faults.WORDS[:3], output, *faults.WORDS[4:], "--quiet", *more, env=env)


def ended(api, name, seconds=60):
    def state():
        state = api.flow_run(name)["state"]
        return state["type"] not in ("PENDING", "RUNNING", "CANCELLING") and state

    return wait_for(state, seconds)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("run blast_block gone.fa none --num-partitions 2", "gone.fa to none"),
        pytest.param("run bad.xml in.fa never", "in.fa to never", marks=pytest.mark.slow),
        pytest.param("blast refresh lost.fa db --keep 0", "lost.fa to db", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_is_a_failed_run_with_its_cause(ui, words, name):
    write("bad.xml", "<workflow")
    message = papar(*words.split(), env=ui[1], status=2).stderr.splitlines()[-1]
    run = ui[0].flow_run(name)
    assert (run["state_type"], f"papar: {run['state']['message']}") == ("FAILED", message)
    assert not [log for log in ui[0].logs(run) if "Traceback" in log["message"]]


@pytest.mark.slow
def test_a_refresh_says_what_it_published_or_that_nothing_changed_and_is_an_asset(ui):
    api, store = ui[0], Path("a store").resolve()
    write("weekly.fa", ">a\nMKVL\n>b\nMKVLEE\n")
    words = ["blast", "refresh", "weekly.fa", store, "--num-partitions", 2]
    papar(*words, env=ui[1])
    papar(*words, env=ui[1])
    named = {"flow_runs": {"name": {"any_": ["weekly.fa to a store"]}}, "sort": "START_TIME_ASC"}
    first, second = api.post("flow_runs/filter", named)
    figures = "generation 1, records 2, partitions 2, added 2, removed 0, imbalance 1.2000"
    assert first["state"]["message"] == f"Published {store}: {figures}"
    assert second["state"]["message"].startswith(f"Nothing has changed; {store} stays")
    assert wait_for(lambda: [*api.tasks(first)]) == ["reconcile"] and not api.tasks(second)
    key = {"resource": {"id": [f"file://{store}".replace(" ", "=20")]}}
    (event,) = wait_for(lambda: api.post("events/filter", {"filter": key})["events"])
    assets = [r["prefect.resource.id"] for r in event["related"] if "asset" in r.values()]
    assert event["event"] == "prefect.asset.materialization.succeeded"
    assert assets == [Path("weekly.fa").resolve().as_uri()]


@pytest.mark.slow
def test_cancelling_a_run_that_was_started_by_hand_ends_its_ranks(ui):
    api = ui[0]
    with hanging("unwanted", ui[1]) as process:
        ranks, run = faults.hanging_ranks(), api.flow_run("in.fa to unwanted")
        papar("cancel", f"/runs/flow-run/{run['id']}?tab=Logs", env=ui[1])
        assert process.wait(60) == 130 and not alive(ranks)
        assert process.stderr.read() == "papar: the run was cancelled, and has published nothing\n"
    assert ended(api, run["name"])["type"] == "CANCELLED" and not Path("unwanted").exists()
    assert "has ended already" in papar("cancel", run["id"], env=ui[1], status=2).stderr


@pytest.mark.slow
def test_a_run_that_is_cancelled_just_before_it_ends_publishes_nothing(ui):
    api = ui[0]
    with hanging("late", ui[1]) as process:
        faults.hanging_ranks()
        run = api.flow_run("in.fa to late")
        api.post(f"flow_runs/{run['id']}/set_state", {"state": {"type": "CANCELLING"}})
        os.remove("fault")
        assert process.wait(60) == 130
    assert ended(api, run["name"])["type"] == "CANCELLED" and not Path("late").exists()


@pytest.mark.slow
def test_a_busy_server_is_waited_for(server):
    write("in.fa", faults.FASTA)
    with relay(server) as between:
        between.is_busy = True
        words = ["run", "blast_partition", "in.fa", "waited", "--num-partitions", 2, "--quiet"]
        with start(*words, env=between.env) as process:
            wait_for(lambda: between.refusals >= 4)
            between.is_busy = False
            assert (process.communicate(timeout=200)[1], process.returncode) == ("", 0)
    assert ended(server, "in.fa to waited")["type"] == "COMPLETED"
    assert parts("waited") == EXPECTED


@pytest.mark.slow
def test_a_run_that_loses_its_server_publishes_and_the_next_run_tells_of_it(server):
    with relay(server) as between:
        with hanging("orphan", between.env) as process:
            faults.hanging_ranks()
            between.is_busy = True
            os.remove("fault")
            said = process.communicate(timeout=200)[1]
        assert process.returncode == 0 and "not fully recorded" in said
        assert all(line.startswith("papar: warning: ") for line in said.splitlines()), said
        assert parts("orphan") == EXPECTED
        assert server.flow_run("in.fa to orphan")["state_type"] != "COMPLETED"
        between.is_busy = False
        papar("run", "blast_block", "in.fa", "next", "--num-partitions", 1, env=between.env)
    state = server.flow_run("in.fa to orphan")["state"]
    assert (state["type"], state["message"][:9]) == ("COMPLETED", "Published")


@pytest.mark.slow
def test_a_run_that_is_killed_after_publishing_counts_as_completed(server):
    with relay(server) as between:
        home = {**between.env, "PREFECT_HOME": os.path.abspath("home")}
        with hanging("done", home) as process:
            faults.hanging_ranks()
            between.is_busy = True
            os.remove("fault")
            (entry,) = journal.folder_of(Path("home"), home["PREFECT_API_URL"]).iterdir()
            wait_for(entry.read_text, 200)
            assert process.poll() is None
            process.kill()
        between.is_busy = False
        papar("run", "blast_block", "gone", "next", "--num-partitions", 1, env=home, status=2)
    state = server.flow_run("in.fa to done")["state"]
    assert (state["type"], state["message"][:9]) == ("COMPLETED", "Published")
    assert parts("done") == EXPECTED


def test_where_files_cannot_be_locked_a_living_run_is_not_taken_for_dead(server, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "as on Lustre without that option")

    flow = server.post("flows/", {"name": "unlocked"})
    begun = {"flow_id": flow["id"], "name": "unlocked", "state": {"type": "RUNNING"}}
    run = server.post("flow_runs/", begun)
    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(os, "environ", {**os.environ, "PREFECT_HOME": os.path.abspath("home")})
    with connection.using(Address(server.url, server.secret)):
        entry = journal.Entry.begin(Path("journal"), run["id"])
        journal.sweep(Path("journal"))
        assert server.flow_run("unlocked")["state_type"] == "RUNNING"
        entry.write(journal.Ending("FAILED", "its cause"))
        entry.leave()
        journal.sweep(Path("journal"))
    assert server.flow_run("unlocked")["state"]["message"] == "its cause"
    assert not os.listdir("journal")


@pytest.mark.slow
def test_prefect_is_never_imported_with_its_telemetry_on_and_direct_is_read_by_type(ui):
    script = """
import os, sys, papar_flows
def watch(event, arguments):
    if event == "import" and arguments[0] == "prefect":
        print(os.environ.get("DO_NOT_TRACK"))
sys.addaudithook(watch)
for direct in ("True", "False"):
    try:
        papar_flows.run(f"no {direct}.xml", direct=direct)
    except papar_flows.ConfigError:
        print(direct)
"""
    environment = {k: v for k, v in (os.environ | ui[1]).items() if k != "DO_NOT_TRACK"}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert said.split() == ["True", "1", "False"]
    assert ui[0].flow_run("no False")["state_type"] == "FAILED"


@pytest.mark.slow
def test_alerts_tell_of_failed_and_killed_runs_a_stale_store_and_imbalance(ui, server):
    """One run is killed where the server's journal cannot see it, as on another host."""
    api, environment = ui
    write("db.fa", ">a\nMKVL\n>b\nMKVLEEEE\n")
    papar("blast", "refresh", "db.fa", "named", "--num-partitions", 1, "--direct")

    def told(alert, subject):
        return [p["text"] for p in hook.posts if (p["alert"], p["subject"]) == (alert, subject)]

    with webhook() as hook:
        papar("alerts", "--webhook", hook.url, "--stale", "10s", "--test", "named", env=environment)
        try:
            for output, env in (("far", server.env), ("near", environment)):
                with hanging(output, env) as process:
                    ranks = faults.hanging_ranks()
                    heard = {"id": [f"prefect.flow-run.{api.flow_run(f'in.fa to {output}')['id']}"]}
                    beat = {"filter": {"resource": heard, "event": {"prefix": ["papar.run."]}}}
                    wait_for(lambda beat=beat: api.post("events/filter", beat)["events"])
                    process.kill()
                wait_for(lambda ranks=ranks: not alive(ranks))
                for path in Path().glob("pid-*"):
                    path.unlink()
            papar("run", "blast_block", 'a "b"', "c", "--num-partitions", 1, env=ui[1], status=2)
            papar("blast", "refresh", "db.fa", "uneven", "--num-partitions", 2, env=environment)
            assert "was ended" in ended(api, "in.fa to near")["message"]
            state = ended(api, "in.fa to far", 120)
            assert (state["type"], "heartbeats" in state["message"]) == ("CRASHED", True)
            wait_for(lambda: told("crashed", "in.fa to far") and told("crashed", "in.fa to near"))
        finally:
            assert "removed" in papar("alerts", "--off", env=environment).stderr
    assert told("failed", 'a "b" to c') == [
        'a "b" to c has failed: a "b": No such file or directory'
    ]
    for store in (Path("named").resolve(), Path("uneven").resolve()):
        assert told("stale", str(store)) == [f"{store} has not been refreshed for 10s"]
    assert told("imbalanced", f"{store}/current") == [f"{store}/current has an imbalance of 1.3333"]
    assert hook.posts[0]["alert"] == "test" and len(hook.posts) == 7
    assert not [a for a in api.post("automations/filter") if a["name"].startswith("papar alert")]
