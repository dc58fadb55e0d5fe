import base64
import html
import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

import blastplus
import faults
import reference
import samples
from browser import expect as expect
from browser import page as page
from orchestration.logging_in import log_in
from support import papar, parts, start, wait_for, write

pytestmark = pytest.mark.xdist_group("server")
HOSTILE = "<img src=x onerror=alert(1)>[a](b)|*c*"


def table(markdown):
    """The cells below the heading of the table that ends some Markdown."""
    lines = markdown.rpartition("\n\n")[2].splitlines()[2:]
    return [[html.unescape(cell.strip()) for cell in line.split("|")[1:-1]] for line in lines]


def test_the_ui_is_private(ui):
    api, environment = ui
    assert api.url.startswith("http://127.0.0.1:")
    assert httpx.post(f"{api.url}/flow_runs/filter").status_code == 401
    exports = papar("ui", "--env", env=environment).stdout
    script = f"{exports}printenv PREFECT_API_URL PREFECT_API_AUTH_STRING"
    assert subprocess.check_output(["sh", "-c", script], text=True).split() == [api.url, api.secret]
    assert api.secret not in exports
    assert Path(environment["PREFECT_HOME"], "papar/password").stat().st_mode & 0o077 == 0
    assert (
        "running on this host already" in papar("ui", "--port", 0, env=environment, status=2).stderr
    )


@pytest.mark.slow
def test_a_run_shows_its_logs_and_artifacts_in_the_browser(ui, page, expect):
    api, environment = ui
    write("in.fa", samples.fasta(1, 500))
    words = ["run", "blast_partition", "in.fa", HOSTILE, "--num-partitions", 8]
    printed = papar(*words, env=environment).stderr.splitlines()[0]
    completed = {"state": {"type": {"any_": ["COMPLETED"]}}}
    run = api.post("flow_runs/filter", {"flow_runs": completed, "sort": "START_TIME_DESC"})[0]
    recorded = api.post("artifacts/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})
    artifacts = {artifact["key"]: artifact["id"] for artifact in recorded}
    assert set(artifacts) == {"partitions", "stages", "balance"}
    base = log_in(page, expect, api)
    assert printed == f"Watch this run at {base}/runs/flow-run/{run['id']}"
    page.goto(printed.split()[-1])
    expect(page.get_by_text("records 500, partitions 8, imbalance").first).to_be_visible()
    expect(page.get_by_text("sort started on 1 MPI rank")).to_be_visible()
    page.goto(f"{base}/artifacts/artifact/{artifacts['partitions']}")
    expect(page.get_by_role("cell", name="part-00007")).to_be_visible()
    expect(page.get_by_text(f"{Path.cwd()}/{HOSTILE}", exact=True)).to_be_visible()
    assert page.locator("img[src=x]").count() == 0
    page.goto(f"{base}/artifacts/artifact/{artifacts['balance']}")
    expect(page.locator("img[src^='data:image/svg+xml;base64']").last).to_have_js_property(
        "naturalWidth", 860
    )


@pytest.mark.slow
def test_the_ranks_output_arrives_while_they_run(ui):
    api, environment = ui
    faults.prepare("hang")
    with start(*faults.WORDS[:3], "watched", *faults.WORDS[4:], env=environment) as process:
        try:
            faults.hanging_ranks()
            run = api.flow_run("in.fa to watched")
            wait_for(
                lambda: [log for log in api.logs(run) if log["message"].startswith("waiting in")]
            )
        finally:
            os.remove("fault")
        process.communicate(timeout=60)
    assert process.returncode == 0
    assert parts("watched") == reference.blast("blast_partition", faults.FASTA, 2)


def test_a_run_leaves_artifacts_and_its_imbalance_sets_off_an_automation(ui):
    api, environment = ui
    trigger = {
        "type": "event",
        "expect": ["papar.output.imbalanced"],
        "posture": "Reactive",
        "threshold": 1,
    }
    api.post(
        "automations/", {"name": "alert", "trigger": trigger, "actions": [{"type": "do-nothing"}]}
    )
    write("in.fa", samples.fasta(1, 2, lengths=[10, 30]))
    papar("run", "blast_block", "in.fa", "skewed", "--num-partitions", 2, env=environment)
    of_run = {"flow_runs": {"id": {"any_": [api.flow_run("in.fa to skewed")["id"]]}}}
    artifacts = {
        artifact["key"]: artifact["data"] for artifact in api.post("artifacts/filter", of_run)
    }
    assert set(artifacts) == {"partitions", "stages", "balance"}
    assert [row[:4] for row in table(artifacts["partitions"])] == [
        ["part-00000", "1", "10", "0.5000"],
        ["part-00001", "1", "30", "1.5000"],
    ]
    assert [row[:2] for row in table(artifacts["stages"])] == [["distr", "1"]]
    picture = base64.b64decode(artifacts["balance"].removeprefix("data:image/svg+xml;base64,"))
    assert re.findall(rb"<title>(.*?)</title>", picture) == [b"part-00000: 10", b"part-00001: 30"]

    def events(name):
        return api.post("events/filter", {"filter": {"event": {"name": [name]}}})["events"]

    (event,) = wait_for(
        lambda: [e for e in events("papar.output.imbalanced") if "skewed" in e["payload"]["output"]]
    )
    assert event["payload"]["imbalance"] == 1.5
    assert wait_for(
        lambda: events("papar.output.published") and events("prefect.automation.triggered")
    )


@pytest.mark.slow
def test_a_refresh_shows_what_changed_and_its_report_the_growth(ui, page, expect):
    api, environment = ui
    for round in (1, 2):
        with open("grown.fa", "ab") as file:
            file.write(b"".join(blastplus.families(round, 321 // round)))
        papar("blast", "refresh", "grown.fa", HOSTILE, "--num-partitions", 4, env=environment)
    changes = api.post(
        "artifacts/filter", {"artifacts": {"key": {"any_": ["changes"]}}, "sort": "CREATED_DESC"}
    )
    assert "| 481 | 160 | 0 | 0 |" in changes[0]["data"]
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    report = Path(papar("report", HOSTILE).stdout.strip())
    page.goto(report.as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    assert page.locator("h2").all_inner_texts()[:4] == [
        "Weight by partition",
        "Keys by partition",
        "Where the time went",
        "Growth",
    ]
    assert (page.locator("svg").count(), page.locator("img").count(), len(requests)) == (4, 0, 1)
    assert page.locator("svg").first.locator("title").count() == 4
