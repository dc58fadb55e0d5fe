"""A rank: ``python -m papar_flows.engine WORK``, where WORK is the folder with the submission.

With ``--wait-on FD [MODULE...]`` instead, it is told the folder later; see ``gate``.
"""

# ruff: noqa: E402
import gc

gc.disable()  # until the modules are imported

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import mpi4py

from papar_flows.engine import gate

_WAITS = sys.argv[1:2] == [gate.FLAG]
mpi4py.rc(initialize=not _WAITS, finalize=True)

from mpi4py import MPI

from papar_flows.api import PaparError
from papar_flows.api.events import Event, Failed, JobFinished, Logged, RanksEnded, format_event
from papar_flows.base.log import forward_warnings
from papar_flows.engine import driver, handover, heartbeat, visibility, watchdog
from papar_flows.engine.comm.collectives import Communicator
from papar_flows.engine.meter import Meter
from papar_flows.storage import mapping
from papar_flows.storage.mounts import on_network

# How long a failing rank waits for the others, one of which may have met an earlier error.
_AGREE_SECONDS = 1.0


def main(work: Path) -> None:
    """Carry out the submission, report, and end the process."""
    gc.freeze()  # the modules are no garbage, however often they are looked through
    gc.enable()
    if not MPI.Is_initialized():
        MPI.Init_thread()
    comm = MPI.COMM_WORLD
    watchdog.watch_parent(comm.rank)
    world = Communicator(comm, Meter())
    heartbeat.start(world, _emit)
    world.barrier()
    watchdog.unlink_mpich_shm()
    # The runner ends a run. Python's own handlers would print a traceback on each rank.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _refuse_breakpoint
    forward_warnings(lambda text: _emit(Logged(text)))
    is_first = comm.rank == 0
    for event in _events(world, work):
        if is_first:
            _emit(event)
    sys.stdout.flush()
    sys.stderr.flush()
    MPI.Finalize()
    if is_first:
        _emit(RanksEnded())
    # Freeing every array and module one by one would only keep the user waiting. C's exit
    # still runs the handlers by which MPI takes its leave of the launcher.
    ctypes.CDLL(None).exit(0)


def _events(world: Communicator, work: Path) -> Iterator[Event]:
    try:
        visibility.require_work_folder(world, work)
    except PaparError as error:
        yield Failed(error)
        return
    submission, on_progress = handover.load_submission(work), _emit if world.rank == 0 else None
    for event in driver.run_jobs(world.comm, submission, on_progress, _abort_soon, world.meter):
        is_last = isinstance(event, JobFinished) and event.job == submission.jobs[-1]
        if is_last and not on_network(work):  # NFS cannot remove a file that is mapped
            mapping.leave_to_exit()
        yield event


def _refuse_breakpoint(*_: object, **__: object) -> None:
    raise RuntimeError("a rank has no terminal for breakpoint(); run with --engine in_process")


def _abort_soon(error: PaparError) -> None:
    timer = threading.Timer(_AGREE_SECONDS, _abort, [error])
    timer.daemon = True
    timer.start()


def _abort(error: PaparError) -> None:
    _emit(Failed(error))
    threading.Event().wait(_AGREE_SECONDS)
    os._exit(1)


def _emit(event: Event) -> None:
    # One write, so that it stays whole among the other ranks' output.
    os.write(1, f"\n{format_event(event)}\n".encode())


if __name__ == "__main__":
    main(gate.wait_at(int(sys.argv[2]), sys.argv[3:]) if _WAITS else Path(sys.argv[1]))
