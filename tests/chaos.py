"""``make chaos``: seeded faults at random moments of the commands in ``chaos_jobs``.

After each, the output must be the whole old one or the whole new one, no process may be left, a
failure must have been one message, and the next run must succeed and leave nothing behind.

It runs in a user and mount namespace of its own, to have a small disk that it can fill.
"""

import argparse
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import psutil

import chaos_jobs as jobs
from chaos_jobs import JOBS, OUT, launchers
from support import PAPAR, alive, wait_for

MARK = "PAPAR_CHAOS"


def kind_of(seed):
    """The jobs take turns, and each goes through its faults from another start.

    A run waits long for a server that is lost, so that is tried in one round of three.
    """
    turn, number = divmod(seed, len(JOBS))
    name, job = list(JOBS.items())[number]
    others = [fault for fault in job.faults if fault != jobs.SERVER]
    faults = [*job.faults, *others, *others]
    return name, faults[(turn + number) % len(faults)]


class Trial:
    """One fault, in the current folder. ``server`` is None for a run without Prefect."""

    def __init__(self, seed, job, server):
        self.draw, self.job, self.server = random.Random(seed), job, server
        self.mark, self.content, self.others = f"{os.getpid()}-{seed}", job.new, []

    def start(self, direct=False):
        environment = {**os.environ, MARK: self.mark, "PAPAR_DIRECT": "1"}
        if self.server and not direct:
            address = self.server.address
            environment.update(
                PAPAR_DIRECT="0",
                PREFECT_API_URL=address.url,
                PREFECT_API_AUTH_STRING=address.secret,
                PREFECT_CLIENT_MAX_RETRIES="2",
            )
        command = [PAPAR, *self.job.words.split(), "--quiet"]
        return psutil.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def processes(self):
        """All that this trial has started, whatever has become of their parents."""
        processes = psutil.process_iter(["environ"])
        return alive(p for p in processes if (p.info["environ"] or {}).get(MARK) == self.mark)

    def inject(self, fault, run):
        """Do the harm; return False while there is nothing to harm."""
        match fault:
            case jobs.RANK | jobs.LAUNCHER | jobs.PROGRAM:
                victims = launchers(run)
                if fault == jobs.RANK:
                    victims = [rank for each in victims for rank in each.children()]
                elif fault == jobs.PROGRAM:
                    victims = [p for p in alive(run.children(True)) if p.name() == "blastp"]
                if not victims:
                    return False
                self.draw.choice(victims).kill()
            case jobs.KILL:
                run.kill()
            case jobs.INTERRUPT:
                if not _catches(run, signal.SIGTERM):
                    return False  # Python itself is still starting
                run.send_signal(self.draw.choice([signal.SIGINT, signal.SIGTERM]))
            case jobs.FILL:
                room = self.draw.choice([0, 0, 9000, 300_000])
                with suppress(OSError), open("disk/filler", "wb") as file:
                    os.posix_fallocate(file.fileno(), 0, shutil.disk_usage("disk").free - room)
            case jobs.CHANGE:
                self.content = self.draw.choice(self.job.changes)
                self.job.change(self.content)
            case jobs.CORRUPT:
                files = [f for f in Path("disk").glob(".out.papar/work/data-*") if f.stat().st_size]
                if not files:
                    return False
                with self.draw.choice(files).open("r+b") as file:
                    at = self.draw.randrange(max(1, os.fstat(file.fileno()).st_size))
                    flipped = (os.pread(file.fileno(), 1, at) or b"\0")[0] ^ 1
                    os.pwrite(file.fileno(), bytes([flipped]), at)
            case jobs.SECOND:
                self.others.append(self.start(direct=True))
            case jobs.SERVER:
                # Nothing may follow the kill: an error from a run that is ending would hide it.
                module = "papar_flows.orchestration.prefect.server_main"
                next(c for c in psutil.Process().children() if module in c.cmdline()).kill()
        return True

    def harmed_run(self, fault):
        """If a run ends before the fault, an earlier moment is tried."""
        for attempt in range(8):
            _restore(self.job)
            self.job.offer(self.job.new)
            if fault == jobs.DOWNLOAD:
                self.job.spoil(self.draw)
            run = self.start()
            # Most of a run is its start, so most moments are counted from when its work begins.
            if self.draw.random() < 0.85:
                _await_beginning(self.job, run)
            seconds = self.job.seconds + (0.8 if self.server else 0)
            time.sleep(self.draw.uniform(0, seconds / 2**attempt))
            while run.poll() is None:
                with suppress(psutil.NoSuchProcess, FileNotFoundError):
                    if self.job.is_spoilt() if fault == jobs.DOWNLOAD else self.inject(fault, run):
                        return run
                time.sleep(0.002)
            if fault == jobs.DOWNLOAD and self.job.is_spoilt():
                return run
            said = run.communicate()[1]
            assert not run.returncode, said
        raise AssertionError("there was nothing to harm")

    def carry_out(self, fault):
        """Returns what came of the fault."""
        job, run = self.job, self.harmed_run(fault)
        runs = [run, *self.others]
        said = [each.communicate(timeout=180)[1] for each in runs]
        wait_for(lambda: not self.processes(), 5)
        for each, text in zip(runs, said, strict=True):
            assert "Traceback" not in text, text
            assert each.returncode <= 0 or text.splitlines()[-1].startswith("papar: "), text
        is_new = job.holds(job.new) or (self.content is not job.new and job.holds(self.content))
        assert is_new or (all(each.returncode for each in runs) and job.holds(job.old)), (
            f"the output is neither the old nor the new: {said}"
        )
        Path("disk/filler").unlink(missing_ok=True)
        job.offer(self.content)
        again = self.start(direct=True)
        complaint = again.communicate(timeout=60)[1]
        assert not complaint and not again.returncode, complaint
        assert job.holds(self.content)
        assert not (left := _hidden_names() - job.hidden_names), left
        return f"{'failed' if run.returncode else 'succeeded'}, {'new' if is_new else 'old'} output"


