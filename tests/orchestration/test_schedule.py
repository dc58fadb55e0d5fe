import os
import re
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import blastplus
import faults
import reference
from browser import expect as expect
from browser import page as page
from orchestration.logging_in import log_in
from papar_flows.orchestration.prefect import journal
from support import PAPAR, alive, manifest, operator, papar, parts, wait_for, workflow, write

pytestmark = pytest.mark.xdist_group("server")


@contextmanager
def serving(server, name, *words, home=None):
    """Yields the deployment, with the command that serves it as its "process"."""
    environment = {**os.environ, **server.env}
    environment |= {"PREFECT_HOME": os.path.abspath(home)} if home else {}
    log_file = Path("log").resolve()
    with log_file.open("w") as log:
        command = [PAPAR, "schedule", *(["--name", name] if name else []), *map(str, words)]
        process = psutil.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        served = wait_for(lambda: re.search('Serving "(.*)";', log_file.read_text()))[1]
        (deployment,) = server.post(
            "deployments/filter", {"deployments": {"name": {"any_": [served]}}}
        )
        yield {**deployment, "process": process}
    finally:
        family = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        for survivor in psutil.wait_procs([process, *family], 30)[1]:
            survivor.kill()
        print(log_file.read_text())


def runs(server, deployment, *states):
    wanted = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"type": {"any_": states}}}
    return server.post("flow_runs/filter", {"flow_runs": wanted})


def submit(page):
    """Whether a click has made a run. A busy server refuses requests, and the form does not retry."""
    from playwright.sync_api import TimeoutError

    with suppress(TimeoutError):
        with page.expect_response(re.compile("create_flow_run")) as asked:
            page.get_by_role("button", name=re.compile("Submit|Create|Run")).last.click()
        return asked.value.ok
    return False


def deploy_as_released(server, names, words, folder):
    script = f"""
from prefect.types.entrypoint import EntrypointType
from papar_flows.cli.scheduled import command
for name in {names}:
    command.to_deployment(
        name, cron="0 2 29 2 *", concurrency_limit=1, tags=["theirs"],
        parameters={{"words": {words}, "folder": {str(folder)!r}}},
        entrypoint_type=EntrypointType.MODULE_PATH,
    ).apply()
"""
    subprocess.run([sys.executable, "-c", script], env={**os.environ, **server.env}, check=True)


def untyped(server):
    named = {"flows": {"name": {"any_": ["papar"]}}}
    return sorted(each["name"] for each in server.post("deployments/filter", named))


def test_a_deployment_has_the_schedule_and_runs_the_command(server):
    write("in.fa", faults.FASTA)
    when = ["--cron", "0 2 29 2 *", "--timezone", "Asia/Tokyo"]
    words = ["run", "blast_block", "in.fa", "served", "--num-partitions", 3]
    with serving(server, "once", *when, "--", *words) as deployment:
        server.post(f"deployments/{deployment['id']}/create_flow_run")
        (run,) = wait_for(lambda: runs(server, deployment, "COMPLETED", "FAILED", "CRASHED"))
    assert (run["state_type"], run["name"]) == ("COMPLETED", "in.fa to served")
    assert wait_for(lambda: [*server.tasks(run)]) == ["distr"]
    assert (
        server.post("flows/filter", {"flows": {"id": {"any_": [run["flow_id"]]}}})[0]["name"]
        == "blast_block"
    )
    assert parts("served") == reference.blast("blast_block", faults.FASTA, 3)
    (schedule,) = (entry["schedule"] for entry in deployment["schedules"])
    assert (schedule["cron"], schedule["timezone"]) == ("0 2 29 2 *", "Asia/Tokyo")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["shard", "run flow.xml"])
def test_each_scheduled_run_of_several_inputs_replaces_the_last(server, command):
    workflow(operator("d", "Distribute", policy="block", numPartitions=1))
    inputs = write("a.csv", "k\n1\n"), write("b.csv", "k\n2\n")
    words = [*command.split(), *["--rows=9"] * (command == "shard"), "--", *inputs, "out"]
    with serving(server, None, "--cron", "0 2 29 2 *", "--", *words) as deployment:
        for count, row in enumerate((b"2", b"3"), 1):
            write("b.csv", b"k\n%b\n" % row)
            server.post(f"deployments/{deployment['id']}/create_flow_run")
            wait_for(lambda n=count: len(runs(server, deployment, "COMPLETED", "FAILED")) == n)
            assert parts() == [b"k\n1\n%b\n" % row]


