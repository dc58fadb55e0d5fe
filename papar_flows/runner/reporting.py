"""What a run tells whoever watches it."""

from typing import Any


class Reporter:
    """Hears everything and shows nothing. The terminal and Prefect each have a subclass."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def output(self, line: str) -> None:
        """A line that a rank printed."""

    def job_started(self, job: str, ranks: int) -> None:
        """The ranks have begun a job."""

    def progress(self, job: str, doing: str, done: float) -> None:
        """The first rank has done this fraction of one phase."""

    def job_finished(self, stage: dict[str, Any]) -> None:
        """A job has ended, with this entry for the manifest."""
