"""Completes a generation: the volumes just written, and hard links to those that are kept."""

from pathlib import Path
from typing import Any

from papar_blast.formats.ncbi import aliases
from papar_blast.formats.sequences import file_role
from papar_flows.api import InputError
from papar_flows.api.internal import Changes, Draft, Generation

Json = dict[str, Any]


def complete(
    draft: Draft, written: Json, base: Generation | None, is_damaged: bool
) -> tuple[Json, Changes] | None:
    """The manifest that ``draft`` should have, or None if it would be the same as ``base``."""
    old = base.manifest.content if base else {}
    changes = dict(written["stages"][0].pop("refresh"))
    kept = set(changes.pop("kept_volumes"))
    # What the format has left out is new to every refresh.
    changes["added"] = max(0, changes["added"] - written["records"] + _held(written["partitions"]))
    is_same = not any(changes.values()) and len(old.get("partitions", ())) == len(
        written["partitions"]
    )
    if base and is_same and not is_damaged:
        return None
    if kept and old.get("blastdb_version") != written.get("blastdb_version"):
        raise InputError(
            f"the source has become a version {written['blastdb_version']} database, which cannot "
            "be mixed with the store's volumes; give --rebuild"
        )
    earlier = old["partitions"] if base else []
    partitions, bytes_written = [], 0
    for index, new in enumerate(written["partitions"]):
        linked = (
            _kept_part(earlier[index], kept)
            if index < len(earlier)
            else {"volumes": [], "files": []}
        )
        if base:
            draft.link(base, (file["name"] for file in linked["files"]))
        fresh = _without_placeholder(new, draft.folder) if linked["volumes"] else new
        if written["format"] != "blastdb":
            _drop_volume_suffix(fresh, linked, draft.folder)
        bytes_written += sum(file["bytes"] for file in fresh["files"])
        volumes = linked["volumes"] + fresh["volumes"]
        totals = {
            figure: sum(volume[figure] for volume in volumes) for figure in ("records", "weight")
        }
        bulk = earlier[index] if 2 * new["records"] < totals["records"] else new
        totals |= {key: bulk[key] for key in ("key_percentiles",) if key in bulk}
        partitions.append({**totals, "files": linked["files"] + fresh["files"], "volumes": volumes})
    shared = (
        aliases.aliases(partitions, written["dbtype"]) if written["format"] == "blastdb" else {}
    )
    content = {
        **written,
        "arguments": {
            key: written["arguments"][key] for key in ("source", "num_partitions", "max_imbalance")
        },
        "partitions": partitions,
        "files": [draft.put(name, alias, "alias") for name, alias in shared.items()],
    }
    return content, Changes(**changes, bytes_written=bytes_written + sum(map(len, shared.values())))


def _held(partitions: list[Json]) -> int:
    return sum(volume["records"] for partition in partitions for volume in partition["volumes"])


def _kept_part(partition: Json, names: set[str]) -> Json:
    return {
        "volumes": [volume for volume in partition["volumes"] if volume["name"] in names],
        "files": [
            {**file, "role": file_role(file["name"])}
            for file in partition["files"]
            if file["name"].rpartition(".")[0] in names
        ],
    }


def _without_placeholder(partition: Json, draft: Path) -> Json:
    """A partition with nothing new has an empty volume, which one with kept volumes can do without."""
    if _held([partition]):
        return partition
    for file in partition["files"]:
        (draft / file["name"]).unlink()
    return {"volumes": [], "files": []}


def _drop_volume_suffix(fresh: Json, linked: Json, draft: Path) -> None:
    """Where files do not hold their own name, a partition's first volume is just ``part-NNNNN``."""
    if fresh["volumes"] and all("." in volume["name"] for volume in linked["volumes"]):
        volume = fresh["volumes"][0]
        stem, volume["name"] = volume["name"], volume["name"].partition(".")[0]
        for file in fresh["files"]:
            if file["name"].rpartition(".")[0] == stem:
                plain = file["name"].replace(stem, volume["name"])
                (draft / file["name"]).rename(draft / plain)
                file["name"] = plain
