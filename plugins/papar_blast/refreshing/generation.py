"""Completes a generation: the volumes just written, and links to those that are kept, with masks."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from papar_blast.formats.ncbi import masks, shard_aliases
from papar_blast.formats.sequences import file_role
from papar_blast.refreshing.inventory import stem_of, stored_records
from papar_flows.api.internal import Changes, Draft, Generation

Json = dict[str, Any]

_TOTALS = ("records", "weight")
_DEAD = ("dead_records", "dead_weight")


def changes_of(written: Json) -> dict[str, int]:
    """How many sequences a run has added, removed and moved."""
    figures = written["stages"][0]["refresh"]
    changes = {key: figures[key] for key in ("added", "removed", "moved")}
    # What the format has left out is new to every refresh.
    changes["added"] = max(0, changes["added"] - written["records"] + _held(written["partitions"]))
    return changes


def complete(
    draft: Draft, written: Json, base: Generation | None,
    taxonomy: Sequence[Path], damage: Collection[str], is_parsed: bool,
) -> tuple[Json, Changes]:  # fmt: skip
    """The manifest that ``draft`` should have, from that of the run which wrote its new volumes."""
    old = base.manifest.content if base else {"partitions": []}
    changes, figures = changes_of(written), written["stages"][0].pop("refresh")
    partitions = []
    for index, new in enumerate(written["partitions"]):
        earlier = old["partitions"][index] if index < len(old["partitions"]) else new
        kept: Json = {"volumes": [], "files": []}
        if base and earlier is not new:
            kept = _kept_part(draft, base, earlier, figures)
        fresh = _without_placeholder(new, draft.folder) if kept["volumes"] else new
        if written["format"] != "blastdb":
            _drop_volume_suffix(fresh, kept, draft.folder)
        volumes = kept["volumes"] + fresh["volumes"]
        totals = {key: sum(volume[key] for volume in volumes) for key in _TOTALS}
        totals |= {key: n for key in _DEAD if (n := sum(volume.get(key, 0) for volume in volumes))}
        bulk = earlier if 2 * new["records"] < totals["records"] else new
        totals |= {key: bulk[key] for key in ("key_percentiles",) if key in bulk}
        partitions.append({**totals, "files": kept["files"] + fresh["files"], "volumes": volumes})
    shared = _aliases(draft, partitions, written) if written["format"] == "blastdb" else []
    shared += [
        draft.copy(file, "index", None if file.name in damage else base) for file in taxonomy
    ]
    content = {**written, "partitions": partitions, "files": shared}
    # The first release would ignore a mask, and its refresh would drop the rest.
    if any(_DEAD[0] in p for p in partitions) or taxonomy or written.get("statistics") or is_parsed:
        content["format_version"] = 2
    files = [*shared, *(file for partition in partitions for file in partition["files"])]
    size = sum(file["bytes"] for file in files if file["name"] not in draft.linked)
    return content, Changes(**changes, bytes_written=size)


def _held(partitions: list[Json]) -> int:
    return sum(volume["records"] for partition in partitions for volume in partition["volumes"])


def _aliases(draft: Draft, partitions: list[Json], written: Json) -> list[Json]:
    texts = shard_aliases.of_partitions(
        partitions, written["dbtype"], written.get("statistics", {})
    )
    *own, whole = (draft.put(name, text, "alias") for name, text in texts.items())
    return [*({**entry, "partition": number} for number, entry in enumerate(own)), whole]


def _kept_part(draft: Draft, base: Generation, partition: Json, figures: Json) -> Json:
    """Link a partition's kept volumes, and mask what they have lost."""
    volumes, new_files, stems = [], [], set()
    for volume in partition["volumes"]:
        if volume["name"] not in figures["kept_volumes"]:
            continue
        records, weight, offset = figures["kept_volumes"][volume["name"]]
        if records == volume["records"]:
            stems |= {volume["name"], volume.get("mask")}
            volumes.append(volume)
            continue
        count = stored_records(volume)
        bits = np.fromfile(figures["live_bits"], np.uint8, -(-count // 8), offset=offset)
        mask = masks.encode(bits, count)
        masked = {
            **volume,
            "records": records,
            "weight": weight,
            "dead_records": count - records,
            "dead_weight": volume["weight"] + volume.get("dead_weight", 0) - weight,
            "mask": f"{volume['name']}.{shard_aliases.digest(mask)}",
        }
        alias = f"{masked['mask']}.{base.manifest.content['dbtype'][0]}al"
        new_files.append(draft.put(f"{masked['mask']}.{masks.EXTENSION}", mask, "index"))
        new_files.append(draft.put(alias, shard_aliases.of_masked(masked), "alias"))
        stems.add(volume["name"])
        volumes.append(masked)
    linked = [file for file in partition["files"] if stem_of(file["name"]) in stems]
    draft.link(base, (file["name"] for file in linked))
    files = [{**file, "role": file_role(file["name"])} for file in linked]
    return {"volumes": volumes, "files": files + new_files}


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
            if stem_of(file["name"]) == stem:
                plain = file["name"].replace(stem, volume["name"])
                (draft / file["name"]).rename(draft / plain)
                file["name"] = plain
