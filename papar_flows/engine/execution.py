"""Runs some or all of a plan's jobs on the ranks of one launch."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from papar_flows.api import START, Dataset
from papar_flows.engine import intermediates, jobs, reading, writing
from papar_flows.engine.core import MpiEngine
from papar_flows.engine.meter import PHASES
from papar_flows.plan import Job, Plan


@dataclass
class Execution:
    """A launch. Datasets pass between its jobs in memory, and to later launches through files."""

    engine: MpiEngine
    plan: Plan
    work: Path
    destination: writing.Destination
    save_all: bool = False

    def run(self, selected: Sequence[Job]) -> Iterator[dict[str, Any]]:
        """Collective. Run the jobs, yielding a report on each; the last job's has the partitions."""
        held: dict[str, Dataset] = {}
        read_here = {name for job in selected for name in job.inputs}
        if self.engine.wanted_device == "cuda":
            self.engine.gather(self.engine.device.name)  # fails before any data is read
        for job in selected:
            self.engine.meter.take()  # what came before belongs to no job
            started = time.perf_counter()
            if START in job.operator.reads():
                self.engine.input = self._input
            inputs = [held.pop(n) if n in held else self._fetch(job, n) for n in job.inputs]
            outputs = jobs.run_job(self.engine, job, inputs)
            report: dict[str, Any] = {}
            if job is self.plan.jobs[-1]:
                data = jobs.as_partitions(self.engine, outputs)
                report["output"] = writing.write(
                    self.engine, data, self._input, self.plan.target, self.destination
                )
            else:
                names = [output.name for output in job.outputs]
                held.update(zip(names, outputs, strict=True))
                if self.save_all or not read_here.issuperset(names):
                    report["saved"] = [
                        intermediates.save(self.engine, held[name], self.work, name)
                        for name in names
                    ]
            yield {**report, "stage": self._stage(job, time.perf_counter() - started)}

    @cached_property
    def _input(self) -> reading.Input:
        return reading.open_input(self.engine, self.plan.format, list(self.plan.files()), self.work)

    def _fetch(self, job: Job, name: str) -> Dataset:
        for source in self.plan.sources:
            if source.name == name:
                target, alone = self.plan.target, len(self.plan.sources) == 1
                all_travel = set(self.plan.format.fields()) <= set(target.columns)
                readers = None
                if source.manifest and alone:
                    manifest = json.loads(Path(source.manifest).read_bytes())
                    readers = job.operator.readers(self.engine, manifest)
                exact = target.verbatim and all_travel and alone
                return reading.read(self.engine, self._input, source, exact, readers)
        return intermediates.load(self.engine, self.work, name)

    def _stage(self, job: Job, seconds: float) -> dict[str, Any]:
        ranks = self.engine.gather(self.engine.meter.take())
        stage = {
            "id": job.id,
            "operator": type(job.operator).__name__,
            "ranks": len(ranks),
            "seconds": round(seconds, 4),
            **{phase: round(sum(r[phase] for r in ranks) / len(ranks), 4) for phase in PHASES},
            **{
                count: sum(r.get(count, 0) for r in ranks)
                for count in ("bytes_sent", "bytes_spilled")
            },
        }
        if any("records_sorted" in rank for rank in ranks):
            stage["records_sorted"] = [rank.get("records_sorted", 0) for rank in ranks]
        notes, self.engine.notes = self.engine.notes, {}
        return notes | stage
