"""Carries out a submission on the ranks of a communicator, whoever started them."""

import json
from collections.abc import Callable, Iterator

from mpi4py import MPI

from papar_flows.api import PaparError, Submission
from papar_flows.api.events import Event, Failed, JobFinished, JobStarted, Progress
from papar_flows.engine import visibility
from papar_flows.engine.core import open_engine
from papar_flows.engine.execution import Execution
from papar_flows.engine.meter import Meter
from papar_flows.storage import disk


def run_jobs(
    comm: MPI.Intracomm,
    submission: Submission,
    on_progress: Callable[[Progress], None] | None = None,
    on_error: Callable[[PaparError], None] | None = None,
    meter: Meter | None = None,
) -> Iterator[Event]:
    """Collective. Run the jobs; every rank gets the same events, and rank 0 writes the reports.

    Progress comes from within a job, so it goes to ``on_progress``. ``on_error`` hears of this
    rank's own error before the ranks agree on one, which they may never do.
    """
    job_id = submission.jobs[0]

    def report_progress(phase: str, done: float) -> None:
        if on_progress:
            on_progress(Progress(job_id, phase, done))

    meter = meter or Meter()
    meter.on_progress = report_progress
    settings = (submission.memory, submission.work, meter, submission.device)
    try:
        with open_engine(comm, *settings, on_error) as engine:
            visibility.require_work_folder(engine, submission.work)
            visibility.require_input_and_output(engine, submission)
            execution = Execution(engine, submission)
            for job_id in submission.jobs:
                yield JobStarted(job_id, comm.size)
                report = execution.run(job_id)
                if comm.rank == 0:
                    with disk.writing(submission.work):
                        submission.report_path(job_id).write_text(json.dumps(report))
                yield JobFinished(job_id)
    except PaparError as error:
        yield Failed(error)
