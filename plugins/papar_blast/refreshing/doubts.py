"""What is allowed in a new generation, but may not be what its maker meant."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from papar_blast.formats.volumes import MAX_VOLUMES, OPEN_FILES

Json = Mapping[str, Any]

_OTHER_FILES = 64


def about_source(old: Json, new: Json, taxonomy: Collection[str]) -> Iterator[str]:
    """From the manifests of the generation in use and of the next, and the next one's taxonomy."""
    types = {each["dbtype"] for each in (old, new) if "dbtype" in each}
    if 2 * new["records"] < old["records"] or len(types) > 1:
        then, now = (f"{each['records']:,} {each.get('dbtype', '')}".strip() for each in (old, new))
        yield f"the store had {then} sequences, and the source has {now} sequences"
    then, now = (each.get("release", {}).get("updated", "")[:10] for each in (old, new))
    if now and now < then:
        yield f"the source's release, of {now}, is older than the store's, of {then}"
    if gone := sorted(taxonomy_of(old) - {*taxonomy}):
        yield f"the store had {' and '.join(gone)}, but the source has none beside it"


def about_size(partitions: Sequence[Json], format: str, shard_size: int | None) -> Iterator[str]:
    """From the next generation's partitions."""
    count = sum(len(partition["volumes"]) for partition in partitions)
    if format == "blastdb" and count > MAX_VOLUMES:
        yield (
            f"there are {count:,} volumes, so -db all may need ulimit -n "
            f"{OPEN_FILES * count + _OTHER_FILES}; a single partition needs no more than usual"
        )
    size = max(sum(file["bytes"] for file in partition["files"]) for partition in partitions)
    if shard_size and size > shard_size:
        yield f"a partition has {size:,} bytes, which is more than --shard-size"


def taxonomy_of(manifest: Json) -> set[str]:
    """The names of a generation's taxonomy files."""
    return {file["name"] for file in manifest.get("files", ()) if file.get("role") == "index"}
