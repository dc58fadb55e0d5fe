"""Submits the MapReduce jobs of one job of a workflow, and keeps their figures."""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import papar_flows
from papar_flows.api import Submission
from papar_flows.api.events import Message
from papar_flows.api.plan import Job
from papar_flows.engine_parts import PHASES, SoloEngine
from papar_hadoop import settings, shipping
from papar_hadoop.bridge import put
from papar_hadoop.client import Application, Work
from papar_hadoop.context import REPORT, Report, Stage, Task
from papar_hadoop.inputs import StoredFile
from papar_hadoop.workspace import Workspace

if TYPE_CHECKING:
    from papar_hadoop.backend import Hadoop

Code = Callable[[Task], list[Any]]


class Driver:
    """It sees no record but those of the samples."""

    def __init__(
        self, backend: "Hadoop", workspace: Workspace, submission: Submission, job: Job
    ) -> None:
        self.workspace, self.submission, self.job = workspace, submission, job
        self.plan, self.split_bytes = submission.plan, backend.split_bytes
        self.memory = submission.memory or settings.TASK_MEMORY
        self.stored: Sequence[StoredFile] = ()
        self.recorded: dict[str, Any] = {}
        """What components have given ``engine.record``."""
        self.warnings: list[str] = []
        self._backend, self._started = backend, time.monotonic()
        self._applications: list[dict[str, Any]] = []
        self._totals: Counter[str] = Counter()
        self._most_tasks = 0

    def engine(self) -> SoloEngine:
        """For what a format does with no records."""
        return SoloEngine(self.memory, self.submission.work)

    def reducers(self, size: int) -> int:
        """How many a shuffle of this many bytes gets."""
        return self.submission.ranks or self.job.ranks_hint or max(1, -(-size // self.split_bytes))

    def run(
        self, purpose: str, paths: Iterable[str], map: Code,
        reduce: Code | None = None, reducers: int = 0, shuffled: int = 0,
    ) -> Work[list[Any]]:  # fmt: skip
        """One MapReduce job on some files; returns what its tasks have."""
        client, folder = self.workspace.client, self.workspace.new_path(purpose.replace(" ", "-"))
        stage = Stage(
            self.plan, self.job, self.stored, self.memory, self.split_bytes,
            f"{folder}/output", map, reduce,
        )  # fmt: skip
        put(client, f"{folder}/stage", [pickle.dumps(stage)])
        if self._backend.archive and not self.workspace.shipment:
            yield Message(f"{self.job.id}: the first job waits for YARN to unpack the environment")
        shipment = self._shipment()
        request = [
            *settings.usual_properties(
                self.memory, self.split_bytes, shuffled, self._backend.queue
            ).items(),
            ("mapreduce.job.name", f"papar {self.plan.workflow}: {self.job.id}, {purpose}"),
            *settings.users_properties(self._backend.conf).items(),
            ("mapreduce.job.reduces", reducers),
            ("papar.python", shipment.python),
            ("papar.version", papar_flows.__version__),
            ("papar.stage", f"{folder}/stage"),
            ("papar.failures", f"{folder}/failures"),
            ("output", stage.output),
            *(("archive", archive) for archive in shipment.archives),
            *(("input", path) for path in dict.fromkeys(paths)),
        ]
        about = request, f"{folder}/failures", bool(reducers)
        self._applications.append(
            (yield from Application(self.job.id, purpose, *about).run(client))
        )
        files = sorted(
            item for item in client.list(stage.output).items() if item[0].startswith(REPORT)
        )
        contents = (client.read(f"{stage.output}/{name}", 0, size) for name, size in files)
        reports = [pickle.loads(b"".join(content)) for content in contents]
        self._account(reports)
        return [result for report in reports for result in report.results]

    def figures(self) -> dict[str, Any]:
        """The job's entry in the manifest. A phase's time is its tasks' mean, over all applications."""
        return {
            **self.recorded,
            "id": self.job.id,
            "operator": type(self.job.operator).__name__,
            "ranks": self._most_tasks,
            "ranks_are": "task",
            "seconds": round(time.monotonic() - self._started, 4),
            **{phase: round(self._totals[phase], 4) for phase in PHASES},
            **{count: self._totals[count] for count in ("bytes_sent", "bytes_spilled")},
            **({"warnings": list(dict.fromkeys(self.warnings))} if self.warnings else {}),
            "applications": self._applications,
        }

    def _shipment(self) -> shipping.Shipment:
        """Once for a run. One that resumes may have a mended plugin, or another environment."""
        backend, workspace = self._backend, self.workspace
        workspace.shipment = workspace.shipment or shipping.ship(
            workspace.client, workspace.new_path("shipped"),
            backend.archive, backend.python, self.plan.import_paths,
        )  # fmt: skip
        return workspace.shipment

    def _account(self, reports: Sequence[Report]) -> None:
        self._most_tasks = max(self._most_tasks, len(reports))
        for report in reports:
            self.recorded |= report.figures
            self.warnings += report.warnings
            self._totals.update(
                {k: v / len(reports) if k in PHASES else v for k, v in report.meter.items()}
            )
