"""Resolves a ``-db`` name through its alias files, as BLAST does."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from papar_flows.api import InputError
from papar_flows.api.internal import frozen

WHOLE_DATABASE = "all"

_REFUSED = re.compile(r"(GI|TI|SEQID|TAXID)LIST|MEMB_BIT|(FIRST|LAST)_OID|OID_MASK_TYPE")
_STATISTICS = ("STATS_NSEQ", "STATS_TOTLEN")
_INSTEAD = "dump it with blastdbcmd -entry all, or name the whole database"


@frozen
class Database:
    """What a name stands for."""

    name: Path
    """The name with the folder in which it was found."""
    volumes: list[list[Path]]
    """Each one's index, headers and sequences, and then any masks, of which one must show a sequence."""
    aliases: list[Path]
    statistics: dict[str, int]
    """The ``STATS_*`` values, which take the place of its size in E-values."""


@frozen
class _Alias:
    path: Path
    values: dict[str, str]
    lines: dict[str, int]

    def error(self, key: str, cause: str) -> InputError:
        return InputError(f"{self.path}:{self.lines[key]}: {key} {cause}")


def find(name: Path, dbtype: str, insist: bool) -> Database | None:
    """The database, here or in ``$BLASTDB``; None if ``name`` is none.

    A file of that very name is taken to be the FASTA that the database was made from.
    """
    kinds = dbtype[:1] or "pn"
    if re.fullmatch(rf"\.[{kinds}](al|in)", name.suffix) and name.is_file():
        name, kinds = name.with_suffix(""), name.suffix[1]
    elif name.is_dir() and (name / "manifest.json").exists():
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
            return _database(place, present[0])
    return None


def _database(name: Path, kind: str) -> Database:
    statistics: Counter[str] = Counter()
    reached: dict[str, tuple[Path, list[Path | None]]] = {}
    aliases: dict[Path, None] = {}
    for volume, ancestors in _volumes(name, kind, (), statistics):
        reached.setdefault(os.path.realpath(volume), (volume, []))[1].append(_mask(ancestors))
        aliases |= dict.fromkeys(alias.path for alias in ancestors)
    volumes = [
        [Path(f"{volume}.{kind}{end}") for end in ("in", "hr", "sq")]
        + ([] if None in masks else list(dict.fromkeys(filter(None, masks))))
        for volume, masks in reached.values()
    ]
    return Database(name, volumes, list(aliases), dict(statistics))


def _volumes(
    name: Path, kind: str, ancestors: tuple[_Alias, ...], statistics: Counter[str]
) -> Iterator[tuple[Path, tuple[_Alias, ...]]]:
    """Each volume with the aliases above it, as often as it is reached. Adds to ``statistics``."""
    path = Path(f"{name}.{kind}al")
    above = [alias.path.resolve() for alias in ancestors]
    # An alias may have the name of the volume that it lists.
    if not path.exists() or path.resolve() in above[-1:]:
        yield name, ancestors
        return
    if path.resolve() in above:
        raise InputError(f"{path}: this alias lists itself, through others")
    alias = _read(path)
    for key in _STATISTICS:
        if key in alias.values and not any(key in each.values for each in ancestors):
            if not re.fullmatch("[0-9]+", alias.values[key]):
                raise alias.error(key, "must be a whole number")
            statistics[key] += int(alias.values[key])
    listed = re.findall(r'"([^"]+)"|([^ \t]+)', alias.values.get("DBLIST", ""))
    if not listed:
        raise InputError(f"{path}: the alias has no DBLIST")
    for quoted, bare in listed:
        yield from _volumes(path.parent / (quoted or bare), kind, (*ancestors, alias), statistics)


def _mask(ancestors: tuple[_Alias, ...]) -> Path | None:
    masking = [alias for alias in ancestors if "OIDLIST" in alias.values]
    if len(masking) > 1:
        cause = f"within that of {masking[0].path} is not supported; {_INSTEAD}"
        raise masking[1].error("OIDLIST", cause)
    for alias in masking:
        mask = alias.path.parent / alias.values["OIDLIST"]
        if not mask.is_file() or not mask.stat().st_size:
            raise alias.error("OIDLIST", f"names {mask}, which is missing or empty")
        return mask
    return None


def _read(path: Path) -> _Alias:
    alias = _Alias(path, {}, {})
    # As BLAST reads it: only a blank or a tab parts words, whatever else Unicode calls a space.
    for number, line in enumerate(path.read_text("utf-8-sig", "surrogateescape").split("\n"), 1):
        if "\0" in line:
            raise InputError(f"{path}:{number}: this is not text, so the alias is damaged")
        key, value = [*re.split("[ \t]+", line.strip(" \t"), maxsplit=1), ""][:2]
        alias.values[key], alias.lines[key] = value, number
        if _REFUSED.fullmatch(key):
            raise alias.error(key, f"selects a subset in a way that is not supported; {_INSTEAD}")
    return alias
