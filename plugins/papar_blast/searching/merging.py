"""The operator that searches shards with BLAST+ and merges their hits."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from papar_blast.searching.blast_options import PROGRAMS, Request, find_program
from papar_flows.api import (
    ConfigError,
    Dataset,
    Engine,
    Fields,
    InputError,
    Operator,
    PaparError,
    Records,
    SortKey,
    columns,
)
from papar_flows.api.text import NEWLINE

_ORDER = [SortKey("query"), SortKey("evalue"), SortKey("score", descending=True)]
_INPUT_ERROR_STATUSES = (1, 2)  # BLAST's statuses for its options or query, and for a database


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
        if name not in PROGRAMS:
            raise ConfigError(f'program is "{self.program}"; choose from {", ".join(PROGRAMS)}')
        installed = find_program(name)
        if self.program != name and os.path.realpath(self.program) != os.path.realpath(installed):
            raise ConfigError(f'program is "{self.program}", which is not the {name} on PATH')
        return replace(self, program=installed)

    def reads(self) -> tuple[str, ...]:
        return ("shard",)

    def fields(self, given: Fields) -> Fields:
        return {"line": "string"}

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        request = Request.parse(json.loads(self.options))
        shards = [
            name.decode() for batch in inputs[0].drain() for name in batch["shard"].to_pylist()
        ]
        shards_before, _ = engine.prefix_sum(len(shards))
        timings: list[dict[str, Any]] = []

        def searched() -> Iterator[Records]:
            for shard in shards:
                engine.advance("searching", len(timings), len(shards))
                started = time.perf_counter()
                is_first = not (shards_before or timings)
                hits = _hits(self._blast(request, shard, engine.scratch, is_first), request)
                seconds = round(time.perf_counter() - started, 3)
                timings.append(
                    {"shard": shard, "rank": engine.rank, "seconds": seconds, "lines": len(hits)}
                )
                yield hits

        hits = engine.dataset(searched())
        engine.record(shards=[timing for rank in engine.allgather(timings) for timing in rank])
        return _top_subjects(engine, engine.sort(hits, _ORDER), request.max_target_seqs)

    def _blast(self, request: Request, shard: str, scratch: Path, is_first: bool) -> bytes:
        # Quoted, because -db takes a list of names between blanks.
        database = f'"{os.path.join(self.folder, shard)}"'
        command = [self.program, "-db", database, "-query", self.query, *request.shard_options()]
        # BLAST looks for the names of species along BLASTDB, and not beside the database.
        places = os.pathsep.join(filter(None, [self.folder, os.environ.get("BLASTDB")]))
        with tempfile.TemporaryFile(dir=scratch) as output:
            process = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env={"BLAST_USAGE_REPORT": "false", **os.environ, "BLASTDB": places},
            )
            messages = process.stderr.decode(errors="replace").strip().splitlines()
            if process.returncode:
                cause = next(
                    (line for line in messages if "rror" in line), f"status {process.returncode}"
                )
                kind = InputError if process.returncode in _INPUT_ERROR_STATUSES else PaparError
                raise kind(f"{self.program} on {shard}: {cause.strip()}")
            if messages and is_first:  # the other shards say the same
                print("\n".join(messages))
            output.seek(0)
            return output.read()


def _hits(output: bytes, request: Request) -> Records:
    """A row for each line, with the figures of its subject's best alignment."""
    import pyarrow as pa
    import pyarrow.compute as pc

    data = np.frombuffer(output, np.uint8)
    offsets = np.append(0, np.flatnonzero(data == NEWLINE) + 1)
    lines = pc.ascii_rtrim(columns.text_column(offsets, data).view("large_string"), "\n")
    # The comment that opens each query's hits numbers the queries, even those with one id.
    queries = np.cumsum(columns.from_arrow(pc.starts_with(lines, "# Query:").cast("uint8")))
    rows = np.flatnonzero(columns.from_arrow(pc.starts_with(lines, "# ").cast("uint8")) == 0)
    if not len(rows):
        return Records({}, 0)
    cells, queries = pc.split_pattern(lines.take(rows), "\t"), queries[rows]

    def cell(name: str) -> Any:
        return pc.list_element(cells, request.columns.index(name))

    subjects = cell("sseqid")
    other = columns.from_arrow(pc.not_equal(subjects[1:], subjects[:-1]).cast("uint8"))
    first = np.append(True, (other != 0) | (np.diff(queries) != 0))
    starts = np.flatnonzero(first)
    evalues, scores = (
        columns.from_arrow(cell(name).cast("float64")) for name in ("evalue", "score")
    )
    repeats = np.diff(starts, append=len(rows))
    line = pc.binary_join(
        pc.list_slice(cells, 0, request.shown), pa.scalar(request.delimiter, "large_string")
    )
    return Records.of(
        {
            "query": queries,
            "evalue": np.minimum.reduceat(evalues, starts).repeat(repeats),
            "score": np.maximum.reduceat(scores, starts).repeat(repeats),
            "first": first,
            "line": line.view("large_binary"),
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
