"""The manifest of an output: what it holds, and how it was made."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import xxhash

from papar_flows.base.errors import InputError
from papar_flows.base.frozen import frozen
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

MANIFEST = "manifest.json"
HIDDEN_MANIFEST = "_manifest.json"
"""Its name among shards, where table readers skip it."""
MANIFEST_NAMES = (MANIFEST, HIDDEN_MANIFEST)
FORMAT_VERSIONS = (1, 2)
"""An output has the lowest whose readers cannot misread it."""

OWN_KEYS = frozenset(
    "format_version papar_version created workflow arguments plugins input_format format "  # noqa: SIM905
    "input_bytes fields key_field weight_field records imbalance measures partitions files "
    "warnings stages checksum".split()
)
"""No measure may take one of these for a figure."""

SYNCED = "synced"
"""The key that a copy adds to its store's manifest."""

_PARTITION_PREFIX = re.compile(r"part-([0-9]{5})(?![0-9])")

Json = dict[str, Any]
Role = Literal["data", "index", "alias"]
"""A file holds records; or helps to find them; or stands for other files."""


@frozen
class FileEntry:
    """A file of the output."""

    name: str
    size: int
    checksum: str
    role: Role | None
    """None in an early manifest; the output's format knows it then."""
    partition: int | None = None
    """Of a shared file: the one partition that needs it, if the manifest says."""

    @classmethod
    def parse(cls, entry: Json) -> Self:
        """From its JSON object."""
        details = entry.get("checksum", ""), entry.get("role"), entry.get("partition")
        return cls(entry["name"], entry["bytes"], *details)

    def is_needed_by(self, partitions: Collection[int]) -> bool:
        """Of a shared file: whether it goes with these partitions, which are not all there are."""
        if self.partition is not None:
            return self.partition in partitions
        if prefix := _PARTITION_PREFIX.match(self.name):
            return int(prefix[1]) in partitions
        return self.role not in ("alias", None)


@frozen
class PartitionEntry:
    """A partition."""

    records: int
    weight: float
    files: tuple[FileEntry, ...]
    key_percentiles: Sequence[float]

    @classmethod
    def parse(cls, entry: Json) -> Self:
        """From its JSON object."""
        files = tuple(map(FileEntry.parse, entry["files"]))
        spread = entry.get("key_percentiles", ())
        return cls(entry.get("records", 0), entry.get("weight", 0), files, spread)

    @property
    def size(self) -> int:
        """The bytes of its files."""
        return sum(file.size for file in self.files)


@frozen
class Manifest:
    """The keys that the framework knows. Those that plugins add are in ``content``."""

    content: Json
    """All of it, as the file has it and as users get it."""
    workflow: str
    arguments: Mapping[str, Any]
    created: str
    input_format: str
    format: str
    fields: Mapping[str, str]
    key_field: str | None
    weight_field: str | None
    records: int
    imbalance: float
    partitions: tuple[PartitionEntry, ...]
    shared_files: tuple[FileEntry, ...]
    """Those that belong to no one partition."""
    measures: Mapping[str, Any]
    warnings: Sequence[str]
    jobs: Sequence[Json]
    """Each job's figures."""
    generation: int | None
    """In a store: this generation's number, the one before it, and a line for each so far."""
    parent: int | None
    history: Sequence[Json]
    synced: tuple[int, ...] | None = None
    """In a copy of a store: the partitions that it has."""

    @classmethod
    def parse(cls, content: Json, place: object = MANIFEST) -> Self:
        """From the JSON object in the file ``place``."""
        try:
            # Outside a store, a measure may have a figure under one of a store's keys.
            stored = {k: v for k, v in content.items() if k not in content.get("measures", ())}
            copy = stored.get(SYNCED)
            return cls(
                content,
                content["workflow"],
                content.get("arguments", {}),
                content.get("created", ""),
                content.get("input_format", ""),
                (copy or content).get("format", ""),
                content.get("fields", {}),
                content.get("key_field"),
                content.get("weight_field"),
                content.get("records", 0),
                content.get("imbalance", 1.0),
                tuple(map(PartitionEntry.parse, content["partitions"])),
                tuple(map(FileEntry.parse, content.get("files", ()))),
                {name: content.get(name) for name in content.get("measures", ())},
                content.get("warnings", ()),
                content.get("stages", ()),
                stored.get("generation"),
                stored.get("parent"),
                stored.get("history", ()),
                tuple(copy["partitions"]) if copy else None,
            )
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{place}: the list of partitions is damaged") from None

    @property
    def partition_measures(self) -> Sequence[str]:
        """The keys of more figures that each partition's entry has."""
        key = "partition_measures"
        return () if key in self.measures else tuple(self.content.get(key, ()))

    @property
    def present(self) -> Sequence[int]:
        """The numbers of the partitions that its folder has."""
        return range(len(self.partitions)) if self.synced is None else self.synced

    @property
    def is_share(self) -> bool:
        """Whether its folder is a copy of only some partitions."""
        return len(self.present) < len(self.partitions)

    def in_brief(self) -> str:
        """The output, or the generation and what it changed, in a few words."""
        figures = [f"records {self.records:,}", f"partitions {len(self.partitions):,}"]
        if self.generation:
            changes = (f"{key} {self.content[key]:,}" for key in ("added", "removed"))
            figures = [f"generation {self.generation}", *figures, *changes]
        return ", ".join([*figures, f"imbalance {self.imbalance:.4f}"])

    def files(self) -> dict[str, FileEntry]:
        """Every file that it lists for its folder, by name."""
        listed = (file for number in self.present for file in self.partitions[number].files)
        shared, present = self.shared_files, set(self.present)
        if self.is_share:
            shared = tuple(file for file in shared if file.is_needed_by(present))
        return {file.name: file for file in (*listed, *shared)}


