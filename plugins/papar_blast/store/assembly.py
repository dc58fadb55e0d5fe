"""Makes a whole generation of the volumes just written, and links to those that are kept."""

import os
from pathlib import Path
from typing import Any

from papar_blast.ncbi import aliases
from papar_flows.api import InputError, files

Manifest = dict[str, Any]

_HISTORY = 1000


def require_whole(generation: Path, manifest: Manifest) -> None:
    """A damaged volume must not be linked into one generation after another."""
    for partition in manifest["partitions"]:
        for file in partition["files"]:
            path = generation / file["name"]
            if not path.is_file() or path.stat().st_size != file["bytes"]:
                raise InputError(f"{path}: the store is damaged here; --rebuild makes it anew")


def complete(
    draft: Path, written: Manifest, base: Path | None, old: Manifest, number: int
) -> Manifest | None:
    """Finish ``draft`` and return its manifest, or None if it would be the same as ``base``."""
    changes = dict(written["stages"][0].pop("refresh"))
    kept = set(changes.pop("kept_volumes"))
    if base and not any(changes.values()) and len(old["partitions"]) == len(written["partitions"]):
        return None
    if kept and old.get("blastdb_version") != written.get("blastdb_version"):
        raise InputError(
            f"the source has become a version {written['blastdb_version']} database, which cannot "
            "be mixed with the store's volumes; give --rebuild"
        )
    earlier = old["partitions"] if base else []
    partitions, fresh = [], 0
    for index, new in enumerate(written["partitions"]):
        linked = (
            _some_of(earlier[index], kept) if index < len(earlier) else {"volumes": [], "files": []}
        )
        for file in linked["files"]:
            assert base
            os.link(base / file["name"], draft / file["name"])
        own = _without_placeholder(new, draft) if linked["volumes"] else new
        if written["format"] != "blastdb":
            _name_plainly(own, linked, draft)
        fresh += sum(file["bytes"] for file in own["files"])
        volumes = linked["volumes"] + own["volumes"]
        totals = {
            figure: sum(volume[figure] for volume in volumes) for figure in ("records", "weight")
        }
        bulk = earlier[index] if 2 * new["records"] < totals["records"] else new
        totals |= {key: bulk[key] for key in ("key_percentiles",) if key in bulk}
        partitions.append({**totals, "files": linked["files"] + own["files"], "volumes": volumes})
    shared = (
        aliases.aliases(partitions, written["dbtype"]) if written["format"] == "blastdb" else {}
    )
    manifest = {
        **written,
        **files.totals(partitions),
        "arguments": {
            key: written["arguments"][key] for key in ("source", "num_partitions", "max_imbalance")
        },
        "generation": number,
        "parent": old.get("generation"),
        **changes,
        "bytes_written": fresh + sum(map(len, shared.values())),
        "measures": [*changes, "bytes_written"],
        "partitions": partitions,
        "files": [files.put(draft, name, content) for name, content in shared.items()],
    }
    figures = ("generation", "created", "records", "imbalance", *manifest["measures"])
    summary = {
        **{key: manifest[key] for key in figures},
        "weight": sum(p["weight"] for p in partitions),
    }
    manifest["history"] = [*old.get("history", []), summary][-_HISTORY:]
    return files.write_manifest(manifest, draft)


def _some_of(partition: Manifest, names: set[str]) -> Manifest:
    return {
        "volumes": [volume for volume in partition["volumes"] if volume["name"] in names],
        "files": [file for file in partition["files"] if file["name"].rpartition(".")[0] in names],
    }


def _without_placeholder(partition: Manifest, draft: Path) -> Manifest:
    """A partition with nothing new has an empty volume, which one with kept volumes can do without."""
    if partition["records"]:
        return partition
    for file in partition["files"]:
        (draft / file["name"]).unlink()
    return {"volumes": [], "files": []}


def _name_plainly(own: Manifest, linked: Manifest, draft: Path) -> None:
    """Where files do not hold their own name, a partition's first volume is just ``part-NNNNN``."""
    if own["volumes"] and all("." in volume["name"] for volume in linked["volumes"]):
        volume = own["volumes"][0]
        stem, volume["name"] = volume["name"], volume["name"].partition(".")[0]
        for file in own["files"]:
            if file["name"].rpartition(".")[0] == stem:
                plain = file["name"].replace(stem, volume["name"])
                (draft / file["name"]).rename(draft / plain)
                file["name"] = plain
