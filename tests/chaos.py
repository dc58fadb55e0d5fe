"""``make chaos``: seeded faults at random moments of runs and refreshes.

After each, the output must be the whole old one or the whole new one, no process may be left, a
failure must have been one message, and the next run must succeed and leave nothing behind.

It runs in a user and mount namespace of its own, to have a small disk that it can fill.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, chdir, suppress
from itertools import product
from pathlib import Path

import psutil

import reference
import samples
from papar_flows import read_manifest
from papar_flows.outputs.store import output_of
from papar_flows.storage.schemes import locate
from support import PAPAR, alive, problems, wait_for, write

OLD = samples.fasta(1, 4000)
NEW = OLD + samples.fasta(2, 4000)
MARK = "PAPAR_CHAOS"
FAULTS = (
    "kill a rank",
    "kill the launcher",
    "kill the flow",
    "interrupt the flow",
    "fill the disk",
    "change the input",
    "corrupt an intermediate",
    "start a second run",
    "stop the server",
)
# A refresh is one job, so it has no intermediate.
KINDS = [kind for kind in product(("run", "refresh"), FAULTS) if kind != ("refresh", FAULTS[6])]


class Trial:
    """One fault, in the current folder. ``server`` is None for a run without Prefect."""

    def __init__(self, seed, job, server):
        self.draw, self.job, self.server = random.Random(seed), job, server
        self.mark, self.content = f"{os.getpid()}-{seed}", NEW
        self.others, self.harmed = [], False

    def start(self, direct=False):
        words = ["blast", "refresh", "in.fa", "disk/out", "--output-format", "fasta"]
        if self.job == "run":
            words = ["run", "blast_partition", "in.fa", "disk/out", "--force", "--resume"]
        environment = {**os.environ, MARK: self.mark, "PAPAR_DIRECT": "1"}
        if self.server and not direct:
            address = self.server.address
            environment.update(
                PAPAR_DIRECT="0",
                PREFECT_API_URL=address.url,
                PREFECT_API_AUTH_STRING=address.secret,
            )
        command = [PAPAR, *words, "--num-partitions", "5", "--ranks", "2", "--quiet"]
        return psutil.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def processes(self):
        """All that this trial has started, whatever has become of their parents."""
        processes = psutil.process_iter(["environ"])
        return alive(p for p in processes if (p.info["environ"] or {}).get(MARK) == self.mark)

    def holds(self, content):
        folder = output_of(locate("disk/out")).local_path
        assert not [*problems(folder)]
        files = [b"".join((folder / f["name"]).read_bytes() for f in p["files"] if f["name"].endswith(".fasta"))
                 for p in read_manifest(folder)["partitions"]]  # fmt: skip
        if self.job == "run":
            return files == reference.blast("blast_partition", content, 5)
        return sorted(reference.fasta_records(b"".join(files))) == sorted(
            reference.fasta_records(content)
        )

    def inject(self, fault, run):
        """Do the harm; return False while there is nothing to harm."""
        if run.poll() is not None:
            return False
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            launchers = [child for child in run.children() if "mpiexec" in child.name()]
            match fault:
                case "kill a rank" | "kill the launcher":
                    victims = (
                        launchers
                        if "launcher" in fault
                        else [r for each in launchers for r in each.children()]
                    )
                    if not victims:
                        return False
                    self.draw.choice(victims).kill()
                case "kill the flow":
                    run.kill()
                case "interrupt the flow":
                    if not any("numpy" in mapped.path for mapped in run.memory_maps()):
                        return False  # Python itself is still starting
                    run.send_signal(self.draw.choice([signal.SIGINT, signal.SIGTERM]))
                case "fill the disk":
                    room = self.draw.choice([0, 0, 9000, 300_000])
                    with suppress(OSError), open("disk/filler", "wb") as file:
                        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage("disk").free - room)
                case "change the input":
                    self.content = self.draw.choice(
                        [NEW + samples.fasta(3, 50), OLD + samples.fasta(4, 900)]
                    )
                    with open("in.fa", "r+b") as file:
                        file.write(self.content)
                        file.truncate()
                case "corrupt an intermediate":
                    files = [
                        f for f in Path("disk").glob(".out.papar/work/data-*") if f.stat().st_size
                    ]
                    if not files:
                        return False
                    with self.draw.choice(files).open("r+b") as file:
                        at = self.draw.randrange(max(1, os.fstat(file.fileno()).st_size))
                        os.pwrite(
                            file.fileno(),
                            bytes([(os.pread(file.fileno(), 1, at) or b"\0")[0] ^ 1]),
                            at,
                        )
                case "start a second run":
                    self.others.append(self.start(direct=True))
                case "stop the server":
                    # Nothing may follow the kill: an error from a run that is ending would hide it.
                    module = "papar_flows.orchestration.prefect.server_main"
                    next(c for c in psutil.Process().children() if module in c.cmdline()).kill()
            self.harmed = True
        return self.harmed

    def carry_out(self, fault, patience=1.0):
        """Returns what came of the fault. If the run ends before it, an earlier moment is tried."""
        shutil.rmtree("disk/out", ignore_errors=True)
        shutil.copytree(f"old {self.job}", "disk/out", symlinks=True)
        write("in.fa", NEW)
        os.utime("in.fa", (1, 1))
        runs = [run := self.start()]
        # Most of a run is its start, so most moments are counted from when the ranks appear.
        if self.draw.random() < 0.85:
            wait_for(
                lambda: (
                    run.poll() is not None
                    or any("mpiexec" in c.name() for c in alive(run.children()))
                )
            )
        time.sleep(patience * self.draw.uniform(0, 1.3 if self.server else 0.5))
        while not self.inject(fault, run) and run.poll() is None:
            time.sleep(0.005)
        if not self.harmed:
            said = run.communicate()[1]
            assert not run.returncode and patience > 0.01, said
            return self.carry_out(fault, patience / 2)
        runs += self.others
        said = [each.communicate(timeout=180)[1] for each in runs]
        wait_for(lambda: not self.processes(), 5)
        for each, text in zip(runs, said, strict=True):
            assert "Traceback" not in text, text
            assert each.returncode <= 0 or text.splitlines()[-1].startswith("papar: "), text
        is_new = self.holds(NEW) or self.holds(self.content)
        assert is_new or (all(each.returncode for each in runs) and self.holds(OLD)), (
            "the output is neither the old nor the new"
        )
        Path("disk/filler").unlink(missing_ok=True)
        os.utime("in.fa", (2, 2))  # or a refresh would wait to see whether it is at rest
        again = self.start(direct=True)
        assert not (complaint := again.communicate(timeout=60)[1]) and not again.returncode, (
            complaint
        )
        assert self.holds(self.content)
        left = [*Path("disk").glob(".*"), *Path("disk/out").glob(".[dl]*")]
        assert not left, left
        return f"{'failed' if run.returncode else 'succeeded'}, {'new' if is_new else 'old'} output"


def campaign(seeds):
    from papar_flows.orchestration.prefect.server import Server

    os.mkdir("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "none", "disk"], check=True)
    for job in ("run", "refresh"):
        write("in.fa", OLD)
        assert Trial(0, job, None).start().wait() == 0
        shutil.move("disk/out", f"old {job}")
    outcomes, server, home = Counter(), None, Path("prefect").absolute()
    with ExitStack() as servers:
        for seed in seeds:
            job, fault = KINDS[seed % len(KINDS)]
            by_prefect = (
                fault in ("stop the server", "corrupt an intermediate")
                or random.Random(seed).random() < 0.15
            )
            if by_prefect and not server:
                server = servers.enter_context(Server(home, {"PREFECT_HOME": str(home)}))
                server.wait_until_ready()
            trial = Trial(seed, job, server if by_prefect else None)
            try:
                outcome = trial.carry_out(fault)
            except (AssertionError, subprocess.TimeoutExpired):
                outcome = "WRONG"
                print(f"seed {seed}, {fault} during a {job}: {traceback.format_exc()}", flush=True)
                for process in trial.processes():
                    process.kill()
                Path("disk/filler").unlink(missing_ok=True)
            outcomes[fault, outcome] += 1
            print(seed, end=" ", file=sys.stderr, flush=True)
            if fault == "stop the server":
                server = servers.close()
    for (fault, outcome), count in sorted(outcomes.items()):
        print(f"{count:4}  {fault}: {outcome}")
    return sum(count for (_, outcome), count in outcomes.items() if outcome == "WRONG")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=12 * len(KINDS))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    parsed = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not parsed.inside:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(
                subprocess.call(["unshare", "-rm", sys.executable, *sys.argv, "--inside", folder])
            )
    os.environ["PREFECT_HOME"] = str(parsed.inside / "prefect")
    with chdir(parsed.inside):
        sys.exit(bool(campaign(range(parsed.first_seed, parsed.first_seed + parsed.faults))))
