"""The volumes of an output or a generation, and the numbers of their sequences."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import papar_flows
from papar_blast.formats.ncbi import masks
from papar_blast.formats.sequences import IDENTITIES
from papar_blast.refreshing.inventory import stored_records
from papar_flows.api import Array, InputError
from papar_flows.api.files import MANIFEST
from papar_flows.api.internal import (
    CURRENT,
    Manifest,
    checksum,
    frozen,
    held_for_reading,
    manifest_in,
    numbered_folders,
)

ORDINAL_BITS = 32
"""A subject's number is its volume's, above its ordinal there. Numbers are in BLAST's order."""
ORDINAL_MASK = (1 << ORDINAL_BITS) - 1


@frozen
class Volume:
    """One with live sequences."""

    number: int
    shard: int
    stem: Path
    kind: str
    """The first letter of its files' extensions."""
    stored: int
    """How many sequences it holds, live or dead."""
    records: int
    letters: int
    mask: str
    key: str
    """The same wherever, and in whichever generation, it has the same content."""

    def file(self, ending: str) -> Path:
        """Its file with this end to the extension, such as ``in``."""
        return Path(f"{self.stem}.{self.kind}{ending}")

    def live(self) -> Array:
        """A flag for each stored sequence."""
        if not self.mask:
            return np.ones(self.stored, bool)
        file = self.stem.with_name(f"{self.mask}.{masks.EXTENSION}")
        return masks.shown([(str(file), np.fromfile(file, np.uint8))], 0, self.stored)

    def identities(self) -> Array:
        """In a store: two numbers for each stored sequence, by which it is known again."""
        file = Path(f"{self.stem}.{IDENTITIES}")
        if file.stat().st_size != 16 * self.stored:
            raise InputError(f"{file}: it has the wrong size; a refresh repairs the store")
        return np.memmap(file, "<u8", "r").reshape(-1, 2)

    def numbers(self, ordinals: Array) -> Array:
        """Those of its sequences."""
        return ordinals + (self.number << ORDINAL_BITS)

    def flags(self, subjects: Array) -> Array:
        """Which of its sequences are among these sorted numbers."""
        first, stop = np.searchsorted(subjects, self.numbers(np.array([0, self.stored])))
        flags = np.zeros(self.stored, bool)
        flags[subjects[first:stop] & ORDINAL_MASK] = True
        return flags


@frozen
class Database:
    """A folder of BLAST shards. If it is a share, only some of its ``volumes`` are ``present``."""

    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path, name: object = None) -> "Database":
        """The one that the user calls ``name``."""
        manifest = Manifest.parse(papar_flows.read_manifest(folder), folder / MANIFEST)
        if manifest.format != "blastdb":
            raise InputError(
                f"{name or folder}: these are {manifest.format} partitions; "
                "make them with --output-format blastdb"
            )
        return cls(folder, manifest)

    @classmethod
    @contextmanager
    def held(cls, parts: Path, generation: int | None) -> Iterator["Database"]:
        """An output, or a store's generation, which is not pruned meanwhile."""
        with held_for_reading(parts, generation) as folder:
            if not manifest_in(folder):
                raise InputError(
                    f"{parts}: this is not a folder of shards, as papar blast refresh makes of FASTA "
                    "or a BLAST database"
                )
            yield cls.at(folder, parts)

    @property
    def root(self) -> Path:
        """The store or the copy that it is a generation of; or else its own folder."""
        for store in self.folder.parents[:2] if self.manifest.generation else ():
            if store / CURRENT == self.folder or self.folder in numbered_folders(store).values():
                return store
        return self.folder

    @property
    def dbtype(self) -> str:
        """``prot`` or ``nucl``."""
        return str(self.manifest.content["dbtype"])

    @property
    def statistics(self) -> Mapping[str, int]:
        """The source's ``STATS_*`` lines, which take the place of its size in E-values."""
        return dict(self.manifest.content.get("statistics", {}))

    @cached_property
    def volumes(self) -> list[Volume]:
        """In the order of their names, as BLAST has them."""
        partitions = self.manifest.content["partitions"]
        sums = {file.name: file.checksum for p in self.manifest.partitions for file in p.files}
        listed = [(v, n) for n, p in enumerate(partitions) for v in p["volumes"] if v["records"]]
        listed.sort(key=lambda pair: pair[0]["name"])
        return [self._volume(number, *pair, sums) for number, pair in enumerate(listed)]

    @cached_property
    def present(self) -> list[Volume]:
        """The volumes that the folder has."""
        shards = set(self.manifest.present)
        return [volume for volume in self.volumes if volume.shard in shards]

    @cached_property
    def shards(self) -> dict[int, list[Volume]]:
        """Those, by their shards. An empty shard is left out."""
        shards: dict[int, list[Volume]] = {}
        for volume in self.present:
            shards.setdefault(volume.shard, []).append(volume)
        return shards

    @cached_property
    def digest(self) -> str:
        """The same for a generation and for its copies."""
        content = [[volume.key, volume.mask] for volume in self.volumes], self.statistics
        return checksum(json.dumps(content).encode())

    def require_files(self, shards: Iterable[int]) -> None:
        """BLAST crashes on a file that is cut short. Their content is for ``papar verify`` to check."""
        for file in (file for shard in shards for file in self.manifest.partitions[shard].files):
            path = self.folder / file.name
            if not path.exists() or path.stat().st_size != file.size:
                state = "it has the wrong size" if path.exists() else "it is missing"
                raise InputError(f"{path}: {state}; papar verify shows all damage")

    def subset(self, subjects: Array) -> list[tuple[Volume, Array]]:
        """Every present volume, with flags for these sorted numbers."""
        return [(volume, volume.flags(subjects)) for volume in self.present]

    def any_subject(self) -> int:
        """The number of a live one."""
        return int(self.present[0].numbers(np.flatnonzero(self.present[0].live()))[0])

    def _volume(
        self, number: int, entry: dict[str, Any], shard: int, sums: Mapping[str, str]
    ) -> Volume:
        name, kind = entry["name"], self.dbtype[0]
        content = checksum("".join(sums[f"{name}.{kind}{end}"] for end in ("hr", "sq")).encode())
        return Volume(
            number, shard, self.folder / name, kind,
            stored_records(entry), entry["records"], entry["weight"],
            entry.get("mask", ""), f"{name}-{content[-16:]}",
        )  # fmt: skip


def shard_name(shard: int) -> str:
    """That of its alias."""
    return f"part-{shard:05d}"
