"""MarsHadoop: one stage of a program as a filter, from standard input to standard output."""

import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow.compute as pc

from papar_flows.api import (
    SIZE,
    START,
    Array,
    ConfigError,
    Fields,
    InputError,
    Operator,
    Records,
    columns,
    open_device,
)
from papar_flows.api.internal import own_temporary_folder, warn
from papar_mars import grouping, hadoop_lines, hadoop_order, hadoop_split, map_arguments, matrices
from papar_mars.hadoop_blocks import (
    TEXT_FIELDS,
    Block,
    blocks_of,
    row_width,
    rows_of,
    standard_input,
    vector_width,
)
from papar_mars.hadoop_split import Split
from papar_mars.mapreduce import (
    Iterative,
    MapReduce,
    Tables,
    conclusion,
    functions_of,
    round_result,
)
from papar_mars.rewriting import parameters_of
from papar_mars.slots import Slot, Strings, Values
from papar_mars.stages import Chunk, Stages
from papar_operators import Rows

_MEMORY = 512 << 20


def stream(stage: str, program: Operator, device: str) -> None:
    """Run ``map``, ``reduce`` or ``advance``, and report Hadoop's counters on standard error."""
    if not isinstance(program, MapReduce):
        raise ConfigError(f"{type(program).__name__} is not a MapReduce program")
    if stage == "advance" and not isinstance(program, Iterative):
        raise ConfigError(f"{type(program).__name__} has one round, so it has no stage advance")
    if hadoop_split.is_task():
        os.environ.setdefault("PAPAR_CACHE_DIR", str(own_temporary_folder()))
    if stage == "reduce" and not (_reduces(program) or _needs_order(program)):
        shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
        return
    blocks = _input(program) if stage == "map" else blocks_of(standard_input(), "lines", None)
    top = list(islice(blocks, 1))
    if stage == "advance" and not (top and b"\t" in top[0].text.partition(b"\n")[0]):
        raise InputError("standard input:1: this is not what the reducers of a round have written")
    schema: Fields = TEXT_FIELDS
    if _is_numeric(program):
        if not (width := row_width(top) if stage == "map" else vector_width(top)):
            return
        schema = {f"column{i + 1}": "float" for i in range(width)}
    program = program.bind_schema(schema)
    stages = Stages(
        functions_of(program), open_device(device, wins_on_gpu=program.wins_on_gpu), _MEMORY
    )
    tables = (
        program.begin(_no_first_records) if isinstance(program, Iterative) else program.tables()
    )
    stages.share(tables)
    stage_of: dict[str, Callable[..., Output]] = {
        "map": _map,
        "reduce": _reduce,
        "advance": partial(_advance, tables),
    }
    for count, lines in stage_of[stage](program, stages, chain(top, blocks)):
        stages.figures["written"] += count
        sys.stdout.buffer.write(lines.data)
    for name, value in stages.figures.items():
        print(f"reporter:counter:PaPar {stage},{name},{value}", file=sys.stderr)


Output = Iterator[tuple[int, Array]]
"""Numbers of records, and their lines."""


def _map(program: MapReduce, stages: Stages, blocks: Iterator[Block]) -> Output:
    split = Split.of_task() if _needs_order(program) else None
    for pairs in stages.map(_chunks(blocks, program.inputs)):
        if split:
            pairs = hadoop_order.tagged(pairs, split, stages.figures["written"])
            yield (
                len(pairs),
                hadoop_lines.encode(pairs, (*stages.functions.pairs, *hadoop_order.SLOTS)),
            )
        elif _reduces(program) or program.groups:
            yield len(pairs), hadoop_lines.encode(pairs, stages.functions.pairs)
        else:
            yield len(pairs), Rows().encode(pairs, program.fields({}))


def _reduce(program: MapReduce, stages: Stages, blocks: Iterator[Block]) -> Output:
    slots = stages.functions.pairs
    if _needs_order(program):
        pairs = hadoop_order.in_input_order(_pairs(blocks, stages, (*slots, *hadoop_order.SLOTS)))
    else:
        pairs = _pairs(blocks, stages, slots)
    for results in stages.reduce(pairs) if _reduces(program) else pairs:
        if isinstance(program, Iterative) or not _reduces(program):
            yield len(results), hadoop_lines.encode(results, slots)
        else:
            yield len(results), Rows().encode(results, program.fields({}))


