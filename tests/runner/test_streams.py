"""The command's standard streams in any state, and ranks that die before they have started."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import samples
from support import PAPAR, manifest, papar, start, wait_for, write
from variants import slow

WORDS = ["run", "blast_partition", "in.fa", "out", "--num-partitions", "2", "--direct"]


@pytest.fixture(autouse=True)
def source(in_tmp_path):
    write("in.fa", samples.fasta(1, 9))


def shell(words, redirection, **more):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *words]
    return subprocess.run(command, **{"stderr": subprocess.PIPE, "text": True, **more})


@pytest.mark.slow
@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full", "2>&1"])
def test_a_run_is_not_lost_to_its_messages(redirection):
    reader, writer = os.pipe()
    os.close(reader)
    done = shell([PAPAR, *WORDS], redirection, stdout=writer)
    os.close(writer)
    assert (done.returncode, manifest()["records"]) == (0, 9)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("redirection", ["2>&-", *slow("2>/dev/full")])
def test_a_failure_keeps_its_status_where_it_cannot_be_told(redirection):
    done = shell([PAPAR, "verify", "missing"], redirection, stdout=subprocess.PIPE)
    assert (done.returncode, done.stdout) == (2, "")


def test_a_result_that_cannot_be_printed_is_one_error():
    done = shell([PAPAR, "--version"], ">/dev/full")
    assert (done.returncode, done.stderr) == (
        1,
        "papar: standard output: No space left on device\n",
    )


@pytest.mark.slow
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_nor_is_a_run_from_python(redirection):
    program = (
        "import papar_flows; papar_flows.run('blast_block', input_path='in.fa', output_path='out',"
        "num_partitions=2, direct=True, quiet=False)"
    )
    shell([sys.executable, "-c", program], redirection)
    assert manifest()["records"] == 9


def on_importing_mpi(code):
    """The environment in which each rank runs ``code`` in the place of its first import."""
    write("first/mpi4py.py", code)
    return {"PYTHONPATH": str(Path("first").absolute())}


@pytest.mark.slow
def test_a_rank_killed_while_the_others_import_is_one_message():
    wait = "import os, time; open(f'pid-{os.getpid()}', 'w'); time.sleep(60)"
    with start(*WORDS, "--ranks", 3, "--quiet", env=on_importing_mpi(wait)) as run:
        wait_for(lambda: len([*Path().glob("pid-*")]) == 3)
        psutil.Process(int(next(Path().glob("pid-*")).name[4:])).kill()
        (said,) = run.communicate(timeout=30)[1].splitlines()
    assert "was ended by a signal (Killed)" in said


@pytest.mark.slow
def test_a_rank_that_cannot_import_still_says_why():
    environment = {**os.environ, **on_importing_mpi("raise ImportError('no libmpi')")}
    done = shell([PAPAR, *WORDS, "--ranks", "2"], "", env=environment)
    assert done.returncode == 1
    assert "ImportError: no libmpi" in done.stderr
    papar(*WORDS)
