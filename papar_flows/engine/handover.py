"""The small files in the work folder by which the runner and the ranks tell each other things."""

import json
from dataclasses import asdict
from pathlib import Path

from papar_flows.api import Submission

_SUBMISSION = "submission.json"


def save_submission(submission: Submission) -> None:
    """Leave it where its ``command`` looks for it."""
    (submission.work / _SUBMISSION).write_text(json.dumps(asdict(submission), default=str))


def load_submission(work: Path) -> Submission:
    """The one that was saved last."""
    saved = json.loads((work / _SUBMISSION).read_text())
    return Submission(**{**saved, "jobs": tuple(saved["jobs"]), "work": work})


def report_path(work: Path, job: str) -> Path:
    """A finished job's ``figures``; and its ``saved`` intermediates, or the ``output`` it wrote."""
    return work / f"job-{job}.json"
