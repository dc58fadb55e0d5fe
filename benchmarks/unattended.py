"""What a kept server adds to a small run, and what a scheduled refresh takes when nothing has changed."""

import shlex
import statistics
import subprocess
import time
from datetime import datetime

import httpx
import psutil

import inputs
from papar_flows.orchestration.prefect import ui
from sequences import partition
from timing import PAPAR

_POLL_SECONDS = 0.05


def run(bench):
    source, home = inputs.proteins(bench.folder, 20_000), bench.folder / "kept"
    private = f"env -u PREFECT_API_URL PREFECT_HOME={shlex.quote(str(home))} PAPAR_SERVER=keep "
    direct, kept = "20,000 sequences, `--direct`", "The same, on a kept server"
    try:
        bench.run(private + partition(source))
        seconds = bench.compare(
            {direct: partition(source, "--direct"), kept: private + partition(source)}
        )
        refreshes, ranks = _scheduled(bench, private, source, home)
    finally:
        bench.shell(f"{private}{PAPAR} ui --stop")
    name = "A scheduled refresh with nothing changed, from due to Completed"
    bench.table(
        ("Run", "Median seconds", "Range"),
        [
            (
                name,
                f"{statistics.median(refreshes):.2f}",
                f"{min(refreshes):.2f} to {max(refreshes):.2f}",
            )
        ],
    )
    bench.at_most("A kept server, over `--direct`", seconds[kept] - seconds[direct], 2.5, " s")
    bench.at_most("The slowest of those refreshes", max(refreshes), 5, " s")
    bench.at_most("Ranks that they started", ranks, 0)


def _scheduled(bench, private, source, home):
    """The seconds of each run by the server's clock, and how many ranks were seen meanwhile."""
    refresh = f"blast refresh {source} unchanged --num-partitions 16 --quiet"
    bench.shell(f"{PAPAR} {refresh} --direct")
    address = ui.running(home)
    api = httpx.Client(base_url=address.url, auth=tuple(address.secret.split(":")), trust_env=False)
    since = datetime.now().astimezone().isoformat()
    wanted = {"state": {"type": {"any_": ["COMPLETED"]}}, "expected_start_time": {"after_": since}}
    command = f"exec {private}{PAPAR} schedule --every 10s -- {refresh}"
    ranks, runs = set(), []
    with subprocess.Popen(command, shell=True, cwd=bench.folder) as schedule:
        while len(runs) < bench.repeats:
            if schedule.poll() is not None:
                raise SystemExit("the schedule has ended")
            for _ in range(int(5 / _POLL_SECONDS)):
                ranks |= _ranks_below(schedule.pid)
                time.sleep(_POLL_SECONDS)
            runs = (
                api.post("flow_runs/filter", json={"flow_runs": wanted}).raise_for_status().json()
            )
        schedule.terminate()
    spans = (
        [datetime.fromisoformat(r[t]) for t in ("expected_start_time", "end_time")] for r in runs
    )
    return [(end - due).total_seconds() for due, end in spans], len(ranks)


def _ranks_below(pid):
    """The launchers and ranks below a schedule's runs."""
    found = set()
    for process in psutil.Process(pid).children(recursive=True):
        try:
            if "papar_flows.engine" in process.cmdline():
                found.add(process.pid)
        except psutil.Error:
            continue
    return found
