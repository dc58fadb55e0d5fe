"""CSV: one separator throughout, quotes as in RFC 4180, and as a rule a header row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from papar_flows.api import InputError, text
from papar_flows.api.internal import decode, frozen
from papar_operators.sniffing import Dialect, Doubt, Head, Row, Table, grammar
from papar_operators.sniffing.csv_rows import CsvGrammar
from papar_operators.sniffing.headers import Verdict, judge
from papar_operators.sniffing.stated import Stated

_SEPARATORS = ",\t;|"
_SAMPLE_ROWS = 2000
_JUDGED_ROWS = 200
_JUDGED_CELLS = 20_000
_NEAR = 30
_SEPARATOR_LINE = re.compile(r"sep=(.)\r?\n")
_SINGLY_QUOTED = re.compile(r"'[^'\n]*'(?:[,\t;|](?:'[^'\n]*'|[-+.\d]*))+\r?\n")


@frozen
class CsvHead(Head):
    """The first bytes of the file ``name``. What is stated is not guessed."""

    name: str
    data: bytes
    is_whole_file: bool
    stated: Stated = Stated()

    def split(self) -> Table:
        top = text.text_start(self.name, self.data)
        if b"\0" in self.data:
            line = self.data.count(b"\n", 0, self.data.index(0)) + 1
            raise InputError(f"{self.name}:{line}: this is not text, so not CSV")
        # As Latin-1, an offset in characters is one in bytes.
        content, separators = self.data.decode("latin-1"), self.stated.separator
        skip = self.stated.skip or 0
        if declared := _SEPARATOR_LINE.match(content, top):
            separators, skip = separators or declared[1], max(skip, 1)
        for _ in range(min(skip, len(content))):
            top = content.find("\n", top) + 1 or len(content)
        separators = separators or (" " if _is_space_separated(content[top:]) else _SEPARATORS)
        candidates = [self._grammar(content, top, separator) for separator in separators]
        best = max(candidates, key=lambda each: _fitness(self._rows(each, content, top)))
        rows = self._rows(best, content, top, _SAMPLE_ROWS)
        if not self.is_whole_file and (not rows or rows[0].end == len(self.data)):
            raise InputError(
                f"{self.name}:1: the first row has over {len(self.data):,} bytes, which is the limit"
            )
        return Table(top, best.separator, rows, best.quote)

    def count_titles(self, rows: tuple[Row, ...]) -> int:
        if self.stated.skip is not None:
            return 0
        width, titles = _regularity(rows)[2], 0
        while titles < len(rows) - 1 and self._may_be_title(rows[titles].cells, width):
            titles += 1
        if titles and (self.stated.header is False or not self.has_header(rows[titles:])):
            # With no header below it, a full row is a record or the header, however sparse.
            fitting = (i for i in range(titles) if self._may_be_record(rows[i].cells, width))
            return next(fitting, titles)
        return titles

    def is_comment(self, row: Row) -> bool:
        return self.stated.comment is None and row.cells[0].startswith("#")

    def has_header(self, rows: tuple[Row, ...]) -> bool:
        return _verdict(rows).is_header if self.stated.header is None else self.stated.header

    def doubts(self, dialect: Dialect) -> Iterator[Doubt]:
        rows = tuple(filter(None, (dialect.header, *dialect.records)))
        verdict = _verdict(rows) if rows else Verdict.RECORD
        if self.stated.header is None and verdict is Verdict.DOUBTFUL_HEADER:
            yield rows[0], "is taken for the header; if it is a record, give csv:header=false"
        if self.stated.header is None and verdict is Verdict.DOUBTFUL_RECORD:
            yield rows[0], "is taken for a record; if it is the header, give csv:header=true"
        if rows and verdict is not Verdict.HEADER:
            for row in dialect.titles:
                is_legend = self.is_comment(row) and verdict is Verdict.RECORD
                if len(row.cells) == len(rows[0].cells) and not is_legend:
                    yield row, "is left out as a title; if it belongs to the table, give csv:skip=0"
                    break
        if self.stated.header is None and _continues_header(dialect):
            advice = "save the table with one header row, or else give csv:header=true"
            yield dialect.records[0], f"is read as a record; if it belongs to the header, {advice}"
        if self.stated.header is None and _may_be_one_column(dialect):
            advice = "if it heads numbers with decimal commas, give csv:separator=semicolon"
            yield dialect.titles[-1], f"is left out as a title; {advice}, or else header=false"
        if self.stated.quote is None and not dialect.quote:
            quoted = CsvGrammar(dialect.separator, '"').rows(self.data.decode("latin-1"), 0)
            if merged := next(filter(self._spans_lines, islice(quoted, _SAMPLE_ROWS)), None):
                advice = "if they enclose one value, give csv:quote=double"
                yield merged, f"is read as several records, with quotes as text; {advice}"

    def _grammar(self, content: str, top: int, separator: str) -> CsvGrammar:
        comment = self.stated.comment or ""
        if self.stated.quote is not None:
            return CsvGrammar(separator, self.stated.quote, comment)
        quoted = CsvGrammar(separator, "'" if _SINGLY_QUOTED.match(content, top) else '"', comment)
        if separator != "\t" or '"' not in content:
            return quoted
        # Between tabs, many programs write a quote as they would any other character.
        plain = CsvGrammar(separator, "", comment)
        rows, lines = (self._rows(each, content, top, _SAMPLE_ROWS) for each in (quoted, plain))
        is_stray = any(row.is_broken or self._spans_lines(row) for row in rows)
        widths = {len(row.cells) for row in lines[self.count_titles(lines) :]}
        return plain if is_stray and len(widths) == 1 else quoted

    def _rows(
        self, grammar: CsvGrammar, content: str, top: int, most: int = _JUDGED_ROWS
    ) -> tuple[Row, ...]:
        rows = list(islice(grammar.rows(content, top), most))
        if not self.is_whole_file and len(rows) < most:
            # The head may end within a row, or within its quotes.
            last = next((i for i, row in enumerate(rows) if row.is_broken), len(rows) - 1)
            is_cut = rows and rows[last].is_broken and self._is_open(rows[last], grammar.quote)
            del rows[max(1, last if is_cut else len(rows) - 1) :]
        return tuple(rows)

    def _is_open(self, row: Row, quote: str) -> bool:
        return self.data.count(quote.encode(), row.start) % 2 == 1

    def _spans_lines(self, row: Row) -> bool:
        return self.data.find(b"\n", row.start, row.end - 1) >= 0

    def _may_be_title(self, cells: Sequence[str], width: int) -> bool:
        return self._is_remark(cells, width) or (width > 1 and not any(map(str.strip, cells[1:])))

    def _may_be_record(self, cells: Sequence[str], width: int) -> bool:
        return len(cells) == width and not self._is_remark(cells, width)

    def _is_remark(self, cells: Sequence[str], width: int) -> bool:
        is_marked = self.stated.comment is None and cells[0].startswith("#")
        return is_marked and (len(cells) != width or cells[0].startswith("# "))


def table_width(dialect: Dialect) -> tuple[int, bool]:
    """How many columns there are, and whether the header or the records end in one more separator."""
    if not (dialect.header and dialect.records):
        return len(dialect.header.cells if dialect.header else dialect.first_record), False
    names, records = dialect.header.cells, [row.cells for row in dialect.records]
    if all(len(cells) == len(names) + 1 and not cells[-1] for cells in records):
        return len(names), True
    is_shorter = not names[-1] and all(len(cells) == len(names) - 1 for cells in records)
    return len(names) - is_shorter, False


def column_names(dialect: Dialect) -> tuple[str, ...]:
    """The header's names made distinct, with ``column1`` and so on where it has none."""
    width = table_width(dialect)[0]
    distinct: dict[str, None] = {}
    for number, cell in enumerate(
        dialect.header.cells[:width] if dialect.header else [""] * width, 1
    ):
        name = decode(cell.encode("latin-1")).strip().lstrip("#") or f"column{number}"
        while name in distinct:
            name += f"_{number}"
        distinct[name] = None
    return tuple(distinct)


