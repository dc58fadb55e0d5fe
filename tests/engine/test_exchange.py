"""How ranks wait for each other, and what they send at once."""

import pytest

from support import mpi, write

PROLOGUE = """
import time
from pathlib import Path
import numpy as np
from mpi4py import MPI
from papar_flows.api import PaparError, Records, SortKey
from papar_flows.engine.comm import rounds
from papar_flows.engine.core import open_engine
from papar_flows.engine.ops import ordering
world = MPI.COMM_WORLD
"""


def on_ranks(ranks, program, **more):
    return mpi(ranks, "-m", "mpi4py", write("program.py", PROLOGUE + program), **more)


def test_a_rank_that_waits_leaves_its_core():
    program = """
with open_engine(world, None, Path()) as engine:
    room = np.zeros(1)
    sends, receives = ({}, {0: room}) if engine.rank else ({1: np.ones(1)}, {})
    for wait in (engine.barrier, lambda: engine.isendrecv(sends, receives).wait()):
        before = time.process_time()
        time.sleep(0 if engine.rank else 1.5)
        wait()
        assert time.process_time() - before < 0.5
    assert room[0] == engine.rank
"""
    on_ranks(2, program, env={"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "0"})


@pytest.mark.parametrize("memory", [1 << 30, 1 << 16], ids=["at once", "in waves"])
def test_every_message_arrives_whole_in_order_and_within_the_budget(memory):
    program = f"""
def plan(sender):
    random = np.random.default_rng(sender)
    others = [rank for rank in range(world.size) if rank != sender]
    return [
        {{r: np.frombuffer(random.bytes(random.integers(1, 3000)), np.uint8)
         for r in others if r == 0 or random.random() < 0.5}}
        for _ in range(7 * sender)
    ]

with open_engine(world, {memory}, Path()) as engine:
    sent = ({{rank: [message] for rank, message in each.items()}} for each in plan(engine.rank))
    got = list(rounds.exchange(engine, sent))
    for sender in range(world.size):
        expected = [each[engine.rank].tobytes() for each in plan(sender) if engine.rank in each]
        assert [message.tobytes() for rank, message in got if rank == sender] == expected
    assert all(m.base.nbytes <= max(len(m), engine.memory // 8) + 256 for _, m in got)
"""
    on_ranks(4, program)


def test_a_rank_that_fails_between_two_waves_fails_all():
    program = """
try:
    with open_engine(world, 1 << 12, Path()) as engine:
        sent = [{0: [np.zeros(5000, np.uint8)]}] if engine.rank else []
        for _ in rounds.exchange(engine, sent):
            raise PaparError("no room")
except PaparError as error:
    print(error)
"""
    assert on_ranks(3, program).stdout.count("no room") == 3


@pytest.mark.slow
def test_the_ranks_share_the_sorting_of_the_sample_and_still_get_even_shares():
    program = """
longest, order = [], ordering.order
ordering.order = lambda rows, keys: (longest.append(len(rows)), order(rows, keys))[1]
every = np.random.default_rng(0).zipf(1.3, 8 * 6000)
with open_engine(world, None, Path()) as engine:
    mine = np.arange(len(every)).reshape(8, -1)[engine.rank]
    data = engine.dataset([Records.of({"key": every[mine], "place": mine})])
    ordered = engine.sort(data, [SortKey("key")])
    shares = engine.allgather(Records.concatenate(ordered.batches)["place"])
assert (np.concatenate(shares) == np.argsort(every, kind="stable")).all()
assert max(map(len, shares)) < 1.05 * 6000 and max(longest) < 2 * 6000
"""
    on_ranks(8, program)
