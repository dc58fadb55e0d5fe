"""What the parameters of ``map`` stand for, and their values."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from types import FunctionType
from typing import Any, get_args, get_type_hints

import numpy as np

from papar_flows.api import SIZE, START, ConfigError, Dataset, Engine, Fields, Records, suggest
from papar_mars.rewriting import parameters_of, source_location
from papar_mars.slots import DTYPES, Slot, Strings, Values
from papar_mars.stages import Chunk

RECORD = (START, SIZE)
_NUMBERS = ("integer", "float")
_CHUNK_BYTES = 16 << 20
# A large GPU runs 270,000 threads at once, and each wants a record.
_GPU_CHUNK_BYTES = 256 << 20


def slots(function: FunctionType, schema: Fields, row: Sequence[str]) -> tuple[Slot, ...]:
    """A field; the fields ``NAME.*`` as a vector; or else ``record``, ``position`` or ``row``."""
    hints = get_type_hints(function, include_extras=True)
    named = {name: kind for name, kind in schema.items() if name not in RECORD}

    def slot(name: str) -> Slot:
        hint = (get_args(hints.get(name)) or [hints.get(name)])[-1]
        fields = [name] if name in named else [f for f in named if f.startswith(f"{name}.")]
        if name == "position" and not fields:
            return Slot(name, "i8", ())
        if name == "record" and not fields:
            if START not in schema:
                raise error("these records have no bytes in the input; name their fields instead")
            return Slot(name, "S", RECORD)
        if name == "row" and not fields:
            fields = list(row) or [f for f, kind in named.items() if kind in _NUMBERS]
            if not fields:
                raise error(f"the input has no numeric field, only {', '.join(named)}")
        for field in fields or [name]:
            if field not in named:
                raise error(
                    f'there is no field "{field}"{suggest(field, [*named, "record", "position", "row"])}'
                )
        kinds = {named[field] for field in fields}
        usual = bytes if "string" in kinds else float if "float" in kinds else int
        dtype, is_vector = DTYPES[hint if hint in (int, float, bytes) else usual], fields != [name]
        if "other" in kinds or (dtype != "S" and "string" in kinds) or (dtype == "S" and is_vector):
            raise error(f'"{name}" is not made of numbers')
        return Slot(name, dtype, tuple(fields), is_vector)

    def error(cause: str) -> ConfigError:
        return ConfigError(f"{source_location(function)}: {cause}")

    if not (names := parameters_of(function)):
        raise error("map takes no field")
    return tuple(map(slot, names))


def chunks(engine: Engine, data: Dataset, inputs: Sequence[Slot], activity: str) -> Iterator[Chunk]:
    """Collective, drains. The values for ``map``, in chunks that fit a device."""
    first, total = engine.prefix_sum(len(data))[0], len(data)
    free, batches = engine.device.free_memory(), map(Records.unpack, data.drain())
    limit = min(_CHUNK_BYTES, engine.memory // 16)
    if free is not None:
        limit = min(_GPU_CHUNK_BYTES, engine.memory // 16, free // 64)

    def values(slot: Slot, piece: Records, position: int) -> Values:
        if not slot.fields:
            return np.arange(position, position + len(piece))
        if slot.fields != RECORD:
            return slot.values([piece])
        payload = engine.payload(piece)
        payload = payload if free is None else payload.gathered()
        return Strings(payload.starts, payload.starts + payload.sizes, payload.data)

    def each() -> Iterator[Chunk]:
        done = 0
        for batch in batches if free is None else _joined(batches, limit):
            cuts: Any = []
            if SIZE in batch:
                cuts = np.flatnonzero(np.diff(np.cumsum(batch[SIZE]) // limit)) + 1
            for start, stop in pairwise([0, *cuts, len(batch)]):
                engine.advance(activity, done, total)
                piece = batch.slice(int(start), int(stop))
                yield len(piece), [values(slot, piece, first + done) for slot in inputs]
                done += len(piece)

    return each()


def _joined(batches: Iterable[Records], most: int) -> Iterator[Records]:
    """As few batches as have ``most`` bytes each, with those that they refer to."""
    pieces: list[Records] = []
    held = 0
    for batch in batches:
        size = batch.nbytes + (int(batch[SIZE].sum()) if SIZE in batch else 0)
        if pieces and held + size > most:
            yield Records.concatenate(pieces)
            pieces, held = [], 0
        pieces.append(batch)
        held += size
    if pieces:
        yield Records.concatenate(pieces)
