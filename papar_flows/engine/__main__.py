"""A rank: ``python -m papar_flows.engine ORDER``, where ORDER is a JSON file from the runner.

It reports through lines on standard output, which every launcher carries back.
"""

import ctypes
import gc
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mpi4py import MPI

from papar_flows.api import PaparError
from papar_flows.engine import blame, disk, lifeline
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.execution import Execution
from papar_flows.engine.meter import Meter
from papar_flows.engine.writing import Destination
from papar_flows.plan import EVENT_MARK, load_plan

# How long a failing rank waits for the others, one of which may have met an earlier error.
_AGREE_SECONDS = 1.0


def main(order: dict[str, Any]) -> None:
    """Carry out the order, report, and end the process."""
    gc.freeze()  # the modules are no garbage, however often they are looked through
    comm = MPI.COMM_WORLD
    lifeline.hold(comm.rank)
    comm.Barrier()
    lifeline.leave_no_trace()
    # The runner ends a run. Python's own handlers would print a traceback on each rank.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    work = Path(order["work"])
    first = comm.rank == 0
    if first:
        _emit("started", ranks=comm.size)
    meter = Meter(
        (lambda doing, done: _emit("progress", doing=doing, done=done)) if first else None
    )
    engine = MpiEngine(comm, order["memory"], work, meter, order["device"])
    try:
        with engine.failing_together(), _reported_anyway(), blame.explained(comm.rank):
            plan = load_plan((work / "plan.json").read_text())
            destination = Destination(Path(order["staging"]), plan.output, order["compress"])
            selected = [job for job in plan.jobs if job.id in order["jobs"]]
            execution = Execution(engine, plan, work, destination, order["save_all"])
            for job, report in zip(selected, execution.run(selected), strict=True):
                if first:
                    with disk.writing(work):
                        Path(order["reports"][job.id]).write_text(json.dumps(report))
                    _emit("finished", job=job.id)
    except PaparError as error:
        if first:
            _emit_failure(error)
    sys.stdout.flush()
    sys.stderr.flush()
    MPI.Finalize()
    if first:
        _emit("ended")
    # Freeing every array and module one by one would only keep the user waiting. C's exit
    # still runs the handlers by which MPI takes its leave of the launcher.
    ctypes.CDLL(None).exit(0)


@contextmanager
def _reported_anyway() -> Iterator[None]:
    try:
        yield
    except PaparError as error:
        timer = threading.Timer(_AGREE_SECONDS, _abort, [error])
        timer.daemon = True
        timer.start()
        raise


def _abort(error: PaparError) -> None:
    _emit_failure(error)
    threading.Event().wait(_AGREE_SECONDS)
    os._exit(1)


def _emit_failure(error: PaparError) -> None:
    notes = "".join(getattr(error, "__notes__", []))
    _emit("failed", kind=type(error).__name__, message=str(error)[:1000], trace=notes[-2000:])


def _emit(event: str, **details: Any) -> None:
    # One write, so that it stays whole among the other ranks' output.
    os.write(1, f"\n{EVENT_MARK}{json.dumps({'event': event, **details})}\n".encode())


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
