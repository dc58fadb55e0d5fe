"""The operator ``BlastSearch``: a table of hits as records, within a workflow."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from papar_blast.searching import subsets
from papar_blast.searching.hit_lists import first_rows
from papar_blast.searching.invocation import aliased, environment_for, require_installed
from papar_blast.searching.programs import blast, tables
from papar_blast.searching.programs.blast_options import PLAIN_TABLES, BlastOptions
from papar_flows.api import (
    ConfigError,
    Dataset,
    Engine,
    Fields,
    Operator,
    Payload,
    Records,
    SearchTask,
    SortKey,
)

_PROGRAMS = {
    program.executable: program
    for program in (blast.Blastp, blast.Blastn, blast.Blastx, blast.Tblastn, blast.Tblastx)
}
_ORDER = [SortKey("query"), SortKey("evalue"), SortKey("score", descending=True)]


class Search(Operator):
    """Records with a ``shard`` go in, and hits with a ``line`` come out, in BLAST's own order."""

    folder: str
    program: str
    query: str
    options: str
    """BLAST's options, as a JSON list."""
    keeps_records: ClassVar[bool] = False

    def bind_schema(self, given: Fields) -> Self:
        """Only BLAST+'s own programs run, from the user's ``PATH``: a workflow chooses no code."""
        name = os.path.basename(self.program)
        if name not in _PROGRAMS:
            raise ConfigError(f'program is "{self.program}"; choose from {", ".join(_PROGRAMS)}')
        installed = require_installed(_PROGRAMS[name]())
        if self.program != name and os.path.realpath(self.program) != os.path.realpath(installed):
            raise ConfigError(f'program is "{self.program}", which is not the {name} on PATH')
        return replace(self, program=os.path.abspath(installed))

    def reads(self) -> tuple[str, ...]:
        return ("shard",)

    def fields(self, given: Fields) -> Fields:
        return {"line": "string"}

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        options = BlastOptions.parse(json.loads(self.options))
        if options.outfmt not in PLAIN_TABLES or options.filter:
            raise ConfigError(
                "BlastSearch takes -outfmt 6 or 10 and no filter; see papar blast search"
            )
        shards = [
            name.decode() for batch in inputs[0].drain() for name in batch["shard"].to_pylist()
        ]
        timings: list[dict[str, Any]] = []

        def searched() -> Iterator[Records]:
            for shard in shards:
                engine.advance("searching", len(timings), len(shards))
                started = time.perf_counter()
                hits = self._hits(engine, options, shard)
                seconds = round(time.perf_counter() - started, 3)
                timings.append(
                    {"shard": shard, "rank": engine.rank, "seconds": seconds, "lines": len(hits)}
                )
                yield hits

        hits = engine.dataset(searched())
        engine.record(shards=[timing for rank in engine.allgather(timings) for timing in rank])
        return _top_subjects(engine, engine.sort(hits, _ORDER), options.limit or 0)

    def _hits(self, engine: Engine, options: BlastOptions, shard: str) -> Records:
        """A row for each line, with the figures of its subject's best alignment."""
        path, name = os.path.split(self.program)
        environment = environment_for(
            Path(self.folder), os.pathsep.join([path, *os.get_exec_path()])
        )
        program, database = _PROGRAMS[name](), Path(self.folder, shard).absolute()
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=engine.scratch)))
            task = SearchTask(
                Path(self.query), database, options, 0, 0, options.threads or 1, scratch, shard,
                environment, options.limit,
            )  # fmt: skip
            task = stack.enter_context(aliased(task))
            subsets.write_list(task.database, program.dbtype[0], [database], {})
            hits = program.find(task)
            if hits.line is None:
                table = task.scratch / "report"
                program.report(replace(task, threads=1), table)  # see blast.THREADS_SAFE_FROM
                lines = tables.read_lines(table)
            else:
                ended = Payload.of_text(hits.line)
                lines = replace(ended, sizes=ended.sizes - 1).text()
        for text in task.warnings:
            engine.warn(text)
        if not len(hits.query):
            return Records({}, 0)
        first = first_rows(hits)
        starts = np.flatnonzero(first)
        repeats = np.diff(starts, append=len(first))
        return Records.of(
            {
                "query": hits.query,
                "evalue": np.minimum.reduceat(hits.evalue, starts).repeat(repeats),
                "score": hits.score[starts].repeat(repeats),
                "first": first,
                "line": lines,
            }
        )


def _top_subjects(engine: Engine, hits: Dataset, limit: int) -> Dataset:
    """The lines of each query's first ``limit`` subjects."""
    earlier, _ = engine.prefix_sum(sum(int(batch["first"].sum()) for batch in hits.batches))

    def numbered(batch: Records) -> Records:
        nonlocal earlier
        subjects = earlier + np.cumsum(batch["first"])
        earlier = int(subjects[-1])
        return batch.add("subject", subjects)

    hits = engine.dataset(map(numbered, hits.drain()), like=hits)
    firsts = engine.totals(hits, ["query"], lambda batch: batch["subject"], np.minimum)
    return engine.dataset(
        batch.take(np.flatnonzero(batch["subject"] - first < limit))
        for batch, first in zip(hits.drain(), firsts, strict=True)
    )
