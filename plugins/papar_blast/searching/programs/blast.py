"""The five programs of BLAST+. They search the shards as they are."""

import html
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from papar_blast.searching.programs import archive, tables
from papar_blast.searching.programs.blast_options import PLAIN_TABLES, BlastOptions
from papar_flows.api import Array, Hits, InputError, PaparError, SearchProgram, SearchTask, columns

SEVERAL_FILES = (13, 14)
THREADS_SAFE_FROM = (2, 17)
"""Before that release, two threads on a masked database now and then both search its first subjects."""
TAXIDS_EXPAND_FROM = (2, 15)

_UNIT_SEPARATOR = "\x1f"  # a title may have tabs
_ENDS = ("qstart", "qend", "sstart", "send")
_BINARY, _ARCHIVE = 9, 11
_XML, _JSON = (5, 14, 16), (12, 13, 15)
# An archive holds only ASCII.
_TITLE_BEYOND_ASCII = re.compile(rb"(?m)^>.*[\x7f-\xff].*")
_ID_BEYOND_ASCII = re.compile(rb"(?m)^>[ \t]*[!-~]*[\x7f-\xff]")
_AS_ASCII = bytes(range(0x7F)).ljust(256, b"#")
# A header may have several ids in a row. Each kind has its own number of parts.
_FIRST_ID = (
    r"^(?:((?:gi|lcl|bbs|bbm|gim)\|[^|]*)|((?:pat|pgp)(?:\|[^|]*){3})|([^|]*(?:\|[^|]*){2})).*"
)
_OFFLINE = {
    "CONN_DISPD_DISABLE": "1", "CONN_LBSMD_DISABLE": "1",
    "CONN_LINKERD_ENABLE": "0", "CONN_NAMERD_ENABLE": "0",
}  # fmt: skip
_LEAST_EVALUE = 1e-180  # BLAST ranks those below it as equal


class Blast(SearchProgram):
    """``task.database`` is an alias with the whole's statistics, as ``invocation.aliased`` makes."""

    package: ClassVar[str] = "BLAST+ (Debian's ncbi-blast+)"
    numbers_titles: ClassVar[bool] = False
    own_batch: ClassVar[int] = 10_000
    """BLAST reads queries until it has so many letters, and searches those together."""

    def version(self) -> Sequence[str]:
        return ["-version"]

    def parse(self, words: Sequence[str]) -> BlastOptions:
        return BlastOptions.parse(words)

    def fixed_batch(self, options: BlastOptions) -> int:
        """``own_batch`` if the result depends on it: ungapped HSPs are linked by its mean length."""
        is_ungapped = self.executable == "tblastx" or "-ungapped" in options.words
        return self.own_batch * is_ungapped

    def find(self, task: SearchTask) -> Hits:
        """Through an archive: a table has rounded E-values, and names that subjects may share."""
        import pyarrow.compute as pc

        options: BlastOptions = task.options
        saved, table, plain = (task.scratch / name for name in ("archive", "table", "plain"))
        text = task.query.read_bytes()
        plain.write_bytes(
            _TITLE_BEYOND_ASCII.sub(lambda title: title[0].translate(_AS_ASCII), text)
        )
        limit = ("-max_target_seqs", task.limit)
        self._search(replace(task, query=plain), "-outfmt", _ARCHIVE, *limit, stdout=saved)
        shown = options.columns if options.is_table and not _ID_BEYOND_ASCII.search(text) else ()
        names = list(dict.fromkeys([*shown, "sseqid", "sallseqid", "score", *_ENDS]))
        form = f"6 delim={_UNIT_SEPARATOR} {' '.join(names)}"
        gis = ["-show_gis"] * ("-show_gis" in options.words)
        _format(task, ("-archive", saved, "-outfmt", form, *limit, *gis), table)
        cells = pc.split_pattern(tables.read_lines(table), _UNIT_SEPARATOR)
        queries, subjects, evalues = archive.read(saved)
        if len(evalues) != len(cells):
            raise PaparError(f"blast_formatter on {task.place}: its table differs from the archive")
        if len(named := np.flatnonzero(subjects == archive.NO_ORDINAL)):
            ids = columns.take(tables.cell(cells, names.index("sseqid")), named)
            subjects[named] = _ordinals(task, ids)
        if task.threads > 1:
            ends = (tables.numbers(cells, names.index(name), "int64") for name in _ENDS)
            if len(np.unique(np.column_stack([queries, subjects, *ends]), axis=0)) < len(cells):
                return self.find(replace(task, threads=1))  # see THREADS_SAFE_FROM
        all_ids = tables.cell(cells, names.index("sallseqid"))
        # Of a sequence's headers, BLAST shows those that pass a filter. It has not been given that.
        is_final = shown and not (
            options.filter and tables.flags(pc.match_substring(all_ids, ";")).any()
        )
        return Hits(
            queries,
            subjects,
            np.where(evalues < _LEAST_EVALUE, 0.0, evalues),
            tables.numbers(cells, names.index("score"), "float64"),
            tables.joined(cells, len(shown), options.delimiter) if is_final else None,
        )

    def report(self, task: SearchTask, out: Path) -> None:
        options: BlastOptions = task.options
        words = (*options.formatting, *options.passed_filter)
        if options.outfmt in SEVERAL_FILES:
            self._search(task, *words, "-out", out)
        else:
            self._search(task, *words, stdout=out)
        if options.outfmt not in (*PLAIN_TABLES, _BINARY):
            for file in list(out.parent.iterdir()):
                _substitute(file, task.database.name, _spelled(task.name, options))

    def search_spaces(self, task: SearchTask) -> Array:
        """BLAST shortens query and database by an amount that grows in steps, so a space may fall."""
        self._search(task, "-outfmt", 5, stdout=task.scratch / "spaces")
        found = re.findall(
            rb"<Statistics_eff-space>([^<]+)<", (task.scratch / "spaces").read_bytes()
        )
        spaces = np.array(found, "S").astype(np.float64)
        if "-query_loc" in task.options.words:  # it has left out the queries that are too short
            return np.append(spaces, self._other_figure(task))[None]
        return np.column_stack([spaces, np.full(len(spaces), self._other_figure(task))])

    def _other_figure(self, task: SearchTask) -> float:
        return task.letters

    def _search(self, task: SearchTask, *words: object, stdout: Path | None = None) -> None:
        threads = ("-num_threads", task.threads) if task.threads > 1 else ()
        command = (self.executable, "-db", task.database.name)
        task.run(*command, *words, *threads, *task.options.words, stdin=task.query, stdout=stdout)


