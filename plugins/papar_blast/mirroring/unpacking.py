"""Unpacks an archive's plain files into one folder, and refuses anything else in it."""

import os
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from isal import igzip, isal_zlib

from papar_flows.api import InputError
from papar_flows.api.internal import printable, writing

_BLOCK = 1 << 20
_GzipError = cast("type[Exception]", isal_zlib.error)  # its stub has it as an instance


def unpack(
    archive: Path,
    place: str,
    folder: Path,
    is_wanted: Callable[[str], bool],
    advance: Callable[[int], None],
) -> list[str]:
    """Write the wanted files to disk, and return the names of all. Messages call it ``place``.

    ``advance`` hears how much of the archive is read. Folders in it are flattened, and hidden files
    left out. Owners, modes and times are not taken from it.
    """
    names: list[str] = []
    with (
        _reading(place),
        archive.open("rb") as packed,
        igzip.open(packed) as stream,
        tarfile.open(fileobj=stream, mode="r:") as members,
    ):

        def blocks(file: IO[bytes]) -> Iterator[bytes]:
            with _reading(place):
                while block := file.read(_BLOCK):
                    advance(packed.tell())
                    yield block

        for member in members:
            if not (name := _file_name(member, place)):
                continue
            if name in names:
                raise InputError(f'{place}: it has two files called "{printable(name)}"')
            names.append(name)
            if is_wanted(name) and (content := members.extractfile(member)):
                _save(blocks(content), folder / name)
        # tarfile takes a damaged header for the end. Only zeros follow the true one, and then
        # gzip's own checksum.
        if {not block.strip(b"\0") for block in blocks(stream)} != {True}:
            raise tarfile.ReadError(f"it cannot be read past byte {members.offset:,} of the tar")
    return names


def _file_name(member: tarfile.TarInfo, place: str) -> str | None:
    path = PurePosixPath(member.name)
    subject = f'{place}: the member "{printable(member.name)}"'
    if path.is_absolute() or ".." in path.parts:
        raise InputError(f"{subject} would land outside the mirror")
    if not (member.isfile() or member.isdir()):
        kind = "a link" if member.issym() or member.islnk() else "a device or a pipe"
        raise InputError(f"{subject} is {kind}, but a database has only plain files")
    if not member.name.isprintable():
        raise InputError(f"{subject} has a name that is not plain text")
    return None if member.isdir() or path.name.startswith(".") else path.name


def _save(blocks: Iterator[bytes], path: Path) -> None:
    with writing(path), path.open("xb") as file:
        file.writelines(blocks)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, tarfile.TarError, _GzipError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{place}: {error.strerror}") from None
        cause = f"this is not a whole .tar.gz archive ({printable(error)})"
        raise InputError(f"{place}: {cause}") from None
