"""Ranks that are started before the plan is made: used if they fit, and never left behind."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

import samples
from support import (
    IS_MPICH,
    alive,
    manifest,
    operator,
    papar,
    parts,
    plugin,
    start,
    wait_for,
    workflow,
    write,
)

pytestmark = pytest.mark.skipif(not IS_MPICH, reason="only gforker's ranks are started early")

# The runner imports this while it plans, and notes the ranks that it has by then.
POLICY = """
import json, os, pathlib, psutil, sys, time
if "papar_flows.cli.main" in sys.modules:
    while len(early := psutil.Process().children(recursive=True)) < 1 + int(os.environ["EARLY"]):
        time.sleep(0.01)
    pathlib.Path("draft").write_text(json.dumps([each.pid for each in early]))
    os.rename("draft", "early")
    os.environ.update(json.loads(os.environ.get("CHANGES", "{}")))
    while os.environ.get("HANG"):
        time.sleep(0.05)

def assign(self, entries):
    import os
    open(f"rank-{os.getpid()}", "w").write(os.environ.get("NOTE", ""))
    return entries.index % entries.partitions
"""

AT_NUMPY = """
import psutil, sys

def note(event, details):
    if event == "import" and details[0] == "numpy" and "papar_flows.cli.main" in sys.modules:
        open("children", "w").write(str(len(psutil.Process().children())))

sys.addaudithook(note)
"""


def words(more=""):
    deal = operator("deal", "Distribute", policy="mine").replace(" operator=", f" {more} operator=")
    source = write("in.fa", samples.fasta(1, 200))
    folder = plugin("policy", "Policy", POLICY)
    return ["run", workflow(deal), source, "out", "--direct", "--plugin", folder]


def early():
    return set(json.loads(Path("early").read_text()))


def working():
    return {int(path.name[5:]): path.read_text() for path in Path().glob("rank-*")}


def test_the_ranks_that_were_there_during_planning_do_the_work():
    papar(*words(), "--ranks", 2, env={"EARLY": "2"})
    assert manifest()["stages"][0]["ranks"] == 2
    assert working()
    assert set(working()) < early()
    assert sum(part.count(b">") for part in parts()) == 200


@pytest.mark.parametrize(
    ("attribute", "changes", "ranks"), [('num_reducers="2"', {}, 2), ("", {"NOTE": "late"}, 1)]
)
def test_ranks_that_do_not_fit_are_replaced(attribute, changes, ranks):
    papar(*words(attribute), env={"EARLY": "1", "CHANGES": json.dumps(changes)})
    assert manifest()["stages"][0]["ranks"] == ranks
    assert early().isdisjoint(working())
    assert set(working().values()) == {changes.get("NOTE", "")}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_waiting_ranks_end_with_the_runner(number):
    with start(*words(), "--ranks", 2, env={"EARLY": "2", "HANG": "1"}) as runner:
        wait_for(Path("early").exists)
        waiting = [psutil.Process(pid) for pid in early()]
        os.kill(runner.pid, number)
        wait_for(lambda: not alive(waiting))
    assert not Path("out").exists()


def test_a_plugins_command_has_its_ranks_before_it_imports_numpy():
    papar("run", "edge_cut", write("in.txt", "1 2\n"), "cut", "--num-partitions", 1, "--direct")
    write("site/sitecustomize.py", AT_NUMPY)
    papar("graph", "export", "cut", "out", "--direct", env={"PYTHONPATH": os.path.abspath("site")})
    assert Path("children").read_text() == "1"
    assert manifest()["records"] == 1
