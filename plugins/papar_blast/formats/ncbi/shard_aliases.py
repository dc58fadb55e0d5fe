"""The alias files of an output: for its partitions, for the whole, and for masked volumes."""

from collections.abc import Mapping, Sequence
from typing import Any

import xxhash

from papar_blast.formats.ncbi import masks
from papar_blast.formats.ncbi.aliases import WHOLE_DATABASE

Entry = Mapping[str, Any]


def digest(content: bytes) -> str:
    """For a name that an alias lists: BLAST looks in the current folder first, wherever the alias lies."""
    return xxhash.xxh3_64_hexdigest(content)[:12]


def of_partitions(
    partitions: Sequence[Entry], dbtype: str, statistics: Mapping[str, int]
) -> dict[str, bytes]:
    """An alias for each partition that has the statistics of the whole, and then one for the whole."""
    volumes = [volume for partition in partitions for volume in partition["volumes"]]
    records, residues = (sum(volume[key] for volume in volumes) for key in ("records", "weight"))
    # STATS_NSEQ and STATS_TOTLEN give the same hits, but blastdbcheck calls them errors.
    totals = {"NSEQ": records, "LENGTH": residues, **statistics}
    listed = {f"part-{n:05d}": (p["volumes"], totals) for n, p in enumerate(partitions)}
    filled = [volume for volume in volumes if volume["records"]]
    listed[WHOLE_DATABASE] = filled or volumes[:1], dict(statistics)
    return {
        f"{name}.{dbtype[0]}al": _text(name, [v.get("mask", v["name"]) for v in members], more)
        for name, (members, more) in listed.items()
    }


def of_masked(volume: Entry) -> bytes:
    """The alias that shows a volume's live sequences."""
    more = {
        "OIDLIST": f"{volume['mask']}.{masks.EXTENSION}",
        "MAXOID": volume["records"] + volume["dead_records"],
        "NSEQ": volume["records"],
        "LENGTH": volume["weight"],
    }
    return _text(volume["name"], [volume["name"]], more)


def _text(title: str, members: Sequence[str], more: Mapping[str, object]) -> bytes:
    lines = {"TITLE": title, "DBLIST": " ".join(members), **more}
    return "".join(f"{key} {value}\n" for key, value in lines.items()).encode()