def _advance(tables: Tables, program: MapReduce, stages: Stages, blocks: Iterator[Block]) -> Output:
    """From what all the reducers of a round have written."""
    assert isinstance(program, Iterative)
    pieces = list(_pairs(blocks, stages, stages.functions.pairs))
    program.advance(tables, round_result(stages, pieces), 1)
    output = conclusion(program, tables)
    yield len(output), Rows().encode(output, program.fields({}))


def _takes(program: MapReduce, parameter: str) -> bool:
    return parameter in parameters_of(type(program).map)  # type: ignore[attr-defined]


def _is_numeric(program: MapReduce) -> bool:
    return _takes(program, "row")


def _reduces(program: MapReduce) -> bool:
    return hasattr(program, "combine") or hasattr(program, "reduce")


def _needs_order(program: MapReduce) -> bool:
    """A pipe's lines stay as they are documented: its ``sort`` can be a stable one."""
    has_lists = (hasattr(program, "reduce") or program.groups) and not hasattr(program, "combine")
    return has_lists and hadoop_split.is_task()


def _no_first_records(count: int) -> list[Array]:
    raise ConfigError(
        "no stage sees the input's first records; name what to begin with, as in --param start=FILE"
    )


def _input(program: MapReduce) -> Iterator[Block]:
    cut, split = "lines" if _is_numeric(program) else program.passages, Split.of_task()
    if split is None:
        return blocks_of(standard_input(), cut, 0)
    if _takes(program, "position") and hadoop_split.setting("mapreduce.job.maps") != "1":
        raise ConfigError(
            f"{type(program).__name__} takes position, but no mapper knows how many records come "
            "before its split; give Hadoop one file and one split"
        )
    place = f"{split.file}, split from byte {split.start:,}" if split.start else split.file
    is_keyed = hadoop_split.setting("stream.map.input.ignoreKey") == "false"
    if not (_takes(program, "offset") or cut == "links" or is_keyed):
        return blocks_of(standard_input(), cut, split.start, place)
    # Hadoop would wait for ever with lines that no one takes. Its end waits for this thread's.
    threading.Thread(target=deque, args=(standard_input(), 0)).start()
    start, pieces = split.read(cut)
    return blocks_of(pieces, cut, start, place)


def _chunks(blocks: Iterator[Block], slots: tuple[Slot, ...]) -> Iterator[Chunk]:
    position = 0

    def values(slot: Slot, records: Records, block: Block) -> Values:
        if not slot.fields:
            return np.arange(position, position + len(records))
        if slot.fields == map_arguments.RECORD:
            ends = records[START] + records[SIZE]
            return Strings(records[START], ends, np.frombuffer(block.text, np.uint8))
        return slot.values([records])

    for block in blocks:
        if row := next((slot for slot in slots if slot.name == "row"), None):
            lines, first = rows_of(block)
            if first > block.line:
                warn(
                    f"{block.place}: what is above line {first} is taken for a header, and left out"
                )
            matrix = matrices.parse(lines, block.place, first, np.dtype(row.dtype), len(row.fields))
            batches = [Records.of(row.as_columns(matrix))]
        else:
            batches = [batch.add("offset", batch[START] + block.offset) for batch in block.records]
        for records in batches:
            yield len(records), [values(slot, records, block) for slot in slots]
            position += len(records)


def _pairs(blocks: Iterator[Block], stages: Stages, slots: Sequence[Slot]) -> Iterator[Records]:
    last = None
    for block in blocks:
        pairs, keys = hadoop_lines.decode(block.text, slots, block.line)
        changes = columns.from_arrow(pc.not_equal(keys[1:], keys[:-1]).cast("uint8")).view(bool)
        stages.figures["records"] += len(pairs)
        yield pairs.add(grouping.FIRST, np.concatenate([[keys[0].as_py() != last], changes]))
        last = keys[-1].as_py()
