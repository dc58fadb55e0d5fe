"""The volumes that a refresh starts from."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi import masks
from papar_blast.formats.sequences import IDENTITIES
from papar_flows.api import Array, columns
from papar_flows.api.internal import Generation, frozen

Json = dict[str, Any]


@frozen
class Inventory:
    """A generation's volumes whose live sequences are known. The arrays have a value for each."""

    folder: Path
    listed: list[Json]
    partitions: Array
    records: Array
    """How many sequences are live."""
    stored_weights: Array
    """The residues, live or dead."""
    is_damaged: Array
    bit_offsets: Array
    """The byte at which each begins, and the last ends, in a bitmap of all stored sequences."""
    unknown: int
    """How many live sequences lie in other volumes, whose identities or masks are damaged."""

    @classmethod
    def of(cls, generation: str, damaged: Collection[str]) -> "Inventory":
        """Of the generation in this folder, if there is one, with these files damaged."""
        folder = Path(generation)
        partitions = Generation.at(folder).manifest.content["partitions"] if generation else []
        filled = [(n, v) for n, p in enumerate(partitions) for v in p["volumes"] if v["records"]]
        rows = [(n, v) for n, v in filled if not any(name in damaged for name in _lists(v))]
        listed = [volume for _, volume in rows]
        stems = {stem_of(name) for name in damaged}
        records = np.array([volume["records"] for volume in listed], np.int64)
        return cls(
            folder,
            listed,
            np.array([number for number, _ in rows], np.int32),
            records,
            np.array([v["weight"] + v.get("dead_weight", 0) for v in listed], np.int64),
            np.array([not stems.isdisjoint([v["name"], v.get("mask")]) for v in listed], bool),
            columns.offsets_of(np.array([-(-stored_records(v) // 8) for v in listed], np.int64)),
            sum(volume["records"] for _, volume in filled) - int(records.sum()),
        )


def stored_records(volume: Json) -> int:
    """How many sequences a volume holds, live or dead."""
    return int(volume["records"] + volume.get("dead_records", 0))


def stem_of(file: str) -> str:
    """The name of the volume or the mask that a file is part of."""
    return file.rpartition(".")[0]


def _lists(volume: Json) -> list[str]:
    mask = [f"{volume['mask']}.{masks.EXTENSION}"] if "mask" in volume else []
    return [f"{volume['name']}.{IDENTITIES}", *mask]