def _catches(process, number):
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(caught[1], 16) >> (number - 1) & 1


def _await_beginning(job, run):
    with suppress(psutil.NoSuchProcess):
        while run.poll() is None and not job.has_begun(run):
            time.sleep(0.002)


def _hidden_names():
    """Of all that is hidden or lies in a hidden folder. A mirror's volumes may be more or fewer."""
    paths = (str(path) for path in Path("disk").rglob("*"))
    return {re.sub(r"\d+", "N", path) for path in paths if "/." in path}


def _restore(job):
    subprocess.run(["find", "disk", "-mindepth", "1", "-delete"], check=True)
    subprocess.run(["cp", "-a", f"old {type(job).__name__}", OUT], check=True)


def _prepared(kind, stack):
    """A job with its old output saved, and with how long it works and what it leaves when unharmed."""
    (job := kind()).prepare(stack)
    subprocess.run(["find", "disk", "-mindepth", "1", "-delete"], check=True)
    job.offer(job.old)
    assert Trial(0, job, None).start().wait() == 0 and job.holds(job.old)
    subprocess.run(["mv", OUT, f"old {kind.__name__}"], check=True)
    for _ in range(2):  # the first may compile
        _restore(job)
        job.offer(job.new)
        _await_beginning(job, run := Trial(0, job, None).start())
        began = time.monotonic()
        assert run.wait() == 0
        job.seconds, job.hidden_names = time.monotonic() - began, _hidden_names()
    assert job.holds(job.new) and not job.holds(job.old)
    return job


def work(seeds):
    """Print a line for each. This is one worker, in its own namespace and folder."""
    from papar_flows.orchestration.prefect.server import Server

    os.mkdir("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "none", "disk"], check=True)
    prepared, server, home = {}, None, Path("prefect").absolute()
    with ExitStack() as stack, ExitStack() as servers:
        for seed in seeds:
            name, fault = kind_of(seed)
            job = prepared[name] = prepared.get(name) or _prepared(JOBS[name], stack)
            by_prefect = fault in (jobs.SERVER, jobs.CORRUPT) or (
                jobs.SERVER in job.faults and random.Random(-seed - 1).random() < 0.15
            )
            if by_prefect and not server:
                server = servers.enter_context(Server(home, {"PREFECT_HOME": str(home)}))
                server.wait_until_ready()
            trial = Trial(seed, job, server if by_prefect else None)
            try:
                outcome = trial.carry_out(fault)
            except (AssertionError, subprocess.TimeoutExpired):
                outcome = "WRONG"
                print(f"seed {seed}, {name}, {fault}: {traceback.format_exc()}", file=sys.stderr)
                for process in trial.processes():
                    process.kill()
            print(f"{name}, {fault}: {outcome}", flush=True)
            if fault == jobs.SERVER:
                server = servers.close()


def campaign(seeds, workers):
    """Whether every seed has ended well."""
    with ExitStack() as stack:
        started = []
        for number in range(min(workers, len(seeds))):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            command = ["unshare", "-rm", sys.executable, __file__, "--inside", folder]
            command += map(str, seeds[number::workers])
            started.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
        lines = [line for each in started for line in each.stdout.read().decode().splitlines()]
    for line, count in sorted(Counter(lines).items()):
        print(f"{count:4}  {line}")
    return sum(not line.endswith("WRONG") for line in lines) == len(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--inside", nargs="+", help=argparse.SUPPRESS)
    parsed = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not parsed.inside:
        sys.exit(
            not campaign(
                range(parsed.first_seed, parsed.first_seed + parsed.faults), parsed.workers
            )
        )
    folder, *seeds = parsed.inside
    os.environ.update(PREFECT_HOME=f"{folder}/prefect", no_proxy="127.0.0.1,localhost")
    with chdir(folder):
        work(map(int, seeds))
