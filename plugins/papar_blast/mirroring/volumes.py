"""What a volume says of the release that it belongs to."""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from papar_blast.formats.ncbi.index import Header
from papar_flows.api.internal import frozen

# Not strptime, whose months are those of the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DATE = re.compile(r"(\w{3}) +(\d+), +(\d{4}) +(\d+):(\d+) +([AP])M")


@frozen
class Volume:
    """The head of a ``.pin`` or ``.nin`` file."""

    index: Path
    number: int
    """In version 5, its place among the volumes that share ``lmdb``."""
    lmdb: Path | None
    title: str
    made: datetime | None
    sequences: int
    letters: int

    @classmethod
    def read(cls, index: Path) -> Self:
        """From the file."""
        header = Header.read(index)
        title, *shared, date = map(os.fsdecode, header.texts)
        lmdb = index.parent / os.path.basename(shared[0]) if shared else None
        return cls(index, header.number, lmdb, title, _date(date), header.count, header.residues)


def _date(text: str) -> datetime | None:
    with suppress(ValueError):
        if match := _DATE.match(text):
            day, year, hour, minute = map(int, match.group(2, 3, 4, 5))
            hour = hour % 12 + (12 if match[6] == "P" else 0)
            return datetime(year, _MONTHS.index(match[1]) + 1, day, hour, minute)
    return None
