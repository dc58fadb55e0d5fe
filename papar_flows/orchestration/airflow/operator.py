"""A job as an Airflow task. Importing this needs Airflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow.sdk import BaseOperator

from papar_flows.base.killable import Killable
from papar_flows.orchestration.airflow.templates import is_template, rendered_request
from papar_flows.report.terminal import Terminal


class JobOperator(Killable, BaseOperator):  # type: ignore[misc]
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

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        """Plain text stays as it is, which native rendering would read as a number or None."""
        plain = {
            k: v for k, v in self.arguments.items() if isinstance(v, str) and not is_template(v)
        }
        super().render_template_fields(context, jinja_env)
        self.arguments = {**self.arguments, **plain}

    def execute(self, context: Any) -> dict[str, Any]:
        """Run the job; the last one publishes. Returns the job's figures."""
        request = rendered_request(self.workflow, self.arguments, self._templated)
        request = replace(request, options=replace(request.options, resume=True))
        with self.running(), Terminal() as terminal, request.run(terminal) as run:
            if run.unchanged():
                return {"id": self.job, "unchanged": True}
            job = next(job for job in run.plan.jobs if job.id == self.job)
            run.launch([job])
            if job is run.plan.jobs[-1]:
                self.require_alive()  # a finalizer or a plugin may have swallowed the exception
                run.publish()
            return run.figures(job)
