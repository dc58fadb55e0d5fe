"""How many bytes sequences will take in a store, before they are written."""

from collections.abc import Mapping
from typing import Any

from papar_blast.refreshing.inventory import stem_of

Json = Mapping[str, Any]

_RECORD_BYTES = 128  # a header's markup, or the lookups; the offsets; the identity


def bytes_per_residue(manifest: Json) -> float | None:
    """As in the largest volume of each partition, where a file's fixed part counts least."""
    size = weight = 0
    for partition in manifest.get("partitions", ()):
        stored = {v["name"]: v["weight"] + v.get("dead_weight", 0) for v in partition["volumes"]}
        name = max(stored, key=stored.__getitem__)
        size += sum(file["bytes"] for file in partition["files"] if stem_of(file["name"]) == name)
        weight += stored[name]
    return size / weight if weight else None


def bytes_to_write(dry_run: Json, earlier: Json) -> int:
    """From the manifest of a dry run, and that of the generation before, if there is one."""
    records, residues, text = dry_run["stages"][0]["refresh"]["to_write"]
    if ratio := bytes_per_residue(earlier):
        return int(residues * ratio)
    is_packed = dry_run.get("dbtype") == "nucl" and dry_run["input_format"] != "blastdb"
    return int(text + _RECORD_BYTES * records - is_packed * residues * 3 // 4)
