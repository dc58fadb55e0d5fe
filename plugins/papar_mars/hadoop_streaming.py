"""MarsHadoop: one stage of a program as a filter, from standard input to standard output."""

import os
import shutil
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from papar_flows.api import (
    SIZE,
    START,
    ConfigError,
    FileSplit,
    InputFile,
    Operator,
    Records,
    columns,
    open_device,
    text,
)
from papar_flows.api.internal import frozen
from papar_mars import grouping, hadoop_lines, map_arguments, matrices
from papar_mars.mapreduce import Iterative, MapReduce, functions_of
from papar_mars.passages import Passages
from papar_mars.rewriting import parameters_of
from papar_mars.slots import Slot, Strings, Values
from papar_mars.stages import Chunk, Stages
from papar_operators import Rows
from papar_operators.sniffing.parameter_head import matrix_cells

_BLOCK = 4 << 20
_MEMORY = 512 << 20
_NAME = "standard input"
_TEXT_FIELDS = {"file": "string", "offset": "integer", START: "integer", SIZE: "integer"}


def stream(stage: str, program: Operator, device: str) -> None:
    """Run ``map`` or ``reduce``, and report Hadoop's counters on standard error."""
    if not isinstance(program, MapReduce) or isinstance(program, Iterative):
        raise ConfigError(f"{type(program).__name__} is not a MapReduce program of one round")
    numeric = "row" in parameters_of(type(program).map)  # type: ignore[attr-defined]
    reduces = hasattr(program, "combine") or hasattr(program, "reduce")
    if stage == "reduce" and not reduces:
        shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
        return
    blocks = _blocks("lines" if numeric or stage == "reduce" else program.passages)
    top = list(islice(blocks, 1))
    width = _width(top) if stage == "map" else 1
    if numeric and not width:
        return
    program = program.bind_schema(
        {f"column{i + 1}": "float" for i in range(width)} if numeric else _TEXT_FIELDS
    )
    opened = open_device(device, wins_on_gpu=program.wins_on_gpu)
    stages = Stages(functions_of(program), opened, _MEMORY)
    stages.share(program.tables())
    if stage == "map":
        output = stages.map(_chunks(chain(top, blocks), program.inputs))
    else:
        output = stages.reduce(_pairs(chain(top, blocks), stages))
    for records in output:
        stages.figures["written"] += len(records)
        if stage == "map" and (reduces or program.groups):
            sys.stdout.buffer.write(hadoop_lines.encode(records, stages.functions.pairs).data)
        else:
            sys.stdout.buffer.write(Rows().encode(records, program.fields({})).data)
    for name, value in stages.figures.items():
        print(f"reporter:counter:PaPar {stage},{name},{value}", file=sys.stderr)


@frozen
class _Block:
    """Whole records of the input."""

    text: bytes
    offset: int
    line: int
    records: list[Records]


def _blocks(cut: str) -> Iterator[_Block]:
    # Hadoop names the file in the environment.
    name, passages = os.environ.get("mapreduce_map_input_file", "-"), Passages(cut=cut)  # noqa: SIM112
    rest, line = sys.stdin.buffer.read(_BLOCK), 1
    offset = text.text_start(_NAME, rest)
    rest = rest[offset:]
    while rest:
        more = sys.stdin.buffer.read(max(_BLOCK, len(rest)))
        rest += b"" if more or rest.endswith(b"\n") else b"\n"
        file = InputFile(name, Path(), np.frombuffer(rest + bytes(4096), np.uint8)[: len(rest)])
        records = list(passages.read(file, FileSplit(0, len(rest), len(rest)), _TEXT_FIELDS))
        end = len(rest)
        if more:  # the last record may go on
            last = records.pop()
            records, end = [*records, last.slice(0, len(last) - 1)], int(last[START][-1])
        if end:
            yield _Block(rest[:end], offset, line, list(filter(len, records)))
        offset, line, rest = offset + end, line + rest.count(b"\n", 0, end), rest[end:] + more


def _width(blocks: list[_Block]) -> int:
    lines = (line for block in blocks for line in block.text.decode("latin-1").splitlines())
    return next(filter(None, map(len, map(matrix_cells, lines))), 0)


def _chunks(blocks: Iterator[_Block], slots: tuple[Slot, ...]) -> Iterator[Chunk]:
    position = 0

    def values(slot: Slot, records: Records, block: _Block) -> Values:
        if not slot.fields:
            return np.arange(position, position + len(records))
        if slot.fields == map_arguments.RECORD:
            ends = records[START] + records[SIZE]
            return Strings(records[START], ends, np.frombuffer(block.text, np.uint8))
        return slot.values([records])

    for block in blocks:
        if row := next((slot for slot in slots if slot.name == "row"), None):
            lines = block.text.decode("latin-1").splitlines()
            matrix = matrices.parse(lines, _NAME, block.line, np.dtype(row.dtype), len(row.fields))
            batches = [Records.of(row.as_columns(matrix))]
        else:
            batches = [batch.add("offset", batch[START] + block.offset) for batch in block.records]
        for records in batches:
            yield len(records), [values(slot, records, block) for slot in slots]
            position += len(records)


def _pairs(blocks: Iterator[_Block], stages: Stages) -> Iterator[Records]:
    last = None
    for block in blocks:
        pairs, keys = hadoop_lines.decode(block.text, stages.functions.pairs, block.line)
        changes = columns.from_arrow(pc.not_equal(keys[1:], keys[:-1]).cast("uint8")).view(bool)
        stages.figures["records"] += len(pairs)
        yield pairs.add(grouping.FIRST, np.concatenate([[keys[0].as_py() != last], changes]))
        last = keys[-1].as_py()
