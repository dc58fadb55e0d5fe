"""A plugin whose policy misbehaves on request, and a workflow that sorts and then uses it."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

import samples
from support import alive, operator, wait_for, workflow, write

FASTA = samples.fasta(1, 200)
WORDS = ["run", "flow.xml", "in.fa", "out", "--ranks", 2, "--plugin", "plugin"]

_DESCRIPTOR = """<prog id="faulty" type="policy">
<import classpath="." package="faulty" class="Faulty"/></prog>"""
_POLICY = """
import os, pathlib, time
from papar_flows.api import Policy

class Faulty(Policy):
    def assign(self, entries):
        fault = pathlib.Path("fault")
        if entries.first and fault.exists() and fault.read_text() != "hang":
            raise ZeroDivisionError("the real cause")
        if fault.exists():
            print("waiting in", os.getpid())
            pathlib.Path(f"pid-{os.getpid()}").touch()
        while fault.exists():
            time.sleep(0.05)
        return entries.index % entries.partitions
"""


def prepare(fault):
    """While the file "fault" exists, both ranks hang; or rank 1 raises, unless it says "hang"."""
    write("plugin/faulty.xml", _DESCRIPTOR)
    write("plugin/faulty.py", _POLICY)
    write("in.fa", FASTA)
    write("fault", fault)
    sort = operator("sort", "Sort", target="sorted", key="seq_size")
    workflow(sort, operator("distr", "Distribute", "sorted", policy="faulty"))


def hanging_ranks():
    wait_for(lambda: len([*Path().glob("pid-*")]) == 2)
    return [
        psutil.Process(int(name[4:])) for name in sorted(os.listdir()) if name.startswith("pid-")
    ]


def have_ended():
    """Whether every rank that has hung is gone."""
    for path in Path().glob("pid-*"):
        with suppress(psutil.NoSuchProcess):
            if alive([psutil.Process(int(path.name[4:]))]):
                return False
    return True
