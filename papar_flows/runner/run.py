"""One run of a plan, from taking the output's lock to publishing."""

import json
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from papar_flows.api import ConfigError, InputError, PaparError, files
from papar_flows.engine import disk
from papar_flows.plan import Job, Plan
from papar_flows.planning.sources import require_unchanged
from papar_flows.runner import launcher, manifest, publishing
from papar_flows.runner.launch import Launch
from papar_flows.runner.options import Options
from papar_flows.runner.reporting import Reporter
from papar_flows.runner.workspace import Workspace

Adoption = Callable[[manifest.Manifest], tuple[Path, manifest.Manifest] | None]
"""Makes something of a published output, and says what that is, or None to announce nothing."""


class Run:
    """Use it in a ``with`` block: ``launch`` the jobs, together or one by one, then ``publish``.

    Unless the input was at fault, a run that does not publish leaves its finished jobs behind for
    one that resumes.
    """

    def __init__(
        self,
        plan: Plan,
        options: Options,
        reporter: Reporter | None = None,
        adopt: Adoption | None = None,
    ) -> None:
        self.plan = plan
        self._adopt = adopt
        self.options = options
        self.reporter = reporter or Reporter()
        self.output = plan.output_path
        self._reports: dict[str, dict[str, Any]] = {}
        self._draft: Path | None = None
        self._published = False
        self.manifest: manifest.Manifest | None = None
        """Once nothing is left to do."""
        self.result: tuple[Path, manifest.Manifest] | None = None

    def __enter__(self) -> "Run":
        if self.options.compress and not self.plan.target.format.compressible:
            raise ConfigError(f"--compress: {self.plan.target.format} could not be read compressed")
        publishing.check_output(self.output, self.options.force)
        self._workspace = Workspace(self.output, self.options.work_dir)
        self.work = self._workspace.work
        try:
            publishing.check_output(self.output, self.options.force)
            self._prepare_work()
        except BaseException:
            self._workspace.close(keep_work=False)
            raise
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        resumable = not self._published and not isinstance(error, InputError | ConfigError)
        resumable = resumable and any(map(self.is_done, self.plan.jobs))
        self._workspace.close(keep_work=resumable or self.options.keep_work)
        if error is not None:
            self._tell("failed", error)
        if self.options.keep_work and self._published:
            self.reporter.note(f"The intermediate files are in {self.work}")

    def is_done(self, job: Job) -> bool:
        """Whether the job's outputs are in the work folder."""
        saved = self._reports.get(job.id, {}).get("saved")
        return bool(saved) and all((self.work / name).exists() for name in saved or ())

    def launch(self, jobs: Sequence[Job], reporter: Reporter | None = None) -> None:
        """Run, in one launch, those of ``jobs`` and of the jobs they depend on that are not done."""
        pending = self._pending(jobs)
        if not pending:
            return
        if self.plan.jobs[-1] in pending:
            with disk.writing(self.output.parent):
                self._draft = self._workspace.new_draft()
        reused = [
            job for job in self.plan.jobs if self.is_done(job) and self.stage(job).get("reused")
        ]
        try:
            self._watch(pending, reporter or self.reporter)
        except PaparError as error:
            self._require_unchanged_input()  # if it changed, that is the real cause
            if not all(map(self.is_done, reused)):  # the ranks have found one damaged
                self.reporter.note(
                    "An intermediate file of the last run is damaged; making it again"
                )
                self.launch(jobs, reporter)
                return
            for name, owner in self.plan.owners.items():
                error.args = (str(error).replace(f" {name} ", f" {name} ({owner}) "),)
            raise

    def stage(self, job: Job) -> dict[str, Any]:
        """The manifest's entry for a job that has run."""
        stage: dict[str, Any] = self._reports[job.id]["stage"]
        return stage

    def draft(self) -> Path:
        """The folder that the last job writes."""
        if self._draft is None:
            self._draft = self._workspace.new_draft()
        return self._draft

    def job_started(self, job: Job) -> None:
        """Take note that the ranks have begun a job."""
        self._tell("job_started", job.id)

    def job_finished(self, job: Job, report: dict[str, Any]) -> None:
        """Take note of a finished job."""
        self._reports[job.id] = report
        self._tell("job_finished", report["stage"])

    def publish(self) -> manifest.Manifest:
        """Add the manifest and put the output in place."""
        self._require_unchanged_input()
        written = self._reports[self.plan.jobs[-1].id]["output"]
        content = manifest.build(self.plan, written, [self.stage(job) for job in self.plan.jobs])
        with disk.writing(self.output):
            shared, notes = self.plan.target.format.finish(content["partitions"])
            if shared:
                notes["files"] = [files.put(self.draft(), *file) for file in shared.items()]
            if "warnings" in content:
                notes["warnings"] = content["warnings"] + notes.get("warnings", [])
            content = files.write_manifest(content | notes, self.draft())
            publishing.publish(self.draft(), self.output, self.options.force)
        self._published = True
        self.result = self._adopt(content) if self._adopt else (self.output, content)
        self.manifest = content
        if self.result:
            self._tell("published", *self.result)
        return content

    def _tell(self, event: str, *details: Any) -> None:
        for observer in self.plan.observers:
            try:
                getattr(observer, event)(self.plan.workflow, *details)
            except Exception as error:
                name = f"{type(observer).__module__}.{type(observer).__name__}"
                logging.getLogger("papar_flows").warning(
                    "the observer %s failed in %s: %r", name, event, error
                )

    def _prepare_work(self) -> None:
        # The plan holds the arguments, the input's stamps and the plugins' versions.
        text, saved = self.plan.to_json(), self.work / "plan.json"
        if self.options.resume and saved.is_file():
            if saved.read_text(errors="replace") == text:
                self._load_finished()
                return
            self.reporter.note("The input, an argument or a plugin has changed; starting afresh")
        self._workspace.reset_work()
        with disk.writing(self.work):
            saved.write_text(text)

    def _load_finished(self) -> None:
        for job in self.plan.jobs:
            with suppress(OSError, ValueError):
                report = json.loads(self._report_path(job).read_text())
                self._reports[job.id] = {**report, "stage": {**report["stage"], "reused": True}}
            if self.is_done(job):
                self.reporter.note(f"Reusing the finished job {job.id}")

    def _pending(self, jobs: Sequence[Job]) -> list[Job]:
        wanted: set[str] = set()
        pending = []
        for job in reversed(self.plan.jobs):
            needed = job in jobs or wanted.intersection(output.name for output in job.outputs)
            if needed and not self.is_done(job):
                pending.append(job)
                wanted.update(job.inputs)
        return pending[::-1]

    def _watch(self, jobs: list[Job], reporter: Reporter, tries: int = 3) -> None:
        ranks = launcher.choose_ranks(self.plan, jobs, self.options)
        rank = [sys.executable, "-P", "-m", "papar_flows.engine", str(self._write_order(jobs))]
        command = launcher.command(self.options, ranks) + rank
        waiting, started = list(jobs), 0
        with Launch(command, launcher.environment(self.options)) as launch:
            for event in launch.events():
                match event["event"]:
                    case "started" if started or event["ranks"] < (ranks or 1):
                        raise ConfigError(
                            f"{command[0]} started ranks that do not see each other: it belongs "
                            "to another MPI than the one that mpi4py loads"
                        )
                    case "started":
                        started = event["ranks"]
                        reporter.job_started(waiting[0].id, started)
                        self.job_started(waiting[0])
                    case "progress":
                        reporter.progress(waiting[0].id, event["doing"], event["done"])
                    case "output":
                        reporter.output(event["line"])
                    case "finished":
                        job = waiting.pop(0)
                        self.job_finished(job, json.loads(self._report_path(job).read_text()))
                        reporter.job_finished(self.stage(job))
                        if waiting:
                            reporter.job_started(waiting[0].id, started)
                            self.job_started(waiting[0])
            if not waiting:
                return
            failure = f"job {waiting[0].id}: {launch.cause_of_death()}"
            # MPICH trips over the shared memory of a launch that was killed as it started.
            if started or tries == 1 or not launch.mpi_failed():
                raise PaparError(failure)
        reporter.note(f"{failure}; trying again")
        self._watch(jobs, reporter, tries - 1)

    def _write_order(self, jobs: list[Job]) -> Path:
        order = {
            "work": str(self.work),
            "staging": str(self._draft),
            "jobs": [job.id for job in jobs],
            "reports": {job.id: str(self._report_path(job)) for job in jobs},
            "memory": self.options.memory_bytes(),
            "device": self.options.device,
            "compress": self.options.compress,
            "save_all": self.options.keep_work or self.options.resume,
        }
        path = self.work / "order.json"
        with disk.writing(self.work):
            for job in jobs:
                self._reports.pop(job.id, None)
                self._report_path(job).unlink(missing_ok=True)
            path.write_text(json.dumps(order))
        return path

    def _report_path(self, job: Job) -> Path:
        return self.work / f"job-{job.id}.json"

    def _require_unchanged_input(self) -> None:
        for file in self.plan.files():
            require_unchanged(file)
