"""A job as an Airflow task. Importing this needs Airflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow.sdk import BaseOperator

from papar_flows.orchestration.request import RunRequest
from papar_flows.report.terminal import Terminal


class JobOperator(BaseOperator):  # type: ignore[misc]
    """One job. Each task plans anew, and resumes the run that the tasks before it left."""

    template_fields: Sequence[str] = ("arguments",)

    def __init__(
        self, *, workflow: str, arguments: Mapping[str, Any], job: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.workflow = workflow
        self.arguments = dict(arguments)
        self.job = job

    def execute(self, context: Any) -> dict[str, Any]:
        """Run the job; the last one publishes. Returns the job's figures."""
        request = RunRequest.of(self.workflow, self.arguments)
        request = replace(request, options=replace(request.options, resume=True))
        with Terminal() as terminal, request.run(terminal) as run:
            job = next(job for job in run.plan.jobs if job.id == self.job)
            run.launch([job])
            if job is run.plan.jobs[-1]:
                run.publish()
            return run.figures(job)
