"""The manifest of an output: what it holds, and how it was made."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

import xxhash

from papar_flows.base.errors import InputError
from papar_flows.base.frozen import frozen
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate

MANIFEST = "manifest.json"
FORMAT_VERSIONS = (1, 2)
"""An output has the lowest whose readers cannot misread it."""

OWN_KEYS = frozenset(
    "format_version papar_version created workflow arguments plugins input_format format "  # noqa: SIM905
    "input_bytes fields key_field weight_field records imbalance measures partitions files "
    "warnings stages checksum".split()
)
"""No measure may take one of these for a figure."""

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

    @classmethod
    def parse(cls, entry: Json) -> Self:
        """From its JSON object."""
        return cls(entry["name"], entry["bytes"], entry.get("checksum", ""), entry.get("role"))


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

    @classmethod
    def parse(cls, content: Json, place: object = MANIFEST) -> Self:
        """From the JSON object in the file ``place``."""
        try:
            # Outside a store, a measure may have a figure under one of a store's keys.
            stored = {k: v for k, v in content.items() if k not in content.get("measures", ())}
            return cls(
                content,
                content["workflow"],
                content.get("arguments", {}),
                content.get("created", ""),
                content.get("input_format", ""),
                content.get("format", ""),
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
            )
        except (KeyError, TypeError):
            raise InputError(f"{place}: the list of partitions is damaged") from None

    def files(self) -> dict[str, FileEntry]:
        """Every file that it lists, by name."""
        listed = (file for partition in self.partitions for file in partition.files)
        return {file.name: file for file in (*listed, *self.shared_files)}


def find(folder: Location) -> Manifest | None:
    """The manifest, if ``folder`` is an output."""
    content = _load(folder)
    return Manifest.parse(content, folder / MANIFEST) if content else None


def read(folder: Location) -> Manifest:
    """The manifest of what must be an output."""
    return Manifest.parse(read_json(folder), folder / MANIFEST)


def read_json(folder: Location) -> Json:
    """The same, unparsed."""
    if content := _load(folder):
        return content
    is_file = (folder / MANIFEST).kind() == "file"
    cause = "this is not a manifest" if is_file else "there is no such file"
    raise InputError(f"{folder / MANIFEST}: {cause}, so {folder} is no output, or a damaged one")


def read_manifest(output: str | os.PathLike[str]) -> Json:
    """The manifest of an output folder."""
    return read_json(locate(output))


def write(content: Mapping[str, Any], folder: Location) -> Manifest:
    """Save a manifest with its checksum; return it as a reader will find it."""
    sealed = with_checksum(content)
    (folder / MANIFEST).write_bytes(manifest_text(sealed))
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
    return f"xxh3:{xxhash.xxh3_64_hexdigest(content)}"


def file_checksum(file: Location) -> str:
    """The same of a file of any size."""
    import hashlib

    with file.open() as opened:
        digest = hashlib.file_digest(opened, xxhash.xxh3_64)  # type: ignore[call-overload]
    return f"xxh3:{digest.hexdigest()}"


def _load(folder: Location) -> Json | None:
    content = None
    with suppress(OSError, ValueError):
        content = json.loads((folder / MANIFEST).read_bytes())
    if not (
        isinstance(content, dict) and {"format_version", "workflow", "partitions"} <= {*content}
    ):
        return None
    if content["format_version"] not in FORMAT_VERSIONS:
        raise InputError(
            f"{folder / MANIFEST}: format version {content['format_version']} is from a later "
            "release of PaPar Flows, or the file is damaged"
        )
    return content
