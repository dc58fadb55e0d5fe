import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import faults
import reference
from support import (
    BIN,
    IS_MPICH,
    MPIEXEC,
    ROOT,
    alive,
    manifest,
    papar,
    parts,
    start,
    wait_for,
    write,
)
from variants import slow

EXPECTED = reference.blast("blast_partition", faults.FASTA, 2)
LAUNCHERS = [[], *slow(["--launcher", MPIEXEC])]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_rank_that_raises_ends_the_others_and_its_cause_is_shown_once(launcher):
    faults.prepare("raise")
    message = papar(*faults.WORDS, "--direct", "--quiet", *launcher, status=1).stderr
    assert (
        message
        == f"papar: {Path.cwd()}/plugin/faulty.py:9: rank 1: ZeroDivisionError: the real cause\n"
    )
    pids = [int(path.name[4:]) for path in Path().glob("pid-*")]
    wait_for(lambda: not alive(psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)), 5)
    assert not [*Path().glob("*out*")]


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize(
    ("victim", "number", "status", "message"),
    [
        ("rank", signal.SIGKILL, 1, f" on {socket.gethostname()} was ended by a signal (Killed)"),
        *slow(
            ("papar", signal.SIGINT, 130, "papar: interrupted"),
            ("launcher", signal.SIGKILL, 1, "was ended by SIGKILL"),
            ("papar", signal.SIGTERM, 130, "papar: interrupted"),
            ("papar", signal.SIGKILL, -9, None),
        ),
    ],
)
def test_whatever_is_killed_every_rank_ends_and_the_next_run_succeeds(
    victim, number, status, message, launcher
):
    faults.prepare("hang")
    with start(*faults.WORDS, "--direct", "--quiet", *launcher) as run:
        ranks, process = faults.hanging_ranks(), psutil.Process(run.pid)
        family = process.children(recursive=True)
        shared = {m.path.split()[0] for m in ranks[0].memory_maps() if "mpich_shm" in m.path}
        {"rank": ranks[1], "launcher": process.children()[0], "papar": process}[victim].send_signal(
            number
        )
        wait_for(lambda: not alive(family), 5)
        said = run.communicate(timeout=30)[1].splitlines()
    assert run.returncode == status
    assert (shared or not IS_MPICH) and not any(map(os.path.exists, shared))
    assert [message in line for line in said] == [True] * bool(message), said
    assert not Path("out").exists()
    os.remove("fault")
    papar(*faults.WORDS, "--direct")
    assert parts() == EXPECTED
    assert not [*Path().glob(".out*")]


_CANCELLING = """
import sys, threading, faults
from papar_flows.cli.main import main
from papar_flows.runner.backends import process_group

threading.Thread(target=lambda: (faults.hanging_ranks(), process_group.end_all(threading.main_thread()))).start()
main()
"""


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_another_thread_can_end_every_launch(launcher):
    faults.prepare("hang")
    words = [sys.executable, "-c", _CANCELLING, *map(str, faults.WORDS), "--direct", "--quiet"]
    settings = {"env": {**os.environ, "PYTHONPATH": str(ROOT / "tests")}, "timeout": 120}
    done = subprocess.run([*words, *launcher], capture_output=True, text=True, **settings)
    assert (done.returncode, done.stderr) == (1, "papar: job distr: the run was cancelled\n")
    wait_for(faults.have_ended, 5)
    assert not Path("out").exists()


def test_a_second_run_on_one_output_is_refused_and_a_changing_input_fails_the_first():
    faults.prepare("hang")
    with start(*faults.WORDS, "--direct", "--quiet") as first:
        faults.hanging_ranks()
        assert "another run is writing" in papar(*faults.WORDS, "--direct", status=2).stderr
        with open("in.fa", "ab") as file:
            file.write(b">new\nM\n")
        os.remove("fault")
        assert "in.fa: the file changed during the run" in first.communicate(timeout=60)[1]
    assert first.returncode == 2
    assert not [*Path().glob("*out*")]


def fail_after_the_sort():
    faults.prepare("raise")
    papar(*faults.WORDS, "--direct", "--resume", status=1)
    os.remove("fault")


def test_resume_reuses_finished_jobs_on_other_ranks():
    fail_after_the_sort()
    papar(*faults.WORDS, "--direct", "--resume", "--ranks", 3)
    assert parts() == EXPECTED
    assert [(s.get("reused"), s["ranks"]) for s in manifest()["stages"]] == [(True, 2), (None, 3)]


@pytest.mark.parametrize("changed", ["input", "argument", "plugin"])
@pytest.mark.slow
def test_resume_starts_afresh_when_something_has_changed(changed):
    fail_after_the_sort()
    if changed != "argument":
        path = Path("in.fa" if changed == "input" else "plugin/faulty.py")
        path.write_bytes(path.read_bytes() + b"\n")
    more = ["--num-partitions", 3] * (changed == "argument")
    assert "starting afresh" in papar(*faults.WORDS, "--direct", "--resume", *more).stderr
    assert "reused" not in manifest()["stages"][0]
    content, partitions = Path("in.fa").read_bytes(), 3 if changed == "argument" else 2
    assert parts() == reference.blast("blast_partition", content, partitions)


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: write(path, b"\xff" + path.read_bytes()[1:])]
)
def test_a_damaged_intermediate_is_noticed_and_made_again(harm):
    fail_after_the_sort()
    harm(*Path(".out.papar/work").glob("*.rank-1"))
    assert "is damaged; making it again" in papar(*faults.WORDS, "--direct", "--resume").stderr
    assert parts() == EXPECTED


@pytest.mark.parametrize(("failures", "status"), [(2, 0), (3, 1)])
def test_a_launch_in_which_mpi_does_not_start_is_tried_three_times(failures, status):
    faults.prepare("raise")
    os.remove("fault")
    write(
        "flaky",
        f'#!/bin/sh\necho >> tries\n[ $(wc -l < tries) -gt {failures} ] && exec {MPIEXEC} "$@"\n'
        'echo "MPIDI_UCX_comm_addr_exchange(195).....: Invalid parameter"; exit 15\n',
    ).chmod(0o755)
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    said = papar(*faults.WORDS, "--direct", "--launcher", "./flaky", status=status, env=path).stderr
    assert said.count("trying again") == 2
    assert parts() == ([] if status else EXPECTED)
