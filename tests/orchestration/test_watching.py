import os
import signal
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import blastplus
import faults
import samples
from support import Api, papar, start, wait_for, write

pytestmark = pytest.mark.xdist_group("ui")
HOSTILE = "<img src=x onerror=alert(1)>[a](b)|*c*"


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """`papar ui`, and the environment in which runs find it."""
    home = tmp_path_factory.mktemp("ui")
    environment = {"PREFECT_HOME": str(home)}
    with start("ui", "--port", 0, env=environment) as process:
        try:
            url = process.stdout.readline().split()[-1]
            yield Api(f"{url}/api", (home / "papar/password").read_text().strip()), environment
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)
    assert process.returncode == 0


@pytest.fixture
def page(need):
    """A page in real Chromium that can reach this machine only."""
    with sync_playwright() as playwright:
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=need("chromium"), args=[closed, "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        expect.set_options(timeout=45_000)
        yield page
        browser.close()


def test_the_ui_is_private(ui):
    api, environment = ui
    assert api.url.startswith("http://127.0.0.1:")
    assert httpx.post(f"{api.url}/flow_runs/filter").status_code == 401
    assert Path(environment["PREFECT_HOME"], "papar/password").stat().st_mode & 0o077 == 0
    assert (
        "running on this host already" in papar("ui", "--port", 0, env=environment, status=2).stderr
    )


def test_a_run_shows_its_logs_and_artifacts_in_the_browser(ui, page):
    api, environment = ui
    write("in.fa", samples.fasta(1, 500))
    assert (
        "temporary"
        not in papar(
            "run", "blast_partition", "in.fa", HOSTILE, "--num-partitions", 8, env=environment
        ).stderr
    )
    run = api.post("flow_runs/filter", {"sort": "START_TIME_DESC"})[0]
    found = api.post("artifacts/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})
    artifacts = {artifact["key"]: artifact["id"] for artifact in found}
    assert set(artifacts) == {"partitions", "stages", "balance"}
    page.goto(api.url.removesuffix("/api"))
    page.locator("input[type=password]").fill(api.secret)
    page.keyboard.press("Enter")
    expect(page.locator("input[type=password]")).to_have_count(0)
    base = page.url.partition("/dashboard")[0]
    page.goto(f"{base}/runs/flow-run/{run['id']}")
    expect(page.get_by_text("sort started on 1 MPI rank")).to_be_visible()
    page.goto(f"{base}/artifacts/artifact/{artifacts['partitions']}")
    expect(page.get_by_role("cell", name="part-00007")).to_be_visible()
    expect(page.get_by_text(f"{Path.cwd()}/{HOSTILE}", exact=True)).to_be_visible()
    assert page.locator("img[src=x]").count() == 0
    page.goto(f"{base}/artifacts/artifact/{artifacts['balance']}")
    expect(page.locator("img[src^='data:image/svg+xml;base64']").last).to_have_js_property(
        "naturalWidth", 860
    )


def test_the_ranks_output_arrives_while_they_run(ui):
    api, environment = ui
    faults.prepare("hang")
    with start(*faults.WORDS, env=environment) as process:
        try:
            faults.hanging_ranks()
            run = api.flow_run("in.fa to out")
            wait_for(
                lambda: [log for log in api.logs(run) if log["message"].startswith("waiting in")]
            )
        finally:
            os.remove("fault")
        process.communicate(timeout=60)
    assert process.returncode == 0


def test_an_imbalance_sets_off_an_automation(ui):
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

    def events(name):
        return api.post("events/filter", {"filter": {"event": {"name": [name]}}})["events"]

    (event,) = wait_for(
        lambda: [e for e in events("papar.output.imbalanced") if "skewed" in e["payload"]["output"]]
    )
    assert event["payload"]["imbalance"] == 1.5
    assert wait_for(
        lambda: events("papar.output.published") and events("prefect.automation.triggered")
    )


def test_a_refresh_shows_what_changed_and_its_report_the_growth(ui, page):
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
