"""Which archives a release has at this moment, on a server or in a folder."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from papar_blast.mirroring import metadata
from papar_blast.mirroring.metadata import Metadata
from papar_flows.api import InputError
from papar_flows.api.internal import frozen, printable, reading

if TYPE_CHECKING:
    from papar_blast.mirroring.server import Server

CONNECTIONS = 4

_ARCHIVE = re.compile(r"([^./][^/]*?)(\.[0-9]{2,3})?\.(tar\.gz|tgz)")
TAXONOMY = "taxdb.tar.gz"
_MD5 = re.compile(rb"\b[0-9a-fA-F]{32}\b")


@frozen
class Archive:
    """One ``.tar.gz`` file of a release."""

    name: str
    place: str
    """Its path, or its address without credentials."""
    md5: str | None
    """What its ``.md5`` file says. Only a local archive may have none."""
    stamp: tuple[int, ...] = ()
    """Of a local archive: what changes when it is written to or replaced."""


@frozen
class Listing:
    """Two are equal unless the release has changed between them."""

    name: str
    source: str
    archives: tuple[Archive, ...]
    metadata: Metadata | None

    @property
    def home(self) -> str:
        """Its folder's name in a mirror. One numbered archive must not displace its whole release."""
        is_alone = self.source.endswith(f"/{self.archives[0].name}")
        return _ARCHIVE.sub(r"\1\2", self.archives[0].name) if is_alone else self.name


def is_archive(name: str) -> bool:
    """Whether a file's name is that of an archive."""
    return name.isprintable() and bool(_ARCHIVE.fullmatch(name))


def archives_in(folder: Path) -> list[str]:
    """The names of a folder's archives of databases."""
    return sorted(name for name in os.listdir(folder) if is_archive(name) and name != TAXONOMY)


def list_remote(server: "Server") -> Listing:
    """What the metadata or the archive at the server's address stands for."""
    source, described = server.place(server.name), None
    if server.name.endswith(".json"):
        described = Metadata.parse(source, server.read(server.name))

    def archive(name: str) -> Archive:
        md5 = _md5(server.place(f"{name}.md5"), server.read(f"{name}.md5"))
        return Archive(name, server.place(name), md5)

    names = _listed(described) if described else _from_the_first(source, [server.name])
    archives = server.workers.map(archive, names, CONNECTIONS)
    return Listing(_database_name(names[0]), source, tuple(archives), described)


def list_local(source: Path) -> Listing:
    """What a metadata file, a folder of archives or one archive stands for."""
    source = Path(os.path.abspath(source))
    folder = source if source.is_dir() else source.parent
    with reading():
        described, names = _local_names(source)
        extra = [TAXONOMY] if (folder / TAXONOMY).is_file() and TAXONOMY not in names else []
        archives = tuple(_local_archive(folder / name, described) for name in (*names, *extra))
    return Listing(_database_name(names[0]), str(source), archives, described)


def _local_names(source: Path) -> tuple[Metadata | None, list[str]]:
    if not source.is_dir() and not is_archive(source.name):
        described = Metadata.parse(str(source), source.read_bytes())
        return described, _listed(described)
    folder, names = (
        (source, archives_in(source)) if source.is_dir() else (source.parent, [source.name])
    )
    databases = sorted(set(map(_database_name, names)))
    if len(databases) != 1:
        raise InputError(
            f"{source}: it has the archives of {len(databases)} databases ({', '.join(databases)}); "
            f"name the {metadata.SUFFIX} file or the archive of one"
        )
    for dbtype in ("prot", "nucl"):
        if (path := folder / f"{databases[0]}-{dbtype}{metadata.SUFFIX}").is_file():
            described = Metadata.parse(str(path), path.read_bytes())
            if source.is_dir() or described.files == (source.name,):
                return described, _listed(described)
    return None, _from_the_first(str(source), names)


def _local_archive(path: Path, described: Metadata | None) -> Archive:
    if described and not path.exists():
        raise InputError(
            f"{path}: there is no such file, but {os.path.basename(described.place)} lists it; "
            f"fetch it, or if the database is unpacked, name {path.parent / _database_name(path.name)}"
        )
    status, sums = path.stat(), Path(f"{path}.md5")
    if not path.is_file():
        raise InputError(f"{path}: this is not a plain file")
    md5 = _md5(str(sums), sums.read_bytes()) if sums.exists() else None
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Archive(path.name, str(path), md5, stamp)


def _listed(described: Metadata) -> list[str]:
    if not described.files:
        raise InputError(f'{described.place}: it lists no archives under "files"')
    for name in described.files:
        if not is_archive(name):
            raise InputError(
                f'{described.place}: it lists "{printable(name)}", which is not a .tar.gz archive'
            )
    return sorted(described.files, key=TAXONOMY.__eq__)


def _from_the_first(source: str, names: list[str]) -> list[str]:
    """The names of archives, whose numbers must have no gap."""
    matches = filter(None, map(_ARCHIVE.fullmatch, names))
    digits = [match[2][1:] for match in matches if match[2]]
    # One archive's number may be a version, as in silva.138.tar.gz.
    numbers = {int(each) for each in digits if len(digits) > 1 or each.startswith("0")}
    if absent := set(range(len(numbers))) - numbers:
        raise InputError(
            f"{source}: this is part of a release, without its archive number {min(absent)}; "
            f"name its {metadata.SUFFIX} file, or a folder with all of its archives"
        )
    return names


def _database_name(archive: str) -> str:
    return _ARCHIVE.sub(r"\1", archive)


def _md5(place: str, content: bytes) -> str:
    if not (match := _MD5.search(content)):
        raise InputError(f"{place}: there is no md5 in this file")
    return match[0].decode().lower()