def column_cells(dialect: Dialect) -> list[tuple[str, ...]]:
    """Each column's cells, from the records that have the table's width."""
    width, is_trailing = table_width(dialect)
    rows = [row.cells for row in dialect.records if len(row.cells) == width + is_trailing]
    return list(zip(*rows, strict=True))[:width] if rows else [()] * width


def _verdict(rows: Sequence[Row]) -> Verdict:
    most = min(_JUDGED_ROWS, _JUDGED_CELLS // len(rows[0].cells) + 2)
    return _judged(rows[0].cells, tuple(r.cells for r in rows[1:most] if r.cells != rows[0].cells))


_judged = lru_cache(maxsize=1)(judge)  # asked for the header, and again for the doubts


def _continues_header(dialect: Dialect) -> bool:
    """Whether a header with gaps or repeats has a second level, as pandas writes a MultiIndex."""
    names = dialect.header.cells if dialect.header else ()
    if all(names) and len({*names}) == len(names):
        return False
    rows = [row.cells[:_NEAR] for row in dialect.records[:_NEAR]]
    if len(rows) < 3 or sum(map(grammar.is_number, rows[0])) == 1:  # it may be a year by chance
        return False
    return any(map(grammar.is_word, rows[0])) and judge(rows[0], rows[1:]) is Verdict.HEADER


def _may_be_one_column(dialect: Dialect) -> bool:
    """Whether a lone word stands above lines such as ``10,5``."""
    if dialect.header or not dialect.titles or dialect.titles[-1] in dialect.remarks:
        return False
    return dialect.separator == "," and all(
        len(row.cells) == 2 and grammar.is_number(".".join(row.cells)) for row in dialect.records
    )


def _is_space_separated(content: str) -> bool:
    """Whether the rows are numbers between single spaces, as NumPy saves them."""
    rows = [line.split(" ") for line in content[:65536].splitlines()[:50] if line[:1] not in "#"]
    return (
        bool(rows)
        and len(rows[0]) > 1
        and all(all(map(grammar.is_quantity, row[:9])) for row in rows[:-1] or rows)
    )


def _fitness(rows: Sequence[Row]) -> tuple[bool, int, bool, int]:
    """Of two equally even tables, the better is one in which the other's commas are decimal."""
    is_table, count, width = _regularity(rows)
    commas = [cell for row in rows[1:] or rows for cell in row.cells[:50] if "," in cell]
    are_decimal = all(grammar.is_number(cell.strip().replace(",", ".")) for cell in commas)
    return is_table, count, bool(commas) and are_decimal and rows[0].separator != ",", width


def _regularity(rows: Sequence[Row]) -> tuple[bool, int, int]:
    """Whether the commonest width is above one, how many rows have it, and that width."""
    rows = [row for row in rows[:_JUDGED_ROWS] if not row.cells[0].startswith("# ")] or rows
    widths = Counter(len(row.cells) for row in rows[:_JUDGED_ROWS])
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return width > 1, count, width
