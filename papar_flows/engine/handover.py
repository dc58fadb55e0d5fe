"""The small files in the work folder by which the runner and the ranks tell each other things."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from papar_flows.api import Submission

_SUBMISSION = "submission.json"


def save_submission(submission: Submission) -> None:
    """Leave it where its ``command`` looks for it."""
    saved = {**asdict(submission), "token": os.urandom(8).hex()}
    (submission.work / _SUBMISSION).write_text(json.dumps(saved, default=str))


def load_submission(work: Path) -> Submission:
    """The one that was saved last."""
    saved = json.loads((work / _SUBMISSION).read_text())
    del saved["token"]
    return Submission(**{**saved, "jobs": tuple(saved["jobs"]), "work": work})


def token(work: Path) -> str | None:
    """What tells the submission there from any other; None if none can be read."""
    with suppress(OSError, ValueError):
        return str(json.loads((work / _SUBMISSION).read_text()).get("token"))
    return None
