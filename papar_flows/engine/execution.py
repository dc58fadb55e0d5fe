"""Runs some or all of a plan's jobs on the ranks of one launch."""

import time
from typing import Any

from papar_flows.api import Dataset, Submission, component_name
from papar_flows.api.attachments import attachments_of
from papar_flows.api.plan import Job, Source
from papar_flows.base.failures import calling
from papar_flows.engine import jobs
from papar_flows.engine.context import as_json
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.io import intermediates, reading, writing
from papar_flows.engine.io.outputfile import ChecksummedFile
from papar_flows.engine.io.scales import FileScales
from papar_flows.engine.meter import PHASES
from papar_flows.outputs import manifest
from papar_flows.storage.schemes import locate


class Execution:
    """A launch. Datasets pass between its jobs in memory, and to later launches through files."""

    def __init__(self, engine: MpiEngine, submission: Submission) -> None:
        self._engine, self._submission, self._plan = engine, submission, submission.plan
        self._jobs = {job.id: job for job in self._plan.jobs if job.id in submission.jobs}
        self._held: dict[str, Dataset] = {}
        self._input: reading.Input | None = None
        if engine.device_choice not in ("auto", "cpu"):
            engine.allgather(engine.device.name)  # fails before any data is read

    def run(self, job_id: str) -> dict[str, Any]:
        """Collective. Run a job, and return its report; the last job's has the partitions."""
        engine, plan, job = self._engine, self._plan, self._jobs[job_id]
        engine.meter.take()  # what came before belongs to no job
        started = time.perf_counter()
        if self._input is None:
            with calling(component_name(plan.format)):
                self._input = reading.open_input(engine, plan)
        with engine.running(job, self._input):
            inputs = [self._fetch(job, self._input, name) for name in job.inputs]
            if is_last := job is plan.jobs[-1]:
                engine.job.scales = FileScales(engine, self._input, plan, self._submission.compress)
            outputs = jobs.run_job(engine, job, inputs)
            report = self._write(self._input, outputs) if is_last else self._hand_on(job, outputs)
            return {**report, "figures": self._figures(job, time.perf_counter() - started)}

    def _fetch(self, job: Job, input: reading.Input, name: str) -> Dataset:
        if name in self._held:
            return self._held.pop(name)
        for source in self._plan.sources:
            if source.name == name:
                return self._read(job, input, source)
        return intermediates.load(self._engine, self._submission.work, name)

    def _read(self, job: Job, input: reading.Input, source: Source) -> Dataset:
        plan, readers = self._plan, None
        is_alone = len(plan.sources) == 1
        if source.earlier_output and is_alone:
            earlier = manifest.read_json(locate(source.earlier_output))
            with calling(component_name(job.operator)):
                readers = job.operator.readers(self._engine, earlier)
        all_fields_travel = set(plan.format.fields()) <= set(plan.target.columns)
        try_exact = plan.target.verbatim and all_fields_travel and is_alone and not plan.reads_bytes
        try_exact = try_exact and not (plan.folder_fields or plan.target.added)
        with calling(component_name(plan.format)):
            data, findings = reading.read(self._engine, input, source, try_exact, readers)
        if not (plan.allows_empty or self._engine.prefix_sum(len(data))[1]):
            raise reading.no_records(source)
        for text in findings.warnings:
            self._engine.warn(text)
        if findings.lines:
            self._engine.job.figures.setdefault("input_lines", {})[source.name] = findings.lines
        return data

    def _write(self, input: reading.Input, outputs: list[Dataset]) -> dict[str, Any]:
        plan, submission = self._plan, self._submission
        data = jobs.as_partitions(self._engine, outputs)
        figures = jobs.measure(self._engine, data, plan.target.measures)
        destination = writing.Destination(
            locate(submission.draft), plan.output, submission.compress
        )
        with calling(component_name(plan.target.format)):
            partitions = writing.write(self._engine, data, input, plan.target, destination)
        attached = attachments_of(self._engine)
        figures |= attached.figures
        output = {**figures, "measures": list(figures), "partitions": partitions}
        for name, values in attached.partitions.items():
            for partition, value in zip(partitions, values, strict=True):
                partition[name] = value
        if shown := [name for name in attached.partitions if name != "weight"]:
            output["partition_measures"] = shown
        for name, content in attached.files.items() if self._engine.rank == 0 else ():
            file = ChecksummedFile(destination.folder, name, "index", None, destination.shown)
            file.write(content)
            output.setdefault("files", []).append(file.close())
        return {"output": output}

    def _hand_on(self, job: Job, outputs: list[Dataset]) -> dict[str, Any]:
        names, work = [output.name for output in job.outputs], self._submission.work
        self._held.update(zip(names, outputs, strict=True))
        read_here = {name for each in self._jobs.values() for name in each.inputs}
        if read_here.issuperset(names) and not self._submission.save_all:
            return {}
        return {"saved": [intermediates.save(self._engine, self._held[n], work, n) for n in names]}

    def _figures(self, job: Job, seconds: float) -> dict[str, Any]:
        engine = self._engine
        with calling(component_name(job.operator)):
            warnings = engine.all_warnings()
        ranks = engine.allgather(engine.meter.take())
        figures = {
            "id": job.id,
            "operator": type(job.operator).__name__,
            "ranks": len(ranks),
            "seconds": round(seconds, 4),
            **{phase: round(sum(r[phase] for r in ranks) / len(ranks), 4) for phase in PHASES},
            **{
                count: sum(r.get(count, 0) for r in ranks)
                for count in ("bytes_sent", "bytes_spilled")
            },
            **({"warnings": warnings} if warnings else {}),
        }
        if any("records_sorted" in rank for rank in ranks):
            figures["records_sorted"] = [rank.get("records_sorted", 0) for rank in ranks]
        with calling(component_name(job.operator)):
            return as_json(engine.job.figures if engine.rank == 0 else {}) | figures
