"""``make soak``: a refresh is scheduled every few seconds, while things are killed or broken.

The store must always be whole, the schedule must always recover, and every run must end in a state
that is true.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import chdir, suppress
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import psutil

from papar_flows.outputs.store import held_for_reading
from support import PAPAR, Api, alive, manifest, problems, wait_for, write

MARK = "PAPAR_SOAK"
FAULTS = (
    "kill everything",
    "kill a rank",
    "break the source",
    "kill the server",
    "kill a run",
    "kill the schedule",
    "stop the schedule",
    "cancel a run",
)
WORDS = ["--every", "3s", "--retries", "0", "--", "blast", "refresh", "in.fa", "store"]
WORDS += ["--num-partitions", "3", "--ranks", "2", "--output-format", "fasta"]
BROKEN_SOURCE, LOST_RANK = r"in\.fa|the source", r"rank \d|a rank|mpiexec"
CAUSES = re.compile(f"{BROKEN_SOURCE}|{LOST_RANK}|another refresh is running")


class Soak:
    def __init__(self, seed):
        self.draw, self.mark = random.Random(seed), f"{os.getpid()}-{seed}"
        self.home = Path("home").resolve()
        self.records, self.sizes, self.published = [], set(), 0
        self.cancelled = []
        self.grow()
        self.start()

    def start(self):
        environment = {**os.environ, MARK: self.mark, "PREFECT_HOME": str(self.home)}
        environment["PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS"] = "5"
        with open("log", "a") as log:
            command = [PAPAR, "schedule", *WORDS]
            self.schedule = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def grow(self):
        for _ in range(20):
            letters = "".join(self.draw.choices("ACDEFGHIKLMNPQRSTVWY", k=self.draw.randint(9, 90)))
            self.records.append(f">s{len(self.records)}\n{letters}\n".encode())
        self.sizes.add(len(self.records))
        write("new.fa", b"".join(self.records)).replace("in.fa")

    def processes(self, module=""):
        """Those that this soak has started, directly or not."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get(MARK) == self.mark
                words = process.cmdline()
                if is_ours and (not module or (words[2:3] == ["-m"] and words[3].endswith(module))):
                    found.append(process)
        return alive(found)

    def kill(self, processes):
        """Returns those that were still there."""
        killed = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
                killed.append(process)
        return killed

    def whole(self):
        """How many records the store has, which are exactly those of a source that was whole."""
        if not self.published and not os.path.lexists("store/current"):
            return 0
        with held_for_reading(Path("store")) as folder:
            assert not problems(folder)
            count = manifest(folder)["records"]
            text = b"".join(path.read_bytes() for path in folder.glob("part-*.fasta"))
        assert count in self.sizes and count >= self.published
        self.published = count
        assert sorted(re.findall(rb">[^>]*", text)) == sorted(self.records[:count])
        return count

    def runs(self):
        """All that have fallen due; or None while there is no server."""
        with suppress(OSError, httpx.TransportError, StopIteration):
            url = next(self.home.glob("papar/ui-*")).read_text()
            api, runs = Api(url, (self.home / "papar/password").read_text().strip()), []
            begun = {"state": {"type": {"not_any_": ["SCHEDULED"]}}}
            while page := api.post("flow_runs/filter", {"flow_runs": begun, "offset": len(runs)}):
                runs += page
            self.api = api
            return runs
        return None

    def inflict(self, fault):
        self.grow()
        if fault == "break the source":
            whole = b"".join(self.records)
            broken = self.draw.choice([None, whole[: len(whole) // 9], b"\x1f\x8b\x08" + whole])
            os.remove("in.fa") if broken is None else write("new.fa", broken).replace("in.fa")
            self.strike(lambda: self.watch(self.draw.uniform(1, 5)), "FAILED", BROKEN_SOURCE)
            self.grow()
        elif fault == "kill a rank":
            self.strike(lambda: wait_for(self.kill_a_rank), "FAILED", LOST_RANK)
        elif fault == "kill a run":
            self.strike(self.kill_a_run, "CRASHED")
        elif fault == "cancel a run":
            self.cancelled.append(wait_for(self.cancel_a_run))
        else:
            self.enter_a_run()
            if fault == "kill the server":
                wait_for(lambda: self.kill(self.processes(".server_main")))
            else:
                self.kill(self.processes() if fault == "kill everything" else [])
                self.schedule.send_signal(signal.SIGTERM if "stop" in fault else signal.SIGKILL)
                self.schedule.wait(90)
                self.start()

    def strike(self, blow, state, cause=""):
        """Repeat a blow, which may land after the work is done, until a run shows it."""

        def count():
            states = (run["state"] for run in wait_for(self.runs))
            return sum(s["type"] == state and bool(re.search(cause, s["message"])) for s in states)

        def has_struck():
            blow()
            self.watch(1.5)
            return count() > before

        before = count()
        wait_for(has_struck, 180)

    def enter_a_run(self):
        wait_for(lambda: self.processes(".deployed"))
        self.watch(self.draw.uniform(0, 4))

    def kill_a_run(self):
        self.enter_a_run()
        wait_for(lambda: self.kill(self.processes(".deployed")))

    def grow_if_current(self):
        with suppress(OSError):
            if manifest("store/current")["records"] == len(self.records):
                self.grow()

    def kill_a_rank(self):
        self.grow_if_current()
        ranks = self.processes(".engine")
        return ranks and self.kill([self.draw.choice(ranks)])

    def cancel_a_run(self):
        """Its id. Its ranks are stopped first, so that nothing but the cancellation can end it."""
        self.grow_if_current()
        with suppress(psutil.NoSuchProcess):
            ranks = self.processes(".engine")
            for rank in ranks:
                rank.suspend()
            # They may have finished just now.
            if ranks and not time.sleep(1) and alive(ranks) and wait_for(self.runs):
                run = os.path.basename(ranks[0].parent().parent().cmdline()[5])
                self.api.post(f"flow_runs/{run}/set_state", {"state": {"type": "CANCELLING"}})
                wait_for(lambda: not alive(ranks), 30)
                return run
        return None

    def watch(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.whole()
            time.sleep(0.2)

    def recover(self):
        self.grow()
        wait_for(lambda: time.sleep(0.3) or self.whole() == len(self.records), 180)
        assert self.schedule.poll() is None

    def settled_runs(self):
        """Pause the schedule, and wait for the last runs."""
        wait_for(self.runs)
        (deployment,) = self.api.post("deployments/filter")
        self.api.post(f"deployments/{deployment['id']}/pause_deployment")
        going = ("PENDING", "RUNNING", "CANCELLING")

        def settled():
            runs = self.runs()
            return not self.processes(".deployed") and runs and all(
                run["state_type"] not in going for run in runs
            ) and runs  # fmt: skip

        return wait_for(lambda: time.sleep(1) or settled(), 150)


def check_states(runs, history):
    """Each generation has one run that says that it published it, unless that run was killed."""
    lines, claims = {line["generation"]: line for line in history}, Counter()
    for run in runs:
        kind, message = run["state_type"], run["state"]["message"]
        if kind == "COMPLETED":
            number, records = re.search(r"generation (\d+), records ([\d,]+),", message).groups()
            assert lines[int(number)]["records"] == int(records.replace(",", "")), message
            claims[int(number)] += message.startswith("Published")
        elif kind == "FAILED":
            assert CAUSES.search(message), message
    killed = [run for run in runs if run["state_type"] == "CRASHED" and run["start_time"]]
    for number, line in lines.items():
        made = datetime.fromisoformat(line["created"]) + timedelta(seconds=1)
        spans = ([datetime.fromisoformat(r[t]) for t in ("start_time", "end_time")] for r in killed)
        is_excused = any(start <= made <= end + timedelta(seconds=1) for start, end in spans)
        assert claims[number] == 1 or (not claims[number] and is_excused), (number, claims[number])


def soak(runs, seed=0, faults=FAULTS):
    """In the current folder, until each fault has struck and this many runs were not skipped."""
    trial, struck = Soak(seed), Counter()
    try:
        trial.recover()
        begun = 0
        while begun < runs or len(struck) < len(faults):
            order = faults if len(struck) < len(faults) else [trial.draw.choice(faults)]
            fault = next(each for each in (*order, order[0]) if not struck[each] or len(order) == 1)
            trial.inflict(fault)
            trial.recover()
            struck[fault] += 1
            begun = sum(run["state_name"] != "Skipped" for run in wait_for(trial.runs))
            print(f"{begun} runs; recovered from: {fault}", flush=True)
        ended = trial.settled_runs()
        cancelled = {run["id"] for run in ended if run["state_name"] == "Cancelled"}
        assert cancelled >= set(trial.cancelled)
        check_states(ended, manifest("store/current")["history"])
        trial.schedule.terminate()
        assert trial.schedule.wait(60) == 0
        wait_for(lambda: not trial.processes(), 30)
        assert "Traceback" not in Path("log").read_text()
        return struck, Counter(run["state_name"] for run in ended)
    except BaseException:
        print(Path("log").read_text()[-6000:])
        raise
    finally:
        trial.kill(trial.processes())
        trial.schedule.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in ("PREFECT_API_URL", "PREFECT_PROFILE", "PAPAR_DIRECT"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for counts in soak(arguments.runs, arguments.seed):
            print(", ".join(f"{name} {count}" for name, count in counts.most_common()))
