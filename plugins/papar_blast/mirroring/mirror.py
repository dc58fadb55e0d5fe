"""From a release's address or archives to a database that can be read.

In a mirror's folder each database has its own, ``NAME.mirror``.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from papar_blast.formats.ncbi.aliases import Database
from papar_blast.formats.ncbi.index import Header
from papar_blast.mirroring import consistency, listing, metadata, update
from papar_blast.mirroring.inventory import INVENTORY
from papar_blast.mirroring.listing import Listing
from papar_blast.mirroring.progress import Progress
from papar_blast.mirroring.workers import Workers
from papar_flows.api import ConfigError, InputError, PaparError
from papar_flows.api.internal import Lock, frozen, printable, writing

_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:.*@)?([^?#]*)", re.DOTALL)
_NCBI = re.compile(r"ftp\.ncbi\.(nlm\.)?nih\.gov/", re.IGNORECASE)
_SUFFIX = ".mirror"
_LOCK = ".lock"


@frozen
class Release:
    """A whole release, unpacked."""

    database: Path
    """Its name for ``-db``. The taxonomy files, if it has any, lie beside it."""
    description: dict[str, Any]
    """For a manifest: ``name``, ``source``, ``sequences``, ``letters`` and, if known, ``updated``."""
    doubt: str | None = None
    """Why it may not be whole after all."""


def is_release(source: str) -> bool:
    """Whether ``source`` must be mirrored: an address, metadata, a folder of archives, or one."""
    if _is_address(source):
        return True
    path = Path(source)
    if os.path.isdir(path):
        with suppress(OSError):
            return bool(listing.archives_in(path))
    is_named = path.name.endswith(metadata.SUFFIX) or listing.is_archive(path.name)
    return is_named and os.path.isfile(path)


@contextmanager
def mirrored(source: str, folder: Path, *, quiet: bool) -> Iterator[Release]:
    """Bring the mirror in ``folder`` up to ``source``. No one else changes it during the block.

    The files of an archive that has not changed are not touched.
    """
    workers, progress, server = Workers(), Progress(quiet), None
    list_release: Callable[[], Listing] = partial(listing.list_local, Path(source))
    if _is_address(source):
        from papar_blast.mirroring.server import Server

        server = Server(source, workers, progress)
        list_release = partial(listing.list_remote, server)
    listed = list_release()
    home = Path(os.path.abspath(folder), listed.home + _SUFFIX)
    with _locked(home, progress) as has_waited:
        if has_waited:
            listed = list_release()
        names = update.Update(home, listed, list_release, server, workers, progress).run()
        yield _release(home, names, listed)


def _is_address(source: str) -> bool:
    if not (address := _ADDRESS.match(source)):
        return False
    scheme, rest = address[1].lower(), printable(address[2])
    if scheme in ("http", "https"):
        return True
    advice = "name an http://, https://, s3:// or hdfs:// address, or a path on a file system"
    if scheme in ("ftp", "rsync") and _NCBI.match(rest):
        advice = f"NCBI has the same at https://{rest}"
    raise ConfigError(f"{scheme}://{rest}: {scheme}:// is not supported; {advice}")


@contextmanager
def _locked(home: Path, progress: Progress) -> Iterator[bool]:
    """Gives whether another process had the lock. New folders that stay empty go again."""
    new = [folder for folder in (home, *home.parents) if not os.path.lexists(folder)]
    has_waited = False
    with writing(home):
        try:
            lock = Lock(home / _LOCK, f"{home}: waiting for another refresh that uses this mirror")
        except ConfigError as busy:
            progress.say(str(busy))
            lock, has_waited = Lock(home / _LOCK, busy=None), True
    try:
        yield has_waited
    finally:
        lock.release()
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


def remove_others(folder: Path, release: Release) -> None:
    """Remove all but this from the mirror in ``folder``, unless they are in use."""
    for inventory in folder.glob(f"*{_SUFFIX}/{INVENTORY}"):
        if not (other := inventory.parent).samefile(release.database.parent):
            with suppress(PaparError, OSError):
                lock = Lock(other / _LOCK, "it is in use")
                try:
                    update.remove(other)
                finally:
                    lock.release()
                other.rmdir()


def _release(home: Path, names: Sequence[str], listed: Listing) -> Release:
    database = _top_database(home, names, listed)
    for index in database.indexes():
        for file in (index.with_suffix(f".{database.kind}{end}") for end in ("in", "hr", "sq")):
            if file.parent != home or file.name not in names:
                raise InputError(
                    f"{listed.source}: {database.name.name} needs "
                    f"{printable(os.path.relpath(file, home))}, which none of these archives has"
                )
    if first := min(Header.read(index).number for index in database.indexes()):
        raise InputError(
            f"{listed.source}: this is part of a release, from its volume {first} on; "
            f"name its {metadata.SUFFIX} file, or a folder with all of its archives"
        )
    if problem := consistency.contradiction(database, listed.metadata):
        raise InputError(
            f"{problem}; {listed.source} seems to be half way between two releases, "
            "so run again when all of the new one is there"
        )
    described = consistency.describe(database, listed.source, listed.metadata)
    return Release(database.name, described, _doubt(database, listed))


def _doubt(database: Database, listed: Listing) -> str | None:
    """A volume of version 4 does not know its place, and a number in a name may be a version."""
    is_numbered = re.search(r"\.[0-9]{2,3}$", database.name.name) and not database.members
    if not is_numbered or listed.metadata or Header.read(database.file("in")).version == 5:
        return None
    return (
        f"{listed.source}: {database.name.name} is taken for a whole database; if it is one volume, "
        f"name the release's {metadata.SUFFIX} file, or a folder with all of its archives"
    )


def _top_database(home: Path, names: Sequence[str], listed: Listing) -> Database:
    """The one that has the archives' name, or else the only one that no alias lists."""
    found = {(name[:-4], name[-3]) for name in names if re.search(r".\.[pn](al|in)$", name)}
    named = {(name, kind) for name, kind in found if name == listed.name}
    databases = [Database.read(home / name, kind) for name, kind in sorted(named or found)]
    members = {each.name for top in databases for each in top.walk() if each.name != top.name}
    tops = [database for database in databases if database.name not in members]
    if not tops:
        raise InputError(f"{listed.source}: there is no BLAST database in it")
    if len(tops) > 1:
        raise InputError(
            f"{listed.source}: it has both {tops[0].file('in').name} and {tops[1].file('in').name}, "
            "and no alias that joins them; is an archive missing?"
        )
    return tops[0]
