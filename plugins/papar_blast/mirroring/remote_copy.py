"""A local copy of a source that lies on S3 or HDFS, or of a FASTA file on a web server.

A file is fetched again only if its server says that it has changed.
"""

import json
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from papar_blast.formats.ncbi.aliases import TAXONOMY, named_in
from papar_blast.mirroring import listing, metadata
from papar_flows.api import InputError
from papar_flows.api.internal import (
    MANIFEST_NAMES,
    Location,
    Lock,
    digest,
    files_below,
    in_parallel,
    is_glob,
    kinds_of,
    locate,
    matching_files,
    replace_file,
    require_settled,
    sync,
    transient,
    warn,
    without_secrets,
    writing,
)

_SUFFIX = ".copy"
_STAMPS = "stamps.json"
States = dict[str, list[object]]


def is_copied(source: str) -> bool:
    """Whether ``source`` is remote, and no release on a web server, which has its own mirror."""
    if re.match("(?i)https?://", source):
        name = without_secrets(source).partition("#")[0].rpartition("/")[2]
        return not (name.endswith(".json") or listing.is_archive(name))
    return bool(re.match("(?i)(s3|hdfs)://", source))


@contextmanager
def copied(source: str, mirror: Path) -> Iterator[Path]:
    """The name of the source's copy in ``mirror``. No one else changes it during the block."""
    location = locate(source)
    home = mirror / (digest(without_secrets(source).encode()) + _SUFFIX)
    try:
        files, name = _copies(location, warnings := list[str]())
        for text in dict.fromkeys(warnings):
            warn(text)
        states = _states(files)
        with writing(home):
            lock = Lock(home / ".lock", busy=None)
        try:
            _update(home, files, states)
            if _states(_copies(location, [])[0]) != states:
                cause = "it changed while it was fetched; run again when it is at rest"
                raise transient(InputError(f"{location}: {cause}"))
            yield home / "files" / name
        finally:
            lock.release()
    except FileNotFoundError as error:
        if "://" not in str(error.filename):
            raise
        raise transient(InputError(f"{error.filename}: {error.strerror}")) from None


def remove_others(mirror: Path, kept: Path | None) -> None:
    """Of a store's own mirror: the copies of its earlier sources."""
    for home in mirror.glob(f"*{_SUFFIX}"):
        if not (kept and kept.is_relative_to(home)):
            shutil.rmtree(home, ignore_errors=True)


def _copies(source: Location, warnings: list[str]) -> tuple[dict[str, Location], str]:
    """What a refresh may read, by the paths of its copies; and the source's name among those."""
    files, name = _files(source, warnings)
    require_settled(files)
    if name:
        return {file.name: file for file in files}, name
    folder = posixpath.dirname(posixpath.commonprefix([f"{file.parent}/" for file in files]))
    paths = {str(file)[len(folder) + 1 :]: file for file in files}
    for path in (path for path in paths if {"", ".", ".."} & {*path.split("/")}):
        raise InputError(f"{paths[path]}: no file can have this path")
    return paths, name


def _files(source: Location, warnings: list[str]) -> tuple[list[Location], str]:
    if is_glob(source):
        if not (files := matching_files(source, warnings)):
            raise InputError(f"{source}: no file matches this")
        return files, ""
    folder, name = source.parent, source.name
    if (kind := source.kind()) == "folder":
        manifests = _only_files([source / each for each in MANIFEST_NAMES])
        return [*files_below(source, warnings), *manifests], ""
    if kind is None:
        return _database_files(source), name
    names = [name]
    if name.endswith(metadata.SUFFIX):
        names += metadata.Metadata.parse(str(source), source.read_bytes()).files
    if name.endswith(metadata.SUFFIX) or listing.is_archive(name):
        names.append(listing.TAXONOMY)
        names += [f"{each}.md5" for each in names]
    candidates = [folder / each for each in dict.fromkeys(names) if each not in ("", ".", "..")]
    return _only_files(candidates), name


def _only_files(entries: list[Location]) -> list[Location]:
    return [entry for entry, kind in kinds_of(entries).items() if kind == "file"]


def _database_files(database: Location) -> list[Location]:
    """Those that begin with its name or with one that its aliases list, and the taxonomy."""
    folder, stems, names = database.parent, [database.name], list[str]()
    with suppress(FileNotFoundError):
        names = folder.names()
    for stem in stems:
        for alias in {f"{stem}.pal", f"{stem}.nal"}.intersection(names):
            file = folder / alias
            stems += {*named_in(file.read_bytes(), str(file))} - {*stems}
    own = [n for n in names if n in stems or n.startswith(tuple(f"{stem}." for stem in stems))]
    if not own:
        database.status()  # which raises
    wanted = [n for n in names if n in TAXONOMY or (n in own and ".tar.gz" not in n)]
    return [folder / name for name in wanted]


def _states(files: dict[str, Location]) -> States:
    statuses = zip(files, in_parallel(lambda file: file.status(), [*files.values()]), strict=True)
    return {name: [status.size, status.stamp] for name, status in statuses}


def _update(home: Path, files: dict[str, Location], states: States) -> None:
    folder, known = home / "files", States()
    with suppress(OSError, ValueError):
        known = json.loads((home / _STAMPS).read_text())
    with writing(home):
        folder.mkdir(exist_ok=True)
        sizes = {
            str(p.relative_to(folder)): p.stat().st_size for p in folder.rglob("*") if p.is_file()
        }
        kept = {
            n: s for n, s in states.items() if s[1] and known.get(n) == s and sizes.get(n) == s[0]
        }
        replace_file(home / _STAMPS, json.dumps(kept).encode())
        for name in sizes.keys() - kept.keys():
            (folder / name).unlink()
        for path in sorted(folder.rglob("*/"), reverse=True):
            with suppress(OSError):  # a file may now have an emptied folder's name
                path.rmdir()
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in [name for name in files if name not in kept]:
        with files[name].open() as stored, writing(home), (folder / name).open("wb") as copy:
            shutil.copyfileobj(stored, copy, 1 << 20)
        kept[name] = states[name]
        with writing(home):
            sync(folder / name)
            replace_file(home / _STAMPS, json.dumps(kept).encode())
