import os
import re
import signal
import socket
from pathlib import Path

import pytest

import faults
import reference
from papar_flows.api.events import Heartbeat
from papar_flows.runner.backends.monitor import Monitor
from support import MPIEXEC, papar, parts, plugin, start, wait_for, write

HOST = socket.gethostname()
IMPATIENT = {"PAPAR_STALL_WARNING": "1s"}
PARTITION = ["run", "blast_partition", "in.fa", "out", "--num-partitions", 2, "--direct"]


def read_until(run, text):
    return next(line for line in run.stderr if text in line)


def test_a_stopped_rank_is_named_and_the_run_goes_on_when_it_does():
    faults.prepare("hang")
    with start(*faults.WORDS, "--direct", env=IMPATIENT) as run:
        rank = faults.hanging_ranks()[1]
        rank.send_signal(signal.SIGSTOP)
        os.remove("fault")
        warning = read_until(run, "has not responded")
        rank.send_signal(signal.SIGCONT)
        run.communicate(timeout=60)
    assert re.fullmatch(
        rf"papar: warning: job distr: rank \d on {HOST} \(pid {rank.pid}\) has not .* \S+s\n",
        warning,
    )
    assert parts() == reference.blast("blast_partition", faults.FASTA, 2)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], ["--launcher", MPIEXEC]])
def test_the_time_limit_ends_ranks_that_are_all_stopped(launcher):
    faults.prepare("hang")
    with start(*faults.WORDS, "--direct", "--quiet", "--time-limit", "6s", *launcher) as run:
        for rank in faults.hanging_ranks():
            rank.send_signal(signal.SIGSTOP)
        (error,) = run.communicate(timeout=60)[1].splitlines()
    assert run.returncode == 1
    assert error.startswith(f"papar: job distr: the time limit of 6s is up; rank 0 on {HOST} ")
    assert error.count("has not responded") == 2
    wait_for(faults.have_ended, 10)
    assert not [*Path().glob("*out*")]


@pytest.mark.slow
@pytest.mark.xdist_group("server")
def test_an_idle_rank_is_named_in_prefects_log(server):
    faults.prepare("hang")
    with start(*faults.WORDS, env={**server.env, **IMPATIENT}) as run:
        warning = read_until(run, "has been idle")
        os.remove("fault")
        run.communicate(timeout=60)
    assert run.returncode == 0
    sentence = re.search(rf"job distr: rank \d on {HOST} .*", warning)[0]
    latest = {"sort": "TIMESTAMP_DESC"}
    wait_for(lambda: sentence in [log["message"] for log in server.post("logs/filter", latest)])


@pytest.mark.slow
def test_a_rank_that_works_alone_for_long_is_not_warned_of():
    body = """
    def measure(self, engine, data):
        import subprocess, time
        if engine.rank:
            subprocess.run(["sleep", "3.5"])
            end = time.monotonic() + 3.5
            while time.monotonic() < end:
                pass
        return {}
    """
    write("in.fa", faults.FASTA)
    # A rank that waits for another to compile is idle, so a first run does the compiling.
    papar("run", "blast_partition", "in.fa", "first", *PARTITION[4:], "--ranks", 2)
    more = ["--ranks", 2, "--time-limit", "1h", "--plugin", plugin("measure", "Measure", body)]
    said = papar(*PARTITION, *more, env={"PAPAR_STALL_WARNING": "2s"}).stderr
    assert "distr: " in said and "job " not in said


def test_the_time_limit_ends_a_launcher_that_starts_nothing():
    write("in.fa", faults.FASTA)
    write("queue", "#!/bin/sh\nexec sleep 600\n").chmod(0o755)
    more = ["--launcher", "./queue", "--time-limit", "1s"]
    said = papar(*PARTITION, *more, status=1, env={"PAPAR_STALL_WARNING": "0.1s"}).stderr
    warning, error = said.splitlines()
    assert warning.startswith("papar: warning: job sort: the ranks have not started after ")
    assert error == "papar: job sort: the time limit of 1s is up; the ranks have not started"


@pytest.mark.parametrize(
    ("more", "wait", "cause"),
    [
        (["--engine", "in_process", "--time-limit", "1h"], "", "drop --time-limit"),
        ([], "soon", 'PAPAR_STALL_WARNING is "soon"; give a time'),
        ([], "0s", "PAPAR_STALL_WARNING is 0s"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(more, wait, cause):
    write("in.fa", faults.FASTA)
    assert cause in papar(*PARTITION, *more, status=2, env={"PAPAR_STALL_WARNING": wait}).stderr
    assert os.listdir() == ["in.fa"]


def follow(monitor, seconds, *activities):
    """The warnings while each rank reports its activity every ten seconds; None is silence."""
    warnings = []
    for _ in range(seconds // 10):
        for rank, activity in enumerate(activities):
            if activity:
                monitor.hear(Heartbeat(rank, len(activities), f"n{rank}", 7, 10.0, activity))
        monitor.tick(10)
        warnings += [warning.text for warning in monitor.warnings("j")]
    return warnings


@pytest.mark.parametrize(
    ("activities", "expected"),
    [
        (("waiting", "advancing"), None),
        (("computing", "computing"), None),
        (("waiting", "idle"), "rank 1 on n1 (pid 7) has been idle for 130s"),
        (("waiting", "computing"), "rank 1 on n1 (pid 7) has computed for 30.2m while others wait"),
        (("waiting", None), "rank 1 has not started"),
    ],
)
def test_only_a_rank_that_holds_the_job_up_is_named_and_only_once(activities, expected):
    warnings = follow(Monitor(120, None), 7200, *activities)
    assert warnings == ([f"job j: {expected}"] if expected else [])


def test_a_lost_node_is_one_line_and_so_is_its_return():
    monitor = Monitor(120, None)
    assert follow(monitor, 10, *["advancing"] * 7) == []
    (lost,) = follow(monitor, 600, "waiting", *[None] * 6)
    assert lost.count("has not responded for 130s") == 4 and lost.endswith("; and 2 more")
    (back,) = follow(monitor, 600, *["advancing"] * 7)
    assert back.startswith("job j: rank 1 on n1 (pid 7) is going on; ")


def test_each_job_has_the_whole_time_limit():
    monitor = Monitor(120, 3600)
    follow(monitor, 3000, "advancing", "advancing")
    monitor.next_job()
    follow(monitor, 3590, "advancing", "advancing")
    assert monitor.overrun() is None
    follow(monitor, 30, "waiting", "computing")
    cause = "rank 1 on n1 (pid 7) has computed for 20s while others wait"
    assert monitor.overrun() == f"the time limit of 1h is up; {cause}"
