"""Looks at the source of a refresh: its format, its files, and whether it is fit to be read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from papar_blast.formats.mublastp import MuBlastp
from papar_blast.formats.ncbi import aliases
from papar_blast.mirroring import consistency
from papar_flows.api import InputError
from papar_flows.api.internal import (
    Stamps,
    files_below,
    frozen,
    is_glob,
    locate,
    manifest_in,
    matching_files,
    reading,
    require_at_rest,
    require_not_a_share,
    stamps,
)

SEVERAL = "several sources must all be local FASTA; to join databases, make an alias of them"


@frozen
class Source:
    """A local FASTA file, folder or database, as it is now."""

    path: Path
    format: str
    files: Stamps
    """All that a refresh reads of it."""
    taxonomy: list[Path]
    """NCBI's files of species' names, which lie beside it."""
    database: aliases.Database | None = None
    origin: str | None = None
    """The address that it is a copy of, or the stream."""
    others: tuple["Source", ...] = ()
    """More FASTA, which is read after it. ``files`` has theirs too."""

    @property
    def name(self) -> str:
        """What its user calls it."""
        return ", ".join(each.origin or str(each.path) for each in (self, *self.others))

    @property
    def readable(self) -> Path:
        """A name for it that no file or folder of a database's name can hide."""
        database = self.database
        return database.file("al" if database.members else "in") if database else self.path

    def require_ready(self) -> None:
        """Raise if another program is writing it, or is half way through an update."""
        if self.others:
            for each in (replace(look_at(self.path), origin=self.origin), *self.others):
                each.require_ready()
        elif not self.origin:
            require_at_rest(self.path, self.files, lambda: look_at(self.readable).files)
        if self.database:
            consistency.require_one_release(self.database)

    def describe(self) -> dict[str, Any]:
        """What a database states of its release."""
        return consistency.describe(self.database, self.origin) if self.database else {}


def look_at(path: Path, is_database: bool = False) -> Source:
    """The source of this name. ``is_database`` says that a file or folder of that name is not meant."""
    with reading():
        if database := aliases.find(path, "", is_database):
            files = [each.file("al") for each in database.walk() if each.members]
            files += [file for volume in database.volumes() for file in volume]
            return _source(path, "blastdb", files, database.name.parent, database)
        if volumes := MuBlastp().locate(path, False):
            return _source(path, MuBlastp.label, [f for v in volumes for f in v], path.parent)
        if is_glob(pattern := locate(path)):
            matches = [Path(str(file)) for file in matching_files(pattern, [])]
            for index in (file for file in matches if file.suffix in (".pin", ".nin")):
                raise InputError(
                    f"{path}: this matches a database; name it, as in {index.with_suffix('')}"
                )
            return Source(path, "fasta", stamps(matches), [])
        if not path.is_dir():
            return _source(path, "fasta", [path], path.parent)
        require_not_a_share(path)
        indexes = sorted(path.glob("*.[pn]al")) or sorted(path.glob("*.[pn]in"))
        for index in () if manifest_in(path) else indexes:
            raise InputError(
                f"{path}: this folder holds a database; name it, as in {index.with_suffix('')}"
            )
        files = [Path(str(file)) for file in files_below(locate(path), [])]
        files = sorted({*files, *filter(None, [manifest_in(path)])})
        return Source(path, "fasta", stamps(files), [])


def joined(sources: Sequence[Source]) -> Source:
    """One or more as one."""
    first, *others = sources
    for each in (each for each in sources if others and each.format != "fasta"):
        raise InputError(f"{each.name}: {SEVERAL}")
    files: Stamps = {}
    for each in sources:
        for name in files.keys() & each.files.keys():
            raise InputError(f"{name}: this is named twice, which would double its records")
        files |= each.files
    return replace(first, files=files, others=tuple(others))


def _source(
    path: Path, format: str, files: list[Path], folder: Path,
    database: aliases.Database | None = None,
) -> Source:  # fmt: skip
    taxonomy = [folder / name for name in aliases.TAXONOMY if (folder / name).is_file()]
    return Source(path, format, stamps([*files, *taxonomy]), taxonomy, database)
