"""A job as an Airflow task. Importing this needs Airflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow.sdk import BaseOperator

from papar_flows.entry import find_workflow, plan_run
from papar_flows.planning.registry import Registry
from papar_flows.runner.options import Options
from papar_flows.runner.run import Run
from papar_flows.runner.terminal import Terminal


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
        options, given = Options.split(self.arguments)
        registry = Registry(options.plugins)
        plan = plan_run(find_workflow(self.workflow, registry), given, registry, options)
        job = next(job for job in plan.jobs if job.id == self.job)
        with Terminal() as terminal, Run(plan, replace(options, resume=True), terminal) as run:
            run.launch([job])
            if job is plan.jobs[-1]:
                run.publish()
            return run.stage(job)
