"""BLAST's options in a sharded search: those that pass, those that we act on, and the rest."""

import os
import shutil
from collections.abc import Sequence

from papar_flows.api import ConfigError
from papar_flows.api.internal import frozen

PROGRAMS = {
    "blastp": "prot",
    "blastn": "nucl",
    "blastx": "prot",
    "tblastn": "nucl",
    "tblastx": "nucl",
}
"""The type of database that each program searches."""

_STANDARD_COLUMNS = (
    "qaccver saccver pident length mismatch gapopen qstart qend sstart send evalue bitscore"
)
_KNOWN_COLUMNS = (
    f"{_STANDARD_COLUMNS} qseqid qgi qacc qlen sseqid sallseqid sgi sallgi sacc sallacc slen qseq sseq score "
    "nident positive gaps ppos frames qframe sframe btop staxid ssciname scomname sblastname "
    "sskingdom staxids sscinames scomnames sblastnames sskingdoms stitle salltitles sstrand qcovs "
    "qcovhsp qcovus"
)
_REFUSED_OPTIONS = {
    "is set by papar": "db query out subject subject_loc",
    "compares hits from different shards": "culling_limit best_hit_overhang best_hit_score_edge",
    "changes the database's statistics, which a shard's alias fixes": (
        "gilist seqidlist taxids taxidlist ipglist negative_gilist negative_seqidlist "
        "negative_taxids negative_taxidlist negative_ipglist entrez_query"
    ),
    "needs masks or an index that shards do not have": "db_soft_mask db_hard_mask use_index index_name",
    "is for reports, not tables; see -max_target_seqs": "num_descriptions num_alignments sorthits sorthsps html",
    "does not search the shards": "remote import_search_strategy export_search_strategy h help version",
}


@frozen
class Request:
    """A search's options. ``columns`` begins with the ``shown`` ones that the user asked for."""

    passed: tuple[str, ...]
    columns: tuple[str, ...]
    shown: int
    delimiter: str
    max_target_seqs: int

    @classmethod
    def parse(cls, words: Sequence[str]) -> "Request":
        """Raises ``ConfigError`` at an option whose results cannot be merged rightly."""
        passed = [
            part for word in words for part in (word.split("=", 1) if word[:1] == "-" else [word])
        ]
        for reason, names in _REFUSED_OPTIONS.items():
            for name in names.split():
                if f"-{name}" in passed:
                    raise ConfigError(f"-{name} cannot be used in a sharded search: it {reason}")
        kind, *named = _pop_option(passed, "-outfmt", "6").split() or [""]
        if kind not in ("6", "10"):
            raise ConfigError(f"-outfmt {kind} cannot be merged; use 6 or 10, with any columns")
        delimiter = "\t" if kind == "6" else ","
        if named and named[0].startswith("delim="):
            delimiter = named.pop(0).removeprefix("delim=")
        shown = dict.fromkeys(
            c
            for name in named or ["std"]
            for c in (_STANDARD_COLUMNS.split() if name == "std" else [name])
        )
        if unknown := [name for name in shown if name not in _KNOWN_COLUMNS.split()]:
            raise ConfigError(f'-outfmt: "{unknown[0]}" is not one of BLAST\'s columns')
        limit = _pop_option(passed, "-max_target_seqs", "500")
        if not (limit.isdecimal() and int(limit)):
            raise ConfigError(f'-max_target_seqs is "{limit}", but must be at least 1')
        columns = tuple({**shown, **dict.fromkeys(("sseqid", "evalue", "score"))})
        return cls(tuple(passed), columns, len(shown), delimiter, int(limit))

    def shard_options(self) -> list[str]:
        """What each shard is searched with."""
        overrides = [
            "-outfmt",
            f"7 {' '.join(self.columns)}",
            "-max_target_seqs",
            str(self.max_target_seqs),
        ]
        return [*self.passed, *overrides]


def find_program(name: str) -> str:
    """Where one of ``PROGRAMS`` is, for ranks whose ``PATH`` may be another."""
    if path := shutil.which(name):
        return os.path.abspath(path)
    raise ConfigError(f"there is no {name} on PATH; install BLAST+ (Debian's ncbi-blast+)")


def _pop_option(words: list[str], option: str, default: str) -> str:
    if option not in words:
        return default
    at = words.index(option)
    if at + 1 == len(words):
        raise ConfigError(f"{option} needs a value")
    del words[at]
    return words.pop(at)