class Blastp(Blast):
    """Proteins against proteins."""

    executable: ClassVar[str] = "blastp"

    def search_spaces(self, task: SearchTask) -> Array:
        """The E-value of a gapped alignment goes by the database's letters alone."""
        if "-ungapped" in task.options.words:
            return super().search_spaces(task)
        return np.array([[task.letters]])


class Blastx(Blast):
    """Translated nucleotides against proteins."""

    executable: ClassVar[str] = "blastx"
    batch_letters: ClassVar[int] = 30_000
    own_batch: ClassVar[int] = 10_002


class Blastn(Blast):
    """Nucleotides against nucleotides."""

    executable: ClassVar[str] = "blastn"
    dbtype: ClassVar[str] = "nucl"
    batch_letters: ClassVar[int] = 1_000_000
    own_batch: ClassVar[int] = 1_000_000  # at most: it adapts to the hits

    def _other_figure(self, task: SearchTask) -> float:
        """The score that a seed must reach grows with the mean length. Megablast's seeds all do."""
        words = set(task.options.words)
        has_short_seeds = "-word_size" in words or ("-task" in words and "megablast" not in words)
        return task.letters // task.sequences if has_short_seeds else 0


class Tblastn(Blast):
    """Proteins against translated nucleotides."""

    executable: ClassVar[str] = "tblastn"
    dbtype: ClassVar[str] = "nucl"
    batch_letters: ClassVar[int] = 20_000
    own_batch: ClassVar[int] = 20_000


class Tblastx(Blast):
    """Both translated."""

    executable: ClassVar[str] = "tblastx"
    dbtype: ClassVar[str] = "nucl"
    own_batch: ClassVar[int] = 10_002


def release(version: str) -> tuple[int, ...]:
    """Of ``blastp: 2.12.0+``, 2 and 12."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def quoted(database: Path) -> str:
    """``-db`` and ``DBLIST`` take a list of names between blanks."""
    return f'"{database}"'


def _format(task: SearchTask, words: Sequence[object], table: Path) -> None:
    """For an id that it cannot find in the database, blast_formatter would ask NCBI."""
    offline = replace(task, environment={**task.environment, **_OFFLINE})
    try:
        offline.run("blast_formatter", *words, stdout=table)
    except PaparError as error:
        if "[ID2]" not in str(error):
            raise
        raise InputError(
            f"{task.place}: BLAST+ cannot find one of its hits again by its id, and would show a "
            "wrong line for it; make the database in version 5, or without parsed ids"
        ) from None


def _ordinals(task: SearchTask, ids: Any) -> Array:
    """Of the subjects with these parsed ids. A table shows a local id without its prefix."""
    import pyarrow.compute as pc

    encoded = pc.dictionary_encode(ids)
    names = pc.replace_substring_regex(encoded.dictionary, r"^([^|]*)$", r"lcl|\1")
    names = pc.replace_substring_regex(names, _FIRST_ID, r"\1\2\3")
    listed, found = task.scratch / "ids", task.scratch / "ordinals"
    listed.write_bytes(b"\n".join(names.to_pylist()))
    # The first way may give several for one id. The second may take a masked sequence for it.
    for way in ("-get_dups", "-target_only"):
        words = ("-entry_batch", listed, way, "-outfmt", "%o")
        task.run("blastdbcmd", "-db", task.database.name, *words, stdout=found)
        for_each_header = np.array(found.read_bytes().split(), "S").astype(np.int64)
        ordinals = for_each_header[np.diff(for_each_header, prepend=-1) != 0]
        if len(ordinals) == len(names):
            return np.take(ordinals, columns.as_numbers(columns.from_arrow(encoded.indices), "id"))
    raise PaparError(f"blastdbcmd on {task.place}: the ids of the hits are not unique")


def _spelled(name: str, options: BlastOptions) -> str:
    name = quoted(Path(name)) if " " in name else name
    if options.outfmt in _XML or "-html" in options.formatting:
        return html.escape(name)
    if options.outfmt in _JSON:
        return json.dumps(name)[1:-1]
    return name.replace('"', '""') if options.outfmt == _ARCHIVE else name


def _substitute(file: Path, old: str, new: str) -> None:
    with file.open("rb") as source:
        file.unlink()
        with file.open("wb") as target:
            while block := source.read(1 << 22) + source.readline():
                target.write(block.replace(os.fsencode(old), os.fsencode(new)))
