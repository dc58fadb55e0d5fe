"""BLAST's options in a sharded search: those that pass, those that we act on, and the rest."""

import re
from collections.abc import Sequence

from papar_blast.searching.programs.words import pop, pop_count, refuse, split
from papar_flows.api import ConfigError, SearchOptions
from papar_flows.api.internal import frozen

PLAIN_TABLES = (6, 10)

_STANDARD_COLUMNS = (
    "qaccver saccver pident length mismatch gapopen qstart qend sstart send evalue bitscore"
)
_NAME_COLUMNS = "ssciname scomname sblastname sscinames scomnames sblastnames"
_KNOWN_COLUMNS = (
    f"{_STANDARD_COLUMNS} {_NAME_COLUMNS} qseqid qgi qacc qlen sseqid sallseqid sgi sallgi sacc "
    "sallacc slen qseq sseq score nident positive gaps ppos frames qframe sframe btop staxid "
    "staxids sskingdom sskingdoms stitle salltitles sstrand qcovs qcovhsp qcovus"
)
_FILTERS = "-taxids -taxidlist -seqidlist -negative_taxids -negative_taxidlist -negative_seqidlist"
_REFUSED_OPTIONS = {
    "is set by papar": "-db -query -out -subject -subject_loc",
    "compares hits from different shards": "-culling_limit -best_hit_overhang -best_hit_score_edge",
    "is a filter that shards do not have; see -seqidlist and -taxids": (
        "-gilist -ipglist -negative_gilist -negative_ipglist -entrez_query"
    ),
    "needs masks or an index that shards do not have": "-db_soft_mask -db_hard_mask -use_index -index_name",
    "does not search the shards": "-remote -import_search_strategy -export_search_strategy -h -help -version",
}
_LAST_TEXT_REPORT = 4
_USUAL_LIMIT, _USUAL_ALIGNMENTS = 500, 250


@frozen
class BlastOptions(SearchOptions):
    """``words`` are for every pass, and ``formatting`` for the last one alone."""

    formatting: tuple[str, ...] = ()
    outfmt: int = 6
    columns: tuple[str, ...] = ()
    """Those of a table."""
    delimiter: str = "\t"
    filter: tuple[str, str] | None = None
    """The option that selects subjects, and its value."""
    expands_taxids: bool = True
    passed_filter: tuple[str, ...] = ()
    """The same for BLAST itself, where it is to choose among the headers of a sequence."""

    @classmethod
    def parse(cls, given: Sequence[str]) -> "BlastOptions":
        """Raises ``ConfigError`` at an option with which the result would not be the whole's."""
        words = split(given)
        refuse(words, _REFUSED_OPTIONS)
        filters = [(name, pop(words, name) or "") for name in _FILTERS.split() if name in words]
        if filters[1:]:
            raise ConfigError(f"{filters[0][0]} and {filters[1][0]} cannot be used together")
        expands_taxids = not _pop_flag(words, "-no_taxid_expansion")
        form = pop(words, "-outfmt")
        kind, *named = ("6" if form is None else form).split() or [""]
        if not kind.isdecimal():
            raise ConfigError(f'-outfmt is "{form}", but must begin with a number')
        delimiter = "," if int(kind) == 10 else "\t"
        if named and named[0].startswith("delim="):
            delimiter = named.pop(0).removeprefix("delim=")
        columns = _columns(named) if int(kind) in (6, 7, 10) else ()
        limit, limits = _pop_limits(words, int(kind))
        layout = _pop_layout(words)
        # Later releases of BLAST+ put names that may have a comma in quotes.
        may_quote = delimiter == "," and not set(columns).isdisjoint(_NAME_COLUMNS.split())
        # From an archive, a stretch has its whole query's length.
        is_table = int(kind) in PLAIN_TABLES and not (layout or may_quote or "-query_loc" in words)
        threads = pop_count(words, "-num_threads")
        pop(
            words, "-mt_mode"
        )  # the pieces share out the queries, and BLAST refuses it for one thread
        return cls(
            tuple(words), limit, is_table, threads, ("-outfmt", form or "6", *limits, *layout),
            int(kind), columns, delimiter, filters[0] if filters else None, expands_taxids,
        )  # fmt: skip

    @property
    def skipped_letters(self) -> int:
        """How many come before ``-query_loc``. BLAST leaves out a query that has no more."""
        stretch = re.match(r"\d+", pop(list(self.words), "-query_loc") or "")
        return int(stretch[0]) if stretch else 0


def _columns(named: Sequence[str]) -> tuple[str, ...]:
    spelled = " ".join(_STANDARD_COLUMNS if name == "std" else name for name in named or ["std"])
    for name in spelled.split():
        if name not in _KNOWN_COLUMNS.split():
            raise ConfigError(f'-outfmt: "{name}" is not one of BLAST\'s columns')
    return tuple(dict.fromkeys(spelled.split()))


def _pop_limits(words: list[str], outfmt: int) -> tuple[int, list[str]]:
    """How many subjects BLAST keeps for a query, and the options that say so."""
    counts = {
        name: pop_count(words, name, least=least)
        for name, least in (
            ("-max_target_seqs", 1),
            ("-num_descriptions", 0),
            ("-num_alignments", 0),
        )
    }
    given = {name: count for name, count in counts.items() if count is not None}
    if "-max_target_seqs" in given and len(given) > 1:
        raise ConfigError(f"{' and '.join([*given][:2])} cannot be used together")
    limit = given.get("-num_alignments", _USUAL_LIMIT)
    if outfmt <= _LAST_TEXT_REPORT:
        alignments = given.get("-num_alignments", _USUAL_ALIGNMENTS)
        limit = max(alignments, given.get("-num_descriptions", _USUAL_LIMIT))
    if not (limit := given.get("-max_target_seqs", limit)):
        raise ConfigError("-num_alignments is 0, which leaves nothing to report")
    return limit, [word for name, count in given.items() for word in (name, str(count))]


def _pop_layout(words: list[str]) -> list[str]:
    values = {name: pop(words, name) for name in ("-sorthits", "-sorthsps", "-line_length")}
    layout = [word for name, value in values.items() if value is not None for word in (name, value)]
    # With an id that the database has too, blast_formatter would take that sequence for the query.
    return layout + [flag for flag in ("-html", "-parse_deflines") if _pop_flag(words, flag)]


def _pop_flag(words: list[str], flag: str) -> bool:
    if is_given := flag in words:
        words.remove(flag)
    return is_given
