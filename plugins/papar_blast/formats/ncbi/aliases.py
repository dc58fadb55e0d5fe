"""Resolves a ``-db`` name through its alias files, as BLAST does."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from papar_flows.api import InputError
from papar_flows.api.internal import frozen, manifest_in

WHOLE_DATABASE = "all"
TAXONOMY = ("taxdb.btd", "taxdb.bti", "taxonomy4blast.sqlite3")
"""NCBI's files of species' names, which lie beside a database."""

_MASK = "OIDLIST"
_REFUSED = re.compile(r"(GI|TI|SEQID|TAXID)LIST|MEMB_BIT|(FIRST|LAST)_OID|OID_MASK_TYPE")
_STATISTICS = ("STATS_NSEQ", "STATS_TOTLEN")
_INSTEAD = "dump it with blastdbcmd -entry all, or name the whole database"


@frozen
class Database:
    """A ``-db`` name: a volume, or an alias with what it lists."""

    name: Path
    kind: str
    """The first letter of its files' extensions."""
    settings: Mapping[str, str]
    lines: Mapping[str, int]
    """Where in the alias each setting is."""
    members: tuple["Database", ...]

    @classmethod
    def read(cls, name: Path, kind: str, ancestors: tuple[Path, ...] = ()) -> "Database":
        """Follow its aliases."""
        alias = Path(f"{name}.{kind}al")
        # An alias may have the name of the volume that it lists.
        if not alias.exists() or alias.resolve() in ancestors[-1:]:
            return cls(name, kind, {}, {}, ())
        if alias.resolve() in ancestors:
            raise InputError(f"{alias}: this alias lists itself, through others")
        settings, lines = _settings(alias.read_bytes(), str(alias))
        if not (listed := _words(settings.get("DBLIST", ""))):
            raise InputError(f"{alias}: the alias has no DBLIST")
        ancestors = (*ancestors, alias.resolve())
        members = (cls.read(alias.parent / word, kind, ancestors) for word in listed)
        return cls(name, kind, settings, lines, tuple(members))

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
        return list({os.path.realpath(file): file for file in files}.values())

    @property
    def is_subset(self) -> bool:
        """Whether it shows only some of its volumes' sequences."""
        keys = (key for each in self.walk() for key in each.settings)
        return any(key == _MASK or _REFUSED.fullmatch(key) for key in keys)

    def volumes(self) -> list[list[Path]]:
        """Each one's index, headers and sequences; then any masks, of which one must show a sequence."""
        reached: dict[str, tuple[Database, list[Path | None]]] = {}
        for volume, mask in self._masked(None):
            reached.setdefault(os.path.realpath(volume.name), (volume, []))[1].append(mask)
        return [
            [volume.file(ending) for ending in ("in", "hr", "sq")]
            + ([] if None in masks else list(dict.fromkeys(filter(None, masks))))
            for volume, masks in reached.values()
        ]

    def statistics(self) -> dict[str, int]:
        """The ``STATS_*`` values, which take the place of its size in E-values."""
        return {key: total for key in _STATISTICS if (total := self._total(key))}

    def _total(self, key: str) -> int:
        if key not in self.settings:
            return sum(member._total(key) for member in self.members)
        if not re.fullmatch("[0-9]+", self.settings[key]):
            raise self._error(key, "must be a whole number")
        return int(self.settings[key])

    def _masked(self, above: Path | None) -> Iterator[tuple["Database", Path | None]]:
        """Each volume with its mask, as often as it is reached."""
        for key in filter(_REFUSED.fullmatch, self.settings):
            raise self._error(key, f"selects a subset in a way that is not supported; {_INSTEAD}")
        mask = above
        if _MASK in self.settings:
            if above:
                raise self._error(_MASK, f"within the mask {above} is not supported; {_INSTEAD}")
            mask = self.name.parent / self.settings[_MASK]
            if not mask.is_file() or not mask.stat().st_size:
                raise self._error(_MASK, f"names {mask}, which is missing or empty")
        if not self.members:
            yield self, mask
        for member in self.members:
            yield from member._masked(mask)

    def _error(self, key: str, cause: str) -> InputError:
        return InputError(f"{self.file('al')}:{self.lines[key]}: {key} {cause}")


def find(name: Path, dbtype: str, insist: bool) -> Database | None:
    """The database, here or in ``$BLASTDB``; None if ``name`` is none.

    A file of that very name is taken to be the FASTA that the database was made from.
    """
    kinds = dbtype[:1] or "pn"
    if re.fullmatch(rf"\.[{kinds}](al|in)", name.suffix) and name.is_file():
        name, kinds = name.with_suffix(""), name.suffix[1]
    elif name.is_dir() and manifest_in(name):
        name = name / WHOLE_DATABASE
    elif name.exists() and not insist:
        return None
    for folder in ("", *filter(None, os.environ.get("BLASTDB", "").split(os.pathsep))):
        place = Path(folder, name)
        present = [
            kind
            for kind in kinds
            if any(os.path.exists(f"{place}.{kind}{e}") for e in ("al", "in"))
        ]
        if len(present) > 1:
            raise InputError(
                f"{place}: there are two databases of this name; give --input-format blastdb:prot or blastdb:nucl"
            )
        if present:
            return Database.read(place, present[0])
    return None


def named_in(alias: bytes, name: str) -> list[str]:
    """The databases and the mask that an alias file lists."""
    settings, _ = _settings(alias, name)
    return [*_words(settings.get("DBLIST", "")), *filter(None, [settings.get(_MASK)])]


def _words(value: str) -> list[str]:
    return ["".join(word) for word in re.findall(r'"([^"]+)"|([^ \t]+)', value)]


def _settings(content: bytes, alias: str) -> tuple[dict[str, str], dict[str, int]]:
    settings, lines = {}, {}
    # As BLAST reads it: only a blank or a tab parts words, whatever else Unicode calls a space.
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape").read()
    for number, line in enumerate(text.split("\n"), 1):
        if "\0" in line:
            raise InputError(f"{alias}:{number}: this is not text, so the alias is damaged")
        key, value = [*re.split("[ \t]+", line.strip(" \t"), maxsplit=1), ""][:2]
        settings[key], lines[key] = value, number
    return settings, lines
