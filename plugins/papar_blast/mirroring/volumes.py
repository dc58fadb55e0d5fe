"""What a database's volumes and aliases say of the release that they belong to.

It is read before every refresh, even of an unchanged source, so it imports no NumPy.
"""

import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Self

from papar_flows.api import InputError
from papar_flows.api.internal import frozen

# Not strptime, whose months are those of the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DATE = re.compile(r"(\w{3}) +(\d+), +(\d{4}) +(\d+):(\d+) +([AP])M")
_LONGEST_TEXT = 1 << 20
_SUBSET_KEY = re.compile(r"\w+(?<!^DB)LIST|MEMB_BIT|(FIRST|LAST)_OID|OID_MASK_TYPE")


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
        try:
            with index.open("rb") as file:
                version, _ = struct.unpack(">II", file.read(8))
                if version not in (4, 5):
                    raise InputError(
                        f"{index}: byte 0: this is not a BLAST index of version 4 or 5"
                    )
                (number,) = struct.unpack(">I", file.read(4)) if version == 5 else (0,)
                title = _text(file)
                lmdb = index.parent / os.path.basename(_text(file)) if version == 5 else None
                made = _date(_text(file))
                sequences, letters = struct.unpack(">I8s", file.read(12))
        except struct.error:
            size = index.stat().st_size
            raise InputError(f"{index}: byte {size}: the index is truncated") from None
        except OSError as error:
            raise InputError(f"{index}: {error.strerror}") from None
        return cls(index, number, lmdb, title, made, sequences, int.from_bytes(letters, "little"))


@frozen
class Database:
    """A ``-db`` name: a volume, or an alias with what it lists."""

    name: Path
    kind: str
    """The first letter of its files' extensions."""
    settings: Mapping[str, str]
    members: tuple["Database", ...]

    @classmethod
    def read(cls, name: Path, kind: str, ancestors: tuple[str, ...] = ()) -> "Database":
        """Follow its aliases. One that lists its own name means the volume of that name."""
        alias = Path(f"{name}.{kind}al")
        if not os.path.isfile(alias) or os.path.realpath(alias) in ancestors:
            return cls(name, kind, {}, ())
        lines = alias.read_text("utf-8-sig", "surrogateescape").split("\n")
        pairs = ([*re.split("[ \t]+", line.strip(" \t"), maxsplit=1), ""] for line in lines)
        settings = {key: value for key, value, *_ in pairs}
        listed = re.findall(r'"([^"]+)"|([^ \t]+)', settings.get("DBLIST", ""))
        ancestors = (*ancestors, os.path.realpath(alias))
        members = (cls.read(name.parent / "".join(word), kind, ancestors) for word in listed)
        return cls(name, kind, settings, tuple(members))

    def file(self, ending: str) -> Path:
        """Its file with this end to the extension, such as ``al`` or ``in``."""
        return Path(f"{self.name}.{self.kind}{ending}")

    def walk(self) -> Iterator["Database"]:
        """Itself, and all that it lists at any depth."""
        yield self
        for member in self.members:
            yield from member.walk()

    def indexes(self) -> list[Path]:
        """Those of its volumes, each once."""
        files = (each.file("in") for each in self.walk() if not each.members)
        return list({os.path.normpath(file): file for file in files}.values())

    @property
    def is_subset(self) -> bool:
        """Whether it shows only some of its volumes' sequences."""
        return any(_SUBSET_KEY.fullmatch(key) for each in self.walk() for key in each.settings)


def _text(file: BinaryIO) -> str:
    (size,) = struct.unpack(">I", file.read(4))
    return os.fsdecode(file.read(min(size, _LONGEST_TEXT)).replace(b"\0", b""))


def _date(text: str) -> datetime | None:
    with suppress(ValueError):
        if match := _DATE.match(text):
            day, year, hour, minute = map(int, match.group(2, 3, 4, 5))
            hour = hour % 12 + (12 if match[6] == "P" else 0)
            return datetime(year, _MONTHS.index(match[1]) + 1, day, hour, minute)
    return None
