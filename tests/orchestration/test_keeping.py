"""The server that a run leaves up."""

import os
import pty
import re
from pathlib import Path

import httpx
import pytest

import faults
from papar_flows.orchestration.prefect import keeping, ui
from support import papar, wait_for, write

WORDS = ["run", "blast_block", "in.fa", "out", "--num-partitions", 2, "--force"]


@pytest.mark.parametrize(
    ("choice", "at_terminal", "is_kept"),
    [("", True, True), ("", False, False), ("temporary", True, False), ("keep", False, True)],
)
def test_it_is_the_default_at_a_terminal(monkeypatch, choice, at_terminal, is_kept):
    monkeypatch.setenv("PAPAR_SERVER", choice)
    ends, saved = pty.openpty() if at_terminal else os.pipe(), {n: os.dup(n) for n in (0, 2)}
    try:
        for number in saved:
            os.dup2(ends[1], number)
        assert keeping.is_wanted() == is_kept
    finally:
        for number, copy in saved.items():
            os.dup2(copy, number)
        for descriptor in (*ends, *saved.values()):
            os.close(descriptor)


@pytest.mark.slow
def test_it_serves_later_runs_until_it_is_stopped_or_idle():
    write("in.fa", faults.FASTA)
    home = Path("home").resolve()
    keep = {"PREFECT_HOME": str(home), "PAPAR_SERVER": "keep"}
    wrong = papar(*WORDS, env={**keep, "PAPAR_SERVER": "kep"}, status=2).stderr
    assert wrong == 'papar: PAPAR_SERVER is "kep"; choose from keep, temporary\n'
    try:
        first, second = (papar(*WORDS, env=keep).stderr for _ in range(2))
        page = re.search(r"(http://127.0.0.1:\d+)\S*/runs/flow-run/", first)[1]
        assert "Starting" in first and "Starting" not in second and page in second
        assert httpx.post(f"{page}/api/flow_runs/filter").status_code == 401
    finally:
        said = papar("ui", "--stop", env=keep).stderr
    assert said == "Stopped Prefect's server\n" and not ui.is_claimed(home)
    assert page in papar(*WORDS, env={**keep, "PAPAR_SERVER_IDLE": "5s"}).stderr
    wait_for(lambda: not ui.is_claimed(home))
    with pytest.raises(httpx.ConnectError):
        httpx.get(page)
