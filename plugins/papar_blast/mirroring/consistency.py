"""Whether a database is one whole release, or another program is half way through updating it."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from papar_blast.formats.ncbi.aliases import Database
from papar_blast.mirroring import metadata
from papar_blast.mirroring.metadata import Metadata
from papar_blast.mirroring.volumes import Volume
from papar_flows.api import InputError
from papar_flows.api.internal import printable, transient

_DBTYPES = {"p": "prot", "n": "nucl"}
_NUMBERED = re.compile(r"(.+)\.([0-9]{2,3})")
_OUR_NAME = re.compile(r"part-[0-9]{5}(\..*)?")
_LONGEST_PAUSE = timedelta(days=1)
"""Between two volumes of one build."""
_CLOCK_CHANGE = timedelta(hours=1)
_CLOCK_CHANGE_HOURS = (23, 0, 1, 2, 3)


def require_one_release(database: Database) -> None:
    """Raise if its files are of more than one."""
    if problem := contradiction(database):
        advice = "run again when its update has finished, or give --force"
        raise transient(InputError(f"{problem}; the database seems half updated, so {advice}"))


def describe(
    database: Database, source: str | None = None, published: Metadata | None = None
) -> dict[str, Any]:
    """Its release, for a manifest, with the date of the ``published`` metadata before any other."""
    volumes = [Volume.read(index) for index in database.indexes()]
    dates = [each.updated for each in (published, *_metadata_beside(database)) if each]
    dates += sorted((volume.made.isoformat() for volume in volumes if volume.made), reverse=True)
    updated = next(filter(None, dates), None)
    return {
        "name": database.name.name,
        "source": source or os.path.abspath(database.name),
        **({"updated": updated} if updated else {}),
        "sequences": sum(volume.sequences for volume in volumes),
        "letters": sum(volume.letters for volume in volumes),
    }


def contradiction(database: Database, published: Metadata | None = None) -> str | None:
    """The first sign that its files, and the ``published`` metadata, are not of one release."""
    indexes = database.indexes()
    volumes = [Volume.read(index) for index in indexes if not _OUR_NAME.fullmatch(index.stem)]
    problems = list(_against_each_other(database, volumes))
    # A shard's alias has the totals of the whole, and a subset's has its own.
    if len(volumes) == len(indexes) and not database.is_subset:
        problems += _against_totals(database, volumes, published)
    return printable(problems[0]) if problems else None


def _metadata_beside(database: Database) -> Iterator[Metadata]:
    named = Path(f"{database.name}-{_DBTYPES[database.kind]}{metadata.SUFFIX}")
    for path in filter(os.path.isfile, (named, database.file("js"))):
        yield Metadata.parse(str(path), path.read_bytes())


def _against_totals(
    database: Database, volumes: Sequence[Volume], published: Metadata | None
) -> Iterator[str]:
    stated = [(str(database.file("al")), *_alias_totals(database))]
    described = filter(None, (published, *_metadata_beside(database)))
    stated += [(each.place, each.sequences, each.letters) for each in described]
    actual = sum(v.sequences for v in volumes), sum(v.letters for v in volumes)
    for place, *figures in stated:
        for noun, figure, total in zip(("sequences", "letters"), figures, actual, strict=True):
            if figure is not None and figure != total:
                yield f"{place}: it counts {figure:,} {noun}, but the volumes have {total:,}"


def _alias_totals(database: Database) -> tuple[int | None, int | None]:
    sequences, letters = (database.settings.get(key, "") for key in ("NSEQ", "LENGTH"))
    return (
        int(sequences) if sequences.isdecimal() else None,
        int(letters) if letters.isdecimal() else None,
    )


def _against_each_other(database: Database, volumes: Sequence[Volume]) -> Iterator[str]:
    """Volumes are compared only if one build made them: an alias may join any databases."""
    aliases = {os.path.realpath(each.name): each for each in database.walk() if each.members}
    by_lmdb, by_alias = defaultdict(list), defaultdict(list)
    for volume in sorted(volumes, key=lambda v: (v.number, len(v.index.name), v.index.name)):
        if volume.lmdb:
            by_lmdb[volume.lmdb].append(volume)
        elif numbered := _NUMBERED.fullmatch(volume.index.stem):
            by_alias[os.path.realpath(volume.index.parent / numbered[1])].append(volume)
    for lmdb, build in by_lmdb.items():
        if is_counted := lmdb.is_file():
            alias = aliases.get(os.path.realpath(lmdb.with_suffix("")))
            yield from _against_lmdb(lmdb, build, is_all=bool(alias and not alias.is_subset))
        yield from _against_neighbours(build, is_counted)
    for name, build in by_alias.items():
        alias, titles = aliases.get(name), {volume.title for volume in build}
        # blastdb_aliastool, which always counts, also joins databases that are numbered by hand.
        is_counted = bool(alias and "NSEQ" in alias.settings)
        if alias and alias.settings.get("TITLE") in titles and not (is_counted and len(titles) > 1):
            yield from _against_neighbours(build, is_counted)


def _against_neighbours(build: Sequence[Volume], is_counted: bool) -> Iterator[str]:
    """Where no count vouches for the volumes, they must also have been made in their order."""
    for one, other in pairwise(build):
        if one.title != other.title:
            yield f'{other.index}: its title is "{other.title}", but {one.index.name} has "{one.title}"'
        if not (one.made and other.made):
            continue
        is_disordered = other.made < one.made and not _may_be_clock_change(one.made, other.made)
        if abs(other.made - one.made) > _LONGEST_PAUSE or (is_disordered and not is_counted):
            yield (
                f"{other.index}: it was made on {other.made:%Y-%m-%d %H:%M}, "
                f"but {one.index.name} on {one.made:%Y-%m-%d %H:%M}"
            )


def _may_be_clock_change(before: datetime, after: datetime) -> bool:
    """Dates are in local time, which goes back an hour on one night of the year."""
    return before - after <= _CLOCK_CHANGE and after.hour in _CLOCK_CHANGE_HOURS


def _against_lmdb(lmdb: Path, build: Sequence[Volume], is_all: bool) -> Iterator[str]:
    if (counts := _volume_counts(lmdb)) is None:
        yield f"{lmdb}: this is cut short or damaged"
        return
    for volume in build:
        if (count := counts.get(volume.number)) != volume.sequences:
            stated = "has no such volume" if count is None else f"counts {count:,} for it"
            yield f"{volume.index}: it has {volume.sequences:,} sequences, but {lmdb.name} {stated}"
    if is_all and len(counts) > len(build):
        yield f"{lmdb}: it counts {len(counts):,} volumes, but the alias lists {len(build):,}"


def _volume_counts(path: Path) -> dict[int, int] | None:
    """Each volume's sequences, by its number; None if the file is not whole."""
    import lmdb

    size = path.stat().st_size
    with (
        suppress(lmdb.Error),
        lmdb.open(os.fsencode(path), subdir=False, readonly=True, lock=False, max_dbs=1) as tables,
    ):
        # LMDB maps its file, so reading past the end of half of one would kill this process.
        if (tables.info()["last_pgno"] + 1) * tables.stat()["psize"] <= size:
            with tables.begin(db=tables.open_db(b"volinfo", create=False)) as transaction:
                return {
                    int.from_bytes(number, sys.byteorder): int.from_bytes(count, sys.byteorder)
                    for number, count in transaction.cursor()
                }
    return None
