"""Alias files: resolves a ``-db`` name to its volumes, and writes the aliases of partitions."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from papar_flows.api import InputError

WHOLE_DATABASE = "all"

_SUBSETS = re.compile(r"(OID|GI|TI|SEQID|TAXID)LIST|MEMB_BIT|(FIRST|LAST)_OID|OID_MASK_TYPE")


def find(name: Path, dbtype: str, insist: bool) -> list[list[Path]] | None:
    """Each volume's index, headers and sequences; None if ``name`` is no database.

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
            volumes = {os.path.realpath(v): v for v in _volumes(place, present[0], ())}
            return [
                [Path(f"{v}.{present[0]}{end}") for end in ("in", "hr", "sq")]
                for v in volumes.values()
            ]
    return None


def aliases(partitions: Sequence[Mapping[str, Any]], dbtype: str) -> dict[str, bytes]:
    """An alias for each partition that has the statistics of the whole, and one for the whole."""
    volumes = [volume for partition in partitions for volume in partition["volumes"]]
    totals = [sum(volume[figure] for volume in volumes) for figure in ("records", "weight")]
    # STATS_NSEQ and STATS_TOTLEN give the same hits, but blastdbcheck calls them errors.
    statistics = "NSEQ {}\nLENGTH {}\n".format(*totals)
    listed = {f"part-{n:05d}": (p["volumes"], statistics) for n, p in enumerate(partitions)}
    listed[WHOLE_DATABASE] = [volume for volume in volumes if volume["records"]] or volumes[:1], ""
    return {
        f"{name}.{dbtype[0]}al": f"TITLE {name}\nDBLIST {' '.join(v['name'] for v in members)}\n{more}".encode()
        for name, (members, more) in listed.items()
    }


def _volumes(name: Path, kind: str, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    alias = Path(f"{name}.{kind}al")
    # An alias may have the name of the volume that it lists.
    if not alias.exists() or alias.resolve() in ancestors[-1:]:
        yield name
        return
    if alias.resolve() in ancestors:
        raise InputError(f"{alias}: this alias lists itself, through others")
    names = None
    # As BLAST reads it: only a blank or a tab parts words, whatever else Unicode calls a space.
    for number, line in enumerate(alias.read_text("utf-8-sig", "surrogateescape").split("\n"), 1):
        if "\0" in line:
            raise InputError(f"{alias}:{number}: this is not text, so the alias is damaged")
        key, value = [*re.split("[ \t]+", line.strip(" \t"), maxsplit=1), ""][:2]
        if _SUBSETS.fullmatch(key):
            raise InputError(
                f"{alias}:{number}: {key} selects a subset, which is not supported; "
                "dump it with blastdbcmd -entry all, or name the whole database"
            )
        if key == "DBLIST":
            names = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^ \t]+)', value)]
    if not names:
        raise InputError(f"{alias}: the alias has no DBLIST")
    for listed in names:
        yield from _volumes(alias.parent / listed, kind, (*ancestors, alias.resolve()))