@pytest.mark.slow
def test_an_addresss_secrets_are_not_shown_and_do_not_hinder_a_takeover(server):
    address = "http://ann:secret@127.0.0.1:9/db-prot-metadata.json?token=secret"
    words = ["blast", "refresh", address, "store", "--shard-size=1G"]
    names = [
        f"blast refresh db-prot-metadata{end} store" for end in ("-json", "-json?token=secret")
    ]
    deploy_as_released(server, names, words, Path.cwd())
    assert set(names) <= set(untyped(server))
    with serving(server, None, "--cron", "0 2 29 2 *", "--", *words) as deployment:
        assert "secret" not in deployment["description"].split("\npapar ")[1] + deployment["name"]
        assert set(names).isdisjoint(untyped(server))
    assert "can go in ~/.netrc" in Path("log").read_text()


@pytest.mark.slow
def test_a_schedule_outlives_a_fault_of_its_disk_and_a_pending_run_can_be_cancelled(server):
    write("in.fa", faults.FASTA)
    words = ["--cron", "0 2 29 2 *", "--", "run", "blast_block", "in.fa", "out", "--num-partitions"]
    with serving(server, "sturdy", *words, 3, home="home") as deployment:
        blocked = write(journal.folder_of(Path("home"), server.url), "")
        run = server.post(f"deployments/{deployment['id']}/create_flow_run")
        wait_for(lambda: "File exists; the schedule keeps trying" in Path("log").read_text())
        blocked.unlink()
        (process,) = wait_for(deployment["process"].children)
        process.suspend()
        assert [each["id"] for each in runs(server, deployment, "PENDING")] == [run["id"]]
        server.post(f"flow_runs/{run['id']}/set_state", {"state": {"type": "CANCELLING"}})
        process.resume()
        wait_for(lambda: runs(server, deployment, "CANCELLED") and not alive([process]))
        assert not Path("out").exists()
        server.post(f"deployments/{deployment['id']}/create_flow_run")
        wait_for(lambda: runs(server, deployment, "COMPLETED"))
    assert parts() == reference.blast("blast_block", faults.FASTA, 3)
    assert "Traceback" not in Path("log").read_text()


@pytest.mark.slow
def test_a_search_follows_each_new_generation(server, blast):
    records = blastplus.families(1, 200)
    write("q.fa", records[0])
    refresh = [
        "blast",
        "refresh",
        write("in.fa", b"".join(records)),
        "store",
        "--num-partitions",
        2,
    ]
    search = [
        "blast",
        "search",
        "store",
        "--query",
        "q.fa",
        "--out",
        "hits",
        "--update",
        "--new-hits",
        "new",
    ]
    papar(*refresh, "--direct")
    papar(*search, "--direct", "--", "-evalue", "1e-9")
    with serving(
        server, "standing", "--after", "store", "--", *search, "--", "-evalue", "1e-9"
    ) as deployment:
        papar(*refresh, env=server.env)
        write("in.fa", b"".join(records) + records[0].replace(b">s1_0", b">twin"))
        papar(*refresh, env=server.env)
        (run,) = wait_for(lambda: runs(server, deployment, "COMPLETED", "FAILED", "CRASHED"))
    assert run["state_type"] == "COMPLETED" and deployment["schedules"] == []
    assert [line.split()[:2] for line in Path("new").read_text().splitlines()] == [["s1_0", "twin"]]
    assert runs(server, deployment, "SCHEDULED", "CANCELLED") == []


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
def test_a_graph_store_is_refreshed_on_a_schedule_and_has_the_events_of_the_alerts(server):
    def events(name):
        found = server.post("events/filter", {"filter": {"event": {"name": [name]}}})["events"]
        return [each for each in found if str(Path("graph").resolve()) in str(each["payload"])]

    source = write("edges.txt", "1 2\n")
    words = ["graph", "refresh", source, "graph", "--num-partitions", 2]
    with serving(server, None, "--cron", "0 2 29 2 *", "--", *words) as deployment:
        for count, text in enumerate(("1 2\n", "1 2\n", "1 2\n3 4\n"), 1):
            os.utime(write(source, text), (count, count))
            server.post(f"deployments/{deployment['id']}/create_flow_run")
            wait_for(lambda n=count: len(runs(server, deployment, "COMPLETED")) == n)
    lines = sorted(run["state"]["message"] for run in runs(server, deployment, "COMPLETED"))
    assert [line.split()[0] for line in lines] == ["Nothing", "Published", "Published"]
    assert sorted(parts("graph/current")) == [b"1 2\n", b"3 4\n"]
    wait_for(lambda: len(events("papar.store.refreshed")) == 3)
    assert [each["payload"]["imbalance"] for each in events("papar.output.imbalanced")] == [2]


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


