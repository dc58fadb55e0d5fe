"""The format ``graph_edge``: edge lists, and the door to the other kinds of graph file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from papar_flows.api import (
    ConfigError,
    FileSplit,
    InputError,
    InputFile,
    Partition,
    Records,
    Sample,
    text,
)
from papar_flows.api.internal import decode, head_as_file
from papar_graph.formats import edge_columns, edge_doubts, graphalytics, kinds
from papar_graph.formats.attributes import DESCRIBED, WEIGHTED
from papar_graph.formats.edge_reader import EdgeReader
from papar_graph.formats.graph_text import ATTRIBUTES, GraphText
from papar_graph.numbering import ENDS
from papar_graph.reversing import with_reverses
from papar_operators.sniffing import Dialect, grammar, log_head, sniff
from papar_operators.sniffing.edge_head import (
    COMMENTS,
    EdgeHead,
    comment_marks,
    has_attributes,
    is_role,
    starts_with_ids,
)
from papar_operators.sniffing.stated import NONE, Stated, spelled


class EdgeList(GraphText):
    """One edge on each line: a source, a target, and perhaps more, which is kept."""

    first_file: Mapping[str, Any] | None = None
    """What was guessed of it: the dialect, and each field's place."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in ("", *kinds.KINDS):
            raise ConfigError(f'kind is "{self.kind}"; choose from {", ".join(kinds.KINDS)}')

    def locate(self, path: Path, insist: bool) -> list[list[Path]] | None:
        pair = graphalytics.pair(path) if self.isolated is not False else None
        return [[file] for file in pair] if pair else None

    def recognises(self, sample: Sample) -> bool:
        if (sample.manifest or {}).get("format") == self.label or kinds.is_marked(sample):
            return True
        try:
            cells = _sniff(
                _as_file(sample.path, sample.head), self.stated, self._named
            ).first_record
        except InputError:
            return False
        return starts_with_ids(cells) or has_attributes(cells)

    def inspect(self, sample: Sample) -> "EdgeList":
        edges = self.as_written(sample, ATTRIBUTES)
        if other := kinds.reader_for(edges, sample):
            return cast(EdgeList, other)
        if edges.isolated is None and graphalytics.pair(sample.path):
            is_undirected = edges.symmetric is None and graphalytics.is_undirected(sample.path)
            edges = replace(edges, isolated=True, symmetric=edges.symmetric or is_undirected)
        dialect = _sniff(_as_file(sample.path, sample.head), edges.stated, edges._named)
        places = edges._places(dialect)
        above = dialect.header.start if dialect.header else dialect.start
        weights = [r.cells[places["weight"] :][:1] for r in dialect.records if "weight" in places]
        has_commas = dialect.separator != "," and any("," in "".join(cell) for cell in weights)
        is_dict = edges._has_attributes(dialect)
        first_file = {
            "separator": dialect.separator,
            "header": dialect.header is not None,
            "skip": sample.head.count(b"\n", 0, above),
            "decimal": edges.decimal
            or ("," if dialect.separator == ";" or (has_commas and not is_dict) else "."),
            "attribute": (edges.weight_column or "weight") if is_dict else "",
            "places": places,
            "has_commas": has_commas,
            "has_numbers": _has_numbers(dialect, places),
        }
        suffix = sample.suffix if sample.suffix.lower() not in ("", "mtx", "e") else self.suffix
        return replace(edges, extras=tuple(places)[2:], suffix=suffix, first_file=first_file)

    def input_dialect(self) -> dict[str, Any]:
        first = self._first
        numbers = {name: str(place + 1) for name, place in first["places"].items()}
        return {
            "kind": "edges",
            "separator": spelled(first["separator"]),
            "header": first["header"],
            "quote": spelled(self.stated.quote_or_usual),
            "comment": self.comment or COMMENTS,
            "skip": first["skip"],
            "decimal": spelled(first["decimal"]),
            "source": numbers["vertex_a"],
            "target": numbers["vertex_b"],
            "weight": first["attribute"] or numbers.get("weight", NONE),
            "isolated": bool(self.isolated),
            "symmetric": bool(self.symmetric),
        }

    def output_dialect(self, verbatim: bool) -> dict[str, Any]:
        if not verbatim:
            return {**super().output_dialect(verbatim), "header": self._keeps_header}
        return {**self.input_dialect(), "comment": NONE, "skip": 0}

    def format_version(self, verbatim: bool, partitions: Sequence[Mapping[str, Any]]) -> int:
        first, stated = self._first, self.stated
        places = list(first["places"].values())
        is_plain = places == sorted({*places}) and first["places"].get("weight", 2) == 2
        is_plain = is_plain and (first["decimal"] == "." or not first["has_commas"])
        is_plain = is_plain and stated.quote in (None, '"')
        return 2 if (verbatim and not is_plain) or stated.comment is not None else 1

    def written_separator(self) -> str:
        return str(self._first["separator"])

    def header(self, file: InputFile) -> bytes:
        return file.bytes(*self._dialect(file).header_extent)

    def splits(self, file: InputFile, size: int) -> Iterator[FileSplit]:
        dialect = self._dialect(file)
        start = dialect.records[0].start if dialect.records else len(file)
        if dialect.header:
            self._check_header(file, dialect)
        log_head(file, dialect, start)
        if not self.kind:
            edge_doubts.of_banner(file)
            edge_doubts.of_split_names(file, dialect)
            edge_doubts.of_padding(file, dialect)
            edge_doubts.of_lists(file, dialect)
        if not (self.kind or self.target_column or edge_columns.named_ends(_names(dialect))):
            edge_doubts.of_matrix(file, dialect)
            if self.weight_column in ("", NONE):
                edge_doubts.of_relations(file, dialect)
        if self.symmetric is None:
            edge_doubts.of_direction(file, dialect)
        if self.isolated is None:
            edge_doubts.of_vertex_file(file)
        if dialect.header and not self.source_column:
            self._warn_of_index(file, dialect)
        if not grammar.is_digits(self.source_column):
            edge_doubts.of_row_names(file, dialect)
        return text.split_after(file, start, size)

    def record_start(self, file: InputFile, first: FileSplit, at: int) -> int:
        return text.start_after(file, at)

    def read(self, file: InputFile, split: FileSplit, fields: Collection[str]) -> Iterator[Records]:
        edges = self._reader(file).read(file, split, fields)
        if "weight" in fields:
            self._warn_of_weights_name(file)
        yield with_reverses(edges) if self.symmetric and len(edges) else edges

    def check_totals(self, file: InputFile, totals: Mapping[str, int]) -> None:
        dialect = self._dialect(file)
        if self.skip is None and self.has_header is None:
            edge_doubts.of_sizes(file, dialect, totals.get("records", 0))
        key = self._first["attribute"]
        if totals.get(WEIGHTED) == 0 and (totals.get(DESCRIBED) or key != "weight"):
            cause = f'no edge has the attribute "{key}", so each weighs 1; '
            file.log.warn("weight", dialect.start, f"{cause}give graph_edge:weight=KEY or none")

    def read_exact(self, file: InputFile, split: FileSplit) -> Records | None:
        reader = self._reader(file)
        if self.extras or self.isolated or reader.separator != self.written_separator():
            return None
        plain = reader.read_plain(file, split)
        return plain[0].select(ENDS) if plain and plain[1] else None

    def preamble(self, partition: Partition) -> bytes:
        return partition.header if partition.source == self and self._keeps_header else b""

    @property
    def _first(self) -> Mapping[str, Any]:
        places = {name: place for place, name in enumerate(self.fields())}
        unseen = {"header": False, "skip": 0, "decimal": ".", "attribute": "", "places": places}
        return self.first_file or {**unseen, "separator": self.separator or "\t"}

    @property
    def _keeps_header(self) -> bool:
        """Whether the input's header also fits lines that are made from the fields."""
        places = list(self._first["places"].values())
        return bool(self._first["header"]) and places == list(range(len(places)))

    @property
    def _doubted_mark(self) -> str:
        """The mark in a weight that may stand between thousands rather than before decimals."""
        if self.decimal or self._first["decimal"] == ".":
            return ""
        return "." if self._first["separator"] == ";" and self._first["has_commas"] else ","

    @property
    def _named(self) -> tuple[str, ...]:
        """The columns that the parameters give by name."""
        stated = (self.source_column, self.target_column, self.weight_column)
        return tuple(name for name in stated if name not in ("", NONE) and not name.isdigit())

    def _dialect(self, file: InputFile) -> Dialect:
        return _sniff(file, self.stated, self._named)

    def _places(self, dialect: Dialect) -> dict[str, int]:
        """Each field's column."""
        names, cells = _names(dialect), _first_edge(dialect)
        # A partition may have no edge to show its width.
        stated = (self.source_column, self.target_column, self.weight_column)
        numbers = [] if cells else [int(n) for n in stated if grammar.is_digits(n) and len(n) < 7]
        width = max(len(names), len(cells), 2, *numbers)
        source, target = edge_columns.named_ends(names) or (0, 1)
        if self.source_column:
            source = edge_columns.stated_place("source", self.source_column, names, width)
        if self.target_column:
            target = edge_columns.stated_place("target", self.target_column, names, width)
        if source == target:
            raise ConfigError(f"graph_edge: the source and the target are both column {source + 1}")
        ends = dict(zip(ENDS, (source, target), strict=True))
        if self._has_attributes(dialect):
            return {**ends, "column3": 2, **({} if self.weight_column == NONE else {"weight": 2})}
        others = [place for place in range(width) if place not in (source, target)]
        weight = self._weight_place(dialect, others, width)
        return ends | {"weight" if i == weight else f"column{i + 1}": i for i in others}

    def _has_attributes(self, dialect: Dialect) -> bool:
        if (cells := _first_edge(dialect)) or dialect.header:
            return has_attributes(cells)
        return self.weight_column not in ("", NONE) and not grammar.is_digits(self.weight_column)

    def _weight_place(self, dialect: Dialect, others: Sequence[int], width: int) -> int | None:
        names = _names(dialect)
        if self.weight_column == NONE or not (others or self.weight_column):
            return None
        if self.weight_column:
            place = edge_columns.stated_place("weight", self.weight_column, names, width)
            if place in others:
                return place
            raise ConfigError(f"graph_edge: column {place + 1} is both an end and the weight")
        if (named := edge_columns.named_weight(names)) in others:
            return named
        if others[0] != 2:
            likely = (i for i in others if names[i:] and edge_columns.is_like_a_weight(names[i]))
            return next(likely, None)
        values = (row.cells[2] for row in dialect.records if len(row.cells) > 2)
        value = next((value for value in values if value not in grammar.MISSING), "")
        return 2 if grammar.is_weight(value.replace(",", ".")) else None

    def _reader(self, file: InputFile) -> EdgeReader:
        dialect, stated, first = self._dialect(file), self.stated, self._first
        cells = _first_edge(dialect)
        return EdgeReader(
            first["places"],
            max(len(cells), 2),
            max((i + 1 for i, cell in enumerate(cells) if cell), default=2),
            next(
                (row.separator for row in dialect.records if len(row.cells) > 1), first["separator"]
            ),
            stated.quote_or_usual,
            comment_marks(stated),
            doubts_comments=stated.comment is None,
            decimal_comma=first["decimal"] == ",",
            doubted_mark=self._doubted_mark,
            attribute=first["attribute"],
            allows_isolated=bool(self.isolated),
            doubts_ids=not self.kind,
            has_numbers=first.get("has_numbers") or _has_numbers(dialect, first["places"]),
            header=file.bytes(*dialect.header_extent),
        )

    def _check_header(self, file: InputFile, dialect: Dialect) -> None:
        places, first = self._places(dialect), self._first["places"]
        if any(
            places.get(name, first[name]) != first[name]
            for name in (*ENDS, "weight")
            if name in first
        ):
            raise file.line_error(
                dialect.header_extent[0], "the columns are in another order than in the first file"
            )

    def _warn_of_index(self, file: InputFile, dialect: Dialect) -> None:
        name, *others = _names(dialect)[self._first["places"][ENDS[0]] :] or [""]
        is_named = is_role(name) or edge_columns.named_ends(_names(dialect))
        has_better = not is_named and len(edge_columns.things(filter(is_role, others))) > 1
        if has_better or (len(others) > 1 and edge_columns.is_like_an_index(name)):
            cause = f"the column {text.shown(name.encode())} is taken for the source"
            advice = "graph_edge:source=COLUMN,target=COLUMN settles it"
            file.log.warn("source", dialect.header_extent[0], f"{cause}; {advice}")

    def _warn_of_weights_name(self, file: InputFile) -> None:
        dialect, place = self._dialect(file), self._first["places"]["weight"]
        for name in () if self.weight_column else _names(dialect)[place : place + 1]:
            if not edge_columns.is_like_a_weight(name):
                cause = f"the column {text.shown(name.encode())} is taken for the weight"
                advice = "graph_edge:weight=COLUMN or none settles it"
                file.log.warn("weight", dialect.header_extent[0], f"{cause}; {advice}")


@lru_cache(maxsize=4)
def _sniff(file: InputFile, stated: Stated, named: tuple[str, ...]) -> Dialect:
    def names_the_ends(cells: Sequence[str]) -> bool:
        names = [decode(cell.encode("latin-1")) for cell in cells] if named else cells
        return bool((named and set(named) <= set(names)) or edge_columns.named_ends(names))

    return sniff(EdgeHead(file, names_the_ends, stated))


_as_file = lru_cache(maxsize=1)(head_as_file)  # so that recognising and inspecting sniff once


def _names(dialect: Dialect) -> list[str]:
    return [decode(c.encode("latin-1")) for c in (dialect.header.cells if dialect.header else ())]


def _first_edge(dialect: Dialect) -> tuple[str, ...]:
    return next((row.cells for row in dialect.records if len(row.cells) > 1), ())


def _has_numbers(dialect: Dialect, places: Mapping[str, int]) -> bool:
    ends = ("".join(row.cells[places[end] :][:1]) for row in dialect.records for end in ENDS)
    return any(map(grammar.is_digits, ends))
