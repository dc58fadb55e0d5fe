"""Completes a generation, from the manifest of the run that wrote all of it."""

from collections.abc import Collection, Iterator
from typing import Any

from papar_flows.api.internal import Changes, Draft, Generation, Manifest
from papar_graph.cuts.sequential import capacity_of

Json = dict[str, Any]


def is_like(content: Json, base: Generation) -> bool:
    """Whether it has the same settings, and partitions of the same bytes."""

    def facts(made: Json) -> tuple[Any, ...]:
        settings = {name: value for name, value in made["arguments"].items() if name != "edges"}
        return settings, made.get("dialect"), [each["files"] for each in made["partitions"]]

    return facts(content) == facts(base.manifest.content)


def forecast(written: Json) -> Json:
    """What a dry run tells."""
    figures = {key: written[key] for key in ("records", "imbalance", "replication_factor")}
    return {
        **figures,
        **written["stages"][0]["refresh"],
        "num_partitions": len(written["partitions"]),
    }


def in_words(made: Json) -> str:
    """The changes, of a manifest or a forecast."""
    return ", ".join(f"{made[key]:,} {key}" for key in ("added", "removed", "changed", "moved"))


def complete(
    draft: Draft, written: Json, earlier: Generation | None, damage: Collection[str]
) -> tuple[Json, Changes]:
    """The manifest that ``draft`` should have. A file that is as before becomes a link to that."""
    changes = dict(written["stages"][0].pop("refresh"))
    files = Manifest.parse(written).files()
    if earlier:
        same = [
            n
            for n, file in files.items()
            if n not in damage and file.checksum == getattr(earlier.files.get(n), "checksum", None)
        ]
        for name in same:
            (draft.folder / name).unlink()
        draft.link(earlier, same)
    content = {
        **written,
        "changed": changes.pop("changed"),
        "measures": [*written["measures"], "changed"],
        # The index speaks for all partitions, so a copy of only some does without it.
        "files": [{**file, "role": "alias"} for file in written["files"]],
    }
    size = sum(file.size for name, file in files.items() if name not in draft.linked)
    return content, Changes(**changes, bytes_written=size)


def doubts(content: Json, balance: float) -> Iterator[str]:
    """Warnings of drift."""
    loads = [partition["records"] for partition in content["partitions"]]
    if max(loads) > capacity_of(balance, sum(loads), len(loads)):
        yield (
            f"the fullest partition has {content['imbalance']:.4f} times the mean, over --balance "
            f"{balance:g}; --max-moved lets edges move"
        )