def find(folder: Location) -> Manifest | None:
    """The manifest, if ``folder`` is an output. A share of one is an error: it is not the whole."""
    file, content = _load(folder)
    made = Manifest.parse(content, file) if content else None
    if made and made.is_share:
        raise InputError(
            f"{folder}: this is a share, with {len(made.present):,} of a store's "
            f"{len(made.partitions):,} partitions; name the store's own current generation"
        )
    return made


def manifest_in(folder: Path) -> Path | None:
    """The file that has a manifest's name, unread."""
    return next((folder / name for name in MANIFEST_NAMES if (folder / name).is_file()), None)


def require_not_a_share(folder: str | os.PathLike[str]) -> None:
    """Raise if ``folder`` has only some of an output's partitions."""
    find(locate(folder))


def read(folder: Location) -> Manifest:
    """The manifest of what must be an output."""
    file, content = read_file(folder)
    return Manifest.parse(content, file)


def read_json(folder: Location) -> Json:
    """The same, unparsed."""
    return read_file(folder)[1]


def read_file(folder: Location) -> tuple[Location, Json]:
    """The same, after the file that it is in."""
    file, content = _load(folder)
    if content:
        return file, content
    there = [folder / name for name in MANIFEST_NAMES if (folder / name).kind() == "file"]
    cause = f"{there[0]}: this is not a manifest" if there else f"{file}: there is no such file"
    raise InputError(f"{cause}, so {folder} is no output, or a damaged one")


def read_manifest(output: str | os.PathLike[str]) -> Json:
    """The manifest of an output folder."""
    return read_json(locate(output))


def write(content: Mapping[str, Any], folder: Location, name: str = MANIFEST) -> Manifest:
    """Save a manifest with its checksum; return it as a reader will find it."""
    sealed = with_checksum(content)
    (folder / name).write_bytes(manifest_text(sealed))
    return Manifest.parse(sealed)


def add_file(folder: Location, name: str, content: bytes, role: Role) -> Json:
    """Write a small file; return its entry."""
    (folder / name).write_bytes(content)
    return {"name": name, "bytes": len(content), "checksum": checksum(content), "role": role}


def totals(partitions: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A manifest's ``records`` and ``imbalance``."""
    weights = [partition["weight"] for partition in partitions]
    return {
        "records": sum(partition["records"] for partition in partitions),
        "imbalance": max(weights) * len(weights) / sum(weights) if sum(weights) else 1.0,
    }


def with_checksum(content: Mapping[str, Any]) -> Json:
    """A copy in JSON's own types, with the key ``checksum``."""
    copy: Json = json.loads(json.dumps(content))
    return {**copy, "checksum": manifest_checksum(copy)}


def manifest_checksum(manifest: Mapping[str, Any]) -> str:
    """What the manifest's key ``checksum`` should be."""
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return checksum(json.dumps(rest, sort_keys=True).encode())


def manifest_text(manifest: Mapping[str, Any]) -> bytes:
    """The file's bytes."""
    return (json.dumps(manifest, indent=1) + "\n").encode()


def checksum(content: bytes) -> str:
    """A checksum as a manifest writes it."""
    return checksum_of(xxhash.xxh3_64(content))


def digest(content: bytes) -> str:
    """Its digits alone, for a name."""
    return xxhash.xxh3_64_hexdigest(content)


def checksum_of(hash: xxhash.xxh3_64) -> str:
    """The same of all that a hash has taken in."""
    return f"xxh3:{hash.hexdigest()}"


def size_and_checksum(location: Location) -> tuple[int, str]:
    """The same of a file of any size, and how many bytes it had."""
    hash = xxhash.xxh3_64()
    with location.open() as file:
        while block := file.read(1 << 20):
            hash.update(block)
        return file.tell(), checksum_of(hash)


def _load(folder: Location) -> tuple[Location, Json | None]:
    found = [
        (folder / name, content) for name in MANIFEST_NAMES if (content := _parsed(folder / name))
    ]
    if len(found) > 1:  # on S3, a listing leaves out what a commit has yet to remove
        found.sort(key=lambda each: each[0].name not in folder.names())
    return found[0] if found else (folder / MANIFEST, None)


def _parsed(file: Location) -> Json | None:
    content = None
    with suppress(OSError, ValueError):
        content = json.loads(file.read_bytes())
    if not (
        isinstance(content, dict) and {"format_version", "workflow", "partitions"} <= {*content}
    ):
        return None
    if content["format_version"] not in FORMAT_VERSIONS:
        raise InputError(
            f"{file}: format version {content['format_version']} is from a later "
            "release of PaPar Flows, or the file is damaged"
        )
    return content
