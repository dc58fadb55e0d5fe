"""One run of a plan, from taking the output's lock to publishing."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any

from papar_flows.api import (
    Backend,
    ConfigError,
    InputError,
    PaparError,
    Submission,
    component_name,
)
from papar_flows.api.backends import report_path
from papar_flows.api.events import (
    Event,
    Failed,
    JobFinished,
    Listener,
    Logged,
    Message,
    Published,
    Stalled,
)
from papar_flows.api.plan import PLAN_FILE, Job, Plan
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.base.log import warn, warn_once
from papar_flows.engine.handover import save_submission
from papar_flows.outputs import publishing
from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.planning.analysis import located
from papar_flows.planning.sources import require_unchanged
from papar_flows.runner import freshness, inputs
from papar_flows.runner.finishing import write_manifest
from papar_flows.runner.observers import ObserverListener
from papar_flows.runner.options import Options
from papar_flows.runner.sizing import suggested_ranks
from papar_flows.storage import addresses, disk
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import local_path, locate
from papar_flows.storage.watching import WriteWatch

Adoption = Callable[[Json], tuple[Path, Json] | None]
"""Is given the published manifest. Returns the folder and manifest to announce instead, or None."""

_MARKS_FILE, _FORMAT_FILE = "inputs.json", "intermediate-format"


class Run:
    """Use it in a ``with`` block: ``launch`` the jobs, together or one by one, then ``publish``.

    Unless the input was at fault, a run that does not publish leaves its finished jobs behind for
    one that resumes.
    """

    def __init__(
        self,
        plan: Plan,
        options: Options,
        backend: Backend,
        listener: Listener | None = None,
        adopt: Adoption | None = None,
    ) -> None:
        self.plan = plan
        self.options = options
        self._logged: list[str] = []
        observers = ObserverListener(plan, self._logged)
        self.listeners: list[Listener] = [*filter(None, [listener]), observers]
        """Each hears every event."""
        self.manifest: Manifest | None = None
        """The manifest, set when the output is published."""
        self.announced: Published | None = None
        """What the listeners were told of it."""
        self.backend = backend
        self._adopt = adopt
        self._output = locate(plan.output)
        self._reports: dict[str, dict[str, Any]] = {}
        self._draft: Location | None = None
        self._is_committed = False

    def __enter__(self) -> "Run":
        if self._output.is_half_replaced():  # whether or not this run may then replace it
            self._output.begin(None).close(keep_work=True)
        self.check()
        self._transaction = self._output.begin(self.options.work_dir)
        self.work = self._transaction.work
        files = (*self.plan.files(), *self.plan.side_files)
        self._watch = WriteWatch(file.path for file in files if locate(file.path).local_path)
        try:
            self._check_output()
            self._prepare_work()
        except BaseException:
            self._watch.close()
            self._transaction.close(keep_work=False)
            raise
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._watch.close()
        resumable = not self._is_committed and not isinstance(error, InputError | ConfigError)
        resumable = resumable and any(map(self.is_done, self.plan.jobs))
        with suppress(OSError):
            (self.work / addresses.FILE).unlink()
        keep = resumable or self.options.keep_work
        try:
            with as_papar_error(), calling(component_name(self.backend)):
                self.backend.release(self.work, keep)
        except PaparError as failure:
            warn(str(failure))
        finally:
            self._transaction.close(keep_work=keep)
        if error is not None:
            self._emit(Failed(error))
        if self.options.keep_work and self._is_committed:
            self._emit(Message(f"The intermediate files are in {self.work}"))

    def check(self) -> None:
        """Raise for what can be seen to be wrong without writing anything."""
        if self.options.work_dir:
            local_path(self.options.work_dir, "--work-dir")
        if self.options.compress and not self.plan.target.format.compressible:
            raise ConfigError(f"--compress: {self.plan.target.format} could not be read compressed")
        with as_papar_error(), calling(component_name(self.backend)):
            for job in self.plan.jobs:
                with located(f"job {job.id}"):
                    self.backend.check_operator(type(job.operator))
            self.backend.check(self.plan)
        self._check_output()
        inputs.require_spared(self.plan, self.options.work_dir)

    def is_done(self, job: Job) -> bool:
        """Whether the job's outputs are in the work folder."""
        saved = self._reports.get(job.id, {}).get("saved")
        return bool(saved) and all((self.work / name).exists() for name in saved or ())

    def figures(self, job: Job) -> dict[str, Any]:
        """The manifest's entry for a job that has run."""
        figures: dict[str, Any] = self._reports[job.id]["figures"]
        return figures

    def unchanged(self) -> Manifest | None:
        """With ``skip_unchanged``: the output's manifest, if there is nothing to do."""
        if not self.options.skip_unchanged or self._adopt:
            return None
        unseen = [f'within the folder "{folder}"' for folder in self.plan.side_folders]
        unseen += [f"to {file.name}" for file in self.plan.files() if not file.stamp]
        if unseen:
            self._emit(Message(f"changes {unseen[0]} cannot be seen, so the run is not skipped"))
            return None
        return freshness.unchanged(self._output, self._fingerprint())

    def carry_out(self) -> Manifest:
        """Launch all jobs at once, and publish."""
        self.launch(self.plan.jobs)
        return self.publish()

    def launch(self, jobs: Sequence[Job]) -> None:
        """Submit, at once, those of ``jobs`` and of the jobs they depend on that are not done."""
        if not (pending := self._pending(jobs)):
            return
        reused = [j for j in self.plan.jobs if self.is_done(j) and self.figures(j).get("reused")]
        try:
            self._follow(self._submission(pending))
        except PaparError as error:
            self._blame_changed_input()
            if not all(map(self.is_done, reused)):  # the ranks have found one damaged
                self._emit(
                    Message("An intermediate file of the last run is damaged; making it again")
                )
                self.launch(jobs)
                return
            for name, owner in self.plan.owners.items():
                error.args = (str(error).replace(f" {name} ", f" {name} ({owner}) "),)
            raise

    def publish(self) -> Manifest:
        """Add the manifest and put the output in place."""
        assert self._draft is not None, "the last job has not run"
        self._require_unchanged_input()
        self._watch.close()  # now, or the exit would wait for it
        written = self._reports[self.plan.jobs[-1].id]["output"]
        with disk.writing(self._output):
            jobs = [self.figures(job) for job in self.plan.jobs]
            if not self._adopt:
                written = {**written, freshness.KEY: self._fingerprint()}
            manifest = write_manifest(self.plan, written, jobs, self._draft, self._logged)
            if replaces := self._check_output():
                inputs.require_all_records(self.plan, manifest)
            self._transaction.commit(self._draft, replaces, self.plan.manifest)
        self._is_committed = True
        if not self._adopt:
            self.announced = Published(self._output, manifest)
        elif adopted := self._adopt(manifest.content):
            self.announced = Published(locate(adopted[0]), Manifest.parse(adopted[1]))
        self.manifest = manifest
        if self.announced:
            self._emit(self.announced)
        return manifest

    def _fingerprint(self) -> str:
        return freshness.fingerprint(self.plan, self._watch.marks, self.options.compress)

    def _check_output(self) -> bool:
        flag = Options.flag("force", self.plan.arguments)
        return publishing.check_output(self._output, self.options.replaces, flag)

    def _emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _prepare_work(self) -> None:
        # The plan holds the arguments, the input's stamps and the plugins' versions.
        text, saved = self.plan.to_json(), self.work / PLAN_FILE
        format = self.backend.intermediate_format
        if self.options.resume and saved.is_file():
            left = self.work / _FORMAT_FILE
            if saved.read_text(errors="replace") != text or not self._inputs_are_as_left():
                cause = "The input, an argument or a plugin has changed"
            elif (left.read_text(errors="replace") if left.exists() else "") != format:
                cause = "The finished jobs are another back end's"
            else:
                self._load_finished()
                return
            self._emit(Message(f"{cause}; starting afresh"))
        try:
            disk.make_private_folder(self.work)  # the plan in it names modules to import
        except OSError as error:
            raise ConfigError(
                f"{self.work}: cannot make the work folder: {error.strerror}"
            ) from None
        with disk.writing(self.work):
            (self.work / _MARKS_FILE).write_text(json.dumps(self._watch.marks))
            if format:
                (self.work / _FORMAT_FILE).write_text(format)
            saved.write_text(text)

    def _inputs_are_as_left(self) -> bool:
        if not all(file.stamp for file in self.plan.files()):
            return False
        with suppress(OSError, ValueError):
            return self._watch.follows(json.loads((self.work / _MARKS_FILE).read_text()))
        return False

    def _load_finished(self) -> None:
        for job in self.plan.jobs:
            with suppress(OSError, ValueError):
                report = json.loads(report_path(self.work, job.id).read_text())
                self._reports[job.id] = {**report, "figures": {**report["figures"], "reused": True}}
            if self.is_done(job):
                self._emit(Message(f"Reusing the finished job {job.id}"))

    def _pending(self, jobs: Sequence[Job]) -> list[Job]:
        needed_datasets: set[str] = set()
        pending = []
        for job in reversed(self.plan.jobs):
            is_needed = job in jobs or needed_datasets.intersection(o.name for o in job.outputs)
            if is_needed and not self.is_done(job):
                pending.append(job)
                needed_datasets.update(job.inputs)
        return pending[::-1]

    def _submission(self, jobs: list[Job]) -> Submission:
        options = self.options
        if self.plan.jobs[-1] in jobs:
            with disk.writing(self._output.parent):
                self._draft = self._transaction.new_draft()
        submission = Submission(
            jobs=tuple(job.id for job in jobs),
            work=self.work,
            draft=str(self._draft or ""),
            ranks=options.ranks,
            suggested_ranks=suggested_ranks(self.plan, jobs),
            launcher=options.launcher,
            memory=options.memory_bytes(),
            device=options.device,
            compress=options.compress,
            save_all=options.keep_work or options.resume,
            time_limit=options.time_limit_seconds(),
        )
        with disk.writing(self.work):
            for job in jobs:
                self._reports.pop(job.id, None)
                report_path(self.work, job.id).unlink(missing_ok=True)
            save_submission(submission)
            addresses.save(self.work, [file.path for file in self.plan.files()])
        return submission

    def _follow(self, submission: Submission) -> None:
        with closing(self._events(submission)) as events:
            for event in events:
                match event:
                    case Failed(error):
                        raise error
                    case Stalled(text):
                        warn(text)
                    case Logged(text):
                        warn_once(text)
                        self._logged.append(text)
                    case JobFinished(job):
                        self._emit(replace(event, figures=self._reports[job]["figures"]))
                    case _:
                        self._emit(event)

    def _events(self, submission: Submission) -> Generator[Event, None, None]:
        name = component_name(self.backend)
        with as_papar_error(), calling(name), ExitStack() as stack:
            events = self.backend.run(submission)
            stack.callback(getattr(events, "close", lambda: None))
            for event in events:
                if not isinstance(event, Event):
                    kind = type(event).__name__
                    raise PaparError(f"{name} yielded a {kind}; events.parse_event reads a line")
                if isinstance(event, JobFinished):
                    report = report_path(self.work, event.job).read_text()
                    self._reports[event.job] = json.loads(report)
                yield event
        for job in submission.jobs:
            if job not in self._reports:
                raise PaparError(f"job {job}: {name} ended before the job had finished")

    def _blame_changed_input(self) -> None:
        """If it has changed, that is the real cause of a failure. Its server may be away."""
        try:
            self._require_unchanged_input()
        except InputError:
            raise
        except PaparError:
            pass

    def _require_unchanged_input(self) -> None:
        require_unchanged(list(self.plan.files()), self._watch.was_written)
