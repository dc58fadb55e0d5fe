"""A job as an Airflow task. Importing this needs Airflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow.sdk import BaseOperator

from papar_flows.orchestration.airflow.templates import is_template, rendered_request
from papar_flows.report.terminal import Terminal


class TaskKilled(BaseException):
    """Ends a run as Ctrl-C does. Unlike ``AirflowTaskTerminated``, it leaves the task its retries."""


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
        self._templated = [name for name, value in arguments.items() if is_template(value)]
        self._is_running = self._is_killed = False

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        """Plain text stays as it is, which native rendering would read as a number or None."""
        plain = {
            k: v for k, v in self.arguments.items() if isinstance(v, str) and not is_template(v)
        }
        super().render_template_fields(context, jinja_env)
        self.arguments = {**self.arguments, **plain}

    def execute(self, context: Any) -> dict[str, Any]:
        """Run the job; the last one publishes. Returns the job's figures."""
        try:
            self._is_running = True
            self._require_alive()
            return self._run_job()
        finally:
            self._is_running = False

    def on_kill(self) -> None:
        """Airflow's signal handler calls this and returns, so only an exception ends the run."""
        self._is_killed = True
        if self._is_running:
            self._is_running = False  # a second signal must not interrupt the tidying
            self._require_alive()

    def _require_alive(self) -> None:
        if self._is_killed:
            raise TaskKilled("Airflow has killed the task")

    def _run_job(self) -> dict[str, Any]:
        request = rendered_request(self.workflow, self.arguments, self._templated)
        request = replace(request, options=replace(request.options, resume=True))
        with Terminal() as terminal, request.run(terminal) as run:
            job = next(job for job in run.plan.jobs if job.id == self.job)
            run.launch([job])
            if job is run.plan.jobs[-1]:
                self._require_alive()  # a finalizer or a plugin may have swallowed the exception
                run.publish()
            return run.figures(job)
