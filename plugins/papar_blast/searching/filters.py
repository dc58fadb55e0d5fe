"""``-taxids``, ``-seqidlist`` and their kin, as masks.

BLAST takes its statistics from what a filter leaves of the database that it is given. So the
filter is applied to all shards first, and each is then searched with the totals of them all.
"""

import os
import re
import sqlite3
import struct
import subprocess
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from papar_blast.searching.database import Database, Volume
from papar_blast.searching.programs.blast import quoted
from papar_flows.api import Array, InputError, PaparError
from papar_flows.api.internal import cores, frozen, reading, unpacked_lines

TAXONOMY = "taxonomy4blast.sqlite3"

_DESCENDANTS = """
    WITH RECURSIVE below(taxid) AS (
        SELECT value FROM json_each(?)
        UNION SELECT child.taxid FROM TaxidInfo child JOIN below ON child.parent = below.taxid
    ) SELECT taxid FROM below
"""


@frozen
class Filter:
    """An option that takes a list, and that list with an item on each line."""

    option: str
    items: bytes

    @classmethod
    def read(cls, option: str, value: str) -> "Filter":
        """From an option as the user has given it."""
        if option.endswith("taxids"):
            return cls(f"{option[:-1]}list", _taxids(value.replace(",", " ").encode(), option))
        with reading(value):
            stored = Path(value).read_bytes()
        if "taxid" in option:
            return cls(option, _taxids(unpacked_lines(stored, value), value))
        if stored[:1] == b"\0" and int.from_bytes(stored[1:9], "little") == len(stored):
            ids = _binary_ids(stored, value)
        else:
            ids = re.sub(rb"(?m)(^|\s)(#.*|>)", b" ", unpacked_lines(stored, value)).split()
        if not ids:
            raise InputError(f"{value}: the list is empty")
        return cls(option, b"".join(name + b"\n" for name in sorted(set(ids))))

    @property
    def is_by_taxid(self) -> bool:
        """Or else by id."""
        return "taxid" in self.option

    @property
    def is_negative(self) -> bool:
        """Whether it leaves out each sequence that has only listed ids or taxids."""
        return "negative" in self.option

    def with_descendants(self, taxonomy: Path) -> "Filter":
        """As BLAST+ has it from 2.15 on."""
        listed = b"[%s]" % b",".join(self.items.split())
        try:
            with closing(
                sqlite3.connect(f"{taxonomy.resolve().as_uri()}?immutable=1", uri=True)
            ) as tree:
                taxids = tree.execute(_DESCENDANTS, [listed.decode()]).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"{taxonomy}: {error}") from None
        return Filter(self.option, b"".join(b"%d\n" % taxid for taxid in sorted(taxids)))

    def matches(self, database: Database, environment: Mapping[str, str]) -> list[Array]:
        """For each volume: packed flags of the stored sequences that the list names, live or dead."""
        needed = "ot" if self.is_by_taxid else "og"
        if not all(volume.file(needed).exists() for volume in database.volumes):
            raise InputError(
                f"{database.folder}: this filter needs shards with "
                + (
                    "taxids: version 5, or --taxid-map"
                    if self.is_by_taxid
                    else "ids: --parse-seqids"
                )
            )
        if self.is_by_taxid:
            match = partial(self._by_taxid, np.array(self.items.split(), "S").astype(np.int64))
        else:
            match = partial(self._by_id, environment)
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(lambda volume: np.packbits(match(volume)), database.volumes))

    def _by_taxid(self, taxids: Array, volume: Volume) -> Array:
        data, first = np.fromfile(volume.file("ot"), np.uint8), 8 * (volume.stored + 1)
        ends = np.append(0, data[8:first].view("<i8")) if len(data) >= first else np.zeros(1, int)
        if len(data) != first + 4 * ends[-1]:
            raise InputError(f"{volume.file('ot')}: it is truncated, or of another volume")
        listed = np.diff(np.append(0, np.cumsum(np.isin(data[first:].view("<u4"), taxids)))[ends])
        return np.asarray((listed > 0) & ((listed == np.diff(ends)) | (not self.is_negative)))

    def _by_id(self, environment: Mapping[str, str], volume: Volume) -> Array:
        listed = Counter(
            ordinal for ordinal, _ in self._headers(volume, environment, "-target_only")
        )
        if self.is_negative and listed:
            every = Counter(ordinal for ordinal, _ in self._headers(volume, environment))
            listed = Counter(
                ordinal for ordinal, count in listed.items() if count == every[ordinal]
            )
        flags = np.zeros(volume.stored, bool)
        flags[np.array([*listed], "S").astype(np.int64)] = True
        return flags

    def _headers(
        self, volume: Volume, environment: Mapping[str, str], *words: str
    ) -> set[tuple[bytes, bytes]]:
        """Ordinals and accessions. blastdbcmd ends with 1 if an id is not there, as most are not."""
        command = [
            "blastdbcmd",
            "-db",
            quoted(volume.stem),
            "-entry_batch",
            "-",
            "-outfmt",
            "%o %a",
            *words,
        ]
        process = subprocess.run(command, input=self.items, capture_output=True, env=environment)
        causes = re.findall(rb"(?m)^(?!.*Skipped ).*rror.*", process.stderr)
        if process.returncode not in (0, 1) or (process.returncode and causes):
            cause = os.fsdecode(causes[0]) if causes else f"status {process.returncode}"
            raise PaparError(f"blastdbcmd on {volume.stem.name}: {cause}")
        return set(re.findall(rb"(?m)^(\d+) (.*)", process.stdout))


def _taxids(text: bytes, name: str) -> bytes:
    if wrong := re.search(rb"(?<!\S)(?!\d{1,10}(?!\S))\S+", text):
        line = "" if name[:1] == "-" else f":{text.count(10, 0, wrong.start()) + 1}"
        raise InputError(f'{name}{line}: "{wrong[0].decode(errors="replace")}" is not a taxid')
    if not text.split():
        raise InputError(f"{name}: the list is empty")
    return b"".join(b"%d\n" % taxid for taxid in sorted(set(map(int, text.split()))))


def _binary_ids(stored: bytes, name: str) -> list[bytes]:
    """Of a list that ``blastdb_aliastool -seqid_file_in`` has made."""
    at = 9

    def take(size_format: str, is_text: bool = True) -> int:
        nonlocal at
        (size,) = struct.unpack_from(size_format, stored, at)
        at += struct.calcsize(size_format) + size * is_text
        return int(size)

    try:
        count, _title, _date = take("<Q", is_text=False), take("<I"), take("B")
        if take("<Q", is_text=False):  # it was checked against a database
            _date, _volumes = take("B"), take("<I")
        ids = []
        for _ in range(count):
            is_long = stored[at] == 0xFF
            at += is_long
            size = take("<I" if is_long else "B")
            ids.append(stored[at - size : at])
    except (struct.error, IndexError):
        raise InputError(f"{name}: byte {at}: the list is damaged") from None
    return ids