@pytest.mark.slow
def test_two_stores_have_two_deployments_and_a_released_one_is_taken_over(server):
    words = ["blast", "refresh", "nr", "store", "--num-partitions", "2"]
    for folder in "ab":
        write(f"{folder}/nr", faults.FASTA)
    deploy_as_released(server, ["blast refresh nr store", "monthly"], words, Path("b").resolve())
    words = ["--every", "52w", "--", *words]
    with chdir("a"), serving(server, None, *words) as first:
        assert untyped(server) == ["blast refresh nr store", "monthly"]
        assert "being served already" in papar("schedule", *words, env=server.env, status=2).stderr
        with chdir("../b"), serving(server, None, *words) as second:
            assert untyped(server) == ["monthly"]
    assert first["id"] != second["id"] and second["tags"] == ["papar", "theirs"]
    with chdir("a"), serving(server, None, *words) as again:
        assert (again["id"], again["paused"]) == (first["id"], False)
        assert again["schedules"][0]["schedule"] == first["schedules"][0]["schedule"]
        server.request("DELETE", f"deployments/{again['id']}")
        named = {"deployments": {"name": {"any_": [again["name"]]}}}
        assert wait_for(lambda: server.post("deployments/filter", named))[0]["id"] != again["id"]


@pytest.mark.slow
def test_the_released_flow_of_words_still_runs(server):
    write("in.fa", faults.FASTA)
    words = ["run", "blast_block", "in.fa", "worded", "--num-partitions", "3", "--papar-force"]
    script = f"from papar_flows.cli.scheduled import command; command({words}, {os.getcwd()!r})"
    environment = {**os.environ, **server.env}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd="/", check=True)
    assert parts("worded") == reference.blast("blast_block", faults.FASTA, 3)


@pytest.mark.slow
def test_an_operator_fills_in_the_form_and_reads_what_went_wrong(server, page, expect):
    write("in.fa", faults.FASTA)
    words = ["--cron", "0 2 29 2 *", "--", "blast", "refresh", "in.fa", "db", "--num-partitions", 2]
    with serving(server, "formal", *words) as deployment:
        fields = deployment["parameter_openapi_schema"]["properties"]
        assert fields["keep"] | {"position": 0} == {
            "title": "keep", "type": "integer", "default": 3, "position": 0,
            "description": "How many generations to keep.",
        }  # fmt: skip
        base = log_in(page, expect, server)
        page.goto(f"{base}/deployments/deployment/{deployment['id']}/run")
        expect(page.get_by_text("The folder of the generations.")).to_be_visible()
        page.locator("textarea, input").filter(visible=True).nth(1).fill("typo.fa")
        wait_for(lambda: submit(page))
        (run,) = wait_for(lambda: runs(server, deployment, "FAILED"))
        page.goto(f"{base}/runs/flow-run/{run['id']}")
        expect(page.get_by_text("typo.fa: No such file or directory").first).to_be_visible()
        expect(page.get_by_text("typo.fa to db").first).to_be_visible()
    assert not [log for log in server.logs(run) if re.search("Traceback|again", log["message"])]
    assert Path("log").read_text().splitlines()[-1] == "papar: typo.fa: No such file or directory"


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
        ("--every 1h -- blast refresh gone b", "papar: gone: No such file or directory"),
        (
            "--every 1h -- blast refresh . b",
            "papar: a new store needs --num-partitions or --shard-size",
        ),
        ("--every 1h -- store sync a b", "papar: a: this is not a store"),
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
