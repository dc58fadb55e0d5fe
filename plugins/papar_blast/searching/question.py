"""What the user asks: queries, a program and its options."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.formats.fasta_text import guess_dbtype
from papar_blast.searching.database import Database
from papar_blast.searching.description import Description
from papar_blast.searching.filters import TAXONOMY, Filter
from papar_blast.searching.invocation import require_installed
from papar_blast.searching.programs.blast import TAXIDS_EXPAND_FROM, Blast, release
from papar_blast.searching.programs.blast_options import BlastOptions
from papar_blast.searching.queries import Queries
from papar_blast.searching.scope import Scope
from papar_flows.api import ConfigError, InputError, SearchProgram
from papar_flows.api.internal import checksum, frozen, warn

_HEAD_BYTES = 1 << 17
_USUAL_PROGRAMS = {"prot": "blastp", "nucl": "blastn"}
_BUNDLED_PROGRAMS = {"prot": "blastp, blastx, diamond, phmmer", "nucl": "blastn, tblastn, tblastx"}


def find_program(name: str, plugins: Any = (), place: str = "--program") -> SearchProgram:
    """The registered one that ``--program`` names."""
    program: SearchProgram = papar_flows.make_component("search_program", name, plugins, place)
    return program


def version_of(program: SearchProgram) -> str:
    """The line in which it says so."""
    require_installed(program)
    command = [program.executable, *program.version()]
    output = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env={"BLAST_USAGE_REPORT": "false", **os.environ},
    ).stdout  # fmt: skip
    line = re.search(r".*\d\.\d.*", output.decode(errors="replace"))
    return line[0].strip("# \r") if line else ""


@frozen
class Question:
    """It has been checked, and its files have been read."""

    program: SearchProgram
    options: Any
    queries: Queries
    filter: Filter | None

    @classmethod
    def ask(
        cls, database: Database, query: str, name: str | None, words: Sequence[str], plugins: Any
    ) -> tuple["Question", Description]:
        """The description has the scope of the whole, whatever the filter."""
        program = find_program(chosen := name or _USUAL_PROGRAMS[database.dbtype], plugins)
        _require_kind(program, chosen, database)
        options, version = program.parse(words), version_of(program)
        queries = _as_searched(Queries.read(query), query, program, options)
        if not name:
            _warn_of_other_kind(queries, query, database)
        meaning, listed = asdict(replace(options, threads=None)), None
        if isinstance(options, BlastOptions) and options.filter:
            listed = Filter.read(*options.filter)
            meaning["filter"] = listed.option, checksum(listed.items)
            if listed.is_by_taxid and options.expands_taxids:
                listed = _expanded(listed, version, database)
        files = [
            checksum(Path(word).read_bytes()) for word in options.words if os.path.isfile(word)
        ]
        present = {volume.key for volume in database.present}
        description = Description(
            str(database.root), database.manifest.generation, database.manifest.created,
            database.digest, len(database.manifest.partitions), chosen, version, list(words),
            checksum(json.dumps([meaning, files]).encode()), query, checksum(queries.text),
            checksum(listed.items) if listed else "", Scope.of(database),
            [volume.key if volume.key in present else "" for volume in database.volumes],
        )  # fmt: skip
        return cls(program, options, queries, listed), description


def _require_kind(program: SearchProgram, name: str, database: Database) -> None:
    if program.dbtype != database.dbtype:
        raise ConfigError(
            f"--program {name} cannot search a {database.dbtype} database; "
            f"choose from {_BUNDLED_PROGRAMS[database.dbtype]}"
        )


def _as_searched(queries: Queries, name: str, program: SearchProgram, options: Any) -> Queries:
    """Without letters for those that BLAST leaves out, and with the batches that it must keep."""
    if not isinstance(program, Blast):
        queries.require_no_gap(name, program.executable)
        return queries
    letters = queries.letters * (queries.letters > options.skipped_letters)
    if not letters.any():
        raise InputError(f"{name}: no query reaches as far as -query_loc")
    return replace(queries, letters=letters, group_letters=program.fixed_batch(options))


def _warn_of_other_kind(queries: Queries, name: str, database: Database) -> None:
    if (kind := guess_dbtype(queries.text[:_HEAD_BYTES])) not in (None, database.dbtype):
        what, other = ("nucleotides", "blastx") if kind == "nucl" else ("proteins", "tblastn")
        warn(f"{name}: these look like {what}, for which there is --program {other}")


def _expanded(listed: Filter, version: str, database: Database) -> Filter:
    """With the taxids below, where BLAST would add them."""
    if release(version) >= TAXIDS_EXPAND_FROM:
        for place in (".", str(database.folder), *os.environ.get("BLASTDB", "").split(os.pathsep)):
            if Path(place, TAXONOMY).is_file():
                return listed.with_descendants(Path(place, TAXONOMY))
    return listed
