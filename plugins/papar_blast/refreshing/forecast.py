"""How many bytes sequences will take in a store, before they are written."""

from collections.abc import Mapping
from typing import Any

from papar_blast.refreshing.inventory import stem_of

Json = Mapping[str, Any]


def bytes_per_residue(manifest: Json) -> float | None:
    """As in the largest volume of each partition, where a file's fixed part counts least."""
    size = weight = 0
    for partition in manifest.get("partitions", ()):
        stored = {v["name"]: v["weight"] + v.get("dead_weight", 0) for v in partition["volumes"]}
        name = max(stored, key=stored.__getitem__)
        size += sum(file["bytes"] for file in partition["files"] if stem_of(file["name"]) == name)
        weight += stored[name]
    return size / weight if weight else None


def bytes_to_write(dry_run: Json) -> int:
    """From the manifest of a dry run, which has written a sample."""
    filled = (partition for partition in dry_run["partitions"] if partition["records"])
    size = sum(file["bytes"] for partition in filled for file in partition["files"])
    return int(size * dry_run["stages"][0]["refresh"]["scale"])
