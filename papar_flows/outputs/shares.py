"""Which of a store's partitions a copy takes, and the manifest that says so."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from papar_flows.base.errors import ConfigError
from papar_flows.base.printing import printable
from papar_flows.outputs.manifest import SYNCED, Json, Manifest

_PARTIAL_VERSION = 2


def choose(count: int, share: str | None, partitions: str | Iterable[int] | None) -> list[int]:
    """Of ``count`` partitions: every Nth from I for the share ``I/N``, those listed, or all.

    Every Nth, because a node then keeps what it has when partitions are added.
    """
    if share is not None and partitions is not None:
        raise ConfigError("give --share or --partitions, not both")
    if share is not None:
        match = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", share.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise ConfigError(
                f'--share is "{printable(share)}", but must be I/N with I from 0 to N-1, such as 0/4'
            )
        return list(range(int(match[1]), count, int(match[2])))
    if partitions is None:
        return list(range(count))
    chosen: set[int] = set()
    text = partitions if isinstance(partitions, str) else ",".join(map(str, partitions))
    for word in text.split(","):
        match = re.fullmatch("([0-9]{1,9})(?:-([0-9]{1,9}))?", word.strip())
        if not match or (last := int(match[2] or match[1])) < int(match[1]):
            raise ConfigError(
                f'--partitions has "{printable(word)}", but takes numbers and ranges, such as 0,4-7'
            )
        if last >= count:
            raise ConfigError(f"--partitions has {last}, but the store's are 0 to {count - 1}")
        chosen.update(range(int(match[1]), last + 1))
    return sorted(chosen)


def spelled(partitions: Sequence[int]) -> str:
    """Sorted numbers as ``--partitions`` takes them."""
    grouped = groupby(enumerate(partitions), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in run] for _, run in grouped)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in runs) or "none"


def copied(source: Manifest, partitions: Sequence[int], previous: int | None) -> Json:
    """The manifest of a copy, whose folder follows the one numbered ``previous``.

    It still lists every file, so that a reader which knows no shares misses them and stops.
    """
    content = {key: value for key, value in source.content.items() if key != "checksum"}
    content[SYNCED] = {"partitions": [*partitions], "format": source.format, "previous": previous}
    if len(partitions) < len(source.partitions):
        content["format_version"] = max(content["format_version"], _PARTIAL_VERSION)
        # Some readers look at this key alone, and then take whatever files they find.
        content["format"] = f"share of {source.format}"
    return content
