"""How many bytes sequences will take in a store, before they are written."""

from collections.abc import Mapping
from typing import Any

from papar_blast.formats.sequences import IDENTITIES
from papar_blast.refreshing.inventory import stem_of

Json = Mapping[str, Any]

_TELLING_RESIDUES = 1 << 20


def bytes_per_residue(manifest: Json) -> float | None:
    """As in the largest volume of each partition, where a file's fixed part counts least.

    None if even those are so small that it would count for much.
    """
    size = weight = 0
    partitions = manifest.get("partitions", ())
    for partition in partitions:
        stored = {v["name"]: v["weight"] + v.get("dead_weight", 0) for v in partition["volumes"]}
        name = max(stored, key=stored.__getitem__)
        size += sum(file["bytes"] for file in partition["files"] if stem_of(file["name"]) == name)
        weight += stored[name]
    return size / weight if weight > _TELLING_RESIDUES * len(partitions) else None


def bytes_to_write(dry_run: Json) -> int:
    """From the manifest of a dry run, which has written a sample."""
    figures = dry_run["stages"][0]["refresh"]
    pairs = zip(figures["to_write"], figures["sample"], strict=True)
    by_records, by_residues, by_bytes = (whole / max(sample, 1) for whole, sample in pairs)

    def scale(name: str) -> float:
        """A sample may miss the one chromosome among a million contigs."""
        if dry_run["format"] != "blastdb" and not name.endswith(f".{IDENTITIES}"):
            return float(by_bytes)
        return float(by_residues if name.endswith((".psq", ".nsq")) else by_records)

    files = (file for each in dry_run["partitions"] if each["records"] for file in each["files"])
    return int(sum(file["bytes"] * scale(file["name"]) for file in files))
