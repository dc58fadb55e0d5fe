"""Passes a run's events on to the plugins' observers."""

from typing import Any

from papar_flows.api import component_name
from papar_flows.api.events import Event, Failed, JobFinished, JobStarted, Published
from papar_flows.api.plan import Plan
from papar_flows.base.frozen import frozen
from papar_flows.base.log import warn


@frozen
class ObserverListener:
    """What an observer raises is a warning, and never fails the run."""

    plan: Plan
    warnings: list[str]
    """Gets each that is logged."""

    def __call__(self, event: Event) -> None:
        match event:
            case JobStarted(job):
                self._tell("job_started", job)
            case JobFinished(_, figures):
                self._tell("job_finished", figures)
            case Published(output, manifest):
                self._tell("published", output.local_path or output, manifest.content)
            case Failed(error):
                self._tell("failed", error)

    def _tell(self, method: str, *details: Any) -> None:
        for observer in self.plan.observers:
            try:
                getattr(observer, method)(self.plan.workflow, *details)
            except Exception as error:
                self.warnings.append(f"{component_name(observer)} failed in {method}: {error!r}")
                warn(self.warnings[-1])
